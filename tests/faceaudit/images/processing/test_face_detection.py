import pytest
from PIL import Image

from faceaudit.images.processing.face_detection import MAX_SINGLE_PASS_SIZE, FaceDetector
from faceaudit.images.services.landmark_model import SYSTEM_MODEL_PATH
from tests.support.helpers import SHARED_DATA_DIRECTORY


@pytest.mark.landmarks
@pytest.mark.shared
def test_detect_largest_face_of_24_pixels_on_either_side_of_single_pass_limit_finds_it():
    detector = FaceDetector(SYSTEM_MODEL_PATH)
    # The face is about 0.4 of the portrait's width.
    portrait = Image.open(SHARED_DATA_DIRECTORY / "london-set" / "neutral_front" / "001_03.jpg").resize((60, 60))
    for side_length in (MAX_SINGLE_PASS_SIZE, 2 * MAX_SINGLE_PASS_SIZE):
        image = Image.new("RGB", (side_length, side_length), "white")
        image.paste(portrait)
        assert detector.detect_largest_face(image).box.mean(axis=0) == pytest.approx([30, 33], abs=5)
