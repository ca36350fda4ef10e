"""Locates faces and their landmarks with dlib. It does not identify or classify them."""

import copy
import threading
from pathlib import Path
from typing import NamedTuple

import dlib
import numpy as np
from PIL import Image

from faceaudit.exceptions import InputError

# The image's longest side in each detection pass. The detector needs a face of at least 80 pixels, so the second
# pass, which runs only if the first finds nothing, detects faces down to 1/15 of the image.
DETECTION_SIZES = (400, 1200)
# Up to this longest side, the first pass already detects a face of 20 pixels, so the second pass is skipped.
MAX_SINGLE_PASS_SIZE = 100
LANDMARK_COUNT = 68


class FaceDetection(NamedTuple):
    """The number of faces in an image, and the largest face's position in (x, y) pixels."""

    face_count: int
    # Shape (2, 2): the top left and bottom right corners.
    box: np.ndarray
    # Shape (68, 2).
    landmarks: np.ndarray


class FaceDetector:
    """A thread-safe wrapper of dlib's frontal face detector and 68-point landmark predictor."""

    def __init__(self, landmark_model_path: Path) -> None:
        self._predictor = _load_predictor(landmark_model_path)
        self._detector_prototype = dlib.get_frontal_face_detector()
        self._thread_state = threading.local()

    def detect_largest_face(self, image: Image.Image) -> FaceDetection | None:
        """Return None if `image` has no detectable face."""
        detector = self._get_thread_detector()
        detection_sizes = DETECTION_SIZES if max(image.size) > MAX_SINGLE_PASS_SIZE else DETECTION_SIZES[:1]
        for longest_side in detection_sizes:
            scale = longest_side / max(image.size)
            size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
            rectangles = detector(np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1)))
            if rectangles:
                largest = max(rectangles, key=dlib.rectangle.area)
                corners = [[largest.left(), largest.top()], [largest.right() + 1, largest.bottom() + 1]]
                box = np.rint(np.array(corners) / scale).astype(int)
                shape = self._predictor(np.asarray(image), dlib.rectangle(*box.ravel().tolist()))
                return FaceDetection(len(rectangles), box, np.array([(point.x, point.y) for point in shape.parts()]))
        return None

    def _get_thread_detector(self) -> dlib.fhog_object_detector:
        # A dlib detector stores the image that it is processing, so each thread needs a copy.
        if not hasattr(self._thread_state, "detector"):
            self._thread_state.detector = copy.copy(self._detector_prototype)
        return self._thread_state.detector


def _load_predictor(path: Path) -> dlib.shape_predictor:
    message = f"{path} is not dlib's 68-point landmark model, unpacked to a .dat file."
    try:
        predictor = dlib.shape_predictor(str(path))
    except RuntimeError:
        raise InputError(message) from None
    blank_image = np.zeros((8, 8), np.uint8)
    if predictor(blank_image, dlib.rectangle(0, 0, 7, 7)).num_parts != LANDMARK_COUNT:
        raise InputError(message)
    return predictor
