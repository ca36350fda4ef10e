import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.support.helpers import make_seeded_image, run_command

# As (width, height). Images of different shapes must not be padded to share a batch.
IMAGE_SIZES = [(64, 64), (40, 64), (64, 48), (64, 64), (56, 56)]


@pytest.fixture
def images(tmp_path):
    """Five images, which are also saved in tmp_path/faces as 0.png to 4.png."""
    (tmp_path / "faces").mkdir()
    crops = [
        np.ascontiguousarray(make_seeded_image(index)[:height, :width])
        for index, (width, height) in enumerate(IMAGE_SIZES)
    ]
    for index, pixels in enumerate(crops):
        Image.fromarray(pixels).save(tmp_path / "faces" / f"{index}.png")
    return [Image.fromarray(pixels) for pixels in crops]


@pytest.fixture
def run_score(db, images, tmp_path):
    """Run `score` on `images`. The table that it returns has the command's output in attrs["output"]."""

    def run_score(model, *options):
        output = run_command("score", tmp_path / "faces", "--model", model, *options, "--out", tmp_path / "scores.csv")
        scores = pd.read_csv(tmp_path / "scores.csv", index_col="image")
        scores.attrs["output"] = output
        return scores

    return run_score
