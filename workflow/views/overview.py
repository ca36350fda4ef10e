"""A project's overview page: the five steps of an audit, each with its state and next action."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from django.http import HttpRequest, HttpResponse

from analysis.models import Report
from analysis.selectors import get_current_scorings, get_default_rating_source, get_headline_report
from annotation.agreement.rule import LABEL_STATUSES
from annotation.models import RatingSource, Study
from annotation.selectors.labels import get_cached_or_stale_labels
from annotation.selectors.pooling import get_combinable_sources
from annotation.selectors.progress import get_study_progress
from faceaudit.images.models import ImageSet
from faceaudit.images.processing.cropping import FACE_FRAMINGS
from faceaudit.images.selectors import get_face_detections
from faceaudit.jobs.models import Job
from faceaudit.projects.models import Project
from faceaudit.projects.shortcuts import render_page
from faceaudit.tables.models import ImageTable
from scoring.models import Scoring
from workflow.selectors import get_rating_sources

MAX_THUMBNAIL_COUNT = 10
MAX_REPORT_COUNT = 5


class StepState(StrEnum):
    """The values are CSS classes. A step without a state is shown as waiting."""

    WAITING = "waiting"
    OPTIONAL = "optional"
    NEXT = "next"
    RUNNING = "working"
    STOPPED = "stopped"
    DONE = "done"


def project_overview(request: HttpRequest, project: Project) -> HttpResponse:
    """Show the image set whose ID is in `?set=`, or else the newest whose first import has not stopped."""
    image_sets = list(project.image_sets.filter(staging_for=None).order_by("-pk"))
    context: dict[str, Any] = {"states": {"images": StepState.NEXT}}
    if image_sets:
        image_set_by_id = {str(image_set.pk): image_set for image_set in image_sets}
        context = _build_context(image_set_by_id.get(request.GET.get("set", "")) or _select_default_set(image_sets))
    return render_page(request, "workflow/overview.html", project, project.name, image_sets=image_sets, **context)


def _select_default_set(image_sets: list[ImageSet]) -> ImageSet:
    for image_set in image_sets:
        job = image_set.job
        if image_set.complete or (job and job.is_active):
            return image_set
    return image_sets[0]


def _build_context(image_set: ImageSet) -> dict[str, Any]:
    table = image_set.newest_table
    source = get_default_rating_source(image_set)
    scorings = list(get_current_scorings(image_set).select_related("job", "checkpoint", "scorer", "table"))
    headline_report = get_headline_report(image_set)
    reports = list(
        Report.objects.filter(scoring__image_set=image_set)
        .select_related("job", "source", "scoring__checkpoint", "scoring__image_set", "scoring__table")
        .order_by("-pk")[:MAX_REPORT_COUNT]
    )
    if headline_report:
        reports = [headline_report, *(report for report in reports if report != headline_report)]
    import_job = image_set.job
    return {
        "image_set": image_set,
        "import_job": import_job,
        "states": _get_step_states(image_set, import_job, table, source, scorings, reports, headline_report),
        **_build_images_context(image_set, table),
        **_build_study_context(image_set, source),
        **_build_labels_context(source),
        **_build_scores_context(image_set, scorings),
        "reports": reports,
        "headline_report": headline_report,
        "is_report_outdated": headline_report is not None and _is_report_outdated(headline_report, table, source),
    }


def _get_step_states(
    image_set: ImageSet,
    import_job: Job | None,
    table: ImageTable | None,
    source: RatingSource | None,
    scorings: list[Scoring],
    reports: list[Report],
    headline_report: Report | None,
) -> dict[str, StepState]:
    """Return the state of each step that can be started, by its name."""
    states = {"images": _get_step_state([import_job], has_result=image_set.complete)}
    if source and source.complete:
        states["study"] = states["labels"] = StepState.DONE
    elif source:
        is_draft = hasattr(source, "study") and source.study.state == Study.State.DRAFT
        states["study"] = StepState.NEXT if is_draft else StepState.RUNNING
        states["labels"] = StepState.WAITING
    elif image_set.complete:
        states["study"] = StepState.OPTIONAL if table or scorings else StepState.NEXT
        states["labels"] = StepState.OPTIONAL
    if scorings:
        states["scores"] = _get_step_state(
            [scoring.job for scoring in scorings], has_result=any(_has_finished(scoring) for scoring in scorings)
        )
    elif image_set.complete and image_set.has_files:
        states["scores"] = StepState.NEXT
    if report_jobs := [report.job for report in reports if report.scoring in scorings]:
        states["report"] = _get_step_state(report_jobs, has_result=headline_report is not None)
    return states


def _get_step_state(jobs: Sequence[Job | None], *, has_result: bool) -> StepState:
    """A failed or cancelled job stops a step only if the step has no result from another job."""
    if any(job and job.is_active for job in jobs):
        return StepState.RUNNING
    return StepState.DONE if has_result else StepState.STOPPED


def _has_finished(scoring: Scoring) -> bool:
    return scoring.job is None or scoring.job.state == Job.State.DONE


def _is_report_outdated(report: Report, newest_table: ImageTable | None, default_source: RatingSource | None) -> bool:
    if default_source and default_source.complete and default_source.pk > (report.source_id or 0):
        return True
    return report.outdated or (newest_table is not None and newest_table.created > report.created)


def _build_images_context(image_set: ImageSet, table: ImageTable | None) -> dict[str, Any]:
    images = image_set.images
    return {
        "image_count": images.count(),
        "duplicate_count": images.filter(duplicate_group__isnull=False).count(),
        "skipped_count": image_set.skipped_files.count(),
        "has_directories": images.filter(path__contains="/").exists(),
        "thumbnails": images.order_by("pk")[:MAX_THUMBNAIL_COUNT] if image_set.has_files else [],
        "table": table,
        "added_since_table_count": images.filter(created__gt=table.created).count() if table else 0,
    }


def _build_study_context(image_set: ImageSet, default_source: RatingSource | None) -> dict[str, Any]:
    sources = list(get_rating_sources(image_set).select_related("study"))
    studies = [source.study for source in sources if hasattr(source, "study")]
    members = default_source.list_members() if default_source else []
    return {
        "source": default_source,
        "studies": [(study, get_study_progress(study)) for study in studies],
        "imported_sources": [source for source in sources if not hasattr(source, "study")],
        "member_sources": members,
        "combinable_source_count": get_combinable_sources(image_set).count(),
        "added_since_ratings_count": _count_added_images(members[-1]) if members else 0,
    }


def _count_added_images(source: RatingSource) -> int:
    """Count the images that were added too late for `source` to rate them."""
    added_images = source.image_set.images.filter(created__gt=source.created)
    if hasattr(source, "study"):
        added_images = added_images.exclude(sha256__in=source.study.pool.values("image__sha256"))
    return added_images.count()


def _build_labels_context(source: RatingSource | None) -> dict[str, Any]:
    if source is None:
        return {}
    labels, is_current = get_cached_or_stale_labels(source)
    status_counts = {} if labels is None else labels["status"].value_counts()
    return {
        "label_counts": [
            (label, status_counts[status]) for status, label in LABEL_STATUSES.items() if status_counts.get(status)
        ],
        "are_labels_stale": not is_current,
    }


def _build_scores_context(image_set: ImageSet, scorings: list[Scoring]) -> dict[str, Any]:
    return {
        "scorings": scorings,
        "has_complete_scoring": any(scoring.complete for scoring in scorings),
        "face_framings": FACE_FRAMINGS,
        "detection_problem_count": get_face_detections(image_set).exclude(count=1).count() if scorings else 0,
    }
