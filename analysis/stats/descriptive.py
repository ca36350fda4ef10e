"""Descriptive statistics of samples and of groups' scores."""

import numpy as np
import pandas as pd
import scipy

# A smaller group is listed but not compared.
MIN_GROUP_SIZE = 10
DENSITY_GRID_SIZE = 256
# Below this range, a group's variance would underflow.
MIN_SCORE_RANGE = 1e-100


def is_comparable(scores: pd.Series) -> bool:
    return len(scores) >= MIN_GROUP_SIZE and scores.max() - scores.min() > MIN_SCORE_RANGE


def estimate_density(scores: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return (grid, density) of a Gaussian KDE with Scott's bandwidth. The grid spans the data ± 3 bandwidths."""
    kde = scipy.stats.gaussian_kde(scores)
    margin = 3 * kde.factor * scores.std()
    grid = np.linspace(scores.min() - margin, scores.max() + margin, DENSITY_GRID_SIZE)
    return grid, kde(grid)


def estimate_entropy(scores: pd.Series) -> float:
    """Return the differential entropy of the KDE in nats, or NaN if `scores` are too few or constant."""
    if not is_comparable(scores):
        return np.nan
    grid, density = estimate_density(scores)
    return float(np.trapezoid(scipy.special.entr(density), grid))


def estimate_hdi(draws: np.ndarray) -> tuple[float, float]:
    """Return the 95% highest-density interval of `draws`, of shape (draw,), from a mildly skewed distribution.

    It minimises a parabola fitted to the candidate intervals' widths, which has less Monte Carlo error than taking the
    narrowest candidate.
    """
    lower_tails = np.linspace(0.01, 0.04, 31)
    lows, highs = np.quantile(draws, [lower_tails, lower_tails + 0.95])
    index = np.polyval(np.polyfit(lower_tails, highs - lows, 2), lower_tails).argmin()
    return lows[index], highs[index]
