"""The type of an outcome's values, which selects the intervals and the wording."""

from enum import StrEnum

import pandas as pd

from faceaudit.exceptions import InputError


class ScoreType(StrEnum):
    CONTINUOUS = "continuous"
    # Every value is 0 or 1.
    BINARY = "binary"
    # Every value is from 0 to 1.
    PROPORTION = "proportion"


def infer_score_type(scores: pd.Series) -> ScoreType:
    values = scores.dropna()
    if values.isin([0, 1]).all():
        return ScoreType.BINARY
    return ScoreType.PROPORTION if values.between(0, 1).all() else ScoreType.CONTINUOUS


def resolve_score_type(scores: pd.Series, requested_type: str) -> ScoreType:
    """`requested_type` is a ScoreType or "auto". Raises InputError if `scores` cannot be of that type."""
    if requested_type == "auto":
        return infer_score_type(scores)
    score_type = ScoreType(requested_type)
    values = scores.dropna()
    if score_type is ScoreType.BINARY and not values.isin([0, 1]).all():
        image = values.index[~values.isin([0, 1])][0]
        raise InputError(
            f"Binary scores must be 0 or 1, but {image} has {values[image]:g}. To split scores at a value, use "
            "--decision-threshold."
        )
    if score_type is ScoreType.PROPORTION and not values.between(0, 1).all():
        image = values.index[~values.between(0, 1)][0]
        raise InputError(f"Proportions must be from 0 to 1, but {image} has {values[image]:g}.")
    return score_type
