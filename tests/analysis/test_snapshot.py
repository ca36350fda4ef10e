"""A report reads its inputs from one snapshot of the database."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from analysis import snapshot
from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.services.reports import SCORING_INCOMPLETE_MESSAGE, request_report
from analysis.snapshot import load_report_inputs
from annotation.importers.parser import read_ratings
from annotation.selectors.labels import LabelSettings
from annotation.services.imports import import_ratings
from faceaudit.images.processing.cropping import Crop
from faceaudit.images.services.crops import set_crop_override
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_chunk
from scoring.probes.perturbations import AS_SCORED
from scoring.probes.services import request_probe_run
from scoring.selectors import get_scores_dataframe
from tests.support.helpers import make_named_file, read_csv
from tests.support.stub_results import store_stub_scores, upload_table
from workflow.orchestration import schedule_pending_work


def override_crop(image_set, path):
    set_crop_override(image_set.images.get(path=path), "centre", Crop(0, 0, 8))


def test_load_report_inputs_with_concurrent_writes_reads_one_snapshot(transactional_db, request, monkeypatch):
    # Requested after `transactional_db`, so that another connection can read its rows.
    image_set = request.getfixturevalue("image_set")
    ratings_file = read_ratings(make_named_file("image,rater,race\n0,a,white\n0,b,white\n0,c,white"), {}, {})
    source = import_ratings(image_set, ratings_file, LabelSettings(), inline=True)
    report = request_report(store_stub_scores(image_set), None, source, AnalysisOptions())
    load_audit_table = snapshot.load_audit_table

    def change_inputs():
        try:
            override_crop(image_set, "0.png")
            store_stub_scores(image_set, score=2.0)
            source.trials.all().delete()
            image_set.images.filter(path="5.png").delete()
            upload_table(image_set, "image,score\n0,7\n1,8")
        finally:
            connection.close()

    def load_audit_table_then_change_inputs(report):
        audit = load_audit_table(report)
        executor = ThreadPoolExecutor()
        # This times out if the snapshot holds SQLite's write lock.
        executor.submit(change_inputs).result(timeout=20)
        executor.shutdown()
        return audit

    monkeypatch.setattr(snapshot, "load_audit_table", load_audit_table_then_change_inputs)
    inputs = load_report_inputs(report)
    assert list(inputs.audit.rows["score"]) == list(read_csv(inputs.exports["scores.csv"])["score"]) == [1.0] * 6
    assert inputs.audit.rows.loc["0.png", "answers"] == len(inputs.ratings.trials) == 3
    assert inputs.comparison_scores == {"score": []}
    assert list(inputs.load_thumbnails(["5.png"])) == ["5.png"]
    assert Report.objects.get(pk=report.pk).outdated


def test_load_report_inputs_after_crop_change_omits_probes_of_old_crop(image_set):
    scoring = store_stub_scores(image_set)
    sample = get_scores_dataframe(scoring).assign(sha256=dict(image_set.images.values_list("path", "sha256")))
    probe_run = request_probe_run(scoring, sample, 0.5, 0)
    for sha256 in sample["sha256"]:
        probe_run.scores.create(stage="probes", image_sha256=sha256, scores={AS_SCORED: [1.0]})
    report = request_report(scoring, None, None, AnalysisOptions())
    Report.objects.update(probe_run=probe_run)

    override_crop(image_set, "0.png")
    store_stub_scores(image_set, score=2.0)
    inputs = load_report_inputs(report)
    assert list(inputs.probes.scores["score"].index) == [f"{index}.png" for index in range(1, 6)]
    assert inputs.provenance["probes"]["images"] == 5

    for path in ("1.png", "2.png"):
        override_crop(image_set, path)
    store_stub_scores(image_set, score=2.0)
    assert load_report_inputs(report).probes is None


def test_report_job_with_unscored_crop_restarts_once_scoring_is_complete(project, image_set):
    report = request_report(store_stub_scores(image_set), None, None, AnalysisOptions(seed=7, skin_images=0))
    override_crop(image_set, "0.png")
    run_job_chunk(report.job_id)
    schedule_pending_work(project)
    report.refresh_from_db()
    assert (report.job.state, report.job.error) == (Job.State.FAILED, SCORING_INCOMPLETE_MESSAGE)

    store_stub_scores(image_set, score=2.0)
    schedule_pending_work(project)
    assert Report.objects.get().job.state == Job.State.QUEUED
    assert load_report_inputs(report).audit.rows.loc["0.png", "score"] == 2.0
    assert not report.outdated


@pytest.mark.parametrize(("first_name", "expected_count"), [("other_model.csv", 1), ("scores.csv", 0)])
def test_load_report_inputs_compares_earlier_table_unless_it_is_same_file(image_set, first_name, expected_count):
    upload_table(image_set, "image,score\n0,1\n1,2", first_name)
    table = upload_table(image_set, "image,score\n0,3\n1,4", "scores.csv")
    report = request_report(table.scoring, table, None, AnalysisOptions())
    assert len(load_report_inputs(report).comparison_scores["score"]) == expected_count
