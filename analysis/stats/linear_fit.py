"""Simple linear regression and correlation."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from analysis.stats.design import CONFIDENCE
from analysis.stats.insufficient_data import InsufficientData, Requirement
from analysis.stats.people import PERSON_INDEX, average_within_people
from analysis.stats.robust_regression import compute_error_inflation

MIN_LINEAR_FIT_ROWS = 3
MIN_CORRELATION_INTERVAL_ROWS = 10


class LinearFit(NamedTuple):
    """The least-squares line of score on one column. The field names are keys of summary.json."""

    # The predictor's column.
    against: str
    # The number of people.
    rows: int
    intercept: float
    # In score units per predictor unit, with its confidence interval.
    slope: float
    low: float
    high: float
    # Pearson's correlation.
    r: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def fit_line(table: pd.DataFrame, against: str, confidence: float = CONFIDENCE) -> LinearFit | InsufficientData:
    """A person's images are averaged."""
    complete_rows = table.reindex(columns=[against, "score", PERSON_INDEX]).dropna(subset=[against, "score"])
    data = average_within_people(complete_rows)[[against, "score"]]
    if len(data) < MIN_LINEAR_FIT_ROWS or (data.nunique() < 2).any():
        return InsufficientData(
            Requirement.VARYING_SCORES_AND_COLUMN, min_count=MIN_LINEAR_FIT_ROWS, columns=(against,)
        )
    fit = stats.linregress(data[against], data["score"])
    (inflation,) = compute_error_inflation(data[[against]], data["score"])
    margin = fit.stderr * inflation * stats.t.ppf((1 + confidence) / 2, len(data) - 2)
    return LinearFit(against, len(data), fit.intercept, fit.slope, fit.slope - margin, fit.slope + margin, fit.rvalue)


def estimate_correlation(x: pd.Series, y: pd.Series) -> tuple[float, float, float]:
    """Return Pearson's r and its 95% interval over the complete pairs, or NaNs if those are too few or constant."""
    pairs = pd.concat([x, y], axis="columns").dropna()
    if len(pairs) < MIN_CORRELATION_INTERVAL_ROWS or (pairs.nunique() < 2).any():
        return np.nan, np.nan, np.nan
    result = stats.pearsonr(*pairs.to_numpy(float).T)
    return result.statistic, *result.confidence_interval()
