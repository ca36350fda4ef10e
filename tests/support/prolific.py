"""The actions of a researcher and of participants against a `FakeProlificServer`, which is passed as `prolific`."""

from urllib.parse import parse_qsl, urlsplit

from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.urls import reverse

from annotation.models import Participant, Trial
from annotation.prolific.selectors.reconciliation import reconcile_submissions
from annotation.prolific.services.drafts import DraftParameters
from annotation.prolific.services.orders import confirm_order
from annotation.prolific.services.polling import request_sync
from annotation.prolific.services.sync import sync_study
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_chunk
from tests.support.answers import make_answers
from tests.support.fake_prolific_server import PROJECT_ID, WORKSPACE_ID
from tests.support.raters import RaterClient


def get_member():
    """Return the user of the `owner_client` fixture."""
    return User.objects.get(username="member")


def run_prolific_jobs():
    """Run queued sync and order jobs in this process until none is left."""
    while job := Job.objects.filter(state="queued", kind__startswith="prolific").first():
        run_job_chunk(job.pk)


def run_sync_job(study):
    """Sync as polling does, which may pause or resume recruiting, and refresh `study` in place."""
    request_sync(study)
    run_prolific_jobs()
    study.refresh_from_db()


def confirm_and_run(order):
    """Confirm `order` and run its job. Refresh the order and its study in place, and return the order."""
    study = order.study
    run_job_chunk(confirm_order(order, get_member()).job_id)
    order.refresh_from_db()
    study.refresh_from_db()
    return order


def make_draft_parameters(**overrides):
    defaults = {"project": PROJECT_ID, "description": "Rate faces.", "places": 6, "minutes": 5, "reward": 75}
    return DraftParameters(**defaults | overrides)


def open_link(link):
    """Return a new `RaterClient` that has opened the study URL `link`."""
    url = urlsplit(link)
    query = dict(parse_qsl(url.query))
    slug = url.path.split("/")[2]
    return RaterClient(query["PROLIFIC_PID"], slug, **query)


def answer_trials(rater, failed_checks=0, trial_count=None):
    """Start the session and answer the first `trial_count` trials (default: all), failing `failed_checks` checks."""
    assert rater.start_session().status_code == 200
    check_count = 0
    for trial in rater.trials[:trial_count]:
        answers = make_answers()
        correct_answer = Trial.objects.get(pk=trial["id"]).expected
        if correct_answer:
            wrong_answer = correct_answer % 7 + 1
            answers["attention"] = wrong_answer if check_count < failed_checks else correct_answer
            check_count += 1
        assert rater.put_answer(trial, answers=answers).status_code == 200
    return rater


def start_submission(prolific, study):
    """Return an active submission whose participant has answered one trial."""
    submission = prolific.create_submission(study.prolific_study_id)
    answer_trials(open_link(prolific.build_link(submission)), trial_count=1)
    return submission


def complete_submission(prolific, study, failed_checks=0, code=None, duration_seconds=120):
    """Return a fully answered submission that awaits review. `code` replaces the completion code that it was given."""
    submission = prolific.create_submission(study.prolific_study_id)
    rater = answer_trials(open_link(prolific.build_link(submission)), failed_checks)
    completion_url = rater.finish_session().json()["completion_url"]
    prolific.submit_code(submission, code or completion_url.rpartition("=")[2], duration_seconds)
    return submission


def create_empty_submissions(prolific, study, count):
    """Add `count` places, and fill them with submissions that await review but never opened the study link."""
    prolific.studies[study.prolific_study_id]["total_available_places"] += count
    submissions = [prolific.create_submission(study.prolific_study_id) for _ in range(count)]
    for submission in submissions:
        prolific.submit_code(submission, "NOCODE")
    return submissions


def get_participant(submission):
    return Participant.objects.get(identifier=submission["participant"])


def get_only_remote_study(prolific):
    (remote_study,) = prolific.studies.values()
    return remote_study


def get_recommendations(study):
    """Sync, and return (action, is_mismatch) by submission ID, in the order of the submissions table."""
    sync_study(study)
    return {
        row.submission.prolific_id: (row.recommendation.action, row.recommendation.is_mismatch)
        for row in reconcile_submissions(study)
        if row.submission
    }


def post_webhook_event(body, headers):
    """Return the response's status code."""
    url = reverse("prolific_webhook", args=[WORKSPACE_ID])
    return Client(enforce_csrf_checks=True).post(url, body, "application/json", headers=headers).status_code


def dump_database():
    """Return the contents of every table as one lower-case string."""
    with connection.cursor() as cursor:
        table_names = connection.introspection.table_names()
        return repr([cursor.execute(f'select * from "{name}"').fetchall() for name in table_names]).lower()
