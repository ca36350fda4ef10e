"""The cleanup of a deleted project, while one of its cancelled jobs still writes."""

import pytest

from analysis.models import Report
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.projects.models import Project
from scoring.services import register_named_model, request_scoring
from tests.workflow.stateful.tasks import Task, install_preemption_points
from workflow.jobs import run_cleanup_job
from workflow.services.projects import delete_project


@pytest.mark.django_db(transaction=True)
def test_cleanup_job_with_row_inserted_before_each_step_deletes_project(project, monkeypatch):
    install_preemption_points(monkeypatch)
    delete_project(project, project.slug)
    job = project.jobs.get()
    task = Task(lambda: run_job_chunk(job.pk), "cleanup")
    while not task.is_finished:
        if Project.objects.exists():
            project.image_sets.create(name="staging")
        task.advance(1)
    assert not Project.objects.exists()


def test_cleanup_job_with_report_inserted_after_reports_are_deleted_deletes_project(project, image_set):
    scoring = request_scoring(image_set, register_named_model(project, "untrained-64"))
    delete_project(project, project.slug)
    steps = run_cleanup_job(Job.objects.get(kind="cleanup"))
    next(steps)
    report_job = project.jobs.create(kind="report", title="Late report")
    Report.objects.create(scoring=scoring, job=report_job, options={})
    list(steps)
    assert not Project.objects.exists()
