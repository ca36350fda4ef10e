"""Raters whom Prolific sends while the local records are behind, and the automatic pause that limits them."""

import pytest
from django.test import Client
from django.urls import reverse

from annotation.models import Study
from annotation.prolific.services.pausing import pause_recruitment
from annotation.prolific.services.recruitment import propose_recruiting, propose_stop
from annotation.prolific.services.submission_review import (
    propose_rejection,
)
from annotation.prolific.services.sync import sync_study
from annotation.services.studies import set_study_state
from tests.support.prolific import (
    complete_submission,
    confirm_and_run,
    get_member,
    get_only_remote_study,
    get_participant,
    get_recommendations,
    open_link,
    run_sync_job,
    start_submission,
)
from tests.support.raters import RaterClient, get_assigned_paths, make_study

pytestmark = pytest.mark.sqlite


def start_rater(prolific, study):
    """Return a new submission and its rater's browser, which has opened the link."""
    submission = prolific.create_submission(study.prolific_study_id)
    return submission, open_link(prolific.build_link(submission))


@pytest.mark.parametrize("study_type", ["QUOTA", "UK_REP_SAMPLE"])
def test_link_with_child_study_id_is_admitted_only_if_api_confirms_it(prolific, live_study, study_type):
    get_only_remote_study(prolific)["study_type"] = study_type
    submission = complete_submission(prolific, live_study)
    assert submission["study_id"] != live_study.prolific_study_id
    assert get_participant(submission).entry == "confirmed"
    assert get_recommendations(live_study) == {submission["id"]: ("approve", False)}

    other = prolific.create_submission(live_study.prolific_study_id)
    link = prolific.build_link(other)
    assert open_link(link.replace(other["study_id"], "c" * 24)).page.status_code == 403
    for session_id in ("c" * 24, "0kpm7ou2w7bq"):
        assert open_link(link.replace(other["id"], session_id)).page.status_code == 400
    other["parent_study_id"] = "d" * 24
    assert open_link(link).page.status_code == 403


@pytest.mark.parametrize(("study_type", "expected_status"), [("QUOTA", 200), ("SINGLE", 400)])
def test_link_with_other_study_id_during_outage_is_admitted_only_to_quota_study(
    prolific, live_study, study_type, expected_status
):
    get_only_remote_study(prolific)["study_type"] = study_type
    sync_study(live_study)
    submission = prolific.create_submission(live_study.prolific_study_id)
    link = prolific.build_link(submission).replace(submission["study_id"], "c" * 24)
    prolific.inject_faults("submissions", (503, b""))
    assert open_link(link).page.status_code == expected_status


def test_link_with_malformed_participant_id_is_denied(image_set):
    make_study(image_set)
    for identifier in ("x1", "undefined", "a" * 23):
        assert Client().get("/s/faces/", {"PROLIFIC_PID": identifier, "SESSION_ID": "b" * 24}).status_code == 400
    assert Client().get("/s/faces/", {"PROLIFIC_PID": "a" * 24, "SESSION_ID": "b" * 24}).status_code == 200


def test_study_published_on_prolific_opens_for_first_rater_before_any_sync(prolific, draft_study):
    prolific.apply_study_transition({"action": "PUBLISH"}, draft_study.prolific_study_id)
    complete_submission(prolific, draft_study)
    assert Study.objects.get().state == "open"


def test_study_scheduled_on_prolific_allows_previews_and_opens_when_published(prolific, draft_study, owner_client):
    prolific.apply_study_transition({"action": "SCHEDULE_PUBLISH"}, draft_study.prolific_study_id)
    run_sync_job(draft_study)
    assert draft_study.state == "draft"
    page = owner_client.get(reverse("prolific", args=[draft_study.pk])).text
    assert "scheduled on Prolific" in page
    assert "Resume" not in page
    preview = RaterClient("f" * 24, STUDY_ID=draft_study.prolific_study_id, SESSION_ID="e" * 24)
    assert "Preview: nothing is stored" in preview.page.text
    get_only_remote_study(prolific)["status"] = "ACTIVE"
    run_sync_job(draft_study)
    assert draft_study.state == "open"


@pytest.mark.parametrize("status", ["RETURNED", "TIMED-OUT"])
def test_replacement_arriving_before_next_sync_gets_the_released_images(prolific, two_rater_study, status):
    start_submission(prolific, two_rater_study)
    dropout = start_submission(prolific, two_rater_study)
    prolific.set_status(dropout["id"], status)
    replacement = complete_submission(prolific, two_rater_study)
    assert set(get_assigned_paths(replacement["participant"])) == set(get_assigned_paths(dropout["participant"]))
    assert set(two_rater_study.pool.values_list("held", flat=True)) == {1}


def test_replacement_when_study_fills_during_consent_is_admitted(prolific, two_rater_study):
    dropout = start_submission(prolific, two_rater_study)
    prolific.set_status(dropout["id"], "RETURNED")
    (_, first), (_, second) = (start_rater(prolific, two_rater_study) for _ in range(2))
    assert (first.start_session().status_code, second.start_session().status_code) == (200, 200)
    assert set(two_rater_study.pool.values_list("held", flat=True)) == {1}


def test_surplus_rater_is_admitted_to_complete_study_unless_submission_has_ended(prolific, two_rater_study):
    get_only_remote_study(prolific)["total_available_places"] = 4
    for _ in range(2):
        complete_submission(prolific, two_rater_study)
    assert Study.objects.get().state == "closed"
    assert get_participant(complete_submission(prolific, two_rater_study)).inclusion == "included"
    submission, browser = start_rater(prolific, two_rater_study)
    prolific.set_status(submission["id"], "RETURNED")
    assert browser.start_session().status_code == 409


@pytest.mark.parametrize("state", ["paused", "closed"])
def test_confirmed_rater_is_denied_after_researcher_pauses_or_closes_full_study(prolific, two_rater_study, state):
    _, dropout = (start_submission(prolific, two_rater_study) for _ in range(2))
    set_study_state(two_rater_study, state, actor=get_member())
    prolific.set_status(dropout["id"], "RETURNED")
    assert start_rater(prolific, two_rater_study)[1].start_session().status_code == 409
    run_sync_job(two_rater_study)
    assert (two_rater_study.state, get_only_remote_study(prolific)["status"]) == (state, "PAUSED")


def test_rejection_after_replacement_pauses_first_and_resumes_when_replacement_returns(prolific, two_rater_study):
    study = two_rater_study
    complete_submission(prolific, study)
    inattentive = complete_submission(prolific, study, failed_checks=2)
    assert "may yet be rejected" in confirm_and_run(propose_recruiting(study)).caution
    replacement = start_submission(prolific, study)
    prolific.requests.clear()

    assert "frees more places" in confirm_and_run(propose_rejection(study, [inattentive["id"]])).caution

    assert [line.split("/")[3] for line in prolific.requests if "transition" in line] == ["studies", "submissions"]
    run_sync_job(study)
    assert not prolific.has_free_place(study.prolific_study_id)
    prolific.set_status(replacement["id"], "RETURNED")
    run_sync_job(study)
    assert prolific.has_free_place(study.prolific_study_id)
    assert study.recruitment.auto_paused is None


def test_researchers_pause_replaces_automatic_pause_and_never_ends_by_itself(prolific, two_rater_study):
    remote_study = get_only_remote_study(prolific)
    remote_study["total_available_places"] = 3
    _, dropout = (start_submission(prolific, two_rater_study) for _ in range(2))
    run_sync_job(two_rater_study)
    assert remote_study["status"] == "PAUSED"
    pause_recruitment(two_rater_study, get_member())
    prolific.set_status(dropout["id"], "RETURNED")
    run_sync_job(two_rater_study)
    assert remote_study["status"] == "PAUSED"


def test_stale_pause_buttons_change_nothing_in_closed_study(prolific, live_study, owner_client):
    confirm_and_run(propose_stop(live_study))
    owner_client.post(reverse("set_study_state", args=[live_study.pk]), {"state": "paused"})
    page = owner_client.post(reverse("prolific_act", args=[live_study.pk]), {"action": "pause"}).text
    assert "cannot be paused: its status on Prolific is “Completed”" in page
    assert Study.objects.get().state == "closed"


def test_confirmed_rater_with_unknown_submission_status_is_admitted_to_full_study(prolific, two_rater_study):
    get_only_remote_study(prolific)["total_available_places"] = 3
    for _ in range(2):
        start_submission(prolific, two_rater_study)
    submission, browser = start_rater(prolific, two_rater_study)
    prolific.set_status(submission["id"], "UNKNOWN")
    assert browser.start_session().status_code == 200
