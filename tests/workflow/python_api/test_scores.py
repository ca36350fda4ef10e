"""`faceaudit.score_images`, on generated images."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

import faceaudit
from tests.support.helpers import SHARED_DATA_DIRECTORY, run_command
from tests.support.tiny_models import save_tiny_model


@pytest.fixture
def image_directory(tmp_path):
    directory = tmp_path / "images"
    (directory / "sub").mkdir(parents=True)
    rng = np.random.default_rng(0)
    for name, width in {"a.png": 40, "b.png": 50, "sub/c.png": 60}.items():
        Image.fromarray(rng.integers(256, size=(48, width, 3), dtype=np.uint8)).save(directory / name)
    return directory


def measure_width(images):
    return [image.width for image in images]


def assert_equal_to_command(scores, output_path, *flags):
    run_command("score", *flags, "--out", output_path)
    expected = pd.read_csv(output_path, index_col="image")
    pd.testing.assert_frame_equal(scores, expected[scores.columns], check_dtype=False, atol=1e-5)


def test_score_images_directory_skips_other_files_and_marks_copies(image_directory):
    (image_directory / "notes.csv").write_text("a,b")
    (image_directory / "copy.png").write_bytes((image_directory / "a.png").read_bytes())

    with pytest.warns(UserWarning, match=r"Skipped 1 file: notes\.csv"):
        scores = faceaudit.score_images(image_directory, measure_width)

    assert scores["score"].to_dict() == {"a.png": 40, "b.png": 50, "copy.png": 40, "sub/c.png": 60}
    assert scores["duplicate_of"].dropna().to_dict() == {"copy.png": "a.png"}


def test_score_images_paths_keep_their_order_and_labels(image_directory):
    paths = [str(image_directory / "b.png"), image_directory / "a.png"]

    from_list = faceaudit.score_images(paths, measure_width)
    from_series = faceaudit.score_images(pd.Series(paths, [7, 3]), lambda images: {"width": measure_width(images)})

    assert list(from_list["score"].items()) == [(paths[0], 50), (str(paths[1]), 40)]
    assert list(from_series["width"].items()) == [(7, 50), (3, 40)]


def test_score_images_pil_images_are_decoded_like_files_and_left_unchanged():
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (30, 20)).save(buffer, "JPEG", exif=exif)
    images = [Image.open(buffer), Image.new("RGBA", (5, 5)), Image.new("RGB", (6, 6), (9, 0, 0))]
    images[2].info["comment"] = "kept"

    scores = faceaudit.score_images(images, measure_width)

    assert scores[["score", "red"]].to_numpy().tolist() == [[20, 0], [5, 255], [6, 9]]
    assert (images[0].size, images[2].info) == ((30, 20), {"comment": "kept"})


def test_score_images_failing_function_names_image_and_keeps_cause(image_directory):
    with pytest.raises(faceaudit.InputError, match=r"failed on b\.png: ZeroDivisionError: [a-z ]+\.$") as error:
        faceaudit.score_images(image_directory, lambda images: [1 / (image.width - 50) for image in images])

    assert isinstance(error.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("names", "options", "expected_message"),
    [
        ([], {}, "images is empty"),
        (["a.png", "a.png"], {}, "more than one"),
        (["absent.png"], {}, r"absent\.png in images is not a file"),
        (["empty.png"], {}, r"empty\.png cannot be read: not a JPEG"),
        (["a.png"], {"prompts": "a doctor"}, "reads no prompt"),
        (["a.png"], {"framing": "center"}, "not one of whole, centre"),
        (["a.png"], {"framing": "face", "landmark_model": "absent.dat"}, "pass its path as landmark_model"),
        (["a.png"], {"model": "org/name"}, "write hf:org/name"),
    ],
)
def test_score_images_invalid_argument_raises_input_error(image_directory, names, options, expected_message):
    (image_directory / "empty.png").touch()

    with pytest.raises(faceaudit.InputError, match=expected_message):
        faceaudit.score_images([image_directory / name for name in names], **{"model": measure_width} | options)


def test_score_images_image_text_model_equals_score_command(db, image_directory, tmp_path):
    save_tiny_model("clip", tmp_path / "clip")

    scores = faceaudit.score_images(image_directory, tmp_path / "clip", prompts={"doctor": "a photo of a doctor"})

    flags = image_directory, "--model", tmp_path / "clip", "--prompt", "doctor=a photo of a doctor"
    assert_equal_to_command(scores, tmp_path / "scores.csv", *flags)


@pytest.mark.landmarks
@pytest.mark.shared
def test_score_images_aligned_faces_equal_score_command(db, tmp_path):
    directory = tmp_path / "faces"
    directory.mkdir()
    photograph = min((SHARED_DATA_DIRECTORY / "london-set").rglob("*.jpg"))
    Image.open(photograph).resize((300, 300)).save(directory / "face.png")
    Image.new("RGB", (40, 30)).save(directory / "blank.png")
    (tmp_path / "width.py").write_text("def score(images):\n    return [image.width for image in images]\n")
    model = f"python:{tmp_path / 'width.py'}:score"

    with pytest.warns(UserWarning, match=r"no face was found.*blank\.png"):
        scores = faceaudit.score_images(directory, model, framing="ffhq")

    assert_equal_to_command(scores, tmp_path / "scores.csv", directory, "--model", model, "--framing", "ffhq")
