"""Decides which jobs a project needs next: syncs, scorings and reports."""

from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from analysis.models import Report, sum_revisions
from analysis.selectors import (
    get_closed_extremes_study,
    get_current_scorings,
    get_default_options,
    get_default_rating_source,
)
from analysis.services.reports import request_report, retry_reports_awaiting_scores
from annotation.models import RatingSource
from annotation.recruitment import get_platforms
from annotation.services.image_pool import refresh_project_pools
from annotation.services.slots import release_expired_project_leases
from faceaudit.images.models import ImageSet
from faceaudit.images.services.staging import discard_stopped_imports
from faceaudit.jobs.models import Job
from faceaudit.projects.models import Project
from faceaudit.tables.models import ImageTable
from scoring.models import Scoring
from scoring.services import requeue_outdated_scorings

# Consecutive review decisions or crop corrections within this interval cause one new report, not one each.
REPORT_DEBOUNCE_INTERVAL = timedelta(minutes=2)


class ReportInputs(NamedTuple):
    scoring: Scoring
    table: ImageTable | None
    source: RatingSource | None


def schedule_pending_work(project: Project) -> None:
    """Release expired leases, refresh pools, discard stopped imports, and queue the jobs that are due.

    It is idempotent, and runs on every `project_changed` signal, which the scheduler also sends periodically.
    """
    release_expired_project_leases(project)
    refresh_project_pools(project)
    discard_stopped_imports(project)
    for platform in get_platforms():
        platform.poll_project(project)
    requeue_outdated_scorings(project)
    for image_set in project.image_sets.filter(complete=True, scorings__isnull=False).distinct():
        retry_reports_awaiting_scores(image_set)
        # Check without the lock first, since a report is seldom due.
        if _find_due_reports(image_set):
            _request_due_reports(image_set.pk)


@transaction.atomic
def _request_due_reports(image_set_id: int) -> None:
    # The row lock keeps concurrent callers from requesting the same report twice.
    image_set = ImageSet.objects.select_for_update(no_key=True).filter(pk=image_set_id).first()
    if image_set is None:
        return
    for inputs in _find_due_reports(image_set):
        request_report(inputs.scoring, inputs.table, inputs.source, get_default_options(image_set))


def _find_due_reports(image_set: ImageSet) -> list[ReportInputs]:
    """Return the inputs for each current, complete scoring that has no report from the newest table and ratings.

    Nothing is due while the ratings are incomplete. A failed or deleted report is not requested again.
    """
    source = get_default_rating_source(image_set)
    if source and not source.complete:
        return []
    if _has_recent_manual_edits(image_set, source):
        return []
    table = image_set.newest_table
    extremes_study = get_closed_extremes_study(image_set)
    source_revision = sum_revisions(source, extremes_study)
    due_reports = []
    for scoring in get_current_scorings(image_set).select_related("job").reverse():
        if scoring.has_deleted_report(table, source, extremes_study, source_revision):
            continue
        reports = Report.objects.filter(scoring=scoring)
        up_to_date_reports = reports.filter(
            table=table,
            source=source,
            extremes_source=extremes_study,
            source_revision=source_revision,
            set_changed=image_set.changed,
        )
        active_reports = reports.filter(job__state__in=Job.ACTIVE_STATES)
        if scoring.complete and not up_to_date_reports.exists() and not active_reports.exists():
            due_reports.append(ReportInputs(scoring, table, source))
    return due_reports


def _has_recent_manual_edits(image_set: ImageSet, source: RatingSource | None) -> bool:
    """Return whether a user made a review decision or corrected a crop within REPORT_DEBOUNCE_INTERVAL."""
    cutoff = timezone.now() - REPORT_DEBOUNCE_INTERVAL
    if source and source.decisions.filter(user__isnull=False, created__gt=cutoff).exists():
        return True
    return image_set.changed is not None and image_set.changed > cutoff and image_set.crop_overrides.exists()
