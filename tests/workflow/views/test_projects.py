"""The page that deletes a project."""

from django.urls import reverse

from annotation.models import Study
from faceaudit.projects.models import Project
from tests.support.cleanup import run_cleanup_jobs
from tests.support.helpers import run_command
from tests.support.raters import RaterClient, make_study


def test_project_delete_submitted_again_redirects_to_project_list(owner_client, project):
    url = reverse("delete_project", args=[project.pk])
    assert "Deleted the project" in owner_client.post(url, {"slug": "test"}, follow=True).text
    assert "already been deleted" in owner_client.post(url, {"slug": "test"}, follow=True).text
    run_cleanup_jobs()
    assert "already been deleted" in owner_client.get(url, follow=True).text
    assert not Project.objects.exists()


def test_project_delete_with_wrong_slug_or_active_rater_keeps_project(owner_client, project, image_set):
    url = reverse("delete_project", args=[project.pk])
    assert "enter its short name: test" in owner_client.post(url, {"slug": "other"}).text
    make_study(image_set)
    assert "may still be active" in owner_client.post(url, {"slug": "test"}).text
    RaterClient("p1").start_session()
    run_command("close_study", "faces")
    assert "may still be active" in owner_client.post(url, {"slug": "test"}).text
    assert Study.objects.exists()
