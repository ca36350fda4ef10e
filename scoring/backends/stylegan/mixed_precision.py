"""Selection of mixed precision: only for checkpoints trained in it, and only if it barely changes the scores."""

from collections.abc import Sequence

import numpy as np

from scoring.backends.stylegan.discriminator import Discriminator
from scoring.backends.stylegan.weights import Weights

# The limit on any score's error, as a fraction of the standard deviation of the set's scores.
MAX_ERROR_FRACTION = 0.01
# The largest error in a whole set exceeds the largest in a sample.
SAFETY_FACTOR = 2
# The number of images on which the two precisions are compared.
SAMPLE = 64


def choose_precision(weights: Weights, input_range: str, sample: Sequence[np.ndarray], device: str) -> str:
    """Return "mixed" or "float32".

    Only checkpoints that were trained in float16 have a clamp. With fewer than SAMPLE images, there is no time to save.
    """
    if weights.clamp is None or len(sample) < SAMPLE:
        return "float32"
    float32_scores = Discriminator(weights, input_range, device, "float32").compute_scores(sample)
    mixed_scores = Discriminator(weights, input_range, device, "mixed").compute_scores(sample)
    tolerance = MAX_ERROR_FRACTION / SAFETY_FACTOR * float(np.std(float32_scores))
    return "mixed" if np.allclose(mixed_scores, float32_scores, rtol=0, atol=tolerance) else "float32"
