"""The states and messages on a project's overview page."""

import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from analysis.options import AnalysisOptions
from analysis.services.reports import request_report
from faceaudit.images.services.uploads import import_uploaded_file
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_chunk
from scoring.backends.stylegan.catalogue import PAPER_MODEL
from tests.support.helpers import build_zip, run_command, write_seeded_images
from tests.support.imports import preview_and_confirm_import
from tests.support.stub_results import finish_active_reports, store_stub_scores, upload_table
from workflow.views.overview import MAX_REPORT_COUNT


def get_step_states(client, project):
    return dict(re.findall(r'id="(\w+)" class="fa-card fa-step (\w*)', client.get(project.get_absolute_url()).text))


def test_overview_step_states_follow_import_and_scoring(owner_client, project, request):
    assert get_step_states(owner_client, project) == {
        "images": "next",
        "study": "",
        "labels": "",
        "scores": "",
        "report": "",
    }
    image_set = request.getfixturevalue("image_set")
    assert (
        get_step_states(owner_client, project).items() >= {"images": "done", "study": "next", "scores": "next"}.items()
    )
    owner_client.post(reverse("score_images", args=[image_set.pk]), {"model": "untrained-64", "input_range": "trained"})
    assert get_step_states(owner_client, project)["scores"] == "working"
    assert "no worker is running" in owner_client.get(project.get_absolute_url()).text
    owner_client.post(reverse("admin:cancel_job", args=[Job.objects.get().pk]))
    assert get_step_states(owner_client, project)["scores"] == "stopped"


def test_score_form_with_official_model_requires_licence_acceptance(owner_client, image_set):
    url = reverse("score_images", args=[image_set.pk])
    form = {"model": PAPER_MODEL, "input_range": "trained"}
    assert "Accept its licence" in owner_client.post(url, form).text
    assert not Job.objects.exists()
    assert owner_client.post(url, form | {"accept_licence": "on"}).status_code == 302


def test_overview_with_invalid_checkpoint_shows_job_error(owner_client, image_set):
    form = {"model": "file", "input_range": "trained", "checkpoint": SimpleUploadedFile("m.pkl", b"hello")}
    owner_client.post(reverse("score_images", args=[image_set.pk]), form)
    run_job_chunk(Job.objects.get().pk)
    assert "m.pkl cannot be used" in owner_client.get(image_set.get_absolute_url()).text


def test_overview_with_images_added_after_table_warns_until_reimport(owner_client, image_set, tmp_path):
    table = "image;age\n0.png;24,5\nnew.png;30"
    list(preview_and_confirm_import(owner_client, "upload_table", image_set, table))
    run_command(
        "import_images", write_seeded_images(tmp_path / "more", ["new.png"]), "--into", "faces", "--project", "test"
    )
    assert "1 image was added after this table" in owner_client.get(image_set.get_absolute_url()).text
    overview_html = list(preview_and_confirm_import(owner_client, "upload_table", image_set, table))[1]
    assert ("added after" in overview_html, "matched no image" in overview_html) == (False, False)


def test_overview_with_failed_newer_set_shows_complete_set(owner_client, project, image_set):
    failed_set = import_uploaded_file(project, SimpleUploadedFile("notes.zip", build_zip({"notes.txt": "text"})))
    assert owner_client.get(project.get_absolute_url()).context["image_set"] == failed_set
    run_job_chunk(failed_set.job.pk)
    response = owner_client.get(project.get_absolute_url())
    assert (response.context["image_set"], response.context["image_sets"]) == (image_set, [failed_set, image_set])
    assert "contains no usable image" in owner_client.get(failed_set.get_absolute_url()).text


def test_overview_with_failed_newer_reports_shows_finished_report_first(owner_client, project, image_set):
    scoring = store_stub_scores(image_set)
    finished_report = request_report(scoring, None, None, AnalysisOptions())
    finish_active_reports()
    for seed in range(MAX_REPORT_COUNT):
        request_report(scoring, None, None, AnalysisOptions(seed=seed + 1))
    Job.objects.filter(state=Job.State.QUEUED).update(state=Job.State.FAILED, error="Out of memory")
    html = owner_client.get(project.get_absolute_url()).text
    assert html.index(f"Finding of report {finished_report.pk}") < html.index("Out of memory")
    assert get_step_states(owner_client, project)["report"] == "done"


def test_overview_with_newer_report_on_replaced_table_shows_report_on_current_table(owner_client, project, image_set):
    tables = [upload_table(image_set, f"image,score\n0,{score}") for score in (1, 2)]
    current_report, _ = [request_report(table.scoring, table, None, AnalysisOptions()) for table in tables[::-1]]
    finish_active_reports()
    response = owner_client.get(project.get_absolute_url())
    assert re.findall(r"Finding of report (\d+)", response.text) == [str(current_report.pk)]
    assert response.context["scorings"] == [tables[1].scoring]
    assert response.text.count("a table that has been replaced") == 1
