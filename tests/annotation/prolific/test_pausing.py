"""A researcher's pause or stop, here or on Prolific, is never taken for the automatic pause that ends by itself."""

import pytest

from annotation.prolific.client import ProlificClient
from annotation.prolific.services.pausing import pause_recruitment, regulate_recruitment
from annotation.prolific.services.recruitment import propose_stop
from annotation.prolific.services.sync import sync_study
from annotation.prolific.transport import ProlificError
from annotation.services.studies import set_study_state
from tests.support.prolific import (
    complete_submission,
    confirm_and_run,
    get_member,
    get_only_remote_study,
    run_sync_job,
    start_submission,
)

pytestmark = pytest.mark.sqlite

REFUSAL = (400, {"detail": "Not now."})


@pytest.fixture
def last_submission(prolific, two_rater_study):
    """The second of two active submissions. The study has all of its raters and one spare place."""
    get_only_remote_study(prolific)["total_available_places"] = 3
    start_submission(prolific, two_rater_study)
    return start_submission(prolific, two_rater_study)


@pytest.mark.parametrize("is_request_refused", [False, True])
def test_regulate_recruitment_that_did_not_pause_never_ends_pause_made_on_prolific(
    prolific, two_rater_study, last_submission, is_request_refused
):
    remote_study = get_only_remote_study(prolific)
    recruitment = sync_study(two_rater_study)
    if is_request_refused:
        prolific.inject_faults("transition", REFUSAL)
        with pytest.raises(ProlificError, match="Not now"):
            regulate_recruitment(recruitment, ProlificClient())
        remote_study["status"] = "PAUSED"
    else:
        remote_study["status"] = "PAUSED"
        regulate_recruitment(recruitment, ProlificClient())
    prolific.set_status(last_submission["id"], "RETURNED")
    run_sync_job(two_rater_study)
    assert remote_study["status"] == "PAUSED"


@pytest.mark.parametrize("action", ["pause", "refused stop"])
def test_regulate_recruitment_after_researcher_acts_since_sync_does_not_resume(
    prolific, two_rater_study, last_submission, action
):
    run_sync_job(two_rater_study)
    prolific.set_status(last_submission["id"], "RETURNED")
    stale_recruitment = sync_study(two_rater_study)
    assert stale_recruitment.auto_paused
    if action == "pause":
        pause_recruitment(two_rater_study, get_member())
    else:
        prolific.inject_faults("transition", REFUSAL)
        assert confirm_and_run(propose_stop(two_rater_study)).outcome == "Failed"
    regulate_recruitment(stale_recruitment, ProlificClient())
    assert get_only_remote_study(prolific)["status"] == "PAUSED"


def test_pause_on_prolific_just_after_automatic_resume_stays(prolific, two_rater_study, last_submission):
    remote_study = get_only_remote_study(prolific)
    run_sync_job(two_rater_study)
    prolific.set_status(last_submission["id"], "RETURNED")
    prolific.processing_reads_per_change = 1
    run_sync_job(two_rater_study)
    assert remote_study["status"] == "ACTIVE"
    remote_study["status"] = "PAUSED"
    run_sync_job(two_rater_study)
    assert remote_study["status"] == "PAUSED"


def test_published_study_set_to_draft_pauses_instead_of_reopening(prolific, live_study):
    set_study_state(live_study, "draft", actor=get_member())
    run_sync_job(live_study)
    assert (live_study.state, get_only_remote_study(prolific)["status"]) == ("paused", "PAUSED")


def test_complete_study_closed_by_researcher_is_not_reopened_by_sync(prolific, two_rater_study):
    get_only_remote_study(prolific)["total_available_places"] = 3
    _, submission = (complete_submission(prolific, two_rater_study) for _ in range(2))
    set_study_state(two_rater_study, "closed", actor=get_member())
    prolific.set_status(submission["id"], "RETURNED")
    run_sync_job(two_rater_study)
    assert (two_rater_study.state, get_only_remote_study(prolific)["status"]) == ("closed", "PAUSED")
