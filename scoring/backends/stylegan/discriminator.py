"""The StyleGAN2/3 discriminator, for inference."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from faceaudit.lib.devices import configure_inference, select_device
from scoring.backends.stylegan.cpu.feature_extractor import CpuFeatureExtractor
from scoring.backends.stylegan.cuda.feature_extractor import CudaFeatureExtractor
from scoring.backends.stylegan.layers import LayerFactory
from scoring.backends.stylegan.weights import Weights

# Across a batch of one the variance is 0, so the minibatch statistic is sqrt(0 + 1e-8).
STATISTIC_WHEN_ALONE = 1e-4
CPU_PIXELS_PER_BATCH = 2**20
MAX_BATCH = {"cpu": 8, "cuda": 64}
# By precision, the number of leading blocks that run in float16. Training uses 4.
FLOAT16_BLOCK_COUNTS = {"float32": 0, "mixed": 4}


class Discriminator:
    """Scores each image as a batch of one would, whatever the batch's size and order. Not thread-safe."""

    def __init__(
        self, weights: Weights, input_range: str = "trained", device: str | None = None, precision: str = "float32"
    ) -> None:
        self.device = torch.device(device or select_device().name)
        self.resolution = weights.resolution
        self.precision = precision
        self.rescale = {"trained": True, "bytes": False}[input_range]
        self.batch_size = MAX_BATCH[self.device.type]
        factory = LayerFactory(weights, self.device)
        trunk = factory.build_trunk(self.rescale, FLOAT16_BLOCK_COUNTS[precision])
        self.extractor: CpuFeatureExtractor | CudaFeatureExtractor
        if self.device.type == "cuda":
            self.extractor = CudaFeatureExtractor(trunk, self.batch_size)
            # cuDNN and cuBLAS order their sums by batch size. In float64 that is below a float32 score's resolution.
            self.head = factory.build_head(torch.float64)
        else:
            self.batch_size = max(1, min(self.batch_size, CPU_PIXELS_PER_BATCH // self.resolution**2))
            self.extractor = CpuFeatureExtractor(trunk, self.batch_size)
            self.head = factory.build_head(torch.float32)

    @property
    def implementation(self) -> str:
        """One of "triton", "numba" and "pytorch". It is final once the first images have been scored."""
        return self.extractor.implementation

    def compute_scores(self, images: Sequence[np.ndarray], statistic: float = STATISTIC_WHEN_ALONE) -> list[float]:
        """Return the raw logits of uint8 `images` of shape (resolution, resolution, 3)."""
        features = self.compute_features(images)
        with configure_inference():
            return self.head(features, statistic).tolist()

    def compute_minibatch_statistic(self, images: Sequence[np.ndarray]) -> float:
        """Return the minibatch statistic that training would compute with `images` as one group."""
        variance = self.compute_features(images).var(dim=0, correction=0)
        return (variance + STATISTIC_WHEN_ALONE**2).sqrt().mean().item()

    def compute_features(self, images: Sequence[np.ndarray]) -> Tensor:
        """Return the last block's output, (n, channels, 4, 4). An out-of-memory error halves `batch_size`."""
        expected_shape = (self.resolution, self.resolution, 3)
        for image in images:
            if image.shape != expected_shape or image.dtype != np.uint8:
                raise ValueError(f"Expected uint8 images of shape {expected_shape}, got {image.dtype} {image.shape}.")
        batch_features = []
        start_index = 0
        with configure_inference():
            while start_index < len(images):
                batch = images[start_index : start_index + self.batch_size]
                try:
                    batch_features.append(self.extractor.compute_features(batch))
                    start_index += len(batch)
                except torch.OutOfMemoryError:
                    if self.batch_size == 1:
                        raise
                    self.batch_size //= 2
                    self.extractor.batch_size = self.batch_size
            return torch.cat(batch_features)
