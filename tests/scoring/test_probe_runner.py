import numpy as np
import pandas as pd
import pytest

from analysis.jobs import _measure_and_probe_images
from analysis.options import AnalysisOptions
from analysis.services.reports import request_report
from faceaudit.images.models import Face
from faceaudit.images.processing.cropping import Crop
from faceaudit.images.services.imports import import_images_from_path
from faceaudit.jobs.runner import run_job_inline
from scoring.probes.face_template import build_template_landmarks
from scoring.probes.services import request_probe_run
from scoring.selectors import get_probe_dataframes
from scoring.services import register_function, request_scoring
from tests.support.helpers import encode_image
from tests.support.stub_results import store_stub_scores, upload_table

# A face of 100 pixels in the middle of an image that is 160 wide.
LANDMARKS = build_template_landmarks(100) + np.array([30, 0])


def score_mouth(images):
    """Return the red value of the pixel in the middle of the mouth, in the whole image or in its central square."""
    return [image.getpixel((image.width // 2, round(0.72 * image.height)))[0] for image in images]


@pytest.mark.parametrize("framing", ["whole", "centre"])
def test_probe_run_of_wide_images_covers_mouth_and_skips_image_without_landmarks(project, tmp_path, framing):
    directory = tmp_path / "faces"
    directory.mkdir()
    for index in range(4):
        (directory / f"{index}.png").write_bytes(encode_image(np.full((100, 160, 3), 10 * index, np.uint8)))
    image_set = import_images_from_path(project, directory, lambda progress: None)
    crop = str(Crop(30, 0, 100))
    for image in image_set.images.exclude(path="3.png"):
        fields = {"count": 1, "points": LANDMARKS.tolist(), "face_crop": crop, "ffhq_crop": crop}
        Face.objects.create(project=project, sha256=image.sha256, **fields)
    Face.objects.create(project=project, sha256=image_set.images.get(path="3.png").sha256, count=0)
    table = upload_table(image_set, "image,race,gender\n0,white,man\n1,white,man\n2,black,man\n3,black,man")
    checkpoint = register_function(project, f"{__name__}:score_mouth")
    scoring = request_scoring(image_set, checkpoint, framing=framing, inline=True)
    run_job_inline(scoring.job, lambda progress: None)
    scoring.refresh_from_db()
    report = request_report(scoring, table, None, AnalysisOptions(probes=4, skin_images=0), inline=True)
    list(_measure_and_probe_images(report))

    assert report.probe_run.strata == ["race"]
    covered_scores = get_probe_dataframes(report.probe_run)[0].filter(regex="^(cover|control) ")
    assert list(covered_scores.count(axis="columns")) == [10, 10, 10, 0]
    assert list(covered_scores.pop("cover mouth").dropna()) == [128] * 3
    assert covered_scores.head(3).eq([0, 10, 20], axis="index").all(axis=None)


def test_request_probe_run_after_landmark_model_is_installed_starts_new_run(image_set, settings, tmp_path):
    scoring = store_stub_scores(image_set)
    sample = pd.DataFrame({"sha256": "0" * 64, "crop": "whole"}, ["0.png"])
    settings.LANDMARK_MODEL = tmp_path / "landmarks.dat"
    first_run = request_probe_run(scoring, sample, 0.5, 0)
    assert request_probe_run(scoring, sample, 0.5, 0) == first_run
    settings.LANDMARK_MODEL.touch()
    assert request_probe_run(scoring, sample, 0.5, 0) != first_run
