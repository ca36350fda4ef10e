"""Colour measures, taken on the same framed pixels that are scored."""

from typing import Any

import numpy as np

CHANNELS = ["red", "green", "blue"]
MEASURE_RANGES = {"red": (0, 255), "green": (0, 255), "blue": (0, 255), "luminance": (0, 1)}


def compute_luminance(red: Any, green: Any, blue: Any) -> Any:
    """Equation 2 of the paper, on stored sRGB values with no gamma decoding."""
    return (0.2126 * red + 0.7152 * green + 0.0722 * blue) / 255


def measure_colour(pixels: np.ndarray) -> dict[str, float]:
    # Whole rows first: NumPy is many times slower when the innermost axis has only three values.
    totals = pixels.sum(axis=0, dtype=np.uint32).sum(axis=0, dtype=np.uint64)
    means = (totals / (pixels.shape[0] * pixels.shape[1])).tolist()
    return dict(zip(CHANNELS, means, strict=True)) | {"luminance": compute_luminance(*means)}
