"""The intervals that decide whether a regression's slope is a finding."""

import numpy as np
import pandas as pd
from scipy import stats

from analysis.stats.regression import RegressionFit
from analysis.stats.robust_regression import compute_error_inflation


def estimate_slope_intervals(fit: RegressionFit, table: pd.DataFrame, confidence: float) -> pd.DataFrame:
    """Return `mean`, `low`, `high`, `vif` and `excludes_zero` by predictor, for `fit` of the rows of `table`.

    The model assumes normal errors of one variance. So the posterior SD is multiplied by the factor by which the
    robust standard error exceeds the classical one. A slope with an infinite VIF is identified only by its prior.
    """
    data = table[["score", *fit.predictors]].dropna().astype(float)
    slopes = fit.summary.loc[fit.predictors]
    critical_value = stats.t.isf((1 - confidence) / 2, len(data) - len(fit.predictors) - 1)
    margins = critical_value * slopes["sd"] * compute_error_inflation(data[fit.predictors], data["score"])
    return slopes[["mean", "vif"]].assign(
        low=slopes["mean"] - margins,
        high=slopes["mean"] + margins,
        excludes_zero=(slopes["mean"].abs() > margins) & np.isfinite(slopes["vif"]),
    )
