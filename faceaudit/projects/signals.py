"""The signal that starts a project's pending work, such as a report whose inputs are now complete."""

from django.db import transaction
from django.dispatch import Signal

from faceaudit.projects.models import Project

# Sent with the keyword argument `project`. Receivers must be idempotent.
project_changed = Signal()


def send_project_changed(project: Project) -> None:
    """Send `project_changed` when the current transaction commits.

    The service that makes a change calls this; views and commands do not. An exception in a receiver is only logged,
    because the scheduler sends the signal again periodically.
    """
    transaction.on_commit(lambda: project_changed.send_robust(Project, project=project))
