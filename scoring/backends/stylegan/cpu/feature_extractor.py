"""The trunk on a CPU: Numba kernels for the large blocks where they compile, and stock PyTorch for the rest."""

import ctypes
import logging
import platform
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from scoring.backends.stylegan.layers import Block, Trunk

if TYPE_CHECKING:
    from scoring.backends.stylegan.cpu.tiled_blocks import TiledBlocks

logger = logging.getLogger(__name__)

# In later blocks the weights are larger than the activations, and transformed weights are up to nine times as large.
MAX_TILED_BLOCK_COUNT = 5
MIN_TILED_RESOLUTION = 32
TILED_CHANNEL_MULTIPLE = 32
# Parameters of glibc's mallopt.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


class CpuFeatureExtractor:
    def __init__(self, trunk: Trunk, batch_size: int) -> None:
        _raise_malloc_thresholds()
        self.trunk = trunk
        self.batch_size = batch_size
        self._large_blocks = list(takewhile(_supports_tiling, trunk.blocks[:MAX_TILED_BLOCK_COUNT]))
        self._tiled_blocks: TiledBlocks | None = None
        self.implementation = "numba" if self._large_blocks else "pytorch"

    def disable_kernels(self) -> None:
        """Use stock PyTorch from now on."""
        self.implementation = "pytorch"
        self._tiled_blocks = None

    def compute_features(self, images: Sequence[np.ndarray]) -> Tensor:
        """Return (n, channels, 4, 4) for at most `batch_size` images."""
        if self.implementation == "numba":
            try:
                activations = self._apply_tiled_blocks(images)
            except Exception as error:
                # Numba compiles at the first call. It, LLVM and the cache directory raise unrelated exception types.
                logger.warning("Using stock PyTorch, because the Numba kernels failed: %.300r", error)
                self.disable_kernels()
            else:
                return self.trunk.apply_blocks(activations, start_index=len(self._large_blocks))
        return self.trunk(torch.from_numpy(np.stack(images)))

    def _apply_tiled_blocks(self, images: Sequence[np.ndarray]) -> Tensor:
        if self._tiled_blocks is None:
            from scoring.backends.stylegan.cpu.tiled_blocks import TiledBlocks

            self._tiled_blocks = TiledBlocks(self.trunk._replace(blocks=self._large_blocks), self.batch_size)
        return torch.from_numpy(self._tiled_blocks(images).copy()).permute(0, 3, 1, 2)


def _supports_tiling(block: Block) -> bool:
    return (
        block.dtype == torch.float32
        and block.resolution >= MIN_TILED_RESOLUTION
        and block.input_channels % TILED_CHANNEL_MULTIPLE == 0
        and block.output_channels % TILED_CHANNEL_MULTIPLE == 0
    )


def _raise_malloc_thresholds() -> None:
    """Stop glibc from unmapping large freed blocks, whose page faults on reuse cost more than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**28)
        mallopt(M_MMAP_THRESHOLD, 2**25)
