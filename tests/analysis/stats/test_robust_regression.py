import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.stats.robust_regression import estimate_standardised_slopes


def make_heteroscedastic_table(row_count):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(row_count, 2)), columns=["a", "b"])
    return table.assign(score=generator.normal(table["a"], np.exp(table["b"])))


def test_estimate_standardised_slopes_intervals_match_jackknife():
    """The HC3 variance is the sum of squared changes in a coefficient when each row is left out in turn."""
    table = make_heteroscedastic_table(30)
    standardised = (table - table.mean()) / table.std()
    x = np.column_stack([standardised[["a", "b"]], np.ones(30)])
    y = standardised["score"].to_numpy()
    slopes = np.linalg.lstsq(x, y)[0][:2]
    leave_one_out = np.array([np.linalg.lstsq(np.delete(x, row, 0), np.delete(y, row))[0][:2] for row in range(30)])
    classical_errors = np.sqrt(np.linalg.lstsq(x, y)[1] / (30 - 3) * np.linalg.inv(x.T @ x).diagonal()[:2])
    errors = np.maximum(np.linalg.norm(leave_one_out - slopes, axis=0), classical_errors)
    assert (errors > classical_errors).any()
    margins = errors * stats.t.isf(0.025, 30 - 3)
    expected = np.column_stack([slopes, slopes - margins, slopes + margins])
    assert estimate_standardised_slopes(table, ["a", "b"]).to_numpy() == pytest.approx(expected)


def test_estimate_standardised_slopes_with_slope_determined_by_one_row_returns_none():
    table = make_heteroscedastic_table(30).assign(a=[1.0] + [0.0] * 29)
    assert estimate_standardised_slopes(table, ["a", "b"]) is None
