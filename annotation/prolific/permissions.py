"""Access to the installation's Prolific account. Any user can own a project, so a project role is not sufficient."""

from typing import Any

from django.core.exceptions import PermissionDenied

from faceaudit.projects.models import Project, Role
from faceaudit.projects.permissions import has_recruitment_access


def require_prolific_access(user: Any) -> None:
    """Raise `PermissionDenied` if `user` is None or may not use the Prolific account."""
    if user is None or not has_recruitment_access(user):
        raise PermissionDenied(
            "You do not have access to the Prolific account. An administrator grants it under Users."
        )


def can_auto_attach_study(project: Project) -> bool:
    """Return whether polling may look up a `prolific_study_id` that was entered by hand in `project`.

    That requires an editor with access to the account. A project without editors belongs to the administrators.
    """
    memberships = project.memberships.filter(role__gte=Role.EDITOR).select_related("user")
    return not memberships or any(has_recruitment_access(membership.user) for membership in memberships)
