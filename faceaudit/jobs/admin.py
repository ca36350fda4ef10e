"""The admin's list of jobs."""

from django.contrib import admin
from django.template.loader import render_to_string
from django.urls import URLPattern

from faceaudit.jobs.models import Job
from faceaudit.jobs.views import job_cancel, job_retry
from faceaudit.projects.admin_base import ProjectOwnedAdmin, VisibleRelatedFieldFilter
from faceaudit.projects.shortcuts import project_scoped_path


@admin.register(Job)
class JobAdmin(ProjectOwnedAdmin):
    list_display = ["title", "project", "progress", "created_utc"]
    list_filter = [("project", VisibleRelatedFieldFilter), "state"]
    list_select_related = ["project"]

    @admin.display(ordering="state")
    def progress(self, job: Job) -> str:
        return render_to_string("faceaudit/job.html", {"job": job})

    def get_urls(self) -> list[URLPattern]:
        return [
            project_scoped_path("<int:pk>/cancel/", job_cancel, Job, "cancel_job"),
            project_scoped_path("<int:pk>/retry/", job_retry, Job, "retry_job"),
            *super().get_urls(),
        ]
