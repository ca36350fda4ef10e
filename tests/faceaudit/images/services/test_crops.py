"""Tests of crop overrides, through the service, the pages and the API."""

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from faceaudit.exceptions import InputError
from faceaudit.images.processing.cropping import Crop
from faceaudit.images.services.crops import set_crop_override
from faceaudit.images.services.imports import import_image_names
from faceaudit.jobs.runner import run_job_chunk
from scoring.models import Score
from scoring.selectors import get_scores_dataframe
from scoring.services import register_named_model, request_scoring, requeue_outdated_scorings
from tests.support.api import create_api_client
from tests.support.helpers import make_seeded_image


def test_set_crop_override_rescores_only_that_image(project, image_set):
    scoring = request_scoring(image_set, register_named_model(project, "untrained-64"))

    def update_scores():
        requeue_outdated_scorings(project)
        run_job_chunk(scoring.job_id)
        current_scoring = image_set.scorings.get()
        assert current_scoring.complete
        return get_scores_dataframe(current_scoring)

    initial_scores = update_scores()
    image = image_set.images.get(path="0.png")
    set_crop_override(image, "centre", Crop(0, 0, 8))
    assert not image_set.scorings.get().complete
    updated_scores = update_scores()
    assert updated_scores["red"]["0.png"] == pytest.approx(make_seeded_image(0)[:8, :8, 0].mean(), abs=0.5)
    assert (list(updated_scores["by_hand"]), Score.objects.count()) == ([True] + 5 * [False], 7)
    set_crop_override(image, "centre", None)
    assert update_scores().equals(initial_scores)
    with pytest.raises(InputError, match="inside the image"):
        set_crop_override(image, "centre", Crop(60, 0, 20))


@pytest.mark.parametrize(
    ("crop", "message"),
    [
        (Crop(10, 10, 0), "side must be from 1 to 192 pixels, not 0"),
        (Crop(10, 10, -5), "side must be from 1 to 192 pixels, not -5"),
        (Crop(-60, -60, 193), "side must be from 1 to 192 pixels, not 193"),
        (Crop(60, 0, 20), "centre (70, 10) must lie inside the image"),
        (Crop(0, 0, 20, 181), "angle must be from -180 to 180 degrees, not 181"),
    ],
    ids=["zero side", "negative side", "large side", "centre", "angle"],
)
def test_invalid_crop_is_rejected_by_editor_preview_and_api(owner_client, image_set, crop, message):
    image = image_set.images.first()
    editor_response = owner_client.post(reverse("edit_crop", args=[image.pk]), crop._asdict())
    assert editor_response.status_code == 200
    assert message in editor_response.text

    assert owner_client.get(reverse("framed_picture", args=[image.pk]), {"crop": str(crop)}).status_code == 404

    api_client = create_api_client(User.objects.get(username="member"))
    api_response = api_client.put(f"/api/images/{image.pk}/crop/", {"framing": "centre", "crop": str(crop)})
    assert api_response.status_code == 400
    # The serializer's pattern rejects a negative side before the service is called.
    assert ("pattern" if crop.side < 0 else message) in api_response.text
    assert not image_set.crop_overrides.exists()


def test_set_crop_override_for_image_without_file_raises_error(project):
    image = import_image_names(project, "names", ["a.png"]).images.get()
    with pytest.raises(InputError, match="imported without its file"):
        set_crop_override(image, "centre", Crop(0, 0, 1))
