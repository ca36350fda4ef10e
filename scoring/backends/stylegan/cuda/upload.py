"""Host-to-device transfer of images, overlapped with the kernels that consume them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

# 1,000 images of 1024 pixels per second are 3 GB/s, a large fraction of one thread's memcpy bandwidth.
STAGING_THREAD_COUNT = 4
# Below this size, dispatching an image to a thread costs more than copying it.
MIN_THREADED_BYTES = 2**19


class ImageUploader:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream = torch.cuda.Stream(device)
        self._pool = ThreadPoolExecutor(STAGING_THREAD_COUNT)

    def upload_chunks(self, images: Sequence[np.ndarray], chunk_size: int) -> Iterator[Tensor]:
        """Yield uint8 (n, r, r, 3) tensors of at most `chunk_size` images, for use on the current stream.

        Each chunk is staged in pinned memory and copied on a second stream while the previous chunk's kernels run.
        """
        compute_stream = torch.cuda.current_stream(self.device)
        for start_index in range(0, len(images), chunk_size):
            pinned_pixels = self._stage_images(images[start_index : start_index + chunk_size])
            with torch.cuda.stream(self._stream):
                pixels = pinned_pixels.to(self.device, non_blocking=True)
            compute_stream.wait_stream(self._stream)
            pixels.record_stream(compute_stream)
            yield pixels

    def _stage_images(self, images: Sequence[np.ndarray]) -> Tensor:
        pinned_pixels = torch.empty(len(images), *images[0].shape, dtype=torch.uint8, pin_memory=True)
        if images[0].nbytes < MIN_THREADED_BYTES:
            np.stack(images, out=pinned_pixels.numpy())
        else:
            list(self._pool.map(np.copyto, pinned_pixels.numpy(), images))
        return pinned_pixels
