"""Permission checks that the admin pages and the API share."""

from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from faceaudit.projects.models import Project, Role

SAFE_METHODS = "GET", "HEAD", "OPTIONS"


def get_required_role(request: HttpRequest, min_role: Role = Role.VIEWER) -> Role:
    """Return `min_role` for a read-only request, and at least `Role.EDITOR` for any other."""
    return min_role if request.method in SAFE_METHODS else max(min_role, Role.EDITOR)


def require_role(user: Any, project: Project, role: Role) -> None:
    """Raise `PermissionDenied` unless `user` has `role` or a higher one in `project`."""
    if project.get_role(user) < role:
        raise PermissionDenied(f"This requires the {role.label.lower()} role in {project}.")


def require_server_path_access(user: Any) -> None:
    if not user.is_superuser:
        raise PermissionDenied("Only an administrator may specify a path on the server.")


def has_recruitment_access(user: Any) -> bool:
    """Return whether `user` may spend from the installation's account on the recruitment platform.

    This is the only permission that belongs to a user and not to a project membership.
    """
    return user.is_superuser or user.groups.filter(name=settings.RECRUITMENT_GROUP).exists()
