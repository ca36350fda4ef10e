"""When `schedule_pending_work` requests reports and scorings."""

import pytest

from analysis.models import Report
from annotation.services.studies import set_study_state
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.lib.storage import read_bytes
from scoring.models import Score
from scoring.services import register_named_model, request_scoring
from tests.support.helpers import run_command, write_seeded_images
from tests.support.raters import RaterClient, make_study
from workflow.orchestration import schedule_pending_work


@pytest.fixture
def scoring(image_set):
    return request_scoring(image_set, register_named_model(image_set.project, "untrained-64"))


def schedule_and_list_reports(project):
    schedule_pending_work(project)
    schedule_pending_work(project)
    return list(Report.objects.order_by("pk"))


def test_schedule_without_ratings_requests_report_after_scoring(project, scoring, django_capture_on_commit_callbacks):
    assert schedule_and_list_reports(project) == []
    with django_capture_on_commit_callbacks(execute=True):
        run_job_chunk(scoring.job_id)
    assert Report.objects.get().source is None
    assert len(schedule_and_list_reports(project)) == 1


def test_schedule_with_open_study_waits_for_last_rater(project, scoring):
    study = make_study(scoring.image_set, images_per_rater=6)
    run_job_chunk(scoring.job_id)
    for index in range(3):
        assert schedule_and_list_reports(project) == []
        RaterClient(f"p{index}").complete_session()
    assert [report.source_id for report in schedule_and_list_reports(project)] == [study.pk]


@pytest.mark.sqlite
def test_schedule_after_late_rater_requests_new_report_and_keeps_old_one(project, scoring):
    study = make_study(scoring.image_set, images_per_rater=6)
    late_rater = RaterClient("late").answer_all_trials()
    set_study_state(study, "closed")
    run_job_chunk(scoring.job_id)
    (first_report,) = schedule_and_list_reports(project)
    run_job_chunk(first_report.job_id)
    original_labels = read_bytes(first_report.get_storage_name("labels.csv"))
    late_rater.finish_session()
    _, second_report = schedule_and_list_reports(project)
    Job.objects.filter(pk=first_report.job_id).update(state="queued")
    for report in (first_report, second_report):
        run_job_chunk(report.job_id)
    assert (
        read_bytes(first_report.get_storage_name("labels.csv"))
        == original_labels
        != read_bytes(second_report.get_storage_name("labels.csv"))
    )


def test_schedule_after_failed_report_does_not_request_it_again(project, scoring):
    run_job_chunk(scoring.job_id)
    Job.objects.filter(pk=schedule_and_list_reports(project)[0].job_id).update(state="failed")
    assert len(schedule_and_list_reports(project)) == 1


def test_schedule_after_added_images_scores_them_and_requests_new_report(project, image_set, tmp_path):
    scoring = request_scoring(image_set, register_named_model(project, "untrained-64"))

    def schedule_and_list_outdated_flags():
        schedule_pending_work(project)
        run_job_chunk(scoring.job_id)
        schedule_pending_work(project)
        Job.objects.filter(kind="report").update(state="done")
        return [report.outdated for report in Report.objects.order_by("pk")]

    assert schedule_and_list_outdated_flags() == schedule_and_list_outdated_flags() == [False]
    new_images = write_seeded_images(tmp_path / "more", ["new.png"] * 9)
    run_command("import_images", new_images, "--into", image_set.name, "--project", "test")
    assert schedule_and_list_outdated_flags() == schedule_and_list_outdated_flags() == [True, False]
    assert Score.objects.count() == 7
