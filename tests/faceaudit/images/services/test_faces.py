"""Tests of face detection, and of the crops that are derived from it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from faceaudit.exceptions import InputError
from faceaudit.images.processing.cropping import BLURRED_PADDING, Crop, extract_crop
from faceaudit.images.selectors import get_crops_dataframe
from faceaudit.images.services.faces import detect_faces
from faceaudit.images.services.imports import import_images_from_path
from tests.support.helpers import SHARED_DATA_DIRECTORY, make_seeded_image, run_command

LONDON_DIRECTORY = SHARED_DATA_DIRECTORY / "london-set" / "neutral_front"
OMI_DIRECTORY = SHARED_DATA_DIRECTORY / "omi" / "images"


def import_and_detect_faces(project, directory):
    image_set = import_images_from_path(project, directory, lambda progress: None, in_place=True)
    list(detect_faces(image_set))
    return image_set


@pytest.mark.shared
@pytest.mark.landmarks
def test_ffhq_framing_of_london_set_aligns_pupils(project):
    crops = get_crops_dataframe(import_and_detect_faces(project, LONDON_DIRECTORY), "ffhq")
    assert list(crops["faces"]) == [1] * 102
    pupils = [
        Crop.parse(crop).transform_points(
            np.loadtxt(LONDON_DIRECTORY.parent / "landmarks" / f"{name[:-4]}.tem", skiprows=1, max_rows=2), 1
        )
        for name, crop in crops["crop"].items()
    ]
    assert np.abs(np.array(pupils) - [[0.375, 0.474], [0.622, 0.474]]).max() < 0.02


@pytest.mark.shared
@pytest.mark.landmarks
def test_ffhq_framing_of_aligned_set_crops_only_the_outlier(project, tmp_path):
    (tmp_path / "in").mkdir()
    for path in [*sorted(OMI_DIRECTORY.iterdir())[:24], LONDON_DIRECTORY / "001_03.jpg"]:
        shutil.copy(path, tmp_path / "in")
    crops = get_crops_dataframe(import_and_detect_faces(project, tmp_path / "in"), "ffhq")["crop"]
    assert set(crops.drop("001_03.jpg")) == {"0,0,1024"}
    assert 700 < Crop.parse(crops["001_03.jpg"]).side < 950


@pytest.mark.shared
@pytest.mark.landmarks
def test_score_with_no_face_or_several_faces_flags_images(db, tmp_path):
    directory = tmp_path / "in"
    directory.mkdir()
    first, second = (Image.open(path) for path in sorted(LONDON_DIRECTORY.iterdir())[:2])
    pair = Image.new("RGB", (1400, 800))
    pair.paste(first.resize((600, 600)))
    pair.paste(second.resize((800, 800)), (600, 0))
    pair.save(directory / "pair.jpg")
    first.resize((200, 200)).save(directory / "small.png")
    Image.fromarray(make_seeded_image(0)).save(directory / "none.png")
    output = run_command(
        "score", directory, "--model", "untrained-256", "--framing", "face", "--out", tmp_path / "s.csv"
    )
    assert "no face was found, so the central square was scored: none.png" in output
    assert "several faces were found, so the largest was scored: pair.jpg" in output
    scores = pd.read_csv(tmp_path / "s.csv", index_col="image")
    assert scores["faces"].to_dict() == {"none.png": 0, "pair.jpg": 2, "small.png": 1}
    assert Crop.parse(scores["crop"]["pair.jpg"]).centre[0] == pytest.approx(1000, abs=30)
    assert scores["upscale"]["none.png"] == 4


@pytest.mark.shared
@pytest.mark.landmarks
def test_score_of_tightly_cropped_face_is_padded_under_ffhq_but_not_ffhqu(db, tmp_path):
    (tmp_path / "in").mkdir()
    face = (
        Image.open(SHARED_DATA_DIRECTORY / "london-set/neutral_front/001_03.jpg").rotate(10).crop((380, 330, 980, 1050))
    )
    face.save(tmp_path / "in" / "tight.png")
    rows = {}
    for framing in ("ffhq", "ffhqu"):
        run_command("score", tmp_path / "in", "--model=untrained-64", "--framing", framing, "--out", tmp_path / "s.csv")
        rows[framing] = pd.read_csv(tmp_path / "s.csv").iloc[0]
    aligned, unaligned = (Crop.parse(row["crop"].lstrip("'")) for row in rows.values())
    assert (abs(aligned.angle) > 5, rows["ffhq"]["padded"] > 0.2) == (True, True)
    assert rows["ffhq"]["red"] == pytest.approx(extract_crop(face, aligned, 64, BLURRED_PADDING)[..., 0].mean())
    assert (unaligned.angle, unaligned.side, rows["ffhqu"]["padded"]) == (0, 600, 0)


def test_detect_faces_with_missing_or_invalid_landmark_model_raises_error(image_set, settings, tmp_path):
    settings.LANDMARK_MODEL = str(tmp_path / "model.dat")
    with pytest.raises(InputError, match="which is not a file"):
        list(detect_faces(image_set))
    (tmp_path / "model.dat").write_text("hello")
    with pytest.raises(InputError, match="not dlib's 68-point"):
        list(detect_faces(image_set))
