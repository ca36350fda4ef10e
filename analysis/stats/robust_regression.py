"""Multiple least-squares regression with heteroscedasticity-robust standard errors."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.tools.sm_exceptions import SingularMatrixWarning

from analysis.stats.design import CONFIDENCE
from analysis.stats.people import PERSON_INDEX, average_within_people

MIN_ROW_COUNT = 10
MAX_CONDITION_NUMBER = 1e4
# HC3 divides each residual by 1 - leverage, so it is undefined if one row alone determines a slope.
MAX_LEVERAGE = 1 - 1e-6
# Prevents rounding noise from being significant when the fit is exact.
MIN_STANDARD_ERROR = 1e-9


def compute_error_inflation(x: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """Return, for the slope of each column of `x`, its HC3 standard error over its classical one, but at least 1.

    Each of the two is too small where the other is not: the classical one with unequal variances, and HC3 when a rare
    event or a long tail is absent from the influential rows. No column may be constant.
    """
    design = np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()])
    # Collinear columns, such as a grey image's channels, are reported through their VIF.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=SingularMatrixWarning):
        fit = OLS(((y - y.mean()) / y.std()).to_numpy(), design).fit()
        return np.fmax(fit.HC3_se[1:] / fit.bse[1:], 1)


def estimate_standardised_slopes(
    table: pd.DataFrame, predictors: list[str], confidence: float = CONFIDENCE
) -> pd.DataFrame | None:
    """Regress `score` on `predictors`, and return `mean`, `low` and `high` by predictor, in score SDs per SD.

    A person's images are averaged. Each interval has the level `confidence`, and the larger of the classical and the
    HC3 standard error. The result is None if the complete rows are too few, constant or collinear, or if one has a
    leverage of 1.
    """
    complete_rows = table.reindex(columns=[*predictors, "score", PERSON_INDEX]).dropna(subset=[*predictors, "score"])
    data = average_within_people(complete_rows)[[*predictors, "score"]]
    if len(data) < MIN_ROW_COUNT or (data.nunique() < 2).any():
        return None
    standardised = ((data - data.mean()) / data.std()).to_numpy(float)
    x, y = standardised[:, :-1], standardised[:, -1]
    if np.linalg.cond(x) > MAX_CONDITION_NUMBER:
        return None
    fit = OLS(y, np.column_stack([np.ones(len(y)), x])).fit()
    if fit.get_influence().hat_matrix_diag.max() > MAX_LEVERAGE:
        return None
    slopes = fit.params[1:]
    critical_value = stats.t.isf((1 - confidence) / 2, fit.df_resid)
    margin = np.maximum(fit.HC3_se, fit.bse)[1:].clip(MIN_STANDARD_ERROR) * critical_value
    return pd.DataFrame({"mean": slopes, "low": slopes - margin, "high": slopes + margin}, predictors)
