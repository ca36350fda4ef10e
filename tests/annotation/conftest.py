import pytest

from tests.support.raters import make_study


@pytest.fixture
def study(image_set):
    """An open study of 6 images, with 3 raters per image and 3 images per rater, so it needs 6 raters."""
    return make_study(image_set)
