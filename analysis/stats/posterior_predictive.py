"""A posterior predictive check of a regression's standardised residuals against standard normal replicates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

REPLICATE_COUNT = 200
# In residual SDs.
HISTOGRAM_EDGES = np.linspace(-5, 5, 41)
# `kurtosis` is excess kurtosis. `spread_trend` is the correlation of the absolute residuals with the fitted values.
TEST_STATISTICS = ["skewness", "kurtosis", "spread_trend"]


class Departure(NamedTuple):
    """A test statistic whose observed value is above, or else below, that of every replicate."""

    statistic: str
    is_above: bool


@dataclass(frozen=True)
class PredictiveCheck:
    # Indexed by TEST_STATISTICS: `observed`, and `p`, the fraction of replicates with at least that value.
    statistics: pd.DataFrame
    # A row per bin: its centre `residual`, the `observed` density, and the replicates' 95% band from `low` to `high`.
    histogram: pd.DataFrame

    @property
    def departures(self) -> list[Departure]:
        return [Departure(name, is_above=p == 0) for name, p in self.statistics["p"].items() if p in (0, 1)]


def run_predictive_check(x: pd.DataFrame, y: pd.Series, draws: dict[str, np.ndarray], seed: int) -> PredictiveCheck:
    """`draws` has an array of shape (chain, draw) for "intercept", "sigma" and each column of `x`, in `x`'s units."""
    generator = np.random.default_rng(seed)
    draw_indices = generator.choice(draws["sigma"].size, REPLICATE_COUNT)
    parameters = np.column_stack([draws[key].ravel()[draw_indices] for key in ("intercept", *x, "sigma")])
    design = np.column_stack([np.ones(len(x)), x])
    scores = y.to_numpy()
    observed, replicated = [], []
    for *coefficients, sigma in parameters:
        fitted = design @ coefficients
        observed.append(_summarise_residuals((scores - fitted) / sigma, fitted))
        replicated.append(_summarise_residuals(generator.standard_normal(len(scores)), fitted))
    observed_statistics, observed_densities = np.split(np.array(observed), [len(TEST_STATISTICS)], axis=1)
    replicated_statistics, replicated_densities = np.split(np.array(replicated), [len(TEST_STATISTICS)], axis=1)
    statistics = {
        "observed": observed_statistics.mean(axis=0),
        "p": (replicated_statistics >= observed_statistics).mean(axis=0),
    }
    low, high = np.quantile(replicated_densities, [0.025, 0.975], axis=0)
    centres = (HISTOGRAM_EDGES[1:] + HISTOGRAM_EDGES[:-1]) / 2
    histogram = {"residual": centres, "observed": observed_densities.mean(axis=0), "low": low, "high": high}
    return PredictiveCheck(pd.DataFrame(statistics, TEST_STATISTICS), pd.DataFrame(histogram))


def _summarise_residuals(residuals: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Return the TEST_STATISTICS, followed by the density in each histogram bin."""
    z = (residuals - residuals.mean()) / residuals.std()
    squares = z * z
    statistics = [(squares * z).mean(), (squares * squares).mean() - 3, np.corrcoef(np.abs(z), fitted)[0, 1]]
    counts, _ = np.histogram(residuals, len(HISTOGRAM_EDGES) - 1, (HISTOGRAM_EDGES[0], HISTOGRAM_EDGES[-1]))
    return np.concatenate([statistics, counts / len(z) / (HISTOGRAM_EDGES[1] - HISTOGRAM_EDGES[0])])
