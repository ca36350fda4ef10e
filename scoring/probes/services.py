"""Requesting probes of a sample, and building their images. Nothing here imports torch."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from PIL import Image

from faceaudit.exceptions import InputError
from faceaudit.images.processing.cropping import WHOLE_IMAGE, Crop, extract_stored_crop
from faceaudit.images.services.landmark_model import get_landmark_model_path
from faceaudit.lib.hashing import compute_fingerprint
from scoring.measures.skin import build_face_mask
from scoring.models import ProbeRun, Scoring
from scoring.probes.perturbations import PERTURBATION_COUNT, generate_perturbations
from scoring.probes.regions import REGIONS, generate_region_covers

# Each image is scored under every perturbation, with each region and its control covered, under up to three other
# framings, and by a discriminator's seven variants.
MAX_PASS_COUNT = PERTURBATION_COUNT + 2 * len(REGIONS) + 3 + 7


def check_can_probe(scoring: Scoring, *, inline: bool) -> None:
    if scoring.checkpoint is None:
        raise InputError("Probes score the images again, so they need the images and a model, not imported scores.")
    if not (inline or scoring.checkpoint.runs_on_workers):
        raise InputError(f"{scoring.checkpoint.name} runs only from its user's own shell. Run audit --probes there.")


def request_probe_run(
    scoring: Scoring, sample: pd.DataFrame, luminance: float, seed: int, strata: list[str] | None = None
) -> ProbeRun:
    """`sample` is indexed by path, with sha256 and crop. The same request again returns the same run.

    A run that could not probe the regions, for lack of the landmark model, is not reused once that is present.
    """
    regions = list(REGIONS) if get_landmark_model_path().is_file() else []
    images = {path: [row["sha256"], row["crop"]] for path, row in sample.sort_index().iterrows()}
    return scoring.probe_runs.get_or_create(
        scorer=scoring.scorer,
        fingerprint=compute_fingerprint([images, luminance, seed, regions]),
        defaults={"images": images, "luminance": luminance, "seed": seed, "strata": strata},
    )[0]


def generate_probe_images(
    probe_run: ProbeRun, image: Image.Image, crop_text: str, landmarks: np.ndarray | None, resolution: int | None
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield (condition, pixels) for a decoded image. `resolution` is as for `frame_image`."""
    pixels = extract_stored_crop(image, crop_text, resolution, probe_run.scoring.padding)
    if landmarks is None:
        yield from generate_perturbations(pixels, None, probe_run.luminance)
        return
    height, width = pixels.shape[:2]
    points = landmarks if crop_text == WHOLE_IMAGE else Crop.parse(crop_text).transform_points(landmarks, width)
    yield from generate_perturbations(pixels, build_face_mask(points, (width, height)), probe_run.luminance)
    yield from generate_region_covers(pixels, points)
