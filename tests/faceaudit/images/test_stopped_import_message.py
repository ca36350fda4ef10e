"""The message on a project's overview page for an import job that has stopped."""

import pytest

from faceaudit.images.services.uploads import create_directory_import, start_import
from faceaudit.jobs.models import Job


@pytest.mark.parametrize(
    ("state", "expected_text"), [(Job.State.CANCELLED, "was cancelled"), (Job.State.FAILED, "failed")]
)
def test_overview_with_stopped_import_names_the_job(owner_client, image_set, tmp_path, state, expected_text):
    start_import(create_directory_import(image_set.project, tmp_path / "faces", in_place=False), image_set)
    Job.objects.update(state=state)
    page_text = owner_client.get(image_set.get_absolute_url()).text
    assert f"The job “Import faces” {expected_text}. It was adding images to this set" in page_text
