"""Creating, enqueuing, cancelling and retrying jobs.

The `Job` row is the source of truth. A broker message carries only its ID, so it may safely be lost or duplicated.
"""

import logging
from collections.abc import Collection
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from faceaudit.jobs.models import CLEANUP_JOB_KIND, HEARTBEAT_TIMEOUT, Job, Worker, get_queue_names
from faceaudit.projects.audit_log import log_action
from faceaudit.projects.models import Project

logger = logging.getLogger(__name__)

MAX_CRASHES = 3
CRASH_LIMIT_MESSAGE = (
    f"The worker crashed {MAX_CRASHES} times on this job. "
    "It may have run out of memory or lost its database connection."
)


def create_job(project: Project, kind: str, title: str, *, inline: bool = False) -> Job:
    """Create a job of `kind`, a key of `settings.JOB_KINDS`, and enqueue it when the transaction commits.

    With `inline`, the job is not enqueued, and the caller must pass it to `run_job_inline`.
    """
    state = Job.State.RUNNING if inline else Job.State.QUEUED
    job = Job.objects.create(project=project, kind=kind, title=title, state=state)
    if not inline:
        enqueue_job_on_commit(job)
    return job


def declare_queues() -> None:
    """Create the SQLite broker's tables and queues, which workers that start together would race to create."""
    from faceaudit.celery import app

    if settings.CELERY_BROKER_URL.startswith("sqla+"):
        with app.connection_for_write() as broker:
            for queue in get_queue_names():
                broker.default_channel.queue_declare(queue)


def enqueue_job_on_commit(job: Job) -> None:
    transaction.on_commit(partial(enqueue_job, job))


def enqueue_job(job: Job) -> None:
    """Send the job's ID to the broker. A failure is only logged, because `requeue_stale_jobs` sends it again."""
    from faceaudit.celery import app

    try:
        app.send_task("faceaudit.run_job", [job.pk], queue=job.queue)
    except Exception as error:
        logger.warning("Job %s could not be sent to the broker (%s). The scheduler will retry.", job.pk, error)


@transaction.atomic
def cancel_job(job: Job, *, user: Any = None) -> None:
    """Cancel `job` if it is active, and log that `user` did. A running handler stops at its next progress update."""
    active_job = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE_STATES)
    if active_job.update(state=Job.State.CANCELLED, claim=None) and user:
        log_action(job.project, user, f"Cancelled the job “{job}”")


@transaction.atomic
def retry_job(job: Job, states: Collection[str] = Job.STOPPED_STATES, *, user: Any = None) -> None:
    """Requeue `job` if its state in the database is one of `states`, and log that `user` did."""
    retryable_job = Job.objects.filter(pk=job.pk, state__in=states)
    if retryable_job.update(state=Job.State.QUEUED, error="", crashes=0, heartbeat=timezone.now()):
        enqueue_job_on_commit(job)
        if user:
            log_action(job.project, user, f"Restarted the job “{job}”")


def restart_running_jobs(jobs: QuerySet[Job]) -> None:
    """Revoke the workers' claims on `jobs` and requeue them, so that their handlers read their inputs again."""
    for job in jobs.filter(state=Job.State.RUNNING, claim__isnull=False):
        claimed_job = Job.objects.filter(pk=job.pk, claim=job.claim)
        if claimed_job.update(state=Job.State.QUEUED, claim=None, heartbeat=timezone.now()):
            enqueue_job_on_commit(job)


def delete_orphaned_jobs(project: Project) -> None:
    """Delete the jobs that no row references any more. A running handler stops at its next progress update."""
    is_unreferenced = {f"{relation.name}__isnull": True for relation in Job._meta.related_objects}
    project.jobs.filter(**is_unreferenced).exclude(kind=CLEANUP_JOB_KIND).delete()


def requeue_stale_jobs() -> None:
    """Enqueue again each active job whose heartbeat has timed out, or fail it at its `MAX_CRASHES`th crash."""
    now = timezone.now()
    for job in Job.objects.filter(state__in=Job.ACTIVE_STATES, heartbeat__lt=now - HEARTBEAT_TIMEOUT):
        # Compare-and-swap: this matches no row if a worker has updated the job since it was read.
        unchanged_job = Job.objects.filter(pk=job.pk, state=job.state, heartbeat=job.heartbeat)
        # A stale queued job has not crashed: its message was lost, or the workers are busy.
        new_crashes = 1 if job.state == Job.State.RUNNING else 0
        if job.crashes + new_crashes >= MAX_CRASHES:
            unchanged_job.update(state=Job.State.FAILED, claim=None, error=CRASH_LIMIT_MESSAGE)
        elif unchanged_job.update(
            state=Job.State.QUEUED, claim=None, heartbeat=now, crashes=F("crashes") + new_crashes
        ):
            enqueue_job(job)


def delete_stale_workers() -> None:
    Worker.objects.filter(heartbeat__lt=timezone.now() - HEARTBEAT_TIMEOUT).delete()
