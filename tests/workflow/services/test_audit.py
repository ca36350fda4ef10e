"""`run_audit`, called without the command."""

import pytest

from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.selectors import get_analysed_table
from analysis.services.table_import import read_image_table
from annotation.importers.parser import read_ratings
from faceaudit.exceptions import InputError
from tests.support.helpers import make_named_file
from workflow.services.audit import AuditRequest, run_audit

pytestmark = pytest.mark.sqlite


def test_run_audit_with_table_and_ratings_returns_one_report_and_prints_nothing(
    project, capsys, django_capture_on_commit_callbacks
):
    request = AuditRequest(
        table_file=read_image_table(make_named_file("image,score\na,1\nb,2\n"), {}, {}),
        ratings_file=read_ratings(make_named_file("image,race\n" + "a,asian\nb,black\n" * 2), {}, {}),
        min_answers=2,
    )
    with django_capture_on_commit_callbacks(execute=True):
        report = run_audit(project, request, load_model=pytest.fail)
    assert list(Report.objects.all()) == [report]
    assert report.summary["counts"] == {"images": 2, "scored": 2, "kept": 2, "people": 2, "kept_people": 2}
    assert capsys.readouterr().out == ""


def test_audit_request_with_rescaled_column_in_both_files_raises_input_error():
    scale_ranges = {"skin_tone": (0, 100)}
    table_file = read_image_table(make_named_file("image,score,skin_tone\na,1,50\n"), {}, {}, scale_ranges)
    ratings_file = read_ratings(make_named_file("image,question,value\na,skin_tone,3\n"), {}, {})
    with pytest.raises(InputError, match="Both files have skin_tone"):
        AuditRequest(table_file=table_file, ratings_file=ratings_file)


def test_run_audit_with_ratings_only_audits_named_question(project):
    answers = "".join(f"{image},r{rater},{image + rater}\n" for image in range(3) for rater in range(3))
    request = AuditRequest(
        ratings_file=read_ratings(make_named_file(f"image,rater,trust\n{answers}"), {"trust": "trust"}, {}),
        analysis_options=AnalysisOptions(outcomes=["trust"]),
    )
    report = run_audit(project, request, load_model=pytest.fail)
    assert get_analysed_table(report)["score"].tolist() == [1, 2, 3]
    assert report.scoring.image_set.newest_table is None
