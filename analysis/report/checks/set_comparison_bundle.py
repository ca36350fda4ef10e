"""Recomputing the comparison of two sets from a replication bundle."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis.stats.composition import compare_compositions
from analysis.stats.composition_samples import CompositionSamples
from analysis.stats.people import PERSON_INDEX
from faceaudit.exceptions import InputError
from faceaudit.tables.writers.csv import deserialize_csv

RESULTS_MEMBER = "set_comparison.csv"
IMAGES_MEMBER = "set_images.csv"
RATER_COLUMNS = ["rater_variance_1", "rater_df_1", "rater_variance_2", "rater_df_2"]
CHECKED_COLUMNS = ["estimate_1", "estimate_2", "difference", "low", "high", "kept_difference", "kept_low", "kept_high"]


def list_set_differences(members: Mapping[str, bytes]) -> list[str]:
    """Return a phrase for each stored value that the bundle's `members`, {name: content}, do not give again."""
    if RESULTS_MEMBER not in members:
        return []
    try:
        stored = deserialize_csv(members[RESULTS_MEMBER], ["variable", "level"], RATER_COLUMNS + CHECKED_COLUMNS)
        stored["level"] = stored["level"].fillna("")
        recomputed = compare_compositions(
            CompositionSamples(_read_images(members[IMAGES_MEMBER]), stored.drop(columns=CHECKED_COLUMNS))
        )
    except (LookupError, ValueError, ArithmeticError) as error:
        raise InputError(f"The bundle's {RESULTS_MEMBER} or {IMAGES_MEMBER} is damaged: {error}") from None
    return [
        f"the two sets' {row['variable']} {row['level']}".rstrip()
        + f": {column} was {row[column]:.6g} and is now {recomputed.loc[index, column]:.6g}"
        for index, row in stored.iterrows()
        for column in CHECKED_COLUMNS
        if not np.isclose(row[column], recomputed.loc[index, column], equal_nan=True)
    ]


def _read_images(content: bytes) -> pd.DataFrame:
    cells = deserialize_csv(content)
    return cells[["set", PERSON_INDEX]].join(cells.filter(regex="^(all|kept):")).astype(float)
