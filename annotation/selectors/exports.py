"""The exports that may hold raters' identifiers, behind the role check that guards them."""

from typing import Any

from annotation.exports import build_raters_export, build_ratings_export
from annotation.models import RatingSource
from faceaudit.projects.models import Role
from faceaudit.projects.permissions import require_role
from faceaudit.tables.exports import Export


def get_ratings_export(source: RatingSource, user: Any, *, identify: bool) -> Export:
    """Raise `PermissionDenied` if `identify` is set and `user` does not own the project."""
    if identify:
        _require_identifier_access(user, source)
    return build_ratings_export(source, identify=identify)


def get_raters_export(source: RatingSource, user: Any, *, identify: bool) -> Export:
    """Raise `PermissionDenied` if `identify` is set and `user` does not own the project."""
    if identify:
        _require_identifier_access(user, source)
    return build_raters_export(source, identify=identify)


def _require_identifier_access(user: Any, source: RatingSource) -> None:
    require_role(user, source.image_set.project, Role.OWNER)
