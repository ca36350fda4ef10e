import numpy as np
import pytest
from scipy import stats

from analysis.stats.bayesian.priors import MODEL_BUILDERS
from analysis.stats.bayesian.sufficient_statistics import compute_sufficient_statistics, pack_statistics
from annotation.questions import SCALE_KEYS
from scoring.measures.colour import CHANNELS
from tests.support.audit_tables import simulate_audit_table

PREDICTORS = {"colour": CHANNELS, "ratings": SCALE_KEYS}


def compute_reference_log_posterior(model_name, values, x, y):
    """Evaluate equation 3 or 4 on every row with SciPy, as a density of log sigma, the log scales, log nu and t."""
    sigma, scales = values["sigma"], np.exp(values["scales_log__"])
    predictor_count = x.shape[1]
    log_density = (stats.t.logpdf(scales, 10) + np.log(scales)).sum() + np.log(sigma)
    if model_name == "colour":
        intercept_sd = np.exp(values["intercept_scale_log__"])
        log_density += stats.t.logpdf(sigma, 10) + stats.t.logpdf(intercept_sd, 10) + np.log(intercept_sd)
        slope_means, slope_sds = np.zeros(predictor_count), scales[:predictor_count]
    else:
        nu = np.exp(values["nu_log__"])
        t, padding_t = np.split(values["t"], [predictor_count])
        log_density += stats.cauchy.logpdf(sigma, scale=10) + stats.cauchy.logpdf(nu, scale=2) + np.log(nu)
        log_density += stats.t.logpdf(t, nu).sum() + stats.t.logpdf(padding_t, 100).sum()
        intercept_sd, slope_sds = y.std(ddof=1), scales[:predictor_count].copy()
        pair_indices = np.flatnonzero(x.columns.isin(["masculinity", "femininity"]))
        slope_sds[pair_indices] = slope_sds[pair_indices[:1]]
        slope_means = slope_sds * t
    x = x.to_numpy()
    covariance = intercept_sd**2 + (x * slope_sds**2) @ x.T + sigma**2 * np.eye(len(y))
    return log_density + stats.multivariate_normal.logpdf(y, x @ slope_means, covariance)


@pytest.mark.parametrize("model_name", PREDICTORS)
def test_model_density_with_any_predictor_count_and_rank_matches_equation_on_every_row(model_name):
    keys = PREDICTORS[model_name]
    model = MODEL_BUILDERS[model_name](len(keys))
    outputs = [model.logp(), *model.replace_rvs_by_values([model["sigma"]])]
    evaluate = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    generator = np.random.default_rng(0)
    for seed in range(14):
        predictor_count = 1 + seed % len(keys)
        # At the minimum row count, a padded model can have more coefficients than rows.
        table = simulate_audit_table(predictor_count + (3 if seed % 2 else 20), seed)
        x = table[generator.permutation(keys)[:predictor_count]] / 10
        if seed >= 7:
            x.iloc[:, -1] = 2 * x.iloc[:, 0]
        y = (table["score"] - table["score"].mean()).to_numpy() / 5
        model["statistics"].set_value(pack_statistics(compute_sufficient_statistics(x, y, len(keys))))
        differences = []
        for _ in range(3):
            point = {variable.name: generator.normal(size=variable.type.shape) for variable in model.value_vars}
            log_density, sigma = evaluate(point)
            differences.append(
                log_density - compute_reference_log_posterior(model_name, point | {"sigma": sigma}, x, y)
            )
        # The two densities differ only by their normalising constant.
        assert np.ptp(differences) < 1e-6


def test_colour_model_with_ill_conditioned_covariance_has_zero_density():
    model = MODEL_BUILDERS["colour"](3)
    table = simulate_audit_table(100)
    model["statistics"].set_value(pack_statistics(compute_sufficient_statistics(table[CHANNELS], table["score"], 3)))
    compute_log_density = model.compile_logp(mode="FAST_COMPILE")
    point = {variable.name: np.zeros(variable.type.shape) for variable in model.value_vars}
    assert np.isfinite(compute_log_density(point))
    assert compute_log_density(point | {"scales_log__": np.log([1, 1, 1e5])}) == -np.inf
