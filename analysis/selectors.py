"""Read access to reports, and to the inputs that a new report takes by default."""

import io

import pandas as pd
from django.db.models import Q, QuerySet

from analysis.models import Report, SetSources
from analysis.options import AnalysisOptions
from analysis.report import web_files
from analysis.stats.design import select_outcome
from annotation.models import RatingSource, Study
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.lib.cache import get_or_compute
from faceaudit.lib.storage import read_bytes
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.models import ImageTable
from scoring.backends.base import Outcome
from scoring.models import Scoring


def get_current_scorings(image_set: ImageSet) -> QuerySet[Scoring]:
    """Return the set's scorings, newest first, without those whose table has been replaced."""
    table = image_set.newest_table
    return image_set.scorings.filter(Q(table=None) | Q(table=table.score_table_id if table else None)).order_by("-pk")


def get_headline_report(image_set: ImageSet) -> Report | None:
    """Return the newest finished report on one of `get_current_scorings`."""
    reports = Report.objects.filter(scoring__in=get_current_scorings(image_set), summary__isnull=False)
    return reports.order_by("pk").last()


def get_default_table(scoring: Scoring) -> ImageTable | None:
    """Return the set's newest table or, for imported scores, the newest table that has those scores."""
    tables = scoring.image_set.tables.all()
    if scoring.table_id:
        tables = tables.filter(Q(pk=scoring.table_id) | Q(scores_from=scoring.table_id))
    return tables.order_by("pk").last()


def get_default_options(image_set: ImageSet) -> AnalysisOptions:
    """Return the options of the set's next report. Only `faces` is inherited from the previous one."""
    return AnalysisOptions(faces=image_set.reports_show_faces)


def get_default_rating_source(image_set: ImageSet) -> RatingSource | None:
    """Return the newest complete ratings of the whole set or, if none are complete, the newest in progress."""
    queryset = image_set.rating_sources.filter(rehearsal_of=None, extremes__isnull=True, importing=False)
    sources = list(queryset.select_related("study").order_by("-pk"))
    for source in sources:
        if source.complete:
            return source
    return sources[0] if sources else None


def get_default_set_sources(image_set: ImageSet) -> SetSources:
    return SetSources(image_set, image_set.newest_table, get_default_rating_source(image_set))


def get_closed_extremes_study(image_set: ImageSet) -> Study | None:
    """Return the newest closed study of the set's highest and lowest scored images."""
    studies = Study.objects.filter(image_set=image_set, extremes__isnull=False, rehearsal_of=None)
    return studies.filter(state=Study.State.CLOSED).order_by("pk").last()


def read_report_file(report: Report, name: str) -> bytes:
    """Read one of `report.files` or of `web_files`. Raises InputError if the report is not finished."""
    if not report.is_finished:
        raise InputError(f"{report} is not finished yet.")
    return read_bytes(report.get_storage_name(name))


def get_analysed_table(report: Report) -> pd.DataFrame:
    """Return the analysed columns, indexed by image path, as they were when the report was computed."""

    def read_table() -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(read_report_file(report, web_files.ANALYSED_TABLE)))

    return get_or_compute(f"analysed:{report.pk}", report.created, read_table)


def get_outcome(report: Report, name: str) -> Outcome:
    """Return the report's outcome called `name`, or its first outcome if `name` is empty."""
    outcomes = report.get_outcomes()
    if not name:
        return outcomes[0]
    outcomes_by_name = {outcome.name: outcome for outcome in outcomes}
    if name not in outcomes_by_name:
        raise InputError(f"{report} has no outcome “{name}”. It has {format_truncated_list(outcomes_by_name)}.")
    return outcomes_by_name[name]


def get_outcome_table(report: Report, outcome: Outcome) -> pd.DataFrame:
    """Return the table of `get_analysed_table` with `outcome` as its `score` column."""
    return select_outcome(get_analysed_table(report), outcome, report.get_outcomes())
