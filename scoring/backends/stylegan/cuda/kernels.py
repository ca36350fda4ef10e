# mypy: disable-error-code="no-untyped-def"
"""Triton kernels for the trunk. Triton reads annotations as argument types, so only constants have them.

Activations are float16 tensors of shape (images, rows, columns, TERMS, channels). With TERMS = 2, a float32 value is
stored as its float16 rounding (the high term) and the remainder (the low term), so that three tensor-core products
give nearly float32 precision. Every output is summed in a fixed order, and so does not depend on its batch.
"""

import triton
import triton.language as tl

from scoring.backends.stylegan.weights import LEAKY_RELU_SLOPE

SLOPE = tl.constexpr(LEAKY_RELU_SLOPE)


@triton.jit
def _apply_activation(x, clamp):
    x = tl.maximum(x, SLOPE * x)
    return tl.minimum(tl.maximum(x, -clamp, tl.PropagateNan.ALL), clamp, tl.PropagateNan.ALL)


@triton.jit
def _store_terms(pointers, values, mask, CHANNELS: tl.constexpr, TERMS: tl.constexpr):
    high = values.to(tl.float16)
    tl.store(pointers, high, mask=mask)
    if TERMS == 2:
        tl.store(pointers + CHANNELS, (values - high.to(tl.float32)).to(tl.float16), mask=mask)


@triton.jit
def _accumulate_product(
    accumulator, input_pointers, mask, weight_pointers, CHANNELS: tl.constexpr, TERMS: tl.constexpr
):
    input_high = tl.load(input_pointers, mask=mask, other=0.0)
    weight_high = tl.load(weight_pointers)
    if TERMS == 2:
        input_low = tl.load(input_pointers + CHANNELS, mask=mask, other=0.0)
        weight_low = tl.load(weight_pointers + CHANNELS)
        product = tl.dot(input_low, weight_high)
        product = tl.dot(input_high, weight_low, product)
        # Tensor cores truncate when they accumulate, so the long sum is computed outside them.
        accumulator += tl.dot(input_high, weight_high, product)
    else:
        accumulator = tl.dot(input_high, weight_high, accumulator)
    return accumulator


@triton.jit(do_not_specialize=["pixel_count", "input_side", "log2_output_side"])
def convolve_3x3(
    input_pointer,
    weight_pointer,
    bias_pointer,
    skip_input_pointer,
    skip_weight_pointer,
    output_pointer,
    weight_scale,
    skip_weight_scale,
    clamp,
    pixel_count,
    input_side,
    log2_output_side,
    INPUT_CHANNELS: tl.constexpr,
    OUTPUT_CHANNELS: tl.constexpr,
    TERMS: tl.constexpr,
    OUTPUT_TERMS: tl.constexpr,
    STRIDE: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    """Convolve as an implicit GEMM of output pixels (M), output channels (N) and taps x input channels (K).

    STRIDE 1 pads by 1. STRIDE 2 does not pad, and adds the 1x1 convolution of the skip input after the activation.
    Weights have the shape (OUTPUT_CHANNELS, taps, TERMS, INPUT_CHANNELS).
    """
    PADDING: tl.constexpr = 2 - STRIDE
    PIXEL_STRIDE: tl.constexpr = TERMS * INPUT_CHANNELS
    STEPS_PER_TAP: tl.constexpr = INPUT_CHANNELS // BLOCK_K
    N_BLOCK_COUNT: tl.constexpr = OUTPUT_CHANNELS // BLOCK_N
    pixels = tl.program_id(0) // N_BLOCK_COUNT * BLOCK_M + tl.arange(0, BLOCK_M)
    output_channels = tl.program_id(0) % N_BLOCK_COUNT * BLOCK_N + tl.arange(0, BLOCK_N)
    input_channels = tl.arange(0, BLOCK_K)
    is_pixel = pixels < pixel_count

    side_mask = (1 << log2_output_side) - 1
    images = pixels >> (2 * log2_output_side)
    rows = ((pixels >> log2_output_side) & side_mask) * STRIDE - PADDING
    columns = (pixels & side_mask) * STRIDE - PADDING
    input_offsets = ((images * input_side + rows) * input_side + columns) * PIXEL_STRIDE
    input_pointers = input_pointer + input_offsets[:, None] + input_channels[None, :]
    weight_pointers = weight_pointer + output_channels[None, :] * (9 * PIXEL_STRIDE) + input_channels[:, None]

    accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for step in range(9 * STEPS_PER_TAP):
        tap = step // STEPS_PER_TAP
        channel_offset = step % STEPS_PER_TAP * BLOCK_K
        mask = is_pixel
        if PADDING:
            mask &= (rows + tap // 3 >= 0) & (rows + tap // 3 < input_side)
            mask &= (columns + tap % 3 >= 0) & (columns + tap % 3 < input_side)
        accumulator = _accumulate_product(
            accumulator,
            input_pointers + ((tap // 3 * input_side + tap % 3) * PIXEL_STRIDE + channel_offset),
            mask[:, None],
            weight_pointers + (tap * PIXEL_STRIDE + channel_offset),
            INPUT_CHANNELS,
            TERMS,
        )
    bias = tl.load(bias_pointer + output_channels)
    accumulator = _apply_activation(accumulator * weight_scale + bias[None, :], clamp)

    if STRIDE == 2:
        input_pointers = skip_input_pointer + pixels[:, None] * PIXEL_STRIDE + input_channels[None, :]
        weight_pointers = skip_weight_pointer + output_channels[None, :] * PIXEL_STRIDE + input_channels[:, None]
        accumulator *= 1 / skip_weight_scale
        for step in range(STEPS_PER_TAP):
            accumulator = _accumulate_product(
                accumulator,
                input_pointers + step * BLOCK_K,
                is_pixel[:, None],
                weight_pointers + step * BLOCK_K,
                INPUT_CHANNELS,
                TERMS,
            )
        accumulator *= skip_weight_scale

    output_pointers = output_pointer + pixels[:, None] * (OUTPUT_TERMS * OUTPUT_CHANNELS) + output_channels[None, :]
    _store_terms(output_pointers, accumulator, is_pixel[:, None], OUTPUT_CHANNELS, OUTPUT_TERMS)


@triton.jit
def _blur_row(pointers, row, columns, input_side, CHANNELS: tl.constexpr, TERMS: tl.constexpr):
    """Return the [1, 3, 3, 1] sum along `row`, starting at `columns`, with zeros outside the image."""
    column_count = tl.where((row >= 0) & (row < input_side), input_side, 0)
    total = tl.zeros(columns.shape, tl.float32)
    for tap in tl.static_range(4):
        mask = (columns + tap >= 0) & (columns + tap < column_count)
        for term in tl.static_range(TERMS):
            offset = ((row * input_side + tap) * TERMS + term) * CHANNELS
            values = tl.load(pointers + offset, mask=mask, other=0.0).to(tl.float32)
            total += values if tap == 0 or tap == 3 else 3 * values
    return total


@triton.jit(do_not_specialize=["input_side", "output_side"])
def apply_blur(
    input_pointer,
    output_pointer,
    input_side,
    output_side,
    CHANNELS: tl.constexpr,
    TERMS: tl.constexpr,
    STRIDE: tl.constexpr,
    BLOCK_SIZE: tl.constexpr,
    ROW_COUNT: tl.constexpr,
):
    """Blur BLOCK_SIZE values in each of ROW_COUNT output rows. STRIDE 1 pads by 2, and STRIDE 2 by 1."""
    PADDING: tl.constexpr = 3 - STRIDE
    PIXEL_STRIDE: tl.constexpr = TERMS * CHANNELS
    image = tl.program_id(2)
    first_output_row = tl.program_id(1) * ROW_COUNT
    indices = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    output_columns = indices // CHANNELS
    channels = indices % CHANNELS
    columns = output_columns * STRIDE - PADDING
    input_pointers = input_pointer + (image * input_side * input_side + columns) * PIXEL_STRIDE + channels
    output_pointers = output_pointer + (image * output_side * output_side + output_columns) * PIXEL_STRIDE + channels

    # A sliding window of four horizontally blurred rows stays in registers.
    top = first_output_row * STRIDE - PADDING
    row_0 = _blur_row(input_pointers, top, columns, input_side, CHANNELS, TERMS)
    row_1 = _blur_row(input_pointers, top + 1, columns, input_side, CHANNELS, TERMS)
    if STRIDE == 1:
        row_2 = _blur_row(input_pointers, top + 2, columns, input_side, CHANNELS, TERMS)
    for output_row in range(first_output_row, tl.minimum(first_output_row + ROW_COUNT, output_side)):
        top = output_row * STRIDE - PADDING
        if STRIDE == 2:
            row_2 = _blur_row(input_pointers, top + 2, columns, input_side, CHANNELS, TERMS)
        row_3 = _blur_row(input_pointers, top + 3, columns, input_side, CHANNELS, TERMS)
        values = (row_0 + row_3 + 3 * (row_1 + row_2)) * (1 / 64)
        pointers = output_pointers + output_row * output_side * PIXEL_STRIDE
        _store_terms(pointers, values, output_columns < output_side, CHANNELS, TERMS)
        if STRIDE == 1:
            row_0, row_1, row_2 = row_1, row_2, row_3
        else:
            row_0, row_1 = row_2, row_3


@triton.jit(do_not_specialize=["pixel_count"])
def convolve_rgb(
    pixel_pointer,
    weight_pointer,
    bias_pointer,
    output_pointer,
    pixel_scale,
    pixel_offset,
    clamp,
    pixel_count,
    CHANNELS: tl.constexpr,
    TERMS: tl.constexpr,
    BLOCK_SIZE: tl.constexpr,
):
    """Apply the 1x1 from-RGB layer to BLOCK_SIZE uint8 pixels. The weight has the shape (3, CHANNELS)."""
    pixels = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)[:, None]
    channels = tl.arange(0, CHANNELS)[None, :]
    mask = pixels < pixel_count
    total = tl.zeros((BLOCK_SIZE, CHANNELS), tl.float32) + tl.load(bias_pointer + channels)
    for colour in tl.static_range(3):
        values = tl.load(pixel_pointer + pixels * 3 + colour, mask=mask, other=0).to(tl.float32)
        total += (values * pixel_scale + pixel_offset) * tl.load(weight_pointer + colour * CHANNELS + channels)
    output_pointers = output_pointer + pixels * (TERMS * CHANNELS) + channels
    _store_terms(output_pointers, _apply_activation(total, clamp), mask, CHANNELS, TERMS)
