"""Compare the make-up of two image sets: the share of each group, and the mean of each skin measure."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from analysis.stats.composition_samples import SET_NUMBERS, CompositionSamples, format_value_column
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.people import PERSON_INDEX
from analysis.stats.rater_variance import VarianceComponent, add_variances

ALPHA = 0.05


class _Mean(NamedTuple):
    value: float
    person_count: int
    error: VarianceComponent


def compare_compositions(samples: CompositionSamples) -> pd.DataFrame:
    """Return `samples.quantities` with these columns added. Every person has the same weight in their set.

    - `people_1`, `estimate_1`, and its 95% interval `low_1` to `high_1`; the same for set 2.
    - `difference`, which is set 1 minus set 2, with `low` and `high`: simultaneous 95% bounds (Bonferroni).
    - `kept_1`, `kept_2`, `kept_difference`, `kept_low` and `kept_high`: the same from the consensus labels of the
      images that the agreement filter kept. They are NaN if raters supplied neither set's values, or too few were kept.
    - `differs`: whether both intervals exclude 0 on the same side. The filter can bias the second, if it removes a
      group unevenly, and careless raters can bias the first, by making the shares more equal.
    """
    level_counts = samples.quantities.groupby("variable").size()
    # The two shares of a factor with two levels are one comparison.
    test_alpha = ALPHA / level_counts.replace(2, 1).sum()
    images_by_set = [samples.images[samples.images["set"] == number] for number in SET_NUMBERS]
    records = [_compare_quantity(quantity, images_by_set, test_alpha) for _, quantity in samples.quantities.iterrows()]
    results = samples.quantities.join(pd.DataFrame(records, samples.quantities.index))
    is_higher = (results["low"] > 0) & ~(results["kept_low"] <= 0)
    is_lower = (results["high"] < 0) & ~(results["kept_high"] >= 0)
    return results.assign(differs=is_higher | is_lower)


def _compare_quantity(quantity: pd.Series, images_by_set: list[pd.DataFrame], test_alpha: float) -> dict[str, Any]:
    is_share = bool(quantity["level"])

    def estimate_means(*, is_kept: bool) -> list[_Mean]:
        column = format_value_column(quantity["variable"], quantity["level"], is_kept=is_kept)
        means = []
        for number, images in zip(SET_NUMBERS, images_by_set, strict=True):
            values = images.get(column, pd.Series(np.nan, images.index))
            rater_error = VarianceComponent(quantity[f"rater_variance_{number}"], quantity[f"rater_df_{number}"])
            means.append(_estimate_mean(values.groupby(images[PERSON_INDEX]).mean().dropna(), rater_error))
        return means

    record: dict[str, Any] = {}
    means = estimate_means(is_kept=False)
    for number, mean in zip(SET_NUMBERS, means, strict=True):
        record[f"people_{number}"], record[f"estimate_{number}"] = mean.person_count, mean.value
        record[f"low_{number}"], record[f"high_{number}"] = _compute_bounds(mean, ALPHA, is_share=is_share)
    record["difference"], record["low"], record["high"] = _estimate_difference(means, test_alpha, is_share=is_share)
    kept_columns = ["kept_1", "kept_2", "kept_difference", "kept_low", "kept_high"]
    kept_means = estimate_means(is_kept=True)
    if min(mean.person_count for mean in kept_means) < MIN_GROUP_SIZE:
        return record | dict.fromkeys(kept_columns, np.nan)
    kept_values = [mean.value for mean in kept_means] + _estimate_difference(kept_means, test_alpha, is_share=is_share)
    return record | dict(zip(kept_columns, kept_values, strict=True))


def _estimate_mean(person_values: pd.Series, rater_error: VarianceComponent) -> _Mean:
    person_count = len(person_values)
    if person_count < 2:
        return _Mean(np.nan, person_count, rater_error)
    sampling_error = VarianceComponent(person_values.var() / person_count, person_count - 1)
    return _Mean(person_values.mean(), person_count, add_variances([sampling_error, rater_error]))


def _compute_bounds(mean: _Mean, alpha: float, *, is_share: bool) -> tuple[float, float]:
    """Return a t interval or, for a share, a Jeffreys interval at Korn and Graubard's effective sample size."""
    critical_t = stats.t.isf(alpha / 2, mean.error.df)
    if not is_share:
        margin = critical_t * math.sqrt(mean.error.variance)
        return mean.value - margin, mean.value + margin
    share = mean.value
    effective_size = share * (1 - share) / mean.error.variance if mean.error.variance > 1e-20 else mean.person_count
    effective_size *= (stats.norm.isf(alpha / 2) / critical_t) ** 2
    low, high = stats.beta.interval(1 - alpha, share * effective_size + 0.5, (1 - share) * effective_size + 0.5)
    return min(low, share), max(high, share)


def _estimate_difference(means: list[_Mean], alpha: float, *, is_share: bool) -> list[float]:
    """Return [difference, low, high], by Welch's method or, for shares, by Newcombe's, from each share's bounds."""
    first, second = means
    difference = first.value - second.value
    if not is_share:
        error = add_variances([first.error, second.error])
        return [difference, *_compute_bounds(_Mean(difference, 0, error), alpha, is_share=False)]
    (first_low, first_high), (second_low, second_high) = (_compute_bounds(mean, alpha, is_share=True) for mean in means)
    return [
        difference,
        difference - math.hypot(first.value - first_low, second_high - second.value),
        difference + math.hypot(first_high - first.value, second.value - second_low),
    ]
