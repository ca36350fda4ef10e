"""The admin's pages for projects and user accounts."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from rest_framework.authtoken.admin import TokenProxy

from faceaudit.exceptions import InputError
from faceaudit.projects.admin_base import ProjectOwnedAdmin, StrictLookupAdmin
from faceaudit.projects.forms import ProjectCreateForm, ResearcherForm
from faceaudit.projects.models import Project
from faceaudit.projects.services import create_project, delete_account, save_account


@admin.register(Project)
class ProjectAdmin(ProjectOwnedAdmin):
    list_display = ["link", "slug", "created_utc"]
    enabled_views = "changelist", "add"
    form = ProjectCreateForm
    change_list_template = "faceaudit/project_list.html"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        # The admin creates a subclass for each request.
        form_class: Any = super().get_form(request, *args, **kwargs)
        form_class.user = request.user
        return form_class

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        create_project(obj, request.user)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        return redirect(obj)


# The default token admin would create tokens without hashing them.
admin.site.unregister([User, Group, TokenProxy])


@admin.register(User)
class ResearcherAdmin(StrictLookupAdmin, UserAdmin):
    form = ResearcherForm
    add_form = UserCreationForm
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2"]})]
    actions = None
    fieldsets = [(None, {"fields": ["username", "email", "is_active", "is_superuser", "recruitment_access"]})]
    list_display = ["username", "email", "is_active", "is_administrator"]
    list_filter = ["is_active"]

    @admin.display(description="administrator", boolean=True, ordering="is_superuser")
    def is_administrator(self, user: User) -> bool:
        return user.is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Forbid deleting one's own account, so that at least one administrator remains."""
        return super().has_delete_permission(request, obj) and obj != request.user

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        save_account(obj, request.user, recruitment_access=form.cleaned_data.get("recruitment_access"))

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        try:
            delete_account(obj, request.user)
        except InputError as error:
            # A concurrent request has demoted or deleted `request.user`.
            raise PermissionDenied(str(error)) from None

    def response_change(self, request: HttpRequest, obj: User) -> HttpResponse:
        response = super().response_change(request, obj)
        # An administrator who has just given up the role can no longer open the list of users.
        return redirect("/admin/") if obj == request.user and not obj.is_superuser else response
