"""Helpers for tests of deletion."""

from faceaudit.jobs.models import CLEANUP_JOB_KIND, Job
from faceaudit.jobs.runner import run_job_chunk


def run_cleanup_jobs():
    """Run the queued cleanup jobs, as a worker would."""
    while job := Job.objects.filter(kind=CLEANUP_JOB_KIND, state=Job.State.QUEUED).first():
        run_job_chunk(job.pk)
