"""Unrolled SIMD code for Numba to inline, because its own loops would not keep a tile in registers.

Each intrinsic takes a tuple of operands. An operand is (array, offset, row stride, column stride), in float32
elements. No access is bounds-checked.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from scoring.backends.stylegan.weights import LEAKY_RELU_SLOPE

# Channels per vector. LLVM splits the vector on a processor whose registers are narrower.
LANE_COUNT = 16
VECTOR_TYPE = ir.VectorType(ir.FloatType(), LANE_COUNT)
INT32_TYPE = ir.IntType(32)
CPU_FEATURES = config.CPU_FEATURES or codegen.get_host_cpu_features()  # type: ignore[attr-defined]
# The block of a matrix product that is accumulated in registers. AVX-512 has four times the register capacity.
PANEL_HEIGHT, PANEL_WIDTH = (8, 2 * LANE_COUNT) if "+avx512f" in CPU_FEATURES else (4, LANE_COUNT)
# Cache lines of the next weight panel that a product prefetches per chunk of LANE_COUNT channels.
PREFETCH_COUNT = 4


class Operand(NamedTuple):
    pointer: ir.Value
    offset: ir.Value
    row_stride: ir.Value
    column_stride: ir.Value


class VectorIRBuilder:
    """Emits LLVM IR for vectors of LANE_COUNT floats. A `row` or `column` is a Python integer or an IR value."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def compute_address(self, operand: Operand, row: Any, column: Any) -> ir.Value:
        index = operand.offset
        for stride, count in ((operand.row_stride, row), (operand.column_stride, column)):
            factor = stride.type(count) if isinstance(count, int) else count
            index = self.builder.add(index, self.builder.mul(stride, factor))
        return self.builder.gep(operand.pointer, [index])

    def load_vector(self, operand: Operand, row: Any, column: Any) -> ir.Value:
        address = self.builder.bitcast(self.compute_address(operand, row, column), VECTOR_TYPE.as_pointer())
        return self.builder.load(address, align=4)

    def broadcast_scalar(self, operand: Operand, row: Any, column: Any) -> ir.Value:
        scalar = self.builder.load(self.compute_address(operand, row, column))
        vector = self.builder.insert_element(VECTOR_TYPE(None), scalar, INT32_TYPE(0))
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(INT32_TYPE, LANE_COUNT)(None))

    def store_vector(self, value: ir.Value, operand: Operand, row: Any, column: Any) -> None:
        address = self.builder.bitcast(self.compute_address(operand, row, column), VECTOR_TYPE.as_pointer())
        self.builder.store(value, address, align=4)

    def prefetch_line(self, operand: Operand, row: Any, column: Any) -> None:
        """Prefetch into the L2 cache. An address past the end of the array does not fault."""
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32_TYPE, INT32_TYPE, INT32_TYPE])
        function = cgutils.get_or_insert_function(self.builder.module, function_type, "llvm.prefetch.p0")
        address = self.builder.bitcast(self.compute_address(operand, row, column), cgutils.voidptr_t)
        for_reading, locality, data_cache = INT32_TYPE(0), INT32_TYPE(2), INT32_TYPE(1)
        self.builder.call(function, [address, for_reading, locality, data_cache])

    def add_vectors(self, left: ir.Value, right: ir.Value) -> ir.Value:
        return self.builder.fadd(left, right, flags=["contract"])

    def multiply_vectors(self, left: ir.Value, right: ir.Value) -> ir.Value:
        return self.builder.fmul(left, right, flags=["contract"])

    def scale_vector(self, vector: ir.Value, factor: float) -> ir.Value:
        return self.multiply_vectors(vector, VECTOR_TYPE([float(factor)] * LANE_COUNT))

    def apply_matrices(self, matrices: Sequence[np.ndarray], vectors: Sequence[ir.Value]) -> Sequence[ir.Value]:
        """Multiply `vectors` by each constant matrix in order, omitting the zero coefficients."""
        for matrix in matrices:
            terms_by_row = [
                [self.scale_vector(vector, factor) for vector, factor in zip(vectors, row, strict=True) if factor != 0]
                for row in matrix
            ]
            vectors = [reduce(self.add_vectors, terms) for terms in terms_by_row]
        return vectors

    def apply_activation(self, value: ir.Value, bias: ir.Value, clamp: ir.Value) -> ir.Value:
        """Add `bias`, apply leaky ReLU and clamp. NaN propagates."""
        value = self.add_vectors(value, bias)
        value = self._apply_limit(value, ">", self.scale_vector(value, LEAKY_RELU_SLOPE))
        value = self._apply_limit(value, ">", self.scale_vector(clamp, -1))
        return self._apply_limit(value, "<", clamp)

    def _apply_limit(self, value: ir.Value, comparison: str, limit: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.fcmp_ordered(comparison, limit, value), limit, value)


def _define_intrinsic(emit_body: Callable[..., None]) -> Any:
    """Return an intrinsic whose body is emitted by `emit_body(VectorIRBuilder, *operands)`."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        operands = []
        for index, operand_type in enumerate(signature.args[0]):
            array, *layout = (builder.extract_value(arguments[0], [index, field]) for field in range(4))
            operands.append(Operand(context.make_array(operand_type[0])(context, builder, array).data, *layout))
        emit_body(VectorIRBuilder(builder), *operands)

    return intrinsic(lambda typing_context, operands: (types.void(operands), generate_code))


def build_tile_transform(matrices: Sequence[np.ndarray], *, accumulate: bool = False) -> Any:
    """Return an intrinsic of (source, target[, activation]) that stores M @ source @ M.T in `target`.

    M applies `matrices` in order. The rows of `activation` are the bias and the clamp. With `accumulate`, the result
    is added to `target`.
    """

    def emit_body(simd: VectorIRBuilder, source: Operand, target: Operand, activation: Operand | None = None) -> None:
        indices = range(matrices[0].shape[1])
        rows = [simd.apply_matrices(matrices, [simd.load_vector(source, y, x) for x in indices]) for y in indices]
        if activation is not None:
            bias = simd.load_vector(activation, 0, 0)
            clamp = simd.load_vector(activation, 1, 0)
        for x, column in enumerate(zip(*rows, strict=True)):
            for y, value in enumerate(simd.apply_matrices(matrices, column)):
                if activation is not None:
                    value = simd.apply_activation(value, bias, clamp)
                if accumulate:
                    value = simd.add_vectors(value, simd.load_vector(target, y, x))
                simd.store_vector(value, target, y, x)

    return _define_intrinsic(emit_body)


@_define_intrinsic
def convolve_rgb_pixel(simd: VectorIRBuilder, pixel: Operand, target: Operand, parameters: Operand) -> None:
    """Apply the from-RGB layer. The rows of `parameters` are the three weights, the bias and the clamp."""
    products = [
        simd.multiply_vectors(simd.broadcast_scalar(pixel, 0, colour), simd.load_vector(parameters, colour, 0))
        for colour in range(3)
    ]
    total = reduce(simd.add_vectors, products)
    value = simd.apply_activation(total, simd.load_vector(parameters, 3, 0), simd.load_vector(parameters, 4, 0))
    simd.store_vector(value, target, 0, 0)


@_define_intrinsic
def multiply_panels(simd: VectorIRBuilder, left: Operand, right: Operand, target: Operand, prefetch: Operand) -> None:
    """Compute PANEL_HEIGHT x PANEL_WIDTH of a matrix product, without the repacking that BLAS does in every call.

    `left` is (chunks, PANEL_HEIGHT, LANE_COUNT) and `right` is (chunks, LANE_COUNT, PANEL_WIDTH). `prefetch` is part
    of the next `right`; its fourth field is the number of chunks, and its column stride is 1.
    """
    builder = simd.builder
    chunk_count = prefetch.column_stride
    prefetch = prefetch._replace(column_stride=chunk_count.type(1))
    accumulators = {
        (row, column): cgutils.alloca_once_value(builder, VECTOR_TYPE([0.0] * LANE_COUNT))
        for row in range(PANEL_HEIGHT)
        for column in range(0, PANEL_WIDTH, LANE_COUNT)
    }
    with cgutils.for_range(builder, chunk_count) as loop:
        for lane in range(LANE_COUNT):
            if lane < PREFETCH_COUNT:
                simd.prefetch_line(prefetch, loop.index, lane * LANE_COUNT)
            for (row, column), accumulator in accumulators.items():
                product = simd.multiply_vectors(
                    simd.broadcast_scalar(left, loop.index, row * LANE_COUNT + lane),
                    simd.load_vector(right, loop.index, lane * PANEL_WIDTH + column),
                )
                builder.store(simd.add_vectors(builder.load(accumulator), product), accumulator)
    for (row, column), accumulator in accumulators.items():
        simd.store_vector(builder.load(accumulator), target, row, column)
