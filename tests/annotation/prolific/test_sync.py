"""Syncing and polling: how submission statuses propagate to participants and slots."""

from datetime import timedelta

import pytest

from annotation.models import Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Recruitment, Submission
from annotation.prolific.services.sync import sync_study
from annotation.services.decisions import record_rater_decision
from annotation.services.slots import count_remaining_raters
from faceaudit.jobs.models import Job
from tests.support.prolific import complete_submission, get_member, get_participant, run_prolific_jobs, start_submission
from workflow.orchestration import schedule_pending_work


def test_polling_study_with_only_prolific_study_id_creates_and_syncs_recruitment(prolific, live_study, project):
    complete_submission(prolific, live_study, code="=1+1")
    Recruitment.objects.all().delete()
    schedule_pending_work(project)
    run_prolific_jobs()
    assert Recruitment.objects.get().currency == "GBP"
    assert Submission.objects.get().status == "AWAITING REVIEW"


@pytest.mark.parametrize(("status", "expected_progress"), [("RETURNED", "returned"), ("TIMED-OUT", "abandoned")])
def test_sync_with_returned_or_timed_out_submission_releases_slots(prolific, live_study, status, expected_progress):
    submission = start_submission(prolific, live_study)
    assert live_study.pool.filter(held=1).count() == 3
    prolific.set_status(submission["id"], status)
    sync_study(live_study)
    assert get_participant(submission).progress == expected_progress
    assert live_study.pool.exclude(held=0).count() == 0


def test_sync_with_return_after_finishing_excludes_participant_and_reopens_study(prolific, live_study):
    prolific.studies[live_study.prolific_study_id]["total_available_places"] = 7
    *_, submission = [complete_submission(prolific, live_study) for _ in range(6)]
    assert Study.objects.get().state == "closed"
    prolific.set_status(submission["id"], "RETURNED")
    sync_study(live_study)
    assert get_participant(submission).inclusion == "excluded"
    assert count_remaining_raters(live_study) == 1
    assert live_study.state == "open"

    record_rater_decision(get_participant(submission), "included", "They returned it by mistake.", get_member())
    sync_study(live_study)
    assert get_participant(submission).inclusion == "included"


def test_sync_finishing_after_a_later_sync_does_not_overwrite_it(prolific, live_study):
    submission = start_submission(prolific, live_study)

    class InterleavingClient(ProlificClient):
        """Runs a second sync after the first has fetched the submissions."""

        def get_study(self, study_id):
            prolific.set_status(submission["id"], "RETURNED")
            sync_study(live_study)
            return super().get_study(study_id)

    sync_study(live_study, InterleavingClient())
    assert Submission.objects.get().status == "RETURNED"


def test_polling_syncs_only_when_due_and_recovers_from_outage(prolific, live_study, project):
    def poll_after(minutes):
        """Poll as if `minutes` had passed, and return the submission count and the sync error."""
        Recruitment.objects.update(next_sync=Recruitment.objects.get().next_sync - timedelta(minutes=minutes))
        schedule_pending_work(project)
        run_prolific_jobs()
        return Submission.objects.count(), Recruitment.objects.get().problem

    poll_after(minutes=0)
    start_submission(prolific, live_study)
    assert poll_after(minutes=0) == (0, "")
    prolific.inject_faults("GET .*/submissions/$", *[(502, b"")] * 5)
    assert poll_after(minutes=1) == (0, "Prolific returned HTTP 502: Bad Gateway.")
    assert poll_after(minutes=1) == (1, "")
    assert Job.objects.filter(kind="prolific_sync").count() == 1
