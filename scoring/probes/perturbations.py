"""Perturbations of a framed image, each of which changes one property."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from faceaudit.images.processing.cropping import WHOLE_IMAGE
from scoring.measures.colour import CHANNELS, compute_luminance
from scoring.measures.skin import convert_to_linear

AS_SCORED = "as scored"
FILL = 128


class Probe(NamedTuple):
    name: str
    doses: tuple[float, ...] = (0,)
    # What a dose is counted in, and the dose that a slope is stated for.
    unit: str = ""
    step: float = 1


PROBES = {
    "exposure": Probe("Exposure", (-1, -0.5, 0.5, 1), "stops"),
    **{key: Probe(key.title(), (-30, -15, 15, 30), "levels of 255", 10) for key in CHANNELS},
    "greyscale": Probe("Greyscale"),
    "equalised": Probe("Equal luminance"),
    "background": Probe("Background only"),
    "face": Probe("Face only"),
    "mirror": Probe("Mirrored"),
}
DOSED = [key for key, probe in PROBES.items() if probe.unit]
# With the unchanged image.
PERTURBATION_COUNT = 1 + sum(len(probe.doses) for probe in PROBES.values())


def format_condition(key: str, dose: float) -> str:
    return f"{key} {dose:+g}" if dose else key


def generate_perturbations(
    pixels: np.ndarray, face_mask: np.ndarray | None, target_luminance: float
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield (condition, pixels) for the image itself, and then for each probe. `pixels` is uint8 (height, width, 3)."""
    yield AS_SCORED, pixels
    for dose in PROBES["exposure"].doses:
        yield format_condition("exposure", dose), _build_exposure_table(dose)[pixels]
    for channel_index, key in enumerate(CHANNELS):
        for dose in PROBES[key].doses:
            shifted = pixels.copy()
            shifted[..., channel_index] = np.clip(pixels[..., channel_index].astype(np.int16) + dose, 0, 255)
            yield format_condition(key, dose), shifted
    grey = np.rint(255 * compute_luminance(*np.moveaxis(pixels, -1, 0))).astype(np.uint8)
    yield "greyscale", np.dstack([grey] * 3)
    yield "equalised", _equalise_luminance(pixels, target_luminance)
    if face_mask is not None:
        yield "background", np.where(face_mask[..., None], np.uint8(FILL), pixels)
        yield "face", np.where(face_mask[..., None], pixels, np.uint8(FILL))
    yield "mirror", np.ascontiguousarray(pixels[:, ::-1])


def _build_exposure_table(stops: float) -> np.ndarray:
    """Return the sRGB value that each of 0 to 255 becomes when the light is multiplied by 2 ** `stops`."""
    light = np.minimum(convert_to_linear(np.arange(256)) * 2.0**stops, 1)
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.rint(255 * srgb).astype(np.uint8)


def _equalise_luminance(pixels: np.ndarray, target_luminance: float) -> np.ndarray:
    """Apply the exposure that gives `target_luminance`, found by bisection within 8 stops."""
    counts = np.array([np.bincount(channel, minlength=256) for channel in pixels.reshape(-1, 3).T])
    frequencies = counts / pixels[..., 0].size
    low, high = -8.0, 8.0
    for _ in range(16):
        middle = (low + high) / 2
        if compute_luminance(*(frequencies @ _build_exposure_table(middle))) < target_luminance:
            low = middle
        else:
            high = middle
    return _build_exposure_table(high)[pixels]


# The framings that probes try, and the prefix of their conditions.
PROBED_FRAMINGS = (WHOLE_IMAGE, "centre", "face", "ffhq")
FRAMING_PREFIX = "framing "
