"""The trunk on a GPU: the Triton kernels if they compile, agree with stock PyTorch and are faster than it."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scoring.backends.stylegan.cuda.upload import ImageUploader
from scoring.backends.stylegan.layers import Trunk

logger = logging.getLogger(__name__)

# The limit on one activation tensor. It bounds the memory in use, and keeps the kernels' 32-bit offsets in range.
MAX_ACTIVATION_ELEMENTS = 2**28
# By the first block's dtype, the limit on |triton - stock| / |stock| over one image's features.
MAX_RELATIVE_ERRORS = {torch.float32: 1e-4, torch.float16: 5e-3}
TIMING_REPEAT_COUNT = 3

# Maps chunks of uint8 (n, r, r, 3) pixels to the features of all their images.
type ChunkedTrunk = Callable[[Iterable[Tensor]], Tensor]


class CudaFeatureExtractor:
    def __init__(self, trunk: Trunk, batch_size: int) -> None:
        self.trunk = trunk
        self.batch_size = batch_size
        self.device = trunk.from_rgb.weight.device
        self.implementation = "pytorch"
        self._selection_pending = True
        self._triton_trunk: ChunkedTrunk | None = None
        self._uploader = ImageUploader(self.device)

    @property
    def chunk_size(self) -> int:
        """The number of images that the largest blocks process at once."""
        element_count = max(block.resolution**2 * block.input_channels for block in self.trunk.blocks)
        return max(1, min(self.batch_size, MAX_ACTIVATION_ELEMENTS // element_count))

    def disable_kernels(self) -> None:
        """Use stock PyTorch from now on."""
        self.implementation = "pytorch"
        self._selection_pending = False
        self._triton_trunk = None

    def compute_features(self, images: Sequence[np.ndarray]) -> Tensor:
        """Return (n, channels, 4, 4) for at most `batch_size` images. The first call selects the implementation."""
        if self._selection_pending:
            self._select_implementation(images)
            self._selection_pending = False
        if self._triton_trunk is None:
            return self._run_trunk(self._apply_stock_trunk, images)
        features = self._run_trunk(self._triton_trunk, images)
        # The kernels store float32 as two float16 terms, which a network without a clamp can overflow.
        overflow_indices = (~features.isfinite().flatten(1).all(dim=1)).nonzero()[:, 0].tolist()
        if overflow_indices:
            overflow_images = [images[index] for index in overflow_indices]
            features[overflow_indices] = self._run_trunk(self._apply_stock_trunk, overflow_images)
        return features

    def _run_trunk(self, trunk: ChunkedTrunk, images: Sequence[np.ndarray]) -> Tensor:
        return trunk(self._uploader.upload_chunks(images, self.chunk_size))

    def _apply_stock_trunk(self, chunks: Iterable[Tensor]) -> Tensor:
        """Pad every chunk to `chunk_size`, because cuDNN selects its algorithms, and so its rounding, by shape."""
        features = []
        for pixels in chunks:
            padded_pixels = functional.pad(pixels, (0, 0, 0, 0, 0, 0, 0, self.chunk_size - len(pixels)))
            features.append(self.trunk(padded_pixels)[: len(pixels)])
        return torch.cat(features)

    def _select_implementation(self, images: Sequence[np.ndarray]) -> None:
        sample = list(islice(cycle(images), self.chunk_size))
        run_stock = partial(self._run_trunk, self._apply_stock_trunk, sample)
        expected_features = run_stock()
        try:
            triton_trunk = self._build_triton_trunk()
            run_triton = partial(self._run_trunk, triton_trunk, sample)
            _verify_features(run_triton(), expected_features, MAX_RELATIVE_ERRORS[self.trunk.blocks[0].dtype])
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            # Triton, its C compiler and the driver raise unrelated exception types.
            logger.warning("Using stock PyTorch, because the Triton kernels failed: %.300r", error)
            return
        if _measure_seconds(run_triton) < _measure_seconds(run_stock):
            self._triton_trunk = triton_trunk
            self.implementation = "triton"

    def _build_triton_trunk(self) -> ChunkedTrunk:
        # Imported here, because Triton exists only on Linux.
        from scoring.backends.stylegan.cuda.triton_trunk import compile_trunk

        return compile_trunk(self.trunk, max_unchunked_elements=MAX_ACTIVATION_ELEMENTS // self.batch_size)


def _verify_features(features: Tensor, expected_features: Tensor, max_relative_error: float) -> None:
    errors = (features - expected_features).flatten(1).norm(dim=1) / expected_features.flatten(1).norm(dim=1)
    relative_error = errors.max().item()
    # Negated, so that NaN fails.
    if not relative_error <= max_relative_error:
        raise ArithmeticError(f"relative error against stock PyTorch is {relative_error:.1e} > {max_relative_error}")


def _measure_seconds(compute_features: Callable[[], Tensor]) -> float:
    """Return the shortest of TIMING_REPEAT_COUNT durations. Copying the result to the host waits for the device."""
    durations = []
    for _ in range(TIMING_REPEAT_COUNT):
        start_time = time.perf_counter()
        compute_features().cpu()
        durations.append(time.perf_counter() - start_time)
    return min(durations)
