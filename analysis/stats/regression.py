"""Fit the paper's colour or ratings regression to an audit table. Results are in the table's own units."""

import warnings
from dataclasses import dataclass

import arviz
import numpy as np
import pandas as pd
from statsmodels.stats.outliers_influence import variance_inflation_factor

from analysis.options import MAX_TOTAL_DRAWS, AnalysisOptions
from analysis.stats.collapsed_sampler import sample_posterior
from analysis.stats.design import DEFAULT_PREDICTORS, get_nonempty_columns
from analysis.stats.insufficient_data import InsufficientData, Requirement
from analysis.stats.posterior_predictive import PredictiveCheck, run_predictive_check
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list

MAX_R_HAT = 1.01
MIN_ESS = 400
# NUTS's target acceptance rate in the first run, and in the second if the first has not converged.
TARGET_ACCEPTS = (0.95, 0.995)
RETRY_DRAW_MULTIPLIER = 3
# A larger VIF is exact collinearity up to rounding, and is reported as infinite.
MAX_FINITE_VIF = 1e10
# Below this value of 1 - R², the scores are an exact linear function of the predictors.
MIN_RESIDUAL_VARIANCE_RATIO = 1e-12
# With the paper's priors, a residual SD below this fraction of a predictor's norm is lost in rounding errors.
MIN_RELATIVE_RESIDUAL_SD = 1e-9
SUMMARY_COLUMNS = ["model", "parameter", "mean", "sd", "hdi_low", "hdi_high", "ess", "r_hat"]


@dataclass(frozen=True)
class RegressionFit:
    # "colour" or "ratings".
    model: str
    row_count: int
    predictors: list[str]
    # {"intercept", each predictor and "sigma": an array of shape (chain, draw)}
    draws: dict[str, np.ndarray]
    # (chain, draw)
    diverging: np.ndarray
    # Indexed by parameter. Predictors also have `vif` and `slope_alone`, their simple least-squares slope.
    summary: pd.DataFrame
    predictive_check: PredictiveCheck
    # The requested predictors that are not in the model, and the number of rows dropped for a missing value.
    absent_predictors: list[str]
    constant_predictors: list[str]
    incomplete_row_count: int
    # Whether the draws are from a second run, and whether that had more draws than the first.
    was_retried: bool
    was_extended: bool

    @property
    def divergence_count(self) -> int:
        return int(self.diverging.sum())

    @property
    def converged(self) -> bool:
        return _has_mixed(self.summary) and not self.diverging.any()


def fit_regression(
    model: str, table: pd.DataFrame, options: AnalysisOptions, requested_predictors: list[str] | None = None
) -> RegressionFit | InsufficientData:
    """Regress `table["score"]` on `requested_predictors` (by default the paper's) with the priors of `model`."""
    requested_predictors = requested_predictors or DEFAULT_PREDICTORS[model]
    reserved_names = [key for key in requested_predictors if key in ("intercept", "sigma")]
    if reserved_names:
        raise InputError(
            f"{format_truncated_list(reserved_names)} is a parameter of the model. "
            "Rename the column with --column NAME=HEADER."
        )
    available = get_nonempty_columns(table, requested_predictors)
    if not available:
        return InsufficientData(Requirement.ANY_PREDICTOR, columns=tuple(requested_predictors))
    data = table[["score", *available]].dropna().astype(float)
    min_row_count = len(available) + 3
    if len(data) < min_row_count:
        return InsufficientData(Requirement.COMPLETE_CASES, min_count=min_row_count, actual_count=len(data))
    predictors = [key for key in available if data[key].nunique() > 1]
    if not predictors or data["score"].nunique() == 1:
        return InsufficientData(Requirement.VARYING_SCORES_AND_PREDICTORS)
    x, y = data[predictors], data["score"]
    residual_variance_ratio = _compute_residual_variance_ratio(y, x)
    if residual_variance_ratio < MIN_RESIDUAL_VARIANCE_RATIO:
        return InsufficientData(Requirement.NONZERO_RESIDUALS)
    # Only the colour model with the paper's priors has uncentred predictors.
    if options.priors == "scaled" or model == "ratings":
        x = x - x.mean()
    residual_sd = y.std() * np.sqrt(residual_variance_ratio)
    if options.priors == "paper" and residual_sd < MIN_RELATIVE_RESIDUAL_SD * np.linalg.norm(x, axis=0).max():
        raise _build_prior_scale_error(model, y)

    draw_count = options.draws
    draws, diverging = _sample_parameters(model, x, y, options, draw_count, TARGET_ACCEPTS[0])
    summary = _summarise_draws(draws)
    needs_retry = bool(diverging.any()) or not _has_mixed(summary)
    if needs_retry:
        # A smaller step size removes divergences. R-hat and ESS need more draws.
        if not _has_mixed(summary):
            draw_count = min(draw_count * RETRY_DRAW_MULTIPLIER, MAX_TOTAL_DRAWS // options.chains)
        draws, diverging = _sample_parameters(model, x, y, options, draw_count, TARGET_ACCEPTS[1])
        summary = _summarise_draws(draws)
    simple_slopes = pd.Series({key: y.cov(x[key]) / x[key].var() for key in predictors})
    return RegressionFit(
        model=model,
        row_count=len(y),
        predictors=predictors,
        draws=draws,
        diverging=diverging,
        summary=summary.assign(slope_alone=simple_slopes, vif=compute_vifs(x)),
        predictive_check=run_predictive_check(x, y, draws, options.seed),
        absent_predictors=[key for key in requested_predictors if key not in available],
        constant_predictors=[key for key in available if key not in predictors],
        incomplete_row_count=len(table) - len(data),
        was_retried=needs_retry,
        was_extended=draw_count > options.draws,
    )


def compute_vifs(x: pd.DataFrame) -> pd.Series:
    """Return the variance inflation factor of each column of `x`, in a regression with an intercept."""
    design = np.column_stack([((x - x.mean()) / x.std()).to_numpy(float), np.ones(len(x))])
    # statsmodels warns about collinear columns, which are what the VIF is there to report.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        vifs = [variance_inflation_factor(design, index, standardize=False) for index in range(x.shape[1])]
    return pd.Series([vif if vif < MAX_FINITE_VIF else np.inf for vif in vifs], x.columns)


def _has_mixed(summary: pd.DataFrame) -> bool:
    return bool((summary["r_hat"] <= MAX_R_HAT).all() and (summary["ess"] >= MIN_ESS).all())


def _sample_parameters(
    model: str, x: pd.DataFrame, y: pd.Series, options: AnalysisOptions, draw_count: int, target_accept: float
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return `RegressionFit.draws` and `RegressionFit.diverging`."""
    if options.priors == "scaled":
        x_scales, y_scale = x.std(), y.std()
    else:
        x_scales, y_scale = pd.Series(1.0, x.columns), 1.0
    centred_scores = ((y - y.mean()) / y_scale).to_numpy()
    try:
        posterior = sample_posterior(
            model, x / x_scales, centred_scores, options.chains, draw_count, options.seed, target_accept
        )
    except RuntimeError as error:
        # nutpie finds no initial point with a finite density if the data's scale is far from the priors'.
        if options.priors == "scaled" or "initialization" not in str(error):
            raise
        raise _build_prior_scale_error(model, y) from None
    intercept, *slopes = np.moveaxis(posterior.weights, -1, 0)
    draws = {
        "intercept": intercept * y_scale + y.mean(),
        **{key: slope * y_scale / x_scales[key] for key, slope in zip(x, slopes, strict=True)},
        "sigma": posterior.sigma * y_scale,
    }
    return draws, posterior.diverging


def _build_prior_scale_error(model: str, y: pd.Series) -> InputError:
    return InputError(
        f"The {model} model cannot be sampled with the paper's priors, because the scores' SD of {y.std():.3g} or "
        "a predictor's is too far from their scale. Use --priors scaled, or rescale the values."
    )


def _summarise_draws(draws: dict[str, np.ndarray]) -> pd.DataFrame:
    records = {}
    for name, values in draws.items():
        hdi_low, hdi_high = arviz.hdi(values.ravel(), prob=0.95)
        records[name] = {
            "mean": values.mean(),
            "sd": values.std(),
            "hdi_low": hdi_low,
            "hdi_high": hdi_high,
            "ess": float(arviz.ess(values)),
            "r_hat": float(arviz.rhat(values)),
        }
    return pd.DataFrame.from_dict(records, orient="index").rename_axis("parameter")


def _compute_residual_variance_ratio(response: pd.Series, predictors: pd.DataFrame) -> float:
    """Return 1 - R² of the least-squares regression of `response` on `predictors` and an intercept."""
    y = (response - response.mean()).to_numpy()
    x = (predictors - predictors.mean()).to_numpy(float)
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    return float(residuals @ residuals / (y @ y))
