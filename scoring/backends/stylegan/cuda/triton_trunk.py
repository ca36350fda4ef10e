"""The trunk as launches of the Triton kernels: weight packing, tile sizes and grids."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
import triton
from torch import Tensor

from scoring.backends.stylegan.cuda import kernels
from scoring.backends.stylegan.layers import PIXEL_HALF_RANGE, Block, Layer, Trunk

# The smallest dimension of a tensor-core product.
MIN_CHANNELS = 16
# The number of float16 terms that store a value of each dtype.
TERM_COUNTS = {torch.float16: 1, torch.float32: 2}
# Weights are scaled to just below 2 to this power, so that neither term overflows or underflows.
PACKED_WEIGHT_EXPONENT = 10
BLUR_BLOCK_SIZE = 1024
BLUR_ROW_COUNT = 16
BLUR_WARP_COUNT = 4
RGB_BLOCK_ELEMENTS = 8192
# Explicit, because the default changes in Triton 3.10 and it affects rounding.
COMPILER_OPTIONS = {"enable_fp_fusion": True}


class TileConfig(NamedTuple):
    block_m: int
    block_n: int
    block_k: int
    warp_count: int
    stage_count: int


def select_tile_config(block: Block, stride: int, shared_memory_bytes: int) -> TileConfig:
    """Return the tiling of a convolution. It sets the order of summation, so it must not depend on the batch."""
    output_channels = block.input_channels if stride == 1 else block.output_channels
    term_count = TERM_COUNTS[block.dtype]
    block_m = 128
    block_n = min(output_channels, 128)
    block_k = min(block.input_channels, 64 // term_count)
    stage_bytes = (block_m + block_n) * block_k * term_count * torch.float16.itemsize
    stage_count = min(3, shared_memory_bytes // stage_bytes)
    return TileConfig(block_m, block_n, block_k, 8 if block_n == 128 else 4, stage_count)


def _pack_weight(layer: Layer) -> tuple[Tensor, float]:
    """Return the weight as float16 (outputs, rows, columns, terms, inputs), and the scale that restores its values."""
    weight = layer.weight.float().permute(0, 2, 3, 1)
    _, exponent = math.frexp(weight.abs().max().item())
    scale = 2.0 ** (exponent - PACKED_WEIGHT_EXPONENT)
    weight = weight / scale
    high = weight.half()
    terms = [high, (weight - high).half()]
    return torch.stack(terms[: TERM_COUNTS[layer.weight.dtype]], dim=3).contiguous(), scale


def _get_bias(layer: Layer) -> Tensor:
    assert layer.bias is not None
    return layer.bias.float()


def _get_clamp(layer: Layer) -> float:
    return math.inf if layer.clamp is None else layer.clamp


def _apply_blur(x: Tensor, stride: int) -> Tensor:
    image_count, side, _, term_count, channel_count = x.shape
    output_side = side + 1 if stride == 1 else side // 2
    output = x.new_empty(image_count, output_side, output_side, term_count, channel_count)
    row_count = BLUR_ROW_COUNT // stride
    grid = (triton.cdiv(output_side * channel_count, BLUR_BLOCK_SIZE), triton.cdiv(output_side, row_count), image_count)
    kernels.apply_blur[grid](
        x,
        output,
        side,
        output_side,
        channel_count,
        term_count,
        stride,
        BLUR_BLOCK_SIZE,
        row_count,
        num_warps=BLUR_WARP_COUNT,
        **COMPILER_OPTIONS,
    )
    return output


class _RgbConvolution:
    def __init__(self, layer: Layer, rescale: bool) -> None:
        self.weight = layer.weight.float().flatten(1).T.contiguous()
        self.bias = _get_bias(layer)
        self.clamp = _get_clamp(layer)
        self.term_count = TERM_COUNTS[layer.weight.dtype]
        self.pixel_scale = 1 / PIXEL_HALF_RANGE if rescale else 1.0
        self.pixel_offset = -1.0 if rescale else 0.0

    def __call__(self, pixels: Tensor) -> Tensor:
        channel_count = len(self.bias)
        pixel_count = pixels.shape[:3].numel()
        block_size = RGB_BLOCK_ELEMENTS // channel_count
        output = pixels.new_empty(*pixels.shape[:3], self.term_count, channel_count, dtype=torch.float16)
        kernels.convolve_rgb[(triton.cdiv(pixel_count, block_size),)](
            pixels,
            self.weight,
            self.bias,
            output,
            self.pixel_scale,
            self.pixel_offset,
            self.clamp,
            pixel_count,
            CHANNELS=channel_count,
            TERMS=self.term_count,
            BLOCK_SIZE=block_size,
            **COMPILER_OPTIONS,
        )
        return output


class _Convolution:
    """A block's conv0 or, with `skip_layer`, its strided conv1 plus the skip connection."""

    def __init__(self, layer: Layer, skip_layer: Layer | None, output_term_count: int, config: TileConfig) -> None:
        self.weight, self.weight_scale = _pack_weight(layer)
        self.stride = 1
        self.skip_weight: Tensor | None = None
        self.skip_weight_scale = 1.0
        if skip_layer is not None:
            self.stride = 2
            self.skip_weight, self.skip_weight_scale = _pack_weight(skip_layer)
        self.bias = _get_bias(layer)
        self.clamp = _get_clamp(layer)
        self.output_term_count = output_term_count
        self.config = config

    def __call__(self, x: Tensor, skip_input: Tensor | None = None) -> Tensor:
        image_count, input_side, _, term_count, input_channels = x.shape
        output_side = input_side // self.stride
        output_channels = len(self.bias)
        pixel_count = image_count * output_side**2
        output = x.new_empty(image_count, output_side, output_side, self.output_term_count, output_channels)
        program_count = triton.cdiv(pixel_count, self.config.block_m) * (output_channels // self.config.block_n)
        kernels.convolve_3x3[(program_count,)](
            x,
            self.weight,
            self.bias,
            skip_input,
            self.skip_weight,
            output,
            self.weight_scale,
            self.skip_weight_scale,
            self.clamp,
            pixel_count,
            input_side,
            output_side.bit_length() - 1,
            INPUT_CHANNELS=input_channels,
            OUTPUT_CHANNELS=output_channels,
            TERMS=term_count,
            OUTPUT_TERMS=self.output_term_count,
            STRIDE=self.stride,
            BLOCK_M=self.config.block_m,
            BLOCK_N=self.config.block_n,
            BLOCK_K=self.config.block_k,
            num_warps=self.config.warp_count,
            num_stages=self.config.stage_count,
            **COMPILER_OPTIONS,
        )
        return output


class TritonBlock:
    def __init__(self, block: Block, output_dtype: torch.dtype, shared_memory_bytes: int) -> None:
        for count in (block.resolution, block.input_channels, block.output_channels):
            if count.bit_count() != 1:
                raise ValueError(f"resolutions and channel counts must be powers of 2, got {count}")
        if min(block.input_channels, block.output_channels) < MIN_CHANNELS:
            raise ValueError(f"block b{block.resolution} has fewer than {MIN_CHANNELS} channels")
        self.term_count = TERM_COUNTS[block.dtype]
        self.input_channels = block.input_channels
        self.conv0 = _Convolution(block.conv0, None, self.term_count, select_tile_config(block, 1, shared_memory_bytes))
        self.conv1 = _Convolution(
            block.conv1, block.skip, TERM_COUNTS[output_dtype], select_tile_config(block, 2, shared_memory_bytes)
        )

    def __call__(self, x: Tensor) -> Tensor:
        return self.conv1(_apply_blur(self.conv0(x), stride=1), _apply_blur(x, stride=2))


class TritonTrunk:
    """Computes `trunk` for a batch that arrives in chunks.

    Blocks whose input has more than `max_unchunked_elements` elements per image run on one chunk at a time. The later
    blocks run on the whole batch, because one chunk of their small inputs would not occupy the GPU.
    """

    def __init__(self, trunk: Trunk, max_unchunked_elements: int, shared_memory_bytes: int) -> None:
        output_dtypes = [block.dtype for block in trunk.blocks[1:]] + [torch.float32]
        self.from_rgb = _RgbConvolution(trunk.from_rgb, trunk.rescale)
        self.blocks = []
        self.chunked_block_count = 0
        for block, output_dtype in zip(trunk.blocks, output_dtypes, strict=True):
            self.blocks.append(TritonBlock(block, output_dtype, shared_memory_bytes))
            if block.resolution**2 * block.input_channels > max_unchunked_elements:
                self.chunked_block_count = len(self.blocks)

    def __call__(self, chunks: Iterable[Tensor]) -> Tensor:
        """Map chunks of uint8 (n, r, r, 3) pixels to the float32 features (images, channels, 4, 4) of them all."""
        # Triton launches on the current device, whichever device its arguments are on.
        with torch.cuda.device_of(self.from_rgb.weight):
            chunk_outputs = []
            for pixels in chunks:
                x = self.from_rgb(pixels)
                for block in self.blocks[: self.chunked_block_count]:
                    x = block(x)
                chunk_outputs.append(x)
            x = chunk_outputs[0] if len(chunk_outputs) == 1 else torch.cat(chunk_outputs)
            for block in self.blocks[self.chunked_block_count :]:
                x = block(x)
        return x.sum(dim=3, dtype=torch.float32).permute(0, 3, 1, 2)


def compile_trunk(trunk: Trunk, max_unchunked_elements: int) -> TritonTrunk:
    """Return the TritonTrunk for the GPU of `trunk`, with its blocks' kernels compiled in parallel."""
    device = trunk.from_rgb.weight.device
    shared_memory_bytes = torch.cuda.get_device_properties(device).shared_memory_per_block_optin
    triton_trunk = TritonTrunk(trunk, max_unchunked_elements, shared_memory_bytes)

    def compile_block(block: TritonBlock) -> None:
        # No kernel is specialized on the number or the size of images, so a minimal input compiles it.
        with torch.cuda.device(device):
            block(torch.zeros(1, 8, 8, block.term_count, block.input_channels, dtype=torch.float16, device=device))

    # Triton's lazy initialization is not thread-safe. So its driver is loaded first, and no two threads share a kernel.
    triton.runtime.driver.active.get_current_target()
    distinct_blocks = {(block.input_channels, block.term_count): block for block in triton_trunk.blocks}
    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_block, distinct_blocks.values()))
    return triton_trunk
