"""The two regressions of Grissom et al. (2024) in PyMC. This is the only statement of their priors.

In both, score ~ Normal(intercept + slopes . x, sigma). The scores are centred, so an intercept of 0 is their mean. With
`--priors scaled`, the scores and the predictors are also standardised.

Any continuous PyMC distribution can replace a prior here. The coefficients have no line of their own, because they are
integrated out: each is normal, with the mean and SD that `observe_scores` receives. For other tails, make that mean or
SD a random variable, as the ratings model does.
"""

import pymc as pm
import pytensor.tensor as pt

from analysis.stats.bayesian.likelihood import declare_data, declare_sigma, observe_scores


def build_colour_model(slope_count: int) -> pm.Model:
    """Equation 3: each coefficient, the intercept included, is Normal(0, scale) with a scale of its own."""
    with pm.Model(check_bounds=False) as model:
        data = declare_data(slope_count)
        sigma = declare_sigma(data, prior=pm.HalfStudentT.dist(nu=10, sigma=1))
        intercept_scale = pm.HalfStudentT("intercept_scale", nu=10, sigma=1)
        scales = pm.HalfStudentT("scales", nu=10, sigma=1, shape=slope_count)
        observe_scores(data, sigma, intercept_sd=intercept_scale, slope_means=pt.zeros(slope_count), slope_sds=scales)
    return model


def build_ratings_model(slope_count: int) -> pm.Model:
    """Equation 4: each slope is StudentT(nu, m, scale), with m ~ Normal(0, scale).

    That is, slope = m + scale * t with t ~ StudentT(nu, 0, 1). Given t, the slope is Normal(scale * t, scale).
    """
    with pm.Model(check_bounds=False) as model:
        data = declare_data(slope_count)
        sigma = declare_sigma(data, prior=pm.HalfCauchy.dist(beta=10))
        # Masculinity and femininity have the same index, so they share a scale.
        scales = pm.HalfStudentT("scales", nu=10, sigma=1, shape=slope_count)[data.scale_indices]
        nu = pm.HalfCauchy("nu", beta=2)
        # The t of a padding column has no effect on the posterior. Light tails keep it easy to sample.
        t = pm.StudentT("t", nu=pt.where(data.is_padding, 100, nu), mu=0, sigma=1, shape=slope_count)
        # The paper gives the intercept no prior. Ours has the SD of the scores.
        observe_scores(data, sigma, intercept_sd=data.score_sd, slope_means=scales * t, slope_sds=scales)
    return model


MODEL_BUILDERS = {"colour": build_colour_model, "ratings": build_ratings_model}
