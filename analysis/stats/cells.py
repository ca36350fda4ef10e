"""Cell means and their covariance. A cell is one combination of factor levels, such as Asian men with long hair.

A unit is one person's images in one cell, averaged. Cells have their own variances, and the means of two cells are
correlated if they share people.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

# The level code of a missing label.
MISSING = -1
# Of covariates with unit variance. A smaller within-cell variance means that the cells determine a covariate.
MIN_COVARIATE_VARIANCE = 1e-9
MIN_RESIDUAL_DF = 5
# Bounds the correction of a residual that its own unit nearly determines.
MAX_LEVERAGE = 0.99


@dataclass(frozen=True)
class Cells:
    # {factor: the level code of each cell}
    levels: dict[str, np.ndarray]
    # The number of units in each cell.
    sizes: np.ndarray
    # The unit of each image, and the cell and the person of each unit.
    image_units: np.ndarray
    unit_cells: np.ndarray
    unit_people: np.ndarray

    @cached_property
    def person_count(self) -> int:
        return int(self.unit_people.max()) + 1

    def count_people(self, is_selected: np.ndarray) -> int:
        """Return the number of distinct people in the cells that the mask `is_selected` selects."""
        if self.person_count == len(self.unit_people):
            return int(self.sizes[is_selected].sum())
        return int(np.count_nonzero(np.bincount(self.unit_people[is_selected[self.unit_cells]])))

    def average_by_unit(self, image_values: np.ndarray) -> np.ndarray:
        return np.bincount(self.image_units, image_values) / np.bincount(self.image_units)

    def average_by_cell(self, unit_values: np.ndarray) -> np.ndarray:
        return np.bincount(self.unit_cells, unit_values) / self.sizes


class CovariateFit(NamedTuple):
    """The least-squares slopes of the scores on covariates, within cells."""

    # By unit: the covariates' contribution to the score, and the covariates' leverage.
    fitted: np.ndarray
    leverages: np.ndarray
    # (unit, covariate): each unit's contribution to the error of the slopes.
    influences: np.ndarray
    # (cell, covariate)
    cell_means: np.ndarray


class CellMeans(NamedTuple):
    means: np.ndarray
    # The covariance of the means, followed by any covariates' slopes.
    covariance: sparse.csr_array
    # (cell, covariate): the derivative of each mean with respect to each slope.
    slope_gradients: np.ndarray
    # By cell: the sums of the squared and of the cubed residuals.
    square_sums: np.ndarray
    cube_sums: np.ndarray

    def compute_covariance(self, weights: np.ndarray) -> np.ndarray:
        """Return the covariance of the weighted sums of means that `weights`, of shape (sum, cell), defines."""
        gradients = np.hstack([weights, weights @ self.slope_gradients])
        return gradients @ (self.covariance @ gradients.T)


def combine_codes(code_arrays: list[np.ndarray], length: int) -> np.ndarray:
    """Return a code from 0 for each distinct combination of the `code_arrays`, whose values are at least MISSING."""
    combined = np.zeros(length, np.int64)
    for codes in code_arrays:
        combined = combined * (int(codes.max()) + 2) + codes + 1
    return pd.factorize(combined)[0]


def build_cells(image_levels: dict[str, np.ndarray], image_people: np.ndarray) -> Cells:
    """`image_levels` is {factor: level codes}, in which MISSING is a level."""
    image_cells = combine_codes(list(image_levels.values()), len(image_people))
    image_units = combine_codes([image_cells, image_people], len(image_people))

    def select_by_code(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        selected = np.empty(codes.max() + 1, values.dtype)
        selected[codes] = values
        return selected

    unit_cells = select_by_code(image_cells, image_units)
    return Cells(
        levels={factor: select_by_code(codes, image_cells) for factor, codes in image_levels.items()},
        sizes=np.bincount(unit_cells),
        image_units=image_units,
        unit_cells=unit_cells,
        unit_people=select_by_code(image_people, image_units),
    )


def fit_covariates(cells: Cells, unit_scores: np.ndarray, image_covariates: np.ndarray) -> CovariateFit | None:
    """`image_covariates`, (image, covariate), are centred and standardised. None if the slopes cannot be estimated."""
    x = np.column_stack([cells.average_by_unit(column) for column in image_covariates.T])
    cell_means = np.column_stack([cells.average_by_cell(column) for column in x.T])
    centred_x = x - cell_means[cells.unit_cells]
    cross_products = centred_x.T @ centred_x
    residual_df = len(x) - len(cells.sizes) - x.shape[1]
    if residual_df < MIN_RESIDUAL_DF or np.linalg.eigvalsh(cross_products)[0] < MIN_COVARIATE_VARIANCE * len(x):
        return None
    projection = centred_x @ np.linalg.inv(cross_products)
    centred_scores = unit_scores - cells.average_by_cell(unit_scores)[cells.unit_cells]
    slopes = centred_scores @ projection
    leverages = (projection * centred_x).sum(axis=1)
    residuals = _correct_residuals(cells, centred_scores - centred_x @ slopes, leverages)
    return CovariateFit(x @ slopes, leverages, projection * residuals[:, None], cell_means)


def estimate_cell_means(cells: Cells, unit_values: np.ndarray, covariates: CovariateFit | None = None) -> CellMeans:
    """Estimate the means with a covariance that is clustered by person.

    With `covariates`, `covariates.fitted` has been subtracted from `unit_values`, and its error is allowed for.
    """
    means = cells.average_by_cell(unit_values)
    residuals = _correct_residuals(
        cells, unit_values - means[cells.unit_cells], covariates.leverages if covariates else 0
    )
    unit_sizes = cells.sizes[cells.unit_cells]
    influences = sparse.csr_array((residuals / unit_sizes, (cells.unit_people, cells.unit_cells)))
    if covariates:
        slope_influences = [np.bincount(cells.unit_people, column) for column in covariates.influences.T]
        influences = sparse.hstack([influences, sparse.csr_array(np.column_stack(slope_influences))], format="csr")
    borrowed_variances = np.zeros(influences.shape[1])
    borrowed_variances[: len(means)] = _borrow_variances(cells, residuals, unit_values)
    return CellMeans(
        means=means,
        covariance=sparse.csr_array(influences.T @ influences + sparse.diags_array(borrowed_variances)),
        slope_gradients=-covariates.cell_means if covariates else np.empty((len(means), 0)),
        square_sums=np.bincount(cells.unit_cells, residuals**2),
        cube_sums=np.bincount(cells.unit_cells, residuals**2 * residuals),
    )


def _correct_residuals(cells: Cells, residuals: np.ndarray, covariate_leverages: np.ndarray | float) -> np.ndarray:
    """Apply the HC2 correction, which without covariates gives each cell its unbiased sample variance."""
    leverages = 1 / cells.sizes[cells.unit_cells] + covariate_leverages
    return residuals / np.sqrt(1 - np.minimum(leverages, MAX_LEVERAGE))


def _borrow_variances(cells: Cells, residuals: np.ndarray, unit_values: np.ndarray) -> np.ndarray:
    """Return a variance for each cell of one unit, which has none of its own, and 0 for the other cells.

    It is the largest within-cell variance of the cell's levels. A level that has none counts with the total variance.
    """
    is_single = cells.sizes == 1
    variances = np.zeros(len(cells.sizes))
    if not is_single.any():
        return variances
    squares = np.bincount(cells.unit_cells, residuals**2)
    for codes in cells.levels.values():
        counts = np.bincount(codes - MISSING, np.where(is_single, 0, cells.sizes))
        level_variances = np.bincount(codes - MISSING, squares) / np.maximum(counts, 1)
        variances = np.maximum(variances, np.where(counts > 0, level_variances, unit_values.var())[codes - MISSING])
    return np.where(is_single, variances, 0)
