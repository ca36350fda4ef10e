"""The limit on simultaneous raters, unread messages, test studies and `prolific check`."""

import io

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from annotation.models import Participant, Study
from annotation.prolific.models import Recruitment
from annotation.prolific.services.drafts import propose_draft
from annotation.prolific.services.recruitment import propose_publish
from annotation.services.withdrawal import withdraw_participant
from faceaudit.projects.models import Role
from faceaudit.projects.services import set_recruitment_access
from tests.support.helpers import run_command
from tests.support.prolific import (
    complete_submission,
    confirm_and_run,
    dump_database,
    get_member,
    get_only_remote_study,
    make_draft_parameters,
    open_link,
    run_sync_job,
)

pytestmark = pytest.mark.sqlite


def test_concurrency_limit_is_set_in_draft_and_changed_while_published(prolific, study, owner_client):
    confirm_and_run(propose_draft(study, make_draft_parameters(max_concurrent=1)))
    confirm_and_run(propose_publish(study))
    prolific.create_submission(study.prolific_study_id)
    assert not prolific.has_free_place(study.prolific_study_id)
    owner_client.post(reverse("prolific_concurrency", args=[study.pk]), {"max_concurrent": 2})
    assert prolific.has_free_place(study.prolific_study_id)
    assert Recruitment.objects.get().max_concurrent == 2
    response = owner_client.put(f"/api/prolific/{study.pk}/concurrency/", {"max_concurrent": None}, "application/json")
    assert response.json()["recruitment"]["max_concurrent"] is None
    expected_config = {"max_submissions_per_participant": 1, "max_concurrent_submissions": -1}
    assert get_only_remote_study(prolific)["submissions_config"] == expected_config


def test_unread_messages_about_study_are_shown_as_text_and_not_stored(prolific, live_study, owner_client, project):
    rater, withdrawn = (complete_submission(prolific, live_study)["participant"] for _ in range(2))
    prolific.receive_message(rater, f"<b>Blurry</b> says {rater}", live_study.prolific_study_id)
    prolific.receive_message(rater, "No study chosen")
    prolific.receive_message(rater, "Unrelated study", "c" * 24)
    prolific.receive_message("d" * 24, "Unrelated person")
    prolific.receive_message(withdrawn, "Unrelated now", live_study.prolific_study_id)
    withdraw_participant(live_study, withdrawn, get_member())
    run_sync_job(live_study)

    assert "(2 unread messages)" in owner_client.get(live_study.get_absolute_url()).text
    page_url = reverse("prolific", args=[live_study.pk])
    page = owner_client.get(page_url).text
    assert "&lt;b&gt;Blurry" in page
    assert "No study chosen" in page
    assert "Unrelated" not in page
    assert "blurry" not in dump_database()
    api_url = f"/api/prolific/{live_study.pk}/messages/"
    assert owner_client.get(api_url).json()["results"][0]["participant_id"] == rater
    project.memberships.update(role=Role.EDITOR)
    assert rater not in owner_client.get(api_url).text
    set_recruitment_access(get_member(), False)
    assert "Blurry" not in owner_client.get(page_url).text


def test_test_study_needs_workspace_feature_and_its_raters_get_preview(prolific, draft_study, owner_client):
    url = reverse("prolific_test", args=[draft_study.pk])
    assert "for which Prolific has enabled them" in owner_client.post(url).text
    prolific.supports_test_studies = True
    assert "Create a test participant first" in owner_client.post(f"/api/prolific/{draft_study.pk}/test-study/").text
    assert "Open the test study" in owner_client.post(url, {"email": "test@example.org"}, follow=True).text

    (test_study_id,) = prolific.studies.keys() - {draft_study.prolific_study_id}
    rater = open_link(prolific.build_link(prolific.create_submission(test_study_id)))
    assert "Preview: nothing is stored" in rater.page.text
    assert rater.start_session().status_code == 200
    assert (Participant.objects.count(), Study.objects.get().state) == (0, "draft")


def test_check_command_with_conforming_service_passes_and_only_reads(prolific, live_study):
    submission = complete_submission(prolific, live_study)
    prolific.requests.clear()
    output = run_command("prolific", "check")
    assert [line.split()[0] for line in output.splitlines()[:-1]] == ["ok"] * 15
    assert submission["participant"] not in output
    assert {line for line in prolific.requests if not line.startswith("GET")} == {
        "POST /api/v1/study-cost-calculator/",
        "POST /api/v1/eligibility-count/",
    }


def test_check_command_with_changed_responses_names_each_mismatch(prolific, live_study):
    complete_submission(prolific, live_study)["status"] = "AWAITING_REVIEW"
    get_only_remote_study(prolific)["total_cost"] = 6
    prolific.inject_faults("calculator", (200, {"total_cost": 13.33}))
    prolific.inject_faults("filters/", (200, {"results": ["age"]}))
    prolific.inject_faults("export-history", (404, {}))
    output = io.StringIO()
    with pytest.raises(CommandError, match="5 checks failed"):
        call_command("prolific", "check", "faces", stdout=output)
    for expected_text in ("not in cents", "another structure", "total_cost is 6", "“AWAITING_REVIEW”", "HTTP 404"):
        assert expected_text in output.getvalue()


def test_check_command_with_empty_account_reports_what_it_could_not_check(prolific, study):
    assert "not checked  Study: No study was found" in run_command("prolific", "check")
