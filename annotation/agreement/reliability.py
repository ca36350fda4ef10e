"""Inter-rater reliability coefficients, with 95% confidence intervals.

`images`, `raters` and `values` are aligned Series with an element per answer. Missing values are ignored, and so are
images with fewer than two answers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

# Of a two-sided 95% interval.
UPPER_QUANTILE = 0.975


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


class IntraclassCorrelation(NamedTuple):
    # Shrout and Fleiss's case: 2 if every rater rated every image, else 1.
    case: int
    # The reliability of one rating.
    single: Estimate
    # The reliability of an image's mean rating, which is what the models use.
    mean: Estimate


def compute_krippendorff_alpha(images: pd.Series, values: pd.Series, *, interval: bool) -> Estimate:
    """Use the interval metric if `interval` is true, and otherwise the nominal one."""
    if interval:
        # Power sums replace the count of each value, since a slider has too many distinct values.
        centred = values.astype(float) - values.astype(float).mean()
        powers = pd.DataFrame({"count": centred.notna(), "sum": centred, "squares": centred**2})
        power_sums = powers.groupby(images).sum()
        image_sums = power_sums[power_sums["count"] > 1].to_numpy(float)
    else:
        value_counts = _count_values_by_image(images, values)
        image_sums = np.column_stack([value_counts.sum(axis=1), value_counts])

    def compute_disagreement(sums: np.ndarray) -> np.ndarray:
        """For each row, return the summed distance between all pairs of answers, divided by (answer count - 1)."""
        answer_count = sums[:, 0]
        if interval:
            distance_sum = answer_count * sums[:, 2] - sums[:, 1] ** 2
        else:
            distance_sum = answer_count**2 - (sums[:, 1:] ** 2).sum(axis=1)
        return distance_sum / (answer_count - 1)

    def compute_alpha(sums: np.ndarray) -> np.ndarray:
        observed_disagreement = sums[:, 0]
        return 1 - observed_disagreement / compute_disagreement(sums[:, 1:])

    return _estimate_with_jackknife(compute_alpha, np.column_stack([compute_disagreement(image_sums), image_sums]))


def compute_fleiss_kappa(images: pd.Series, values: pd.Series) -> Estimate:
    """Weight each image equally, whatever its number of answers."""
    value_counts = _count_values_by_image(images, values)
    answer_counts = value_counts.sum(axis=1)
    pair_agreement = (value_counts * (value_counts - 1)).sum(axis=1) / (answer_counts * (answer_counts - 1))
    value_proportions = value_counts / answer_counts[:, None]

    def compute_kappa(sums: np.ndarray) -> np.ndarray:
        means = sums[:, 1:] / sums[:, :1]
        chance_agreement = (means[:, 1:] ** 2).sum(axis=1)
        return (means[:, 0] - chance_agreement) / (1 - chance_agreement)

    image_sums = np.column_stack([np.ones(len(value_counts)), pair_agreement, value_proportions])
    return _estimate_with_jackknife(compute_kappa, image_sums)


def compute_intraclass_correlation(images: pd.Series, raters: pd.Series, values: pd.Series) -> IntraclassCorrelation:
    """Return ICC(2) if the raters are known and fully crossed with the images, and otherwise ICC(1)."""
    ratings = pd.DataFrame({"image": images, "rater": raters, "value": values.astype(float)}).dropna(subset="value")
    ratings = ratings[ratings["image"].duplicated(keep=False)]
    values_by_image = ratings.groupby("image")["value"]
    group_sizes = values_by_image.size().to_numpy()
    rating_count = len(ratings)
    image_count = len(group_sizes)
    if image_count < 2 or ratings["value"].nunique() < 2:
        return IntraclassCorrelation(1, UNDEFINED, UNDEFINED)
    # For unequal group sizes, this is the adjusted mean size of unbalanced one-way ANOVA.
    raters_per_image = (rating_count - (group_sizes**2).sum() / rating_count) / (image_count - 1)
    grand_mean = ratings["value"].mean()
    image_mean_square = (group_sizes * (values_by_image.mean() - grand_mean) ** 2).sum() / (image_count - 1)
    within_sum_of_squares = ((ratings["value"] - values_by_image.transform("mean")) ** 2).sum()
    is_crossed = ratings["rater"].notna().all() and ratings["rater"].nunique() * image_count == rating_count
    with np.errstate(all="ignore"):
        # Arrays of (value, low, high).
        if within_sum_of_squares == 0:
            single = np.ones(3)
        elif is_crossed:
            rater_effects = (ratings["value"] - grand_mean).groupby(ratings["rater"]).mean()
            rater_sum_of_squares = image_count * (rater_effects**2).sum()
            error_sum_of_squares = within_sum_of_squares - rater_sum_of_squares
            single = _compute_two_way_icc(
                image_count,
                raters_per_image,
                image_mean_square,
                rater_mean_square=rater_sum_of_squares / (raters_per_image - 1),
                error_mean_square=error_sum_of_squares / (image_count - 1) / (raters_per_image - 1),
            )
        else:
            within_df = rating_count - image_count
            f_statistic = image_mean_square / (within_sum_of_squares / within_df)
            f_values = f_statistic / _get_f_divisors(image_count - 1, within_df)
            single = (f_values - 1) / (f_values + raters_per_image - 1)
        # The Spearman-Brown formula has a pole at -1 / (raters_per_image - 1), below which it would exceed 1.
        mean = raters_per_image * single / np.maximum(1 + (raters_per_image - 1) * single, 0)
    return IntraclassCorrelation(2 if is_crossed else 1, Estimate(*single), Estimate(*mean))


def _count_values_by_image(images: pd.Series, values: pd.Series) -> np.ndarray:
    """Return counts of shape (images with at least two answers, distinct values)."""
    counts = values.groupby(images).value_counts().unstack(fill_value=0)
    return counts[counts.sum(axis="columns") > 1].to_numpy(float)


def _estimate_with_jackknife(statistic: Callable[[np.ndarray], np.ndarray], image_sums: np.ndarray) -> Estimate:
    """Return a coefficient with its leave-one-image-out interval, clipped to [-1, 1].

    `image_sums` has shape (images, terms). `statistic` maps each row of totals over images to a coefficient.
    """
    image_count = len(image_sums)
    if image_count < 2:
        return UNDEFINED
    totals = image_sums.sum(axis=0, keepdims=True)
    with np.errstate(all="ignore"):
        value = statistic(totals)[0]
        standard_error = np.sqrt((image_count - 1) * statistic(totals - image_sums).var())
        margin = special.stdtrit(image_count - 1, UPPER_QUANTILE) * standard_error
    return Estimate(value, np.maximum(value - margin, -1), np.minimum(value + margin, 1))


def _get_f_divisors(numerator_df: float, denominator_df: float) -> np.ndarray:
    """Return the divisors that turn an F statistic into (value, low, high)."""
    return np.array([1, *special.fdtri(numerator_df, denominator_df, [UPPER_QUANTILE, 1 - UPPER_QUANTILE])])


def _compute_two_way_icc(
    image_count: int, rater_count: float, image_mean_square: float, rater_mean_square: float, error_mean_square: float
) -> np.ndarray:
    """Return ICC(2,1) as (value, low, high), with Satterthwaite's degrees of freedom for the interval."""
    error_weight = rater_count * image_count - rater_count - image_count
    noise_term = rater_count * rater_mean_square + error_weight * error_mean_square
    icc = image_count * (image_mean_square - error_mean_square) / (noise_term + image_count * image_mean_square)
    rater_term = rater_count * icc * rater_mean_square
    error_term = (image_count * (1 + (rater_count - 1) * icc) - rater_count * icc) * error_mean_square
    rater_df = rater_count - 1
    error_df = (image_count - 1) * rater_df
    satterthwaite_df = (rater_term + error_term) ** 2 / (rater_term**2 / rater_df + error_term**2 / error_df)
    image_mean_squares = image_mean_square / _get_f_divisors(image_count - 1, satterthwaite_df)
    return image_count * (image_mean_squares - error_mean_square) / (noise_term + image_count * image_mean_squares)
