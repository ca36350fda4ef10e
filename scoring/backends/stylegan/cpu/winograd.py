"""Winograd's minimal filtering algorithms, as matrices. Each computes a tile of TILE_SIZE outputs along one axis.

The outputs are `output_transform @ ((weight_transform @ taps) * (input_transform @ inputs))`, which takes fewer
multiplications than direct convolution.
"""

from typing import NamedTuple

import numpy as np

from scoring.backends.stylegan.weights import BLUR_TAPS

TILE_SIZE = 4


class Algorithm(NamedTuple):
    # Applied in order, because two sparse matrices cost less than their dense product.
    input_transforms: list[np.ndarray]
    weight_transform: np.ndarray
    output_transform: np.ndarray
    stride: int


def _build_toom_cook(tap_count: int, points: list[float]) -> Algorithm:
    """Return the algorithm that interpolates a polynomial product from its values at `points` and at infinity."""

    def build_vandermonde(column_count: int) -> np.ndarray:
        return np.vstack([np.vander(points, column_count, increasing=True), np.eye(column_count)[-1]])

    input_transform = np.linalg.inv(build_vandermonde(TILE_SIZE + tap_count - 1)).T
    # Weights are transformed only once, so each factor moved to their transform saves a multiplication per tile.
    factors = np.abs(input_transform).max(axis=1, keepdims=True)
    return Algorithm(
        input_transforms=[(input_transform / factors).round(12)],
        weight_transform=build_vandermonde(tap_count) * factors,
        output_transform=build_vandermonde(TILE_SIZE).T,
        stride=1,
    )


def _build_blur_matrix(output_count: int, stride: int) -> np.ndarray:
    return np.array(
        [np.pad(BLUR_TAPS, (stride * index, stride * (output_count - 1 - index))) for index in range(output_count)]
    )


def _build_strided_convolution() -> Algorithm:
    """At stride 2, the outer taps are a 2-tap filter of the even inputs, and the middle tap scales the odd inputs."""
    outer = _build_toom_cook(2, [0, 1, -1, 2])
    inputs = np.eye(2 * TILE_SIZE + 1)
    taps = np.eye(3)
    input_transform = np.vstack([outer.input_transforms[0] @ inputs[::2], inputs[1::2]])
    return Algorithm(
        input_transforms=[_build_blur_matrix(len(inputs), stride=1), input_transform],
        weight_transform=np.vstack([outer.weight_transform @ taps[::2], np.tile(taps[1], (TILE_SIZE, 1))]),
        output_transform=np.hstack([outer.output_transform, np.eye(TILE_SIZE)]),
        stride=2,
    )


# The 3x3 convolution: 36 multiplications per tile instead of 144.
CONV0 = _build_toom_cook(3, [0, 1, -1, 2, -0.5])
# The blur and the strided 3x3 convolution after it: 81 instead of 144.
CONV1 = _build_strided_convolution()
# The strided blur and the 1x1 convolution after it, whose single tap applies to every point.
SKIP = Algorithm([_build_blur_matrix(TILE_SIZE, stride=2)], np.ones((1, 1)), np.eye(TILE_SIZE), stride=2)
