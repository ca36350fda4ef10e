"""The confirmation pages and the API endpoints that delete an object or replace an image."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.urls import reverse

from analysis.models import Report
from annotation.models import Participant, Study
from faceaudit.images import responses
from faceaudit.images.models import Image, ImageSet
from faceaudit.jobs.models import Job
from faceaudit.lib.storage import list_stored_files
from faceaudit.projects.models import Role
from scoring.models import Score, Scorer
from tests.support.cleanup import run_cleanup_jobs
from tests.support.helpers import encode_image, make_seeded_image
from workflow.services.deletion import delete_object


@pytest.fixture
def replacement_file():
    return SimpleUploadedFile("new.png", encode_image(make_seeded_image(9, 128)))


def test_delete_every_kind_in_pages_and_api_leaves_no_rows_or_files(populated_project, owner_client):
    project = populated_project
    Study.objects.update(state=Study.State.CLOSED)
    contents = owner_client.get(reverse("project_contents", args=[project.pk])).text
    for name in ("delete_set", "delete_table", "delete_ratings", "delete_checkpoint", "remove_scoring"):
        assert reverse(name, args=[1]) in contents
        assert "<li>Report 1</li>" in owner_client.get(reverse(name, args=[1])).text

    assert "also deletes report 1" in owner_client.delete("/api/scorings/1/").json()["detail"]
    assert "3 raters waiting to be paid" in owner_client.get(reverse("delete_image", args=[1])).text
    Participant.objects.update(payment=Participant.Payment.APPROVED)
    assert owner_client.get("/api/images/1/dependents/").json() == {
        "dependents": ["1 table row", "1 score", "3 ratings", "report 1"],
        "collected_ratings": 3,
        "confirmation": "secret1.png",
    }
    project.memberships.update(role=Role.EDITOR)
    assert "requires the owner role" in owner_client.get(reverse("delete_image", args=[1])).text
    assert owner_client.delete("/api/images/1/?cascade=true&confirmation=secret1.png").status_code == 403
    project.memberships.update(role=Role.OWNER)

    assert "Deleted report 1" in owner_client.post(reverse("delete_report", args=[1]), follow=True).text
    assert "already been deleted" in owner_client.post(reverse("delete_report", args=[1]), follow=True).text
    assert owner_client.post(reverse("delete_image", args=[1]), {"confirmation": "secret1.png"}).status_code == 302
    run_cleanup_jobs()
    assert (Score.objects.count(), Report.objects.filter(pk=1).count()) == (1, 0)
    for resource in ("tables", "checkpoints", "ratings", "sets"):
        url = f"/api/{resource}/1/?cascade=true&confirmation=secret"
        assert [owner_client.delete(url).status_code for _ in range(2)] == [204, 404]
        assert owner_client.get(project.get_absolute_url()).status_code == 200
    run_cleanup_jobs()
    assert (ImageSet.objects.count(), Scorer.objects.count(), Job.objects.get().kind) == (0, 0, "cleanup")
    assert list(list_stored_files("projects")) == []


def test_image_replace_from_image_list_stores_new_image(owner_client, image_set, replacement_file):
    url = reverse("replace_image", args=[1])
    assert url in owner_client.get(reverse("admin:images_image_changelist")).text
    assert "Replaced the image" in owner_client.post(url, {"file": replacement_file}, follow=True).text
    assert Image.objects.get(pk=1).width == 128


def test_image_list_for_viewer_has_no_delete_link(owner_client, project, image_set):
    project.memberships.update(role=Role.VIEWER)
    assert "/delete/" not in owner_client.get(reverse("admin:images_image_changelist")).text


def test_api_replace_file_returns_updated_image(owner_client, image_set, replacement_file):
    body = encode_multipart(BOUNDARY, {"file": replacement_file})
    assert owner_client.put("/api/images/1/file/", body, MULTIPART_CONTENT).json()["width"] == 128


@pytest.mark.parametrize("url", ["/admin/image/1/160.jpg", "/api/images/1/picture/"])
def test_request_with_missing_file_gives_409_only_after_concurrent_deletion(
    owner_client, image_set, admin_user, monkeypatch, url
):
    def raise_missing_file(*args):
        raise FileNotFoundError

    def delete_then_raise(*args):
        delete_object(image_set, admin_user)
        raise_missing_file()

    monkeypatch.setattr(responses, "get_or_create_rendition", raise_missing_file)
    with pytest.raises(FileNotFoundError):
        owner_client.get(url)
    monkeypatch.setattr(responses, "get_or_create_rendition", delete_then_raise)
    response = owner_client.get(url)
    assert (response.status_code, "deleted while it ran" in response.text) == (409, True)
