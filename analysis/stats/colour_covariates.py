"""The covariates that hold an image's colour fixed."""

import numpy as np
import pandas as pd

from analysis.stats.design import get_nonempty_columns
from scoring.measures.colour import CHANNELS, compute_luminance

SPLINE_KNOT_QUANTILES = [0.05, 0.35, 0.65, 0.95]
# Relative to the largest eigenvalue.
RANK_TOLERANCE = 1e-9


def get_colour_covariates(table: pd.DataFrame) -> list[str]:
    """Return the columns of `table` that contrasts are adjusted for. Lightness is used only if there is no other."""
    return get_nonempty_columns(table, [*CHANNELS, "luminance"]) or get_nonempty_columns(table, ["lightness"])


def build_colour_basis(colours: pd.DataFrame) -> np.ndarray:
    """Return a standardised orthogonal basis, (row, covariate), of `colours` and a natural cubic spline in brightness.

    Linear terms alone would leave the part of a contrast that comes from a nonlinear effect of brightness. At least one
    column of `colours` must vary.
    """
    if set(CHANNELS) <= set(colours):
        brightness = compute_luminance(*(colours[key] for key in CHANNELS)).to_numpy()
    else:
        brightness = colours.iloc[:, -1].to_numpy()
    columns = colours.to_numpy(float)
    knots = np.unique(np.quantile(brightness, SPLINE_KNOT_QUANTILES))
    if len(knots) == len(SPLINE_KNOT_QUANTILES):
        truncated_cubes = np.maximum(brightness[:, None] - knots, 0) ** 3
        divided_differences = (truncated_cubes[:, :-1] - truncated_cubes[:, -1:]) / (knots[-1] - knots[:-1])
        columns = np.hstack([columns, divided_differences[:, :-1] - divided_differences[:, -1:]])
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    standardised = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(standardised.T @ standardised / len(standardised))
    is_nonzero = eigenvalues > RANK_TOLERANCE * eigenvalues.max()
    return standardised @ (eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero]))
