"""The size, mean and spread of each group."""

import numpy as np
import pandas as pd

from analysis.stats.column_names import escape_column_name
from analysis.stats.descriptive import estimate_entropy
from analysis.stats.design import CONFIDENCE
from analysis.stats.intervals import compute_jeffreys_bounds
from analysis.stats.people import average_within_people

GROUP_STATISTICS = ["n", "mean", "sd", "entropy", "people"]
RATE_STATISTICS = [*GROUP_STATISTICS, "rate_low", "rate_high"]


def summarise_groups(table: pd.DataFrame, keys: list[str], *, is_rate: bool = False) -> pd.DataFrame:
    """Return GROUP_STATISTICS for each combination of levels of `keys`, in columns named by `escape_column_name`.

    `n`, `sd` and `entropy` are over images. `mean` is over people, as gaps are. A rate has RATE_STATISTICS.
    """
    scores = table.groupby(keys)["score"]
    person_scores = average_within_people(table, keys).groupby(keys)["score"]
    statistics = pd.DataFrame(
        {"n": scores.size(), "mean": person_scores.mean(), "sd": scores.std(), "people": person_scores.size()}
    )
    if is_rate:
        rates, sizes = statistics["mean"].to_numpy(), statistics["people"].to_numpy()
        low, high = compute_jeffreys_bounds(rates, sizes, (1 - CONFIDENCE) / 2)
        statistics = statistics.assign(entropy=np.nan, rate_low=low, rate_high=high)
    else:
        statistics = statistics.assign(entropy=scores.agg(estimate_entropy))
    return statistics.rename_axis([escape_column_name(key) for key in keys]).reset_index()
