"""Reduce a regression's rows to the statistics that its likelihood depends on."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# {predictor: the predictor whose prior scale it shares in the ratings model}
SHARED_SCALES = {"femininity": "masculinity"}


class SufficientStatistics(NamedTuple):
    """The fields are NumPy values, or PyTensor variables inside a model."""

    row_count: Any
    score_sd: Any
    # The least-squares estimate of sigma.
    residual_sd: Any
    # (slope,): the index of each slope's prior scale in the ratings model.
    scale_indices: Any
    # (slope,)
    is_padding: Any
    # (slope + 2, slope + 2): R of the QR decomposition of [1, predictors, padding, scores].
    r_factor: Any


def compute_sufficient_statistics(x: pd.DataFrame, y: np.ndarray, slope_count: int) -> SufficientStatistics:
    """`x` is padded to `slope_count` columns with zeros, which leave the posterior of its own slopes unchanged."""
    row_count, predictor_count = x.shape
    padding = np.zeros((row_count, slope_count - predictor_count))
    r_factor = np.zeros((slope_count + 2, slope_count + 2))
    r_factor[:row_count] = np.linalg.qr(np.column_stack([np.ones(row_count), x, padding, y]), mode="r")
    estimate, _, rank, _ = np.linalg.lstsq(r_factor[:, :-1], r_factor[:, -1])
    residual_norm = np.linalg.norm(r_factor[:, -1] - r_factor[:, :-1] @ estimate)
    scale_names = [SHARED_SCALES.get(key, key) for key in x]
    return SufficientStatistics(
        row_count=row_count,
        score_sd=y.std(ddof=1),
        residual_sd=residual_norm / np.sqrt(max(1, row_count - int(rank))),
        scale_indices=np.array([*map(scale_names.index, scale_names), *range(predictor_count, slope_count)]),
        is_padding=np.arange(slope_count) >= predictor_count,
        r_factor=r_factor,
    )


def pack_statistics(statistics: SufficientStatistics) -> np.ndarray:
    """Return `statistics` as one matrix, because each `pm.Data` adds half a second to every process's compilation."""
    header = np.zeros((3, len(statistics.r_factor)))
    header[0, :3] = statistics.row_count, statistics.score_sd, statistics.residual_sd
    header[1, :-2] = statistics.scale_indices
    header[2, :-2] = statistics.is_padding
    return np.vstack([header, statistics.r_factor])


def unpack_statistics(matrix: Any) -> SufficientStatistics:
    """The inverse of `pack_statistics`, for an array or a PyTensor variable."""
    return SufficientStatistics(
        row_count=matrix[0, 0],
        score_sd=matrix[0, 1],
        residual_sd=matrix[0, 2],
        scale_indices=matrix[1, :-2].astype("int64"),
        is_padding=matrix[2, :-2] > 0,
        r_factor=matrix[3:],
    )
