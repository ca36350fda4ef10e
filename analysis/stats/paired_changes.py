"""Estimate the mean of changes that are paired within images, with the person as the independent unit.

In this module, `people` has a code for each image, as `get_person_codes` returns it.
"""

from typing import NamedTuple

import pandas as pd
from scipy import stats

from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.people import encode_people


class MeanChange(NamedTuple):
    """The field names are CSV headers."""

    images: int
    people: int
    mean: float
    low: float
    high: float


class OppositeChanges(NamedTuple):
    """Two rows of `estimate_group_changes`, of the same probe and factor."""

    increase: pd.Series
    decrease: pd.Series


def get_person_codes(table: pd.DataFrame) -> pd.Series:
    return pd.Series(encode_people(table), table.index)


def estimate_mean_change(changes: pd.Series, people: pd.Series | None, confidence: float) -> MeanChange:
    """Return the t interval of the people's mean changes. Its bounds are NaN with fewer than two people."""
    changes = changes.dropna()
    person_means = changes if people is None else changes.groupby(people).mean()
    mean = person_means.mean()
    margin = person_means.sem() * stats.t.isf((1 - confidence) / 2, len(person_means) - 1)
    return MeanChange(len(changes), len(person_means), mean, mean - margin, mean + margin)


def list_groups(labels: pd.DataFrame, people: pd.Series) -> dict[tuple[str, str], pd.Index]:
    """Return {(factor, level): images} for the groups of at least MIN_GROUP_SIZE people.

    `labels` has a column per factor. A factor with only one level defines no group.
    """
    return {
        (factor, level): images
        for factor, levels in labels.items()
        if levels.nunique() > 1
        for level, images in levels.groupby(levels).groups.items()
        if people[images].nunique() >= MIN_GROUP_SIZE
    }


def estimate_group_changes(
    changes: pd.DataFrame, labels: pd.DataFrame, people: pd.Series, confidence: float
) -> pd.DataFrame:
    """Return a row per group and column of `changes`: `factor`, `level`, `probe` and the fields of `MeanChange`.

    The intervals are simultaneous at `confidence` (Bonferroni).
    """
    samples = {
        (factor, level, probe): changes[probe].reindex(images)
        for probe in changes
        for (factor, level), images in list_groups(labels.reindex(changes[probe].dropna().index), people).items()
    }
    test_confidence = 1 - (1 - confidence) / max(len(samples), 1)
    records = [(*key, *estimate_mean_change(sample, people, test_confidence)) for key, sample in samples.items()]
    return pd.DataFrame(records, columns=["factor", "level", "probe", *MeanChange._fields])


def find_opposite_changes(group_changes: pd.DataFrame, min_size: float) -> list[OppositeChanges]:
    """Return each probe and factor for which one group's score rises significantly and another's falls.

    Both changes are at least `min_size`. The pairs that are furthest apart come first.
    """
    pairs = []
    for _, rows in group_changes.groupby(["probe", "factor"], sort=False):
        increases = rows[(rows["low"] > 0) & (rows["mean"] >= min_size)]
        decreases = rows[(rows["high"] < 0) & (rows["mean"] <= -min_size)]
        if len(increases) and len(decreases):
            pairs.append(OppositeChanges(rows.loc[increases["mean"].idxmax()], rows.loc[decreases["mean"].idxmin()]))
    return sorted(pairs, key=lambda pair: pair.decrease["mean"] - pair.increase["mean"])
