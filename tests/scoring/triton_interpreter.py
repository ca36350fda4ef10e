"""Runs in a child process, because TRITON_INTERPRET takes effect only if it is set before Triton is imported."""

import os
from dataclasses import replace

import numpy as np
import torch


def enable_interpreter():
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime.interpreter import TensorHandle, interpreter_builder

    # The overflow checks take half of the time, and assert nothing outside Triton's debug mode.
    interpreter_builder.options = replace(interpreter_builder.options, sanitize_overflow=False)

    def compute_dot(left, right, accumulator, *options):
        """Multiply in float64. The rounding of BLAS, unlike that of a tensor core, depends on the row's index."""
        product = np.matmul(left.data, right.data, dtype=np.float64).astype(np.float32)
        return TensorHandle(product + accumulator.data, accumulator.dtype.scalar)

    interpreter_builder.create_dot = compute_dot


def compute_triton_features(trunk, images, chunk_size=1):
    """Return the kernels' features. Only the first block runs on chunks."""
    from scoring.backends.stylegan.cuda.triton_trunk import TritonTrunk

    first_block = trunk.blocks[0]
    max_unchunked_elements = first_block.resolution**2 * first_block.input_channels - 1
    triton_trunk = TritonTrunk(trunk, max_unchunked_elements, shared_memory_bytes=2**17)
    with np.errstate(over="ignore", invalid="ignore"):
        return triton_trunk(torch.from_numpy(np.stack(images)).split(chunk_size))
