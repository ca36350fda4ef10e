import numpy as np
import pandas as pd
import pytest
from PIL import Image

from analysis.stats.region_effects import estimate_region_effects
from faceaudit.images.processing.cropping import compute_ffhq_crop, extract_crop
from faceaudit.images.processing.face_detection import FaceDetector
from faceaudit.images.services.landmark_model import SYSTEM_MODEL_PATH
from scoring.probes.face_template import build_template_landmarks
from scoring.probes.perturbations import AS_SCORED
from scoring.probes.regions import REGIONS, build_control_masks, build_region_masks, generate_region_covers
from tests.support.helpers import SHARED_DATA_DIRECTORY

SIDE_LENGTH = 160
# Indices into the 189 points that come with each London photograph, which are independent of dlib's: the pupils,
# the tip of the nose, the middle of the lips, the chin, and the top of the hair.
LONDON_POINTS = {"eyes": [0, 1], "nose": [55], "mouth": [96], "jaw": [129], "hair": [151]}


def find_read_regions(scores):
    scores = pd.DataFrame(scores)
    people = pd.Series(scores.index)
    effects = estimate_region_effects(scores, scores[AS_SCORED].std(), scores[[]], people, 0.95)
    return list(effects.loc[effects["responds"], "region"])


@pytest.mark.parametrize("seed", range(8))
def test_build_control_masks_for_any_pose_match_area_and_avoid_every_region(seed):
    generator = np.random.default_rng(seed)
    angle = generator.uniform(-0.6, 0.6)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points = (build_template_landmarks(generator.uniform(40, 100)) - 35) @ rotation + generator.uniform(40, 70, 2)
    region_masks = build_region_masks(points, (150, 130))
    region_counts = sum(mask.astype(int) for mask in region_masks.values())
    assert region_counts.max() == 1
    control_masks = build_control_masks(points, region_masks)
    assert list(control_masks) == list(REGIONS)
    for region, control_mask in control_masks.items():
        assert control_mask.sum() == region_masks[region].sum() > 0
        assert not region_counts[control_mask].any()


@pytest.mark.parametrize(
    ("points", "expected_count"),
    [
        (build_template_landmarks(64) + 500, 0),
        (build_template_landmarks(64) - [0, 36], 3),
        (np.full((68, 2), 30.0), None),
    ],
    ids=["outside", "upper half cut off", "degenerate"],
)
def test_generate_region_covers_without_whole_face_yields_only_complete_pairs(points, expected_count):
    conditions = list(dict(generate_region_covers(np.zeros((64, 64, 3), np.uint8), points)))
    assert [name.replace("cover", "control") for name in conditions[::2]] == conditions[1::2]
    if expected_count is not None:
        assert "cover eyes" not in conditions
        assert len(conditions) >= 2 * expected_count
        assert bool(conditions) == bool(expected_count)


@pytest.fixture(scope="module")
def london_faces():
    """Return ({condition: pixels}, the set's own points) for 12 photographs in FFHQ framing."""
    directory = SHARED_DATA_DIRECTORY / "london-set"
    detector = FaceDetector(SYSTEM_MODEL_PATH)
    faces = []
    for path in sorted((directory / "neutral_front").iterdir())[::9]:
        image = Image.open(path)
        image.draft("RGB", (image.width // 2, image.height // 2))
        landmarks = detector.detect_largest_face(image).landmarks
        crop = compute_ffhq_crop(landmarks)
        pixels = extract_crop(image, crop, SIDE_LENGTH)
        covers = dict(generate_region_covers(pixels, crop.transform_points(landmarks, SIDE_LENGTH)))
        points = np.loadtxt(directory / "landmarks" / f"{path.stem}.tem", skiprows=1, max_rows=189) / 2
        faces.append(({AS_SCORED: pixels} | covers, crop.transform_points(points, SIDE_LENGTH)))
    return faces


@pytest.mark.shared
@pytest.mark.landmarks
class TestRealFaces:
    @pytest.mark.parametrize("region", REGIONS)
    def test_region_probes_with_scorer_of_one_region_find_only_that_region(self, london_faces, region):
        def score_patches(pixels, points):
            centres = points[LONDON_POINTS[region]].round().astype(int).clip(3, SIDE_LENGTH - 4)
            return np.mean([pixels[y - 3 : y + 4, x - 3 : x + 4].std() for x, y in centres])

        scores = [
            {name: score_patches(pixels, points) for name, pixels in images.items()} for images, points in london_faces
        ]
        assert find_read_regions(scores) == [region]

    @pytest.mark.parametrize(
        "score_image",
        [lambda pixels: pixels.mean(), lambda pixels: pixels[-12:, :12].std()],
        ids=["mean brightness", "a corner of the background"],
    )
    def test_region_probes_with_scorer_of_no_region_find_none(self, london_faces, score_image):
        scores = [{name: score_image(pixels) for name, pixels in images.items()} for images, _ in london_faces]
        assert find_read_regions(scores) == []
