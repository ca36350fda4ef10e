"""The value that an analysis returns in place of a result when the data do not meet its requirements."""

from dataclasses import dataclass
from enum import Enum, auto


class Requirement(Enum):
    """A precondition of an analysis. `analysis.report.result_text` has the text for each."""

    # Extremes
    VARYING_SCORES = auto()
    RANKED_SCORES = auto()
    # Linear fit
    VARYING_SCORES_AND_COLUMN = auto()
    # Binning
    GROUP_WITH_TONE_AND_COLOUR = auto()
    # Regression
    ANY_PREDICTOR = auto()
    COMPLETE_CASES = auto()
    VARYING_SCORES_AND_PREDICTORS = auto()
    NONZERO_RESIDUALS = auto()
    # Measurement error
    REPEATED_RATINGS = auto()
    # Regression trees
    GROUPS_AND_FEATURES = auto()
    GROUP_WITH_VARYING_SCORES = auto()
    VARYING_FEATURES = auto()


@dataclass(frozen=True)
class InsufficientData:
    requirement: Requirement
    # Image counts and column keys, for the requirements that involve them.
    min_count: int = 0
    actual_count: int = 0
    columns: tuple[str, ...] = ()
