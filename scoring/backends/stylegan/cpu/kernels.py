"""The loops over tiles, compiled by Numba. Activations are float32 (images, rows, columns, channels).

Numba's cache is not invalidated by changes to the modules imported here: after such a change, touch this file.
"""

from typing import Any

import numpy as np
from numba import njit

from scoring.backends.stylegan.cpu.simd_intrinsics import (
    LANE_COUNT,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    PREFETCH_COUNT,
    build_tile_transform,
    convolve_rgb_pixel,
    multiply_panels,
)
from scoring.backends.stylegan.cpu.winograd import CONV0, CONV1, SKIP, TILE_SIZE

ALGORITHMS = (CONV0, CONV1, SKIP)
CONV0_INDEX, CONV1_INDEX, SKIP_INDEX = range(len(ALGORITHMS))
# The side length of a transformed tile, by algorithm.
TRANSFORMED_SIDES = tuple(algorithm.output_transform.shape[1] for algorithm in ALGORITHMS)
STRIDES = tuple(algorithm.stride for algorithm in ALGORITHMS)
# _nrt=False disables reference counting, whose atomic operations would take a third of the time.
compile_kernel: Any = njit(nogil=True, cache=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]

_transform_conv0_input = build_tile_transform(CONV0.input_transforms)
_transform_conv1_input = build_tile_transform(CONV1.input_transforms)
_transform_skip_input = build_tile_transform(SKIP.input_transforms)
_transform_conv0_output = build_tile_transform([CONV0.output_transform])
_transform_conv1_output = build_tile_transform([CONV1.output_transform], accumulate=True)
_transform_skip_output = build_tile_transform([SKIP.output_transform])


@compile_kernel
def convolve_rgb(pixels: np.ndarray, parameters: np.ndarray, target: np.ndarray, top: int, left: int) -> None:
    """Apply the from-RGB layer to the `pixels` of one image, and write the result to `target` at (`top`, `left`)."""
    row_count, column_count, _ = pixels.shape
    channel_count = parameters.shape[1]
    for y in range(row_count):
        for x in range(column_count):
            pixel = (pixels, 3 * (y * column_count + x), 0, 1)
            offset = ((top + y) * target.shape[1] + left + x) * channel_count
            for channel in range(0, channel_count, LANE_COUNT):
                convolve_rgb_pixel((pixel, (target, offset + channel, 0, 0), (parameters, channel, channel_count, 0)))


@compile_kernel
def _compute_tile_offset(images: np.ndarray, tile_index: int, window: tuple[int, int, int, int], stride: int) -> int:
    """Return the offset of a tile's first element. Tiles are indexed in (image, row, column) order within `window`."""
    top, left, row_count, column_count = window
    _, height, width, channel_count = images.shape
    y, x = divmod(tile_index, column_count // TILE_SIZE)
    image_index, y = divmod(y, row_count // TILE_SIZE)
    row = top + y * TILE_SIZE * stride
    column = left + x * TILE_SIZE * stride
    return ((image_index * height + row) * width + column) * channel_count


@compile_kernel
def convolve_window(
    algorithm_index: int,
    source: np.ndarray,
    source_origin: tuple[int, int],
    target: np.ndarray,
    window: tuple[int, int, int, int],
    weights: np.ndarray,
    bias_and_clamp: np.ndarray,
    scratch: np.ndarray,
    tiles_per_pass: int,
) -> None:
    """Fill `window` (top, left, rows, columns) of each image in `target`, reading `source` from `source_origin`."""
    side = TRANSFORMED_SIDES[algorithm_index]
    weight_point_count, panel_count, input_channels, _ = weights.shape
    output_channels = panel_count * PANEL_WIDTH
    _, _, row_count, column_count = window
    source_window = (source_origin[0], source_origin[1], row_count, column_count)
    total_tile_count = len(target) * row_count * column_count // TILE_SIZE**2
    # Padded by one cache line, so that the points of a tile do not map to the same cache set.
    input_stride = tiles_per_pass * input_channels + LANE_COUNT
    output_stride = tiles_per_pass * output_channels + LANE_COUNT
    products_offset = side * side * input_stride

    for first_tile in range(0, total_tile_count, tiles_per_pass):
        tile_count = min(tiles_per_pass, total_tile_count - first_tile)
        for tile in range(tile_count):
            offset = _compute_tile_offset(source, first_tile + tile, source_window, STRIDES[algorithm_index])
            packed_offset = tile // PANEL_HEIGHT * PANEL_HEIGHT * input_channels + tile % PANEL_HEIGHT * LANE_COUNT
            for channel in range(0, input_channels, LANE_COUNT):
                patch = (source, offset + channel, source.shape[2] * input_channels, input_channels)
                points = (scratch, packed_offset + channel * PANEL_HEIGHT, side * input_stride, input_stride)
                if algorithm_index == CONV0_INDEX:
                    _transform_conv0_input((patch, points))
                elif algorithm_index == CONV1_INDEX:
                    _transform_conv1_input((patch, points))
                else:
                    _transform_skip_input((patch, points))

        for point in range(side * side):
            for channel in range(0, output_channels, PANEL_WIDTH):
                weight_offset = (point % weight_point_count * output_channels + channel) * input_channels
                next_weight_offset = weight_offset + PANEL_WIDTH * input_channels
                right = (weights, weight_offset, LANE_COUNT * PANEL_WIDTH, 1)
                for tile in range(0, tile_count, PANEL_HEIGHT):
                    left = (scratch, point * input_stride + tile * input_channels, PANEL_HEIGHT * LANE_COUNT, 1)
                    offset = products_offset + point * output_stride + tile * output_channels + channel
                    prefetch_line = tile // PANEL_HEIGHT * PREFETCH_COUNT % PANEL_WIDTH
                    prefetch_offset = next_weight_offset + prefetch_line * LANE_COUNT
                    prefetch = (weights, prefetch_offset, LANE_COUNT * PANEL_WIDTH, input_channels // LANE_COUNT)
                    multiply_panels((left, right, (scratch, offset, output_channels, 1), prefetch))

        for tile in range(tile_count):
            offset = _compute_tile_offset(target, first_tile + tile, window, 1)
            packed_offset = products_offset + tile * output_channels
            for channel in range(0, output_channels, LANE_COUNT):
                points = (scratch, packed_offset + channel, side * output_stride, output_stride)
                patch = (target, offset + channel, target.shape[2] * output_channels, output_channels)
                activation = (bias_and_clamp, channel, output_channels, 0)
                if algorithm_index == CONV0_INDEX:
                    _transform_conv0_output((points, patch, activation))
                elif algorithm_index == CONV1_INDEX:
                    _transform_conv1_output((points, patch, activation))
                else:
                    _transform_skip_output((points, patch))
