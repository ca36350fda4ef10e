"""Queries that span several apps."""

import posixpath
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from analysis.models import Report
from annotation.models import Decision, RatingSource, Study, Trial
from annotation.recruitment import get_platforms
from faceaudit.images.models import ImageSet
from faceaudit.projects.models import Project


class AuditLogRow(NamedTuple):
    """The field names are the API's JSON keys."""

    when: datetime
    who: str
    what: str


def get_audit_log(project: Project) -> list[AuditLogRow]:
    """Return the logged actions, users' review decisions and recruitment orders of `project`, newest first."""
    rows = [AuditLogRow(*values) for values in project.events.values_list("created", "who", "what")]
    decisions = Decision.objects.filter(source__image_set__project=project, user__isnull=False)
    for decision in decisions.select_related("user", "source", "image", "participant"):
        description = f"{decision.source}: {decision}. {decision.reason}".strip()
        rows.append(AuditLogRow(decision.created, str(decision.user), description))
    for platform in get_platforms():
        rows.extend(AuditLogRow(*values) for values in platform.get_log_entries(project))
    return sorted(rows, reverse=True)


def count_answered_trials(project: Project) -> int:
    return Trial.objects.filter(source__image_set__project=project, revision__isnull=False).count()


def get_rating_sources(image_set: ImageSet) -> QuerySet[RatingSource]:
    """Return the studies and imported ratings of `image_set`, newest first, without simulations or partial imports."""
    return image_set.rating_sources.filter(importing=False, rehearsal_of=None).order_by("-pk")


def get_finished_reports(image_set: ImageSet) -> QuerySet[Report]:
    """Return the reports of `image_set` whose jobs have stored their results, newest first."""
    return Report.objects.filter(scoring__image_set=image_set, summary__isnull=False).order_by("-pk")


def iterate_studies_of_same_images(image_set: ImageSet) -> Iterator[Study]:
    """Yield the project's studies whose images have the paths and hashes of those in `image_set`, newest first.

    Simulations and studies of the extremes are left out.
    """
    image_keys = _list_image_keys(image_set)
    studies = Study.objects.filter(image_set__project=image_set.project, rehearsal_of=None, extremes__isnull=True)
    for study in studies.order_by("-pk"):
        if _list_image_keys(study.image_set) == image_keys:
            yield study


def _list_image_keys(image_set: ImageSet) -> list[tuple[str, str]]:
    """Return sorted (path, SHA-256) pairs. Paths lose their common directory, which a ZIP archive may have added."""
    hash_by_path = dict(image_set.images.values_list("path", "sha256"))
    common_directory = posixpath.commonpath([posixpath.dirname(path) for path in hash_by_path])
    return sorted((path.removeprefix(common_directory).lstrip("/"), sha256) for path, sha256 in hash_by_path.items())
