"""Deleting a project, beside running jobs and across crashes."""

import pytest
from django.apps import apps
from django.utils import timezone

from analysis.models import Report
from analysis.services.reports import request_probes
from annotation.models import Participant, Study, Trial
from annotation.prolific.models import Order
from annotation.services.decisions import record_rater_decision
from annotation.services.studies import set_study_state
from faceaudit.exceptions import InputError
from faceaudit.images.originals import store_copy
from faceaudit.images.services import imports
from faceaudit.images.services.uploads import create_directory_import, start_import
from faceaudit.jobs.models import DeferredCleanup, Job
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.jobs.scheduler import Scheduler
from faceaudit.jobs.services import create_job
from faceaudit.lib.storage import list_stored_files
from faceaudit.projects.models import Project
from tests.support.cleanup import run_cleanup_jobs
from tests.support.helpers import write_seeded_images
from tests.support.raters import RaterClient, make_study
from workflow import jobs
from workflow.services.projects import delete_project

APP_LABELS = ("projects", "images", "tables", "annotation", "prolific", "scoring", "analysis", "jobs")


def run_deferred_cleanup():
    DeferredCleanup.objects.update(due=timezone.now())
    Scheduler("1@host").run_periodic_tasks()
    run_cleanup_jobs()


def test_delete_project_with_every_model_leaves_no_rows_or_files(populated_project, settings):
    run_job_chunk(request_probes(Report.objects.get(), 4).job_id)
    Order.create_note(Study.objects.get(), "A note", None)
    Participant.objects.update(payment=Participant.Payment.APPROVED)
    set_study_state(Study.objects.get(), Study.State.CLOSED)
    delete_project(populated_project, "test")
    run_cleanup_jobs()
    models = [model for model in apps.get_models() if model._meta.app_label in APP_LABELS]
    assert [model for model in models if model.objects.exists()] == [DeferredCleanup]
    assert list((settings.MEDIA_ROOT / "projects").iterdir()) == []


def test_delete_project_before_cleanup_hides_it_and_releases_slugs(project, image_set, admin_client):
    make_study(image_set, state="draft")
    delete_project(project, "test")
    assert admin_client.get(project.get_absolute_url()).status_code == 404
    assert admin_client.get("/api/images/").json()["count"] == 0
    assert RaterClient("p1").page.status_code == 404
    assert Project.get_or_create_by_name("test") != project


def test_run_job_chunk_in_deleted_project_cancels_job_without_running_it(project):
    delete_project(project, "test")
    job = create_job(project, "report", "Requested by a concurrent sweep")
    run_job_chunk(job.pk)
    assert Job.objects.get(pk=job.pk).state == Job.State.CANCELLED


def test_delete_project_after_failed_cleanup_is_completed_by_scheduler(project, image_set, monkeypatch):
    delete_project(project, "test")
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "delete_directory", lambda directory: 1 / 0)
        run_cleanup_jobs()
    assert Job.objects.get().state == Job.State.FAILED
    run_deferred_cleanup()
    assert (Project.objects.count(), list(list_stored_files())) == (0, [])


def test_delete_project_with_late_write_by_crashed_process_deletes_file_later(project):
    delete_project(project, "test")
    run_cleanup_jobs()
    store_copy(project.pk, "a" * 64, b"face")
    run_deferred_cleanup()
    assert (DeferredCleanup.objects.count(), list(list_stored_files())) == (0, [])


@pytest.mark.django_db(transaction=True)
def test_delete_project_during_import_leaves_no_file(project, tmp_path, monkeypatch, caplog):
    original_map = imports.map_concurrently

    def delete_then_map(*args, **kwargs):
        delete_project(project, "test")
        run_cleanup_jobs()
        return original_map(*args, **kwargs)

    monkeypatch.setattr(imports, "map_concurrently", delete_then_map)
    directory = write_seeded_images(tmp_path / "faces", ["a.png", "b.png"])
    image_set = start_import(create_directory_import(project, directory, in_place=False))
    run_job_chunk(image_set.job.pk)
    assert (Project.objects.count(), list(list_stored_files()), caplog.messages) == (0, [], [])


@pytest.mark.parametrize("completion_code", ["CODE42", ""])
def test_delete_project_with_payment_recorded_by_hand_waits_for_every_rater(
    project, image_set, admin_user, completion_code
):
    study = make_study(image_set, completion_code=completion_code)
    for identifier in ("p1", "p2"):
        RaterClient(identifier).complete_session()
    if not completion_code:
        Participant.objects.update(submission_id="")
    set_study_state(study, Study.State.CLOSED)
    first_participant, second_participant = Participant.objects.all()
    record_rater_decision(first_participant, "approved", "", admin_user)
    with pytest.raises(InputError, match="1 rater waiting to be paid"):
        delete_project(project, "test")
    assert Trial.objects.count() == 6
    record_rater_decision(second_participant, "rejected", "No effort.", admin_user)
    delete_project(project, "test")
    assert Project.objects.get().deleted


def test_delete_project_with_unpaid_volunteers_proceeds(project, image_set):
    study = make_study(image_set, completion_code="", state="closed")
    study.participants.create(identifier="visitor-1", progress=Participant.Progress.FINISHED)
    delete_project(project, "test")
    assert Project.objects.get().deleted
