"""The trunk's large blocks on a CPU: Winograd's algorithms, on strips of rows that fit in the cache."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from scoring.backends.stylegan.cpu import kernels
from scoring.backends.stylegan.cpu.simd_intrinsics import LANE_COUNT, PANEL_HEIGHT, PANEL_WIDTH
from scoring.backends.stylegan.cpu.winograd import TILE_SIZE
from scoring.backends.stylegan.layers import PIXEL_HALF_RANGE, Layer, Trunk

# Zero padding of conv0's output, for conv1's blur.
BLUR_PADDING = 2
# Zero padding of a block's input. conv0 reads one pixel further than the blur.
INPUT_PADDING = BLUR_PADDING + 1
MAX_STRIP_HEIGHT = 64
MAX_IMAGES_PER_TASK = 4
MAX_TILES_PER_PASS = 128


def _allocate_aligned(*shape: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line."""
    element_count = math.prod(shape)
    buffer = np.zeros(element_count + LANE_COUNT, np.float32)
    start_index = -(buffer.ctypes.data // buffer.itemsize) % LANE_COUNT
    return buffer[start_index : start_index + element_count].reshape(shape)


def _pack_bias_and_clamp(layer: Layer) -> np.ndarray:
    bias = np.zeros(len(layer.weight)) if layer.bias is None else layer.bias.numpy()
    return np.array([bias, np.full(len(bias), layer.clamp or np.inf)], np.float32)


def _clear_padding_rows(strips: np.ndarray, top: int, height: int, side: int, padding: int) -> None:
    """Zero the rows of reused `strips` that lie above or below the image."""
    if top == 0:
        strips[:, :padding] = 0
    if top + height == side:
        strips[:, padding + height : 2 * padding + height] = 0


class _Convolution:
    def __init__(self, algorithm_index: int, layer: Layer) -> None:
        self.algorithm_index = algorithm_index
        self.bias_and_clamp = _pack_bias_and_clamp(layer)
        self.output_channels, self.input_channels = layer.weight.shape[:2]
        transform_1d = kernels.ALGORITHMS[algorithm_index].weight_transform
        transform_2d = np.kron(transform_1d, transform_1d).astype(np.float32)
        point_count, tap_count = transform_2d.shape
        taps = layer.weight.numpy().reshape(-1, PANEL_WIDTH, self.input_channels, tap_count).transpose(3, 0, 2, 1)
        self.weights = _allocate_aligned(point_count, *taps.shape[1:])
        np.matmul(transform_2d, taps.reshape(tap_count, -1), out=self.weights.reshape(point_count, -1))
        # A small pass stays in the cache, and a large pass amortizes the reading of large weights.
        self.tiles_per_pass = int(np.clip(self.input_channels // 2, 2 * PANEL_HEIGHT, MAX_TILES_PER_PASS))
        elements_per_point = self.tiles_per_pass * (self.input_channels + self.output_channels) + 2 * LANE_COUNT
        self.scratch_size = kernels.TRANSFORMED_SIDES[algorithm_index] ** 2 * elements_per_point

    def __call__(
        self,
        source: np.ndarray,
        source_origin: tuple[int, int],
        target: np.ndarray,
        window: tuple[int, int, int, int],
        scratch: np.ndarray,
    ) -> None:
        kernels.convolve_window(
            self.algorithm_index,
            source,
            source_origin,
            target,
            window,
            self.weights,
            self.bias_and_clamp,
            scratch,
            self.tiles_per_pass,
        )


class _TiledBlock(NamedTuple):
    conv0: _Convolution
    conv1: _Convolution
    skip: _Convolution
    resolution: int
    max_images_per_task: int
    # Allocated once, because page faults on new memory would cost as much as the arithmetic.
    output: np.ndarray


class TiledBlocks:
    """Computes `trunk`, whose channel counts must be multiples of 32. Not thread-safe."""

    def __init__(self, trunk: Trunk, batch_size: int) -> None:
        self.rescale = trunk.rescale
        rgb_weight = trunk.from_rgb.weight.numpy()[:, :, 0, 0].T
        self.rgb_parameters = np.ascontiguousarray(np.vstack([rgb_weight, _pack_bias_and_clamp(trunk.from_rgb)]))
        self.blocks: list[_TiledBlock] = []
        for index, block in enumerate(trunk.blocks):
            output_side = block.resolution // 2 + 2 * INPUT_PADDING
            # Small activations are processed several images at a time, to amortize the reading of the weights.
            is_small = index > 0 and block.resolution <= MAX_STRIP_HEIGHT
            self.blocks.append(
                _TiledBlock(
                    conv0=_Convolution(kernels.CONV0_INDEX, block.conv0),
                    conv1=_Convolution(kernels.CONV1_INDEX, block.conv1),
                    skip=_Convolution(kernels.SKIP_INDEX, block.skip),
                    resolution=block.resolution,
                    max_images_per_task=min(batch_size, MAX_IMAGES_PER_TASK) if is_small else 1,
                    output=_allocate_aligned(batch_size, output_side, output_side, block.output_channels),
                )
            )
        self.scratch_size = max(
            layer.scratch_size for block in self.blocks for layer in (block.conv0, block.conv1, block.skip)
        )
        self.thread_count = torch.get_num_threads()
        self.pool = ThreadPoolExecutor(self.thread_count)
        self.thread_buffers = threading.local()

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Return a view of shape (images, rows, columns, channels), which the next call overwrites."""
        image_count = len(images)
        for block_index, block in enumerate(self.blocks):
            # Each strip recomputes 4 rows of its neighbours, so strips are shortened only to occupy every thread.
            height = min(block.resolution, MAX_STRIP_HEIGHT)
            while height > 2 * TILE_SIZE and image_count * block.resolution // height < self.thread_count:
                height //= 2
            images_per_task = min(block.max_images_per_task, max(1, image_count // self.thread_count))
            futures = []
            for start_index in range(0, image_count, images_per_task):
                image_slice = slice(start_index, min(start_index + images_per_task, image_count))
                for top in range(0, block.resolution, height):
                    futures.append(self.pool.submit(self._compute_strip, block_index, images, image_slice, top, height))
            for future in futures:
                future.result()
        return self.blocks[-1].output[:image_count, INPUT_PADDING:-INPUT_PADDING, INPUT_PADDING:-INPUT_PADDING]

    def _compute_strip(
        self, block_index: int, images: Sequence[np.ndarray], image_slice: slice, top: int, height: int
    ) -> None:
        """Apply one block to its input rows from `top` to `top + height`, for the images in `image_slice`."""
        block = self.blocks[block_index]
        side = block.resolution
        target = block.output[image_slice]
        scratch = self._get_thread_buffer("scratch", self.scratch_size)
        if block_index == 0:
            source = self._convolve_rgb_strip(images[image_slice.start], top, height)
            source_top = 0
        else:
            source = self.blocks[block_index - 1].output[image_slice]
            source_top = top

        conv0_output = self._get_thread_buffer(
            f"conv0_output_{block_index}",
            block.max_images_per_task,
            min(side, MAX_STRIP_HEIGHT) + 2 * BLUR_PADDING,
            side + 2 * BLUR_PADDING,
            block.conv0.output_channels,
        )[: len(target)]
        # If the strip is the whole image, the rows above and below it are padding, and need not be computed.
        first_row = BLUR_PADDING if height == side else 0
        conv0_window = (first_row, BLUR_PADDING, height + 2 * (BLUR_PADDING - first_row), side)
        block.conv0(source, (source_top + first_row, INPUT_PADDING - 1), conv0_output, conv0_window, scratch)
        _clear_padding_rows(conv0_output, top, height, side, BLUR_PADDING)

        output_window = (INPUT_PADDING + top // 2, INPUT_PADDING, height // 2, side // 2)
        block.skip(source, (source_top + INPUT_PADDING - 1, INPUT_PADDING - 1), target, output_window, scratch)
        block.conv1(conv0_output, (0, 0), target, output_window, scratch)

    def _convolve_rgb_strip(self, image: np.ndarray, top: int, height: int) -> np.ndarray:
        """Return the from-RGB layer's output for a strip of `image`, with INPUT_PADDING more pixels on every side."""
        side = len(image)
        strip = self._get_thread_buffer(
            "rgb_output",
            1,
            MAX_STRIP_HEIGHT + 2 * INPUT_PADDING,
            side + 2 * INPUT_PADDING,
            self.blocks[0].conv0.input_channels,
        )
        start_row = max(0, top - INPUT_PADDING)
        end_row = min(side, top + height + INPUT_PADDING)
        pixels = image[start_row:end_row].astype(np.float32, order="C")
        if self.rescale:
            pixels = pixels / PIXEL_HALF_RANGE - 1
        kernels.convolve_rgb(pixels, self.rgb_parameters, strip[0], start_row - top + INPUT_PADDING, INPUT_PADDING)
        _clear_padding_rows(strip, top, height, side, INPUT_PADDING)
        return strip

    def _get_thread_buffer(self, name: str, *shape: int) -> np.ndarray:
        if not hasattr(self.thread_buffers, name):
            setattr(self.thread_buffers, name, _allocate_aligned(*shape))
        return getattr(self.thread_buffers, name)
