"""Sample the paper's two Bayesian regressions, which `bayesian/priors.py` states in PyMC.

Given the scale parameters, the coefficients are Gaussian, and the likelihood depends on the data only through a QR
decomposition of the design matrix. NUTS therefore samples only the scales, at a cost independent of the row count and
with no funnel between a coefficient and its scale. The coefficients are then sampled from their exact conditional
distribution. The design matrix may have any rank.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from analysis.stats.bayesian.compilation import TRACE_VARIABLES, get_compiled_model, get_slope_count
from analysis.stats.bayesian.sufficient_statistics import compute_sufficient_statistics, pack_statistics

WARM_UP_COUNT = 1000


class PosteriorDraws(NamedTuple):
    weights: np.ndarray  # (chain, draw, coefficient): the intercept, then a slope for each predictor
    sigma: np.ndarray  # (chain, draw): the residual SD
    diverging: np.ndarray  # (chain, draw)


# On matrices this small, BLAS threads only add synchronisation, which on a loaded machine costs many times the work.
@threadpool_limits.wrap(limits=1, user_api="blas")
def sample_posterior(
    model: str, x: pd.DataFrame, y: np.ndarray, chain_count: int, draw_count: int, seed: int, target_accept: float
) -> PosteriorDraws:
    """Sample the regression of centred `y`, of shape (row,), on the columns of `x`. `draw_count` is per chain."""
    import nutpie

    predictor_count = x.shape[1]
    statistics = compute_sufficient_statistics(x, y, get_slope_count(model, predictor_count))
    sampler = nutpie.sample(
        get_compiled_model(model, predictor_count).with_data(statistics=pack_statistics(statistics)),
        chains=chain_count,
        draws=draw_count,
        tune=WARM_UP_COUNT,
        seed=seed,
        target_accept=target_accept,
        save_warmup=False,
        progress_bar=False,
        # With blocking=True, nutpie catches KeyboardInterrupt and returns a partial trace.
        blocking=False,
    )
    try:
        trace = sampler.wait()
    except BaseException:
        sampler.cancel()
        raise
    sigma, intercept_sd, slope_means, slope_sds = (trace.posterior[name].to_numpy() for name in TRACE_VARIABLES)
    prior_means = np.dstack([np.zeros_like(intercept_sd), slope_means[..., :predictor_count]])
    prior_sds = np.dstack([intercept_sd, slope_sds[..., :predictor_count]])
    generator = np.random.default_rng(seed)
    chains = zip(sigma[..., None], prior_means, prior_sds, strict=True)
    weights = np.stack([_sample_coefficients(statistics.r_factor, *chain, generator) for chain in chains])
    return PosteriorDraws(weights, sigma, trace.sample_stats["diverging"].to_numpy())


def _sample_coefficients(
    r_factor: np.ndarray,
    sigma: np.ndarray,
    prior_means: np.ndarray,
    prior_sds: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """Return draws from the coefficients' conditional normal distribution, without those of padding columns.

    The result, `prior_means` and `prior_sds` have shape (draw, coefficient), and `sigma` has shape (draw, 1).
    """
    draw_count, size = prior_means.shape
    design = r_factor[:size, :size]
    projected_scores = r_factor[:size, -1]
    # In z = (coefficients - prior_means) / prior_sds, the prior is standard normal. These are the least-squares
    # equations of z, as [matrix, response]: first the data's, then the prior's.
    equations = np.zeros((draw_count, 2 * size, size + 1))
    equations[:, :size, :size] = design * (prior_sds / sigma)[:, None, :]
    equations[:, :size, size] = (projected_scores - prior_means @ design.T) / sigma
    equations[:, size:, :size] = np.eye(size)
    # QR, because the precision matrix itself can be singular in floating point if predictors are collinear.
    triangular = np.linalg.qr(equations, mode="r")[:, :size]
    noise = generator.standard_normal((draw_count, size, 1))
    return prior_means + prior_sds * np.linalg.solve(triangular[..., :size], triangular[..., size:] + noise)[..., 0]
