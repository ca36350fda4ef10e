"""Confidence intervals for signed sums of group means.

Each group's mean gets its own, possibly asymmetric, interval, and these are combined by the method of variance
estimates recovery (MOVER; Zou and Donner, 2008). For symmetric scores in two groups that is close to Welch's interval.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.stats.cells import CellMeans, Cells
from analysis.stats.comparisons import Terms
from analysis.stats.score_types import ScoreType

# The part of the skewness correction that narrows an interval of unbounded scores. In full it would undercover, since
# one value from a heavy tail can make a symmetric distribution look skewed.
UNBOUNDED_NARROWING = 0.7


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class TermEstimates:
    """The terms of one comparison. Arrays are by term."""

    means: np.ndarray
    signs: np.ndarray
    variances: np.ndarray
    correlations: np.ndarray
    # Kish's effective number of people.
    effective_sizes: np.ndarray
    dfs: np.ndarray
    # (2, term): the third central moment of one person's score over its variance, in the direction of each bound.
    skew_ratios: np.ndarray
    # BINARY only if every person's score is 0 or 1.
    score_type: ScoreType

    @property
    def estimate(self) -> float:
        return float(self.signs @ self.means)

    def compute_term_bounds(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        tail = (1 - confidence) / 2
        if self.score_type is ScoreType.BINARY:
            return compute_jeffreys_bounds(self.means, self.effective_sizes, tail)
        critical_values = -special.stdtrit(self.dfs, tail)
        # A sample that misses a long tail has both its mean and its variance displaced. As in Wilson's interval for a
        # rate, the variance is therefore evaluated at the bound. The shift is Johnson's (1978), to second order.
        shifts = self.skew_ratios * (2 * critical_values**2 + 1) / (6 * self.effective_sizes)
        if self.score_type is ScoreType.CONTINUOUS:
            shifts = np.maximum(shifts, UNBOUNDED_NARROWING * shifts)
        lower_margins, upper_margins = shifts + np.sqrt(shifts**2 + critical_values**2 * self.variances)
        lows, highs = self.means - lower_margins, self.means + upper_margins
        if self.score_type is ScoreType.PROPORTION:
            return np.maximum(lows, 0), np.minimum(highs, 1)
        return lows, highs

    def compute_interval(self, confidence: float) -> Interval:
        lows, highs = self.compute_term_bounds(confidence)

        def combine_margins(bounds: np.ndarray) -> float:
            margins = self.signs * np.abs(bounds - self.means)
            return float(np.sqrt(max(margins @ self.correlations @ margins, 0)))

        is_added = self.signs > 0
        return Interval(
            self.estimate - combine_margins(np.where(is_added, lows, highs)),
            self.estimate + combine_margins(np.where(is_added, highs, lows)),
        )

    def compute_ratio(self, confidence: float) -> tuple[float, Interval]:
        """Return the ratio of two rates, with Donner and Zou's (2012) interval. It takes the terms as independent."""
        lows, highs = self.compute_term_bounds(confidence)
        product = self.means.prod()

        def compute_lower_bound(numerator: int, denominator: int) -> np.float64:
            low_term = lows[numerator] * (2 * self.means[numerator] - lows[numerator])
            high_term = highs[denominator] * (2 * self.means[denominator] - highs[denominator])
            if low_term <= 0:
                return np.float64(0)
            return low_term / (product + np.sqrt(max(product**2 - low_term * high_term, 0)))

        with np.errstate(divide="ignore", invalid="ignore"):
            interval = Interval(float(compute_lower_bound(0, 1)), float(1 / compute_lower_bound(1, 0)))
            return float(self.means[0] / self.means[1]), interval


def compute_jeffreys_bounds(rates: np.ndarray, sizes: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds that leave the probability `tail` on each side. They always include `rates`."""
    successes, failures = rates * sizes + 0.5, (1 - rates) * sizes + 0.5
    lows, highs = special.betaincinv(successes, failures, tail), special.betaincinv(successes, failures, 1 - tail)
    return np.minimum(lows, rates), np.maximum(highs, rates)


def estimate_terms(terms: Terms, cells: Cells, cell_means: CellMeans, score_type: ScoreType) -> TermEstimates:
    means = terms.weights @ cell_means.means
    if score_type is not ScoreType.CONTINUOUS:
        means = means.clip(0, 1)
    covariance = cell_means.compute_covariance(terms.weights)
    variances = np.maximum(covariance.diagonal(), 0)
    scales = np.sqrt(np.where(variances > 0, variances, np.inf))
    correlations = covariance / np.outer(scales, scales)
    np.fill_diagonal(correlations, 1)

    # Each cell's share of a term's variance, if all people's scores had a variance of 1.
    shares = terms.weights**2 / cells.sizes
    effective_sizes = np.minimum(1 / shares.sum(axis=1), terms.person_counts)
    if score_type is ScoreType.BINARY:
        # People who are in several cells of a term can make its variance exceed the binomial one.
        independent_variances = terms.weights**2 @ cell_means.covariance.diagonal()
        design_effects = np.divide(variances, independent_variances, np.ones_like(means), where=variances > 0)
        effective_sizes = np.minimum(1 / shares.sum(axis=1) / np.maximum(design_effects, 1), terms.person_counts)

    # Satterthwaite's approximation, for equal variances within a term.
    dfs = shares.sum(axis=1) ** 2 / (shares**2 / np.maximum(cells.sizes - 1, 1)).sum(axis=1)
    dfs = np.minimum(dfs, terms.person_counts - 1)
    skew_ratios = _estimate_skew_ratios(means, terms.weights > 0, cells, cell_means, score_type)
    return TermEstimates(means, terms.signs, variances, correlations, effective_sizes, dfs, skew_ratios, score_type)


def _estimate_skew_ratios(
    means: np.ndarray, is_in_term: np.ndarray, cells: Cells, cell_means: CellMeans, score_type: ScoreType
) -> np.ndarray:
    """Return `TermEstimates.skew_ratios`. `is_in_term` has the shape (term, cell).

    A small group often misses its own tail, so the shape is pooled over the terms. A term's own can only widen a bound.
    """
    square_sums, cube_sums = is_in_term @ cell_means.square_sums, is_in_term @ cell_means.cube_sums
    own_ratios = cube_sums / np.where(square_sums > 0, square_sums, np.inf)
    ratios = np.full_like(means, cube_sums.sum() / square_sums.sum() if square_sums.any() else 0)
    if score_type is ScoreType.PROPORTION:
        # A bounded score's skew also depends on its mean. It is taken to vary as that of a beta distribution does.
        binomial_sums = is_in_term.any(axis=0) * cells.sizes * cell_means.means * (1 - cell_means.means)
        if binomial_sums.any():
            dispersion = min(square_sums.sum() / binomial_sums.sum(), 1)
            ratios += 4 * dispersion / (1 + dispersion) * (np.average(cell_means.means, weights=binomial_sums) - means)
        else:
            ratios = 1 - 2 * means
    pooled, own = np.outer([-1, 1], ratios), np.outer([-1, 1], own_ratios)
    return np.where(own > 0, np.maximum(pooled, own), pooled)
