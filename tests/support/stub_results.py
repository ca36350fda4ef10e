"""Stores scores and finishes reports without running a model or an analysis."""

from dataclasses import asdict

from analysis.models import Report
from analysis.services.table_import import prepare_table_upload
from faceaudit.images.selectors import get_crops_dataframe
from faceaudit.jobs.models import Job
from scoring.backends.base import Outcome, ScorerDescription
from scoring.models import Scoring
from scoring.services import register_named_model, request_scoring
from tests.support.helpers import make_named_file


def store_stub_scores(image_set, score=1.0):
    """Return a complete scoring of `image_set`. Each current crop that had no score gets `score`."""
    scoring = request_scoring(image_set, register_named_model(image_set.project, "untrained-64"))
    description = asdict(ScorerDescription([Outcome()]))
    scorer, _ = image_set.project.scorers.get_or_create(identity="stub", defaults={"description": description})
    for row in get_crops_dataframe(image_set, scoring.framing).itertuples():
        values = {"score": score, "red": 1, "green": 1, "blue": 1, "luminance": 0.5}
        scorer.scores.get_or_create(image_sha256=row.sha256, crop=row.crop, defaults=values)
    image_set.refresh_from_db()
    Scoring.objects.filter(pk=scoring.pk).update(scorer=scorer, set_changed=image_set.changed)
    Job.objects.filter(pk=scoring.job_id).update(state=Job.State.DONE)
    return Scoring.objects.get(pk=scoring.pk)


def finish_active_reports():
    """Give each active report the single finding "Finding of report ID"."""
    for report in Report.objects.filter(job__state__in=Job.ACTIVE_STATES):
        Report.objects.filter(pk=report.pk).update(summary={"findings": [f"Finding of report {report.pk}"]})
        Job.objects.filter(pk=report.job_id).update(state=Job.State.DONE)


def upload_table(image_set, csv_text, name="table.csv"):
    return prepare_table_upload(image_set, make_named_file(csv_text, name), {}, {}, {}).store()
