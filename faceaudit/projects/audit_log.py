"""Writes a project's audit log."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from faceaudit.lib.responses import DownloadResponseBase
from faceaudit.projects.models import Project

# The actor of an action that no user requested.
SYSTEM_ACTOR = "faceaudit"
IDENTIFIER_ACCESS_LOG_INTERVAL = timedelta(hours=1)


def log_action(project: Project, actor: object, description: str) -> None:
    """Add an entry to the log. `actor` is a user, a name, or None for an automatic action, and is stored as text."""
    project.events.create(who=str(actor or SYSTEM_ACTOR), what=description)


def log_identifier_access(project: Project, actor: object, description: str) -> None:
    """Log a read of raters' IDs, at most once per `IDENTIFIER_ACCESS_LOG_INTERVAL`, since clients page and poll."""
    cutoff_time = timezone.now() - IDENTIFIER_ACCESS_LOG_INTERVAL
    if not project.events.filter(who=str(actor), what=description, created__gt=cutoff_time).exists():
        log_action(project, actor, description)


def log_download(request: HttpRequest, project: Project, response: HttpResponseBase) -> None:
    """Add an entry to the log if `response` is a file download."""
    if isinstance(response, DownloadResponseBase):
        log_action(project, request.user, f"Exported {response.filename} from {request.get_full_path()}")
