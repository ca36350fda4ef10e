"""The admin's read-only lists of studies and participants."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from annotation.models import Participant, Study
from faceaudit.projects.admin_base import ProjectOwnedAdmin, VisibleRelatedFieldFilter
from faceaudit.projects.audit_log import log_identifier_access
from faceaudit.projects.models import Project, Role


@admin.register(Study)
class StudyAdmin(ProjectOwnedAdmin):
    list_display = ["link", "state", "image_set", "raters_per_image", "created_utc"]
    list_filter = [("image_set__project", VisibleRelatedFieldFilter), "state"]
    list_select_related = ["image_set"]


@admin.register(Participant)
class ParticipantAdmin(ProjectOwnedAdmin):
    # The list displays participants' real identifiers, which viewers may not see.
    role = Role.EDITOR
    list_display = ["link", "identifier", "source", "progress", "inclusion", "payment", "format_flags"]
    list_filter = [("source", VisibleRelatedFieldFilter), "progress", "inclusion", "payment"]
    list_select_related = ["source"]
    search_fields = ["identifier", "pseudonym"]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        source_ids = {participant.source_id for participant in changelist.result_list}
        for project in Project.objects.filter(image_sets__rating_sources__in=source_ids).distinct():
            log_identifier_access(project, request.user, "Viewed the list of raters, with real IDs")
        return changelist

    @admin.display(description="flags")
    def format_flags(self, participant: Participant) -> str:
        return ", ".join(participant.flags)
