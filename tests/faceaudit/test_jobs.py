import errno
from datetime import timedelta

import pytest
from django.utils import timezone

from faceaudit.exceptions import InputError
from faceaudit.jobs import runner
from faceaudit.jobs.models import SCHEDULER, Job, Worker
from faceaudit.jobs.runner import run_job_chunk, run_job_inline
from faceaudit.jobs.scheduler import Scheduler
from faceaudit.jobs.services import cancel_job, create_job, requeue_stale_jobs, retry_job
from faceaudit.lib.progress import Progress
from faceaudit.projects.signals import project_changed
from tests.support.installation import wait_until

completed_steps = []
# {step index: a function that the handler calls before that step}
step_hooks = {}


def run_counting_job(job):
    for step_index in range(len(completed_steps), 4):
        if step_index in step_hooks:
            step_hooks[step_index]()
        completed_steps.append(step_index)
        yield Progress(len(completed_steps), 4, "Counting")


@pytest.fixture
def broker_messages(monkeypatch):
    """The (job ID, queue) of each message that is sent to the broker."""
    from faceaudit.celery import app

    messages = []
    monkeypatch.setattr(app, "send_task", lambda name, args, queue: messages.append((args[0], queue)))
    return messages


@pytest.fixture
def job(project, settings, monkeypatch, broker_messages):
    settings.JOB_KINDS = {"count": (f"{__name__}.run_counting_job", "default")}
    monkeypatch.setattr(runner, "PROGRESS_INTERVAL_SECONDS", 0)
    completed_steps.clear()
    step_hooks.clear()
    return create_job(project, "count", "Count")


def reload_state(job):
    job.refresh_from_db()
    return job.state


def expire_heartbeat(job, state):
    Job.objects.filter(pk=job.pk).update(state=state, heartbeat=timezone.now() - timedelta(minutes=5))


def test_create_job_in_transaction_enqueues_only_after_commit(
    project, broker_messages, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        job = create_job(project, "score", "Score")
        assert not broker_messages
    assert broker_messages == [(job.pk, "scoring")]


def test_run_job_chunk_with_duplicate_message_for_running_job_does_nothing(job):
    step_hooks[2] = lambda: run_job_chunk(job.pk)
    run_job_chunk(job.pk)
    assert (reload_state(job), job.done, completed_steps) == ("done", 4, [0, 1, 2, 3])


def test_run_job_chunk_after_deadline_requeues_job(job, broker_messages, monkeypatch):
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 0)
    run_job_chunk(job.pk)
    assert (reload_state(job), job.done, broker_messages) == ("queued", 2, [(job.pk, "default")])
    run_job_chunk(job.pk)
    assert (reload_state(job), completed_steps) == ("done", [0, 1, 2, 3])


def test_run_job_chunk_during_worker_shutdown_requeues_job(job):
    run_job_chunk(job.pk, should_stop=lambda: True)
    assert (reload_state(job), completed_steps) == ("queued", [0])


def test_cancel_job_while_running_stops_handler_and_allows_retry(job):
    step_hooks[1] = lambda: cancel_job(job)
    run_job_chunk(job.pk)
    assert (reload_state(job), completed_steps) == ("cancelled", [0, 1])
    retry_job(job)
    run_job_chunk(job.pk)
    assert (reload_state(job), completed_steps) == ("done", [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("error", "expected_message"),
    [
        (InputError("There is no such column."), "There is no such column."),
        (OSError(errno.ENOSPC, "Full"), "The disk is full (Full). Free some space, then try again."),
        (ValueError("a\0b"), "ValueError: a\ufffdb"),
    ],
)
def test_run_job_chunk_with_failing_handler_stores_error_message(job, error, expected_message):
    def raise_error():
        raise error

    step_hooks[1] = raise_error
    run_job_chunk(job.pk)
    assert (reload_state(job), job.error) == ("failed", expected_message)


@pytest.mark.parametrize("initial_state", ["queued", "running"])
def test_requeue_stale_jobs_requeues_only_after_heartbeat_timeout(job, broker_messages, initial_state):
    Job.objects.update(state=initial_state)
    requeue_stale_jobs()
    assert (reload_state(job), broker_messages) == (initial_state, [])
    expire_heartbeat(job, initial_state)
    requeue_stale_jobs()
    assert (reload_state(job), broker_messages) == ("queued", [(job.pk, "default")])


def test_requeue_stale_jobs_after_third_crash_fails_job(job):
    for _ in range(3):
        expire_heartbeat(job, "running")
        requeue_stale_jobs()
    assert reload_state(job) == "failed"
    assert "crashed 3 times" in job.error


def test_run_job_chunk_with_expired_claim_does_not_complete_job(job):
    def expire_claim():
        expire_heartbeat(job, "running")
        requeue_stale_jobs()

    step_hooks[1] = expire_claim
    run_job_chunk(job.pk)
    assert (reload_state(job), completed_steps) == ("queued", [0, 1])


def test_run_job_inline_completes_job_and_reports_each_step(job):
    progress_updates = []
    run_job_inline(job, progress_updates.append)
    assert (reload_state(job), [progress.done for progress in progress_updates]) == ("done", [1, 2, 3, 4])


def test_run_job_inline_with_finished_job_marks_it_running_and_cancels_on_interrupt(job):
    Job.objects.update(state="done")
    observed_states = []

    def raise_interrupt():
        observed_states.append(Job.objects.get().state)
        raise KeyboardInterrupt

    step_hooks[0] = raise_interrupt
    with pytest.raises(KeyboardInterrupt):
        run_job_inline(job, lambda progress: None)
    assert (observed_states, reload_state(job)) == (["running"], "cancelled")


@pytest.mark.django_db(transaction=True)
def test_run_job_chunk_during_long_step_keeps_writing_heartbeats(job, monkeypatch):
    monkeypatch.setattr(runner, "HEARTBEAT_INTERVAL", timedelta(milliseconds=20))

    def run_long_step():
        expire_heartbeat(job, "running")
        wait_until(lambda: Job.objects.filter(heartbeat__gt=timezone.now() - timedelta(minutes=1)).exists(), 5)
        requeue_stale_jobs()

    step_hooks[1] = run_long_step
    run_job_chunk(job.pk)
    assert reload_state(job) == "done"


def test_scheduler_requeues_stale_jobs_deletes_stale_workers_and_signals_each_project(
    job, project, broker_messages, django_capture_on_commit_callbacks
):
    signalled_projects = []

    def record_project(project, **kwargs):
        signalled_projects.append(project)

    # The signal holds a weak reference, so the receiver is disconnected when the test ends.
    project_changed.connect(record_project)
    Worker.objects.create(name="1@host", queue="default", heartbeat=timezone.now() - timedelta(minutes=5))
    expire_heartbeat(job, "running")
    with django_capture_on_commit_callbacks(execute=True):
        Scheduler("2@host").run_periodic_tasks()
    assert (broker_messages, signalled_projects) == ([(job.pk, "default")], [project])
    assert list(Worker.objects.values_list("name", "queue")) == [("2@host", SCHEDULER)]


def test_cancel_and_retry_job_by_user_log_each_change_once(job, project):
    for change_state in (cancel_job, cancel_job, retry_job, retry_job):
        change_state(job, user="member")
    assert list(project.events.order_by("pk").values_list("what", flat=True)) == [
        "Cancelled the job “Count”",
        "Restarted the job “Count”",
    ]
