"""Runs job handlers, in a worker or in a command's process.

A handler is a generator function that takes the `Job`, yields `Progress`, and is safe to call again.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager

from django.conf import settings
from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from faceaudit.exceptions import InputError
from faceaudit.jobs.cleanup import repeat_cleanup
from faceaudit.jobs.models import CLEANUP_JOB_KIND, HEARTBEAT_INTERVAL, Job
from faceaudit.jobs.services import cancel_job, enqueue_job
from faceaudit.lib.db import sanitize_text
from faceaudit.lib.error_messages import describe_infrastructure_error, is_transient_database_error
from faceaudit.lib.progress import Progress, ProgressCallback
from faceaudit.projects.models import Project
from faceaudit.projects.signals import send_project_changed

logger = logging.getLogger(__name__)

CHUNK_SECONDS = 30.0
PROGRESS_INTERVAL_SECONDS = 0.5


def run_job_chunk(job_id: int, should_stop: Callable[[], bool] = lambda: False) -> None:
    """Claim a queued job, run it for about `CHUNK_SECONDS`, and enqueue it again if it is unfinished.

    A job that is not queued is ignored. `should_stop` is polled after each step, for the worker's shutdown.
    """
    claim = uuid.uuid4()
    queued_job = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    if not queued_job.update(state=Job.State.RUNNING, claim=claim, heartbeat=timezone.now()):
        return
    job = Job.objects.select_related("project").filter(pk=job_id).first()
    if job is None:
        return
    if job.project.deleted and job.kind != CLEANUP_JOB_KIND:
        cancel_job(job)
        return
    claimed_job = Job.objects.filter(pk=job_id, claim=claim)
    deadline = time.monotonic() + CHUNK_SECONDS
    try:
        with closing(_run_handler(job, claimed_job)) as steps:
            for step_index, progress in enumerate(steps):
                # The first step may only repeat the previous chunk's progress, and the last leaves nothing to enqueue.
                can_pause = step_index > 0 and progress.resumable and progress.done != progress.total
                if should_stop() or (can_pause and time.monotonic() > deadline):
                    break
    except InputError as error:
        logger.warning("%s failed: %s", job, error)
    except Exception as error:
        if is_transient_database_error(error):
            logger.warning("%s was interrupted by a database error (%s). The scheduler will retry.", job, error)
            return
        # A handler fails on missing rows if a deletion has removed the job or revoked its claim.
        if Job.objects.filter(pk=job_id, state=Job.State.FAILED).exists():
            logger.exception("%s failed", job)
    # The claim matches only if the job has not finished, failed, been cancelled or been requeued.
    if claimed_job.update(state=Job.State.QUEUED, claim=None, heartbeat=timezone.now(), crashes=0):
        enqueue_job(job)
        return
    _clean_up_if_deleted(job)
    if Project.objects.filter(pk=job.project_id, deleted=None).exists():
        send_project_changed(job.project)


def run_job_inline(job: Job, on_progress: ProgressCallback) -> None:
    """Run `job` to completion in this process, whatever its state, revoking any worker's claim.

    A finished job is marked as running again, so that it does not appear finished if this run is interrupted.
    Ctrl-C cancels the job, and a cancellation or deletion from elsewhere raises `InputError`. `project_changed` is not
    sent: the caller runs any later steps itself.
    """
    job.state = Job.State.RUNNING
    job.claim = None
    job_row = Job.objects.filter(pk=job.pk)
    job_row.update(state=job.state, claim=job.claim, heartbeat=timezone.now())
    try:
        for progress in _run_handler(job, job_row.exclude(state=Job.State.CANCELLED)):
            on_progress(progress)
    except KeyboardInterrupt:
        job_row.filter(state=Job.State.RUNNING).update(state=Job.State.CANCELLED)
        raise
    except Exception as error:
        if is_transient_database_error(error) or job_row.exists():
            raise
    if _clean_up_if_deleted(job):
        raise InputError(f"“{job}” stopped, because its data was deleted in the admin.")
    job.refresh_from_db()
    if job.state == Job.State.CANCELLED:
        raise InputError(f"“{job}” was cancelled in the admin.")


@contextmanager
def run_heartbeat_thread(write_heartbeat: Callable[[], object]) -> Iterator[None]:
    """Call `write_heartbeat` every `HEARTBEAT_INTERVAL` from a thread, so that a long step does not time out."""
    stop_event = threading.Event()

    def write_heartbeats() -> None:
        while not stop_event.wait(HEARTBEAT_INTERVAL.total_seconds()):
            try:
                write_heartbeat()
            except Error as error:
                logger.warning("A heartbeat could not be written: %s", error)
            finally:
                connection.close()

    threading.Thread(target=write_heartbeats, daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


def _run_handler(job: Job, claimed_job: QuerySet[Job]) -> Generator[Progress]:
    """Yield the handler's progress, and store it and the final state through `claimed_job`.

    `claimed_job` matches the job's row while this run may update it. When it matches no row, the handler is closed.
    """
    handler_path, _ = settings.JOB_KINDS[job.kind]
    last_write_time = 0.0
    last_text = ""
    try:
        handler = import_string(handler_path)
        with run_heartbeat_thread(lambda: claimed_job.update(heartbeat=timezone.now())), closing(handler(job)) as steps:
            for progress in steps:
                is_write_due = time.monotonic() - last_write_time > PROGRESS_INTERVAL_SECONDS
                if is_write_due or progress.text != last_text or progress.done == progress.total:
                    if not claimed_job.update(done=progress.done, total=progress.total, text=progress.text):
                        return
                    last_write_time = time.monotonic()
                    last_text = progress.text
                yield progress
    except Exception as error:
        if not is_transient_database_error(error):
            claimed_job.update(state=Job.State.FAILED, claim=None, error=sanitize_text(_describe_failure(error)))
        raise
    claimed_job.update(state=Job.State.DONE, claim=None, error="")


def _clean_up_if_deleted(job: Job) -> bool:
    """Return whether the job's row was deleted. If so, request the deletion of any files that its handler wrote."""
    if Job.objects.filter(pk=job.pk).exists():
        return False
    if job.kind != CLEANUP_JOB_KIND:
        repeat_cleanup(job.project_id)
    return True


def _describe_failure(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return describe_infrastructure_error(error) or f"{type(error).__name__}: {error}"
