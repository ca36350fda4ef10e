"""The views behind a job's Cancel and Try again buttons."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from faceaudit.jobs.models import Job
from faceaudit.jobs.services import cancel_job, retry_job


@require_POST
def job_cancel(request: HttpRequest, job: Job) -> HttpResponse:
    cancel_job(job, user=request.user)
    return redirect(job.project)


@require_POST
def job_retry(request: HttpRequest, job: Job) -> HttpResponse:
    retry_job(job, user=request.user)
    return redirect(job.project)
