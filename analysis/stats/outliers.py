"""Scores that lie far from all the others, such as a code for a missing value."""

import numpy as np
import pandas as pd
from scipy import special

from analysis.stats.score_types import ScoreType

# In robust SDs from the median. A normal sample never reaches it, and a skewed one rarely does.
MAX_DISTANCE = 10
# The distance between the 10th and 90th percentiles of a normal distribution, in SDs.
NORMAL_INTERDECILE_RANGE = 2.563
# A value that is more frequent than this is not taken for a code.
MAX_CODE_FRACTION = 0.4


def find_outliers(scores: pd.Series, score_type: ScoreType) -> pd.Series:
    """Return the extreme `scores`, the farthest first. A binary score is never extreme, nor a proportion of 0 or 1."""
    if score_type is ScoreType.BINARY:
        return scores.iloc[:0]
    values = special.logit(scores[(scores > 0) & (scores < 1)]) if score_type is ScoreType.PROPORTION else scores
    distances = _compute_distances(values, values)
    # A code that stands for many scores widens their spread, so each end is also measured against the other scores.
    for end_value in (values.min(), values.max()):
        is_end = values == end_value
        if is_end.mean() < MAX_CODE_FRACTION:
            distances[is_end] = np.maximum(distances[is_end], _compute_distances(values[is_end], values[~is_end]))
    return scores[distances[distances > MAX_DISTANCE].sort_values(ascending=False, kind="stable").index]


def _compute_distances(values: pd.Series, reference: pd.Series) -> pd.Series:
    """Return distances from the median of `reference`, in its robust SDs or, if it is nearly constant, in its range."""
    low, median, high = reference.quantile([0.1, 0.5, 0.9])
    scale = (high - low) / NORMAL_INTERDECILE_RANGE or reference.max() - reference.min()
    return (values - median).abs() / (scale if scale > 0 else np.inf)
