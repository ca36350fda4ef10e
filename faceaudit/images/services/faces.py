"""Runs face detection on an image set and stores the results."""

import functools
from collections.abc import Collection, Iterator
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from faceaudit.images.models import Face, ImageSet
from faceaudit.images.originals import FileChangedError, read_original
from faceaudit.images.processing.cropping import compute_face_crop, compute_ffhq_crop
from faceaudit.images.processing.decoding import decode_image
from faceaudit.images.selectors import get_face_detections
from faceaudit.images.services.landmark_model import fetch_landmark_model, get_landmark_model_path
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.progress import Progress

if TYPE_CHECKING:
    from faceaudit.images.processing.face_detection import FaceDetector

FACES_PER_COMMIT = 32


def detect_faces(image_set: ImageSet, sha256s: Collection[str] | None = None) -> Iterator[Progress]:
    """Store a `Face` for each image that has none in the project. This is a resumable job step.

    `sha256s` restricts it to those of the set's images. Files that changed after an in-place import are reported in
    one `FileChangedError`, after the other images have been processed.
    """
    requested = set(image_set.images.values_list("sha256", flat=True) if sha256s is None else sha256s)
    pending = sorted(requested - set(get_face_detections(image_set).values_list("sha256", flat=True)))
    if not pending:
        return
    yield from fetch_landmark_model()
    detector = _load_detector(get_landmark_model_path())
    changed_paths: list[str] = []

    def try_build_face(sha256: str) -> Face | None:
        try:
            return _build_face(detector, image_set.project_id, sha256)
        except FileChangedError as error:
            changed_paths.extend(error.paths)
            return None

    done_count = len(requested) - len(pending)
    for faces in batched(map_concurrently(try_build_face, pending), FACES_PER_COMMIT):
        Face.objects.bulk_create([face for face in faces if face is not None], ignore_conflicts=True)
        done_count += len(faces)
        yield Progress(done_count, len(requested), "Finding faces")
    # Release the landmark model's 100 MB for scoring.
    _load_detector.cache_clear()
    if changed_paths:
        raise FileChangedError(*sorted(changed_paths))


@functools.lru_cache(maxsize=1)
def _load_detector(landmark_model_path: Path) -> FaceDetector:
    from faceaudit.images.processing.face_detection import FaceDetector

    return FaceDetector(landmark_model_path)


def _build_face(detector: FaceDetector, project_id: int, sha256: str) -> Face:
    """Return the unsaved detection result, with a `count` of 0 if the image has no face."""
    detection = detector.detect_largest_face(decode_image(read_original(project_id, sha256)))
    if detection is None:
        return Face(project_id=project_id, sha256=sha256)
    return Face(
        project_id=project_id,
        sha256=sha256,
        count=detection.face_count,
        points=detection.landmarks.tolist(),
        face_crop=str(compute_face_crop(detection.box)),
        ffhq_crop=str(compute_ffhq_crop(detection.landmarks)),
    )
