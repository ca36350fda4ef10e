"""The likelihood of a linear regression with its coefficients integrated out, in terms of sufficient statistics."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable

from analysis.stats.bayesian.sufficient_statistics import SufficientStatistics, pack_statistics, unpack_statistics

# If a Cholesky pivot is below this fraction of its diagonal entry, the density is close to rounding noise, which traps
# a chain that overshoots to extreme scales early in its warm-up.
MIN_PIVOT_RATIO = 1e-9


def declare_data(slope_count: int) -> SufficientStatistics:
    """Add the statistics to the current model as `pm.Data`, so that one compiled model serves every table."""
    placeholder = pack_statistics(
        SufficientStatistics(
            row_count=1,
            score_sd=1,
            residual_sd=1,
            scale_indices=np.arange(slope_count),
            is_padding=np.zeros(slope_count),
            r_factor=np.eye(slope_count + 2),
        )
    )
    return unpack_statistics(pm.Data("statistics", placeholder, shape=placeholder.shape))


def declare_sigma(data: SufficientStatistics, prior: TensorVariable) -> TensorVariable:
    """Add the residual SD, with the distribution `prior`, to the current model.

    NUTS samples its logarithm in standard errors from the least-squares estimate, so that chains start near that
    whatever the data's unit. From a distant sigma, a chain can get stuck at extreme scales.
    """
    log_sigma = pt.log(data.residual_sd) + pm.Flat("sigma_offset") / pt.sqrt(2 * data.row_count)
    sigma = pm.Deterministic("sigma", pt.exp(log_sigma))
    # log_sigma is the log Jacobian, up to a constant.
    pm.Potential("sigma_prior", pm.logp(prior, sigma) + log_sigma)
    return sigma


def observe_scores(
    data: SufficientStatistics,
    sigma: TensorVariable,
    intercept_sd: TensorVariable,
    slope_means: TensorVariable,
    slope_sds: TensorVariable,
) -> None:
    """Add scores ~ Normal(intercept + x . slopes, `sigma`) to the current model, with the coefficients integrated out.

    They are independent: intercept ~ Normal(0, `intercept_sd`) and slopes ~ Normal(`slope_means`, `slope_sds`).
    With [1, x] = QR, rotating the scores by Q' leaves the noise independent. The first rotated scores, one for each
    coefficient, are R coefficients + noise, which is multivariate normal. The rest are noise alone, and enter through
    their sum of squares. This is exact for x of any rank.
    """
    slope_design, projected_scores = data.r_factor[:-1, 1:-1], data.r_factor[:-1, -1]
    identity = np.eye(slope_design.type.shape[0])
    # Sums of products instead of `@`, whose BLAS wrappers would be a third of the code that each process links.
    mean = (slope_design * slope_means).sum(axis=-1)
    slope_covariance = (slope_design[:, None] * slope_design * slope_sds**2).sum(axis=-1)
    # R's first column is the square root of the row count, followed by zeros.
    intercept_covariance = data.row_count * intercept_sd**2 * np.diag(identity[0])
    covariance = slope_covariance + intercept_covariance + sigma**2 * identity
    # As a potential, not an observed variable, this shares its Cholesky factor with the check below.
    pm.Potential("projected_scores", pm.logp(pm.MvNormal.dist(mu=mean, cov=covariance), projected_scores))
    pivots = pt.linalg.cholesky(covariance) ** 2 * identity
    is_ill_conditioned = disconnected_grad(pivots < MIN_PIVOT_RATIO * covariance * identity)
    pm.Potential("conditioning", pt.where(is_ill_conditioned, -np.inf, 0.0))
    residual_count = data.row_count - len(identity)
    residual_norm = data.r_factor[-1, -1]
    pm.Potential("residuals", -residual_count * pt.log(sigma) - (residual_norm / sigma) ** 2 / 2)
    # The coefficients are drawn afterwards, given these.
    pm.Deterministic("intercept_sd", intercept_sd)
    pm.Deterministic("slope_means", slope_means)
    pm.Deterministic("slope_sds", slope_sds)
