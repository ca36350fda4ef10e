"""The admin list of reports."""

from django.contrib import admin

from analysis.models import Report
from faceaudit.projects.admin_base import ProjectOwnedAdmin, VisibleRelatedFieldFilter


@admin.register(Report)
class ReportAdmin(ProjectOwnedAdmin):
    list_display = ["link", "scoring__image_set", "scoring", "source", "job__state", "created_utc"]
    list_filter = [("scoring__image_set__project", VisibleRelatedFieldFilter)]
    list_select_related = ["scoring__image_set", "scoring__checkpoint", "scoring__table", "source", "job"]
