"""Measuring and storing the colour and the skin of a set's images, as resumable steps of a job."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import batched
from typing import Any

import numpy as np
from PIL import Image

from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.images.originals import FileChangedError, read_original
from faceaudit.images.processing.decoding import decode_image
from faceaudit.images.selectors import get_face_detections
from faceaudit.images.services.faces import FACES_PER_COMMIT, detect_faces
from faceaudit.images.services.landmark_model import get_landmark_model_path
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.progress import Progress
from scoring.measures.colour import measure_colour
from scoring.measures.skin import measure_skin
from scoring.models import ColourMeasurement, SkinMeasurement
from scoring.selectors import get_landmarks

logger = logging.getLogger(__name__)

# Searching an image that has no face is slow, so the search ends if this many show none.
FACE_SEARCH_SAMPLE_SIZE = 8

MeasurementModel = type[ColourMeasurement | SkinMeasurement]


def find_landmarks(image_set: ImageSet, hashes: Collection[str]) -> Iterator[Progress]:
    """Search for faces if the landmark model is present. Nothing is downloaded, and a failure is only logged."""
    if not get_landmark_model_path().is_file():
        return
    try:
        yield from detect_faces(image_set, sorted(hashes)[:FACE_SEARCH_SAMPLE_SIZE])
        if get_face_detections(image_set).filter(count__gt=0).exists():
            yield from detect_faces(image_set, hashes)
    except (InputError, ImportError) as error:
        logger.warning("Not every image was searched for a face: %s", error)


def measure_colours(image_set: ImageSet) -> Iterator[Progress]:
    """Store the mean colour of each whole image."""
    hashes = _list_hashes(image_set)
    pending_hashes = _list_unmeasured_hashes(image_set, ColourMeasurement, hashes)
    steps = _store_measurements(
        image_set, ColourMeasurement, pending_hashes, lambda image, _: measure_colour(np.asarray(image))
    )
    for remaining_count in steps:
        yield Progress(len(hashes) - remaining_count, len(hashes), "Measuring colour")


def measure_skins(image_set: ImageSet, max_count: int) -> Iterator[Progress]:
    """Store the skin colour of the `max_count` images whose hashes come first, a repeatable random sample."""
    hashes = _list_hashes(image_set)[:max_count]
    pending_hashes = _list_unmeasured_hashes(image_set, SkinMeasurement, hashes)
    if not pending_hashes:
        return
    yield from find_landmarks(image_set, hashes)
    landmarks = get_landmarks(image_set, pending_hashes)
    steps = _store_measurements(
        image_set, SkinMeasurement, landmarks, lambda image, sha256: measure_skin(image, landmarks[sha256])
    )
    for remaining_count in steps:
        yield Progress(len(hashes) - remaining_count, len(hashes), "Measuring skin")


def _list_hashes(image_set: ImageSet) -> list[str]:
    return sorted(set(image_set.images.exclude(sha256="").values_list("sha256", flat=True)))


def _list_unmeasured_hashes(image_set: ImageSet, model: MeasurementModel, hashes: list[str]) -> list[str]:
    measured = set(model.objects.filter(project=image_set.project_id).values_list("sha256", flat=True))
    return [sha256 for sha256 in hashes if sha256 not in measured]


def _store_measurements(
    image_set: ImageSet,
    model: Any,
    hashes: Collection[str],
    measure_image: Callable[[Image.Image, str], Mapping[str, float] | None],
) -> Iterator[int]:
    """Yield how many images remain after each commit. An image whose file has changed gets no measurement."""
    project_id, remaining_count = image_set.project_id, len(hashes)

    def build_row(sha256: str) -> Any:
        try:
            values = measure_image(decode_image(read_original(project_id, sha256)), sha256)
        except FileChangedError:
            return None
        return model(project_id=project_id, sha256=sha256, **values) if values else None

    for rows in batched(map_concurrently(build_row, hashes), FACES_PER_COMMIT):
        model.objects.bulk_create(filter(None, rows), ignore_conflicts=True)
        remaining_count -= len(rows)
        yield remaining_count
