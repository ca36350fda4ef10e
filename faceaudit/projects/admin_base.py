"""Base classes for the admin's lists of project-owned rows."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.formats import date_format
from django.utils.html import format_html

from faceaudit.projects.models import Role


class StrictLookupAdmin(admin.ModelAdmin):
    """Accepts only the lookups of `list_filter`. Django accepts any on a local field, which reveals hidden fields."""

    def lookup_allowed(self, lookup: str, value: Any, request: HttpRequest) -> bool:
        field_paths = [item[0] if isinstance(item, tuple) else item for item in self.list_filter]
        if lookup.removesuffix("__exact").removesuffix("__id") not in field_paths:
            # The admin then redirects to the unfiltered list. Returning False would give a bare 400 page.
            raise IncorrectLookupParameters(lookup)
        return True


class ProjectOwnedAdmin(StrictLookupAdmin):
    """A read-only list of the rows in the user's projects. Membership replaces Django's model permissions."""

    # The minimum role for which a project's rows are listed.
    role = Role.VIEWER
    # The URL name suffixes of the `ModelAdmin` views that are routed.
    enabled_views: tuple[str, ...] = ("changelist",)
    list_per_page = 50
    ordering = ["-pk"]
    list_display_links = None
    actions = None

    @admin.display(description="name")
    def link(self, instance: Any) -> str:
        return format_html('<a class="fa-link" href="{}">{}</a>', instance.get_absolute_url(), instance)

    @admin.display(description="created (UTC)", ordering="created")
    def created_utc(self, instance: Any) -> str:
        return date_format(instance.created, "j M Y, H:i")

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if (url.name or "").endswith(self.enabled_views)]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return self.model.filter_visible_to(request.user, self.role)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return True

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class VisibleRelatedFieldFilter(admin.RelatedFieldListFilter):
    """Offers only rows that the user may access. Django's filter would disclose names from other projects."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[tuple[Any, Any]]:
        return [(instance.pk, str(instance)) for instance in field.related_model.filter_visible_to(request.user)]

    def has_output(self) -> bool:
        return True
