import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from faceaudit.images.models import Face
from faceaudit.images.services.imports import import_images_from_path
from scoring.measures.services import measure_skins
from scoring.measures.skin import convert_to_cielab, measure_skin
from scoring.selectors import get_skin_dataframe
from tests.support.helpers import SHARED_DATA_DIRECTORY


def test_convert_to_cielab_with_primary_colours_matches_reference():
    actual = convert_to_cielab(np.array([[255, 255, 255], [255, 0, 0], [0, 0, 255], [5, 5, 5]]))
    expected = [[100, 0, 0], [53.24, 80.09, 67.2], [32.3, 79.19, -107.86], [1.37, 0, 0]]
    assert actual == pytest.approx(np.array(expected), abs=0.05)


@pytest.mark.shared
@pytest.mark.landmarks
def test_measure_skin_on_rated_faces_correlates_with_ratings_and_ignores_background(project):
    image_set = import_images_from_path(
        project, SHARED_DATA_DIRECTORY / "omi/images", lambda progress: None, in_place=True
    )
    list(measure_skins(image_set, 20))
    assert len(get_skin_dataframe(image_set)) == Face.objects.count() == 20
    list(measure_skins(image_set, 1000))
    skin = get_skin_dataframe(image_set).rename(lambda name: int(name.removesuffix(".jpg")))
    rated_skin_colour = pd.read_csv(SHARED_DATA_DIRECTORY / "omi/attribute_means.csv", index_col="stimulus")[
        "skin-color"
    ]
    assert len(skin) == 96
    assert skin["skin_lightness"].corr(rated_skin_colour) <= -0.75
    assert not list(measure_skins(image_set, 1000))

    # The ColorChecker's light skin, under a black fringe and on green. Its L*, a* and b* are 65.7, 13.7 and 16.9.
    points = np.array(Face.objects.first().points)
    synthetic_image = Image.new("RGB", (1024, 1024), "green")
    ImageDraw.Draw(synthetic_image).polygon(points[:17].ravel().tolist(), (194, 150, 130))
    ImageDraw.Draw(synthetic_image).rectangle([0, 0, 1024, points[36:48, 1].mean()], "black")
    assert list(measure_skin(synthetic_image, points).values()) == pytest.approx([65.7, 51, 43], abs=1)
