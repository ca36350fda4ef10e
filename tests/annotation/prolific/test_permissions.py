"""Access to the Prolific account, to participant IDs and to secrets."""

import re

import pytest
from django.urls import reverse

from annotation.models import Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Recruitment
from annotation.prolific.services.polling import schedule_due_syncs
from annotation.prolific.services.submission_review import propose_approval
from annotation.prolific.services.sync import sync_study
from faceaudit.exceptions import InputError
from faceaudit.jobs.models import Job
from faceaudit.projects.models import Role
from faceaudit.projects.services import set_recruitment_access
from tests.support.fake_prolific_server import TOKEN, WEBHOOK_SECRET_PREFIX
from tests.support.prolific import (
    complete_submission,
    get_member,
    get_only_remote_study,
    post_webhook_event,
    run_prolific_jobs,
)
from tests.support.raters import make_study


def test_viewer_cannot_see_participant_ids_or_confirm_orders(prolific, live_study, owner_client, project):
    submission = complete_submission(prolific, live_study)
    order = propose_approval(live_study)
    project.memberships.update(role=Role.VIEWER)
    assert submission["participant"] not in owner_client.get(reverse("admin:annotation_participant_changelist")).text
    for url_name in ("prolific", "prolific_submissions", "prolific_csv"):
        assert owner_client.get(reverse(url_name, args=[live_study.pk])).status_code == 403
    assert owner_client.post(order.get_absolute_url(), {"action": "confirm"}).status_code == 403


def test_project_owner_without_account_access_cannot_use_prolific(prolific, live_study, owner_client, image_set):
    set_recruitment_access(get_member(), False)
    assert owner_client.post(f"/admin/study/{live_study.pk}/prolific/act/", {"action": "stop"}).status_code == 403
    assert owner_client.post("/api/orders/", {"study": live_study.pk, "order": "stop"}).status_code == 403
    assert "is required" in owner_client.post(f"/admin/study/{live_study.pk}/prolific/demographics/").text
    assert owner_client.post(f"/api/studies/{live_study.pk}/demographics/").status_code == 403
    make_study(image_set, slug="typed", prolific_study_id="a" * 24)
    schedule_due_syncs(image_set.project)
    assert Recruitment.objects.count() == 1


@pytest.mark.parametrize("study_fixture", ["study", "draft_study", "live_study"])
def test_prolific_page_without_account_access_offers_nothing_forbidden(owner_client, request, study_fixture):
    study = request.getfixturevalue(study_fixture)
    set_recruitment_access(get_member(), False)
    page = owner_client.get(reverse("prolific", args=[study.pk])).text
    urls = re.findall(r'(?:href|formaction)="(/admin/study/\d+/prolific/[^"]+)"', page)
    assert {owner_client.get(url).status_code for url in urls} == {200}
    assert "an administrator grants" in page


def test_pages_logs_and_exports_never_contain_token_or_webhook_secret(prolific, live_study, owner_client, caplog):
    caplog.set_level("DEBUG")
    submission = complete_submission(prolific, live_study, code="=1+1")
    error_body = {"detail": f"{TOKEN} and {prolific.webhook_secret} are wrong"}
    prolific.inject_faults("GET .*/hooks/subscriptions", (400, error_body))
    error_page = owner_client.post(reverse("prolific_act", args=[live_study.pk]), {"action": "subscribe"}).text
    assert "[hidden] and [hidden] are wrong" in error_page

    sync_study(live_study)
    prolific.inject_faults("GET .*/submissions/$", (403, {"detail": f"Token {TOKEN}"}))
    post_webhook_event(*prolific.build_webhook_event(submission))
    run_prolific_jobs()
    contents = {
        url_name: owner_client.get(reverse(url_name, args=[live_study.pk])).getvalue().decode()
        for url_name in ("study", "edit_study", "prolific", "prolific_submissions", "prolific_csv")
    }
    assert "'=1+1" in contents["prolific_csv"]
    job_list_page = owner_client.get(reverse("admin:jobs_job_changelist")).text
    all_output = "".join([error_page, *contents.values(), job_list_page, caplog.text])
    assert "Token [hidden]" in all_output
    assert TOKEN not in all_output
    assert WEBHOOK_SECRET_PREFIX not in all_output


@pytest.fixture
def remote_study(prolific, live_study):
    """An active study of the account, with a link to /s/faces/, that no study here is connected to."""
    Recruitment.objects.all().delete()
    Study.objects.update(prolific_study_id="")
    return get_only_remote_study(prolific)


@pytest.mark.parametrize("study_url", ["http://127.0.0.1:8007/s/faces/", "https://other.example/s/typed/"])
def test_polling_with_id_of_unrelated_study_neither_reads_nor_pauses_it(
    remote_study, image_set, owner_client, study_url
):
    remote_study["external_study_url"] = study_url
    study = make_study(image_set, slug="typed", state="paused", prolific_study_id=remote_study["id"])
    schedule_due_syncs(image_set.project)
    run_prolific_jobs()
    page = owner_client.post(reverse("prolific_act", args=[study.pk]), {"action": "sync"}).text
    assert "is not this study&#x27;s link" in page
    assert "£" not in page
    for url in (f"/api/prolific/{study.pk}/pause/", f"/api/studies/{study.pk}/demographics/"):
        assert "is not this study's link" in owner_client.post(url).text
    assert remote_study["status"] == "ACTIVE"


def test_polling_with_id_entered_in_two_studies_connects_only_linked_study(remote_study, image_set):
    make_study(image_set, slug="typed", prolific_study_id=remote_study["id"])
    schedule_due_syncs(image_set.project)
    Study.objects.update(prolific_study_id=remote_study["id"])
    schedule_due_syncs(image_set.project)
    run_prolific_jobs()
    assert dict(Recruitment.objects.values_list("study__slug", "status")) == {"faces": "ACTIVE", "typed": ""}


def test_first_sync_with_id_changed_after_verification_stores_nothing(remote_study, monkeypatch):
    def change_id(*arguments):
        Study.objects.update(prolific_study_id="a" * 24)
        return []

    Study.objects.update(prolific_study_id=remote_study["id"])
    monkeypatch.setattr(ProlificClient, "list_submissions", change_id)
    with pytest.raises(InputError, match="changed during the sync"):
        sync_study(Study.objects.get())
    assert Recruitment.objects.get().status == ""


def test_submission_lists_give_participant_ids_by_api_only_to_owner_and_are_logged(
    prolific, live_study, owner_client, project
):
    submission = complete_submission(prolific, live_study)
    submission["entered_code"] = submission["participant"]
    order = propose_approval(live_study, [submission["id"]])
    project.events.all().delete()
    url = f"/api/prolific/{live_study.pk}/submissions/"
    assert owner_client.get(url).json()["results"][0]["code"] == submission["participant"]
    assert owner_client.get(url).json()["results"][0]["participant_id"] == submission["participant"]

    project.memberships.update(role=Role.EDITOR)
    for editor_url in (url, "/api/orders/", f"/api/orders/{order.pk}/"):
        response_text = owner_client.get(editor_url).text
        assert submission["id"] in response_text
        assert submission["participant"] not in response_text
    owner_client.get(reverse("prolific_submissions", args=[live_study.pk]))
    owner_client.get(reverse("admin:annotation_participant_changelist"))
    assert [str(entry) for entry in project.events.order_by("pk")] == [
        "member: Read the submissions to faces by API, with real IDs",
        "member: Read the submissions to faces by API, with submission IDs",
        "member: Read the orders of faces by API, with submission IDs",
        "member: Viewed the submissions to faces, with real IDs",
        "member: Viewed the list of raters, with real IDs",
    ]


def test_sync_job_with_id_in_prolific_error_hides_it_in_job_error(prolific, live_study):
    prolific.inject_faults("GET .*/submissions/$", (400, {"detail": f"Participant {'ab' * 12} is invalid"}))
    schedule_due_syncs(live_study.image_set.project)
    run_prolific_jobs()
    assert "Participant [ID hidden] is invalid" in Job.objects.get(kind="prolific_sync").error
