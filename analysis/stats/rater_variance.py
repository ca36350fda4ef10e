"""The variance that the choice of raters adds to a statistic of mean ratings.

In this module, `answers` has a row per answer to one question: `image`, `person`, `rater` and a numeric `value`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd


class VarianceComponent(NamedTuple):
    variance: float = 0
    # Degrees of freedom.
    df: float = 1


def select_answers(trials: pd.DataFrame, key: str, people: pd.Series) -> pd.DataFrame:
    """Return the answers to the question `key` about the images that index `people`, a series of person codes."""
    trials = trials[trials[key].notna() & trials["image"].isin(people.index)]
    rater_codes = pd.factorize(trials["rater"])[0]
    return pd.DataFrame(
        {
            "image": trials["image"],
            "person": trials["image"].map(people),
            # An answer with no rater gets a code of its own.
            "rater": np.where(rater_codes < 0, -1 - np.arange(len(trials)), rater_codes),
            "value": trials[key],
        }
    )


def estimate_rater_variance(answers: pd.DataFrame, person_weights: pd.Series) -> VarianceComponent:
    """Return the raters' part of the variance of the sum of each person's mean rating times `person_weights`.

    A rater's bias is common to the people whom they rate, so the variation between people does not show it. This is
    the rater term of two-way clustering (Cameron, Gelbach and Miller, 2011), from deviations within images.
    """
    by_image = answers.groupby("image")["value"]
    answer_counts = by_image.transform("size")
    image_weights = answers["person"].map(person_weights / answers.groupby("person")["image"].nunique())
    rater_weights = (image_weights.abs() / answer_counts).groupby(answers["rater"]).sum()
    if np.count_nonzero(rater_weights) < 2:
        return VarianceComponent()
    effective_rater_count = max(rater_weights.sum() ** 2 / (rater_weights**2).sum(), 2)
    correction = (effective_rater_count - 1) / effective_rater_count
    # An image's only answer can be compared only with the answers about other images.
    deviations = ((answers["value"] - by_image.transform("mean")) / (answer_counts - 1)).where(
        answer_counts > 1, (answers["value"] - answers["value"].mean()) / correction
    )
    cell_totals = (image_weights * deviations).groupby([answers["rater"], answers["person"]]).sum()
    variance = (cell_totals.groupby(level="rater").sum() ** 2).sum() - (cell_totals**2).sum()
    return VarianceComponent(max(correction * variance, 0), effective_rater_count - 1)


def add_variances(components: Sequence[VarianceComponent]) -> VarianceComponent:
    """Return the sum of independent `components`, with Satterthwaite's degrees of freedom."""
    total = sum(component.variance for component in components)
    if total == 0:
        return VarianceComponent(0, max(component.df for component in components))
    return VarianceComponent(
        total, 1 / sum((component.variance / total) ** 2 / component.df for component in components)
    )
