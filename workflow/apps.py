"""Connects the project_changed signal to the orchestration, and password changes to API tokens."""

from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import pre_save


def _handle_project_changed(project: Any, **kwargs: Any) -> None:
    # Imported lazily, so that commands that do not need pandas do not import it.
    from workflow.orchestration import schedule_pending_work

    schedule_pending_work(project)


class WorkflowConfig(AppConfig):
    name = "workflow"

    def ready(self) -> None:
        from faceaudit.projects.signals import project_changed
        from workflow.services.api_tokens import revoke_token_on_password_change

        project_changed.connect(_handle_project_changed)
        pre_save.connect(revoke_token_on_password_change, sender=settings.AUTH_USER_MODEL)
