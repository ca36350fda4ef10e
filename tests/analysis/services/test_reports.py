"""The inputs and options of the reports that follow another."""

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.services.reports import request_probes, request_report
from analysis.services.table_import import prepare_path_fields_import
from analysis.snapshot import load_audit_table
from faceaudit.exceptions import InputError
from tests.support.api import create_api_client
from tests.support.helpers import get_initial_form_data, import_seeded_images
from tests.support.stub_results import finish_active_reports, store_stub_scores, upload_table
from workflow.orchestration import schedule_pending_work


def test_follow_up_reports_after_report_without_faces_omit_faces(owner_client, project, image_set):
    scoring = store_stub_scores(image_set)
    report_with_faces = request_report(scoring, None, None, AnalysisOptions())
    report_without_faces = request_report(scoring, None, None, AnalysisOptions(faces=False))
    finish_active_reports()
    api_client = create_api_client(User.objects.get())

    upload_table(image_set, "image,site\n0,lab")
    schedule_pending_work(project)
    url = reverse("new_report", args=[image_set.pk])
    owner_client.post(url, get_initial_form_data(owner_client.get(url)))
    api_client.post("/api/reports/", {"scoring": scoring.pk})
    for report in (report_without_faces, report_with_faces):
        request_probes(Report.objects.get(pk=report.pk))
    api_client.post("/api/reports/", {"scoring": scoring.pk, "faces": True})
    assert [report.options["faces"] for report in Report.objects.order_by("pk")] == [True, *[False] * 6, True]


def test_schedule_after_table_is_replaced_requests_no_report_on_its_scores(project, image_set):
    upload_table(image_set, "image,score\n0,1\n1,2")
    table = upload_table(image_set, "image,score\n0,3\n1,4")
    schedule_pending_work(project)
    assert [(report.scoring.table, report.table) for report in Report.objects.all()] == [(table, table)]


@pytest.fixture
def nested_set(project, tmp_path):
    return import_seeded_images(project, tmp_path / "faces", ["lab/1.png", "web/2.png"])


def test_path_fields_import_over_table_with_scores_shares_its_scoring(owner_client, project, nested_set):
    scoring = upload_table(nested_set, "image,score\nlab/1,1\nweb/2,2").scoring
    for patterns in ({"folder_pattern": "site"}, {"file_pattern": "{person}"}, {"folder_pattern": "site"}):
        table = prepare_path_fields_import(nested_set, {}, **patterns).store()
    schedule_pending_work(project)
    report = Report.objects.get()
    assert (nested_set.scorings.get(), nested_set.tables.count()) == (scoring, 3)
    assert (report.scoring, report.table) == (scoring, table)
    assert list(load_audit_table(report).rows) == ["sha256", "score", "site", "person", "duplicate_of"]
    response = create_api_client(User.objects.get()).post("/api/reports/", {"scoring": scoring.pk})
    assert response.data["table"] == table.pk


def test_path_fields_import_with_score_field_creates_scoring(nested_set):
    upload_table(nested_set, "image,score\nlab/1,1")
    table = prepare_path_fields_import(nested_set, {}, file_pattern="{score}").store()
    assert nested_set.scorings.filter(table=table).exists()


def test_path_fields_import_after_concurrent_replacement_raises_error(nested_set):
    upload_table(nested_set, "image,score\nlab/1,1")
    prepared = prepare_path_fields_import(nested_set, {}, folder_pattern="site")
    replacement = upload_table(nested_set, "image,score\nlab/1,2")
    with pytest.raises(InputError, match="was replaced or deleted during this import"):
        prepared.store()
    assert nested_set.newest_table == replacement
