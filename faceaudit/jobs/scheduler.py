"""The periodic tasks that `faceaudit serve` runs."""

import logging
import time

from django.db import connection

from faceaudit.jobs.cleanup import run_deferred_cleanups
from faceaudit.jobs.models import SCHEDULER, Worker
from faceaudit.jobs.services import delete_stale_workers, requeue_stale_jobs
from faceaudit.projects.models import Project
from faceaudit.projects.signals import send_project_changed
from faceaudit.tables.staged_uploads import delete_expired_uploads

logger = logging.getLogger(__name__)

# The clean-up lists the storage, and S3 charges for each listing.
CLEANUP_INTERVAL_SECONDS = 300


class Scheduler:
    def __init__(self, process_name: str) -> None:
        self.process_name = process_name
        self.next_cleanup_time = 0.0

    def run_periodic_tasks(self) -> None:
        """Record a heartbeat, requeue stale jobs, start each project's pending work and delete unused files.

        Errors are logged and not raised: the database or the storage may recover before the next call, and the
        supervisor must keep the web server running meanwhile.
        """
        try:
            Worker.record_heartbeat(self.process_name, SCHEDULER)
            delete_stale_workers()
            requeue_stale_jobs()
            for project in Project.objects.filter(deleted=None):
                send_project_changed(project)
            if time.monotonic() > self.next_cleanup_time:
                self.next_cleanup_time = time.monotonic() + CLEANUP_INTERVAL_SECONDS
                delete_expired_uploads()
                run_deferred_cleanups()
        except Exception as error:
            logger.warning("The scheduler's periodic tasks failed: %r", error)
            connection.close()
