"""Detect scores that were joined to the wrong images."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.measures.colour import CHANNELS

# Rounded values can coincide by chance. The check is made only if this many coincidences are expected at most.
MAX_CHANCE_MATCHES = 0.01
# Two draws from a normal distribution are within one step of each other with a probability of step / (this * SD).
NORMAL_COLLISION_FACTOR = 3.5
# The channels are correlated, so all three match more often than if they were independent.
CHANNEL_DEPENDENCE = 100
# Up to this fraction of the rows, or one pair, the conflicts are isolated errors and the other rows can be analysed.
MAX_ISOLATED_FRACTION = 0.01


class ConflictingRows(NamedTuple):
    """Clusters of differently named images that have identical scores and colours but are in different groups."""

    # In the order of their clusters.
    paths: list[str]
    cluster_count: int
    is_isolated: bool


def detect_join_error(table: pd.DataFrame, factors: list[str]) -> ConflictingRows | None:
    """Two photographs never have the same score and three channel means by chance, so a match indicates a bad join."""
    keys = ["score", *CHANNELS]
    if not factors or not set(keys) <= set(table):
        return None
    duplicates = table[table.duplicated(keys, keep=False)].dropna(subset=keys)
    spans_groups = duplicates.groupby(keys)[factors].transform("nunique").gt(1).any(axis="columns")
    conflicts = duplicates[spans_groups]
    if conflicts.empty or _estimate_chance_matches(table[keys].dropna()) > MAX_CHANCE_MATCHES:
        return None
    clusters = conflicts.groupby(keys, sort=False).ngroup().sort_values(kind="stable")
    is_isolated = len(conflicts) <= max(2, MAX_ISOLATED_FRACTION * len(table))
    return ConflictingRows(list(clusters.index), clusters.nunique(), is_isolated)


def _estimate_chance_matches(values: pd.DataFrame) -> float:
    """Return the expected number of pairs of rows that are equal only because of the columns' rounding."""
    probability = 1.0
    for _, column in values.items():
        steps = np.diff(np.unique(column))
        if len(steps):
            probability *= min(1, steps.min() / (NORMAL_COLLISION_FACTOR * column.std()))
    return len(values) * (len(values) - 1) / 2 * probability * CHANNEL_DEPENDENCE
