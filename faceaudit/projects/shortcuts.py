"""Helpers for researchers' views: project-scoped URLs, page rendering and form handling."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path

from faceaudit.exceptions import InputError
from faceaudit.idempotency.middleware import mark_rejected
from faceaudit.lib.error_messages import format_validation_error
from faceaudit.lib.form_versions import VersionCheck, check_field_versions, check_value_versions
from faceaudit.projects.audit_log import log_download
from faceaudit.projects.models import Project, ProjectOwned, Role
from faceaudit.projects.permissions import get_required_role, require_role


def project_scoped_path(
    route: str, view: Callable[..., Any], model: type[ProjectOwned], name: str, role: Role = Role.VIEWER
) -> URLPattern:
    """Return a `path` that checks access to the instance of `model` that `<int:pk>` in `route` identifies.

    `view` receives the instance in place of `pk`. A non-member gets status 404. A member gets 403 if their role is
    below `role`, or below editor for a request that is not read-only. Downloads are recorded in the audit log.
    """

    def dispatch_request(request: HttpRequest, pk: int, **kwargs: Any) -> HttpResponse:
        instance = get_object_or_404(model.filter_visible_to(request.user), pk=pk)
        project = instance.get_project()
        require_role(request.user, project, get_required_role(request, role))
        response = view(request, instance, **kwargs)
        if request.method == "GET" and response.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            # The sign-in page redirects here after a POST from an expired session.
            require_role(request.user, project, Role.EDITOR)
            messages.warning(request, "Nothing was changed. If you had to sign in again, repeat your last action.")
            return redirect(instance if hasattr(instance, "get_absolute_url") else project)
        log_download(request, project, response)
        return response

    return path(route, admin.site.admin_view(dispatch_request), name=name)


def render_page(
    request: HttpRequest, template: str, project: Project | None, title: str, **context: Any
) -> HttpResponse:
    """Render `template` with `context`, `title`, `project`, and the user's permissions as `may_edit` and `is_owner`."""
    role = project.get_role(request.user) if project else Role.OWNER
    base_context = {"title": title, "project": project, "may_edit": role >= Role.EDITOR, "is_owner": role == Role.OWNER}
    return render(request, template, base_context | context)


def get_public_url(request: HttpRequest) -> str:
    """Return the base URL, without a trailing slash, for links that other people will open."""
    return settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"


def handle_form_view(
    request: HttpRequest,
    project: Project,
    form_class: Callable[..., Any],
    on_valid: Callable[[Any], str | None],
    *,
    title: str,
    intro: str,
    button: str,
    template: str = "faceaudit/form.html",
    stored_values: Mapping[str, object] | None = None,
    **context: Any,
) -> HttpResponse:
    """Display and process a form, for editors of `project`.

    `on_valid` takes the valid form, calls a service, and returns the URL to redirect to, or None to render the page
    again. An `InputError` or `ValidationError` that it raises is displayed above the form. `intro` is the paragraph
    before the fields, and `button` is the submit button's label.

    A submission gets status 409, and `on_valid` is not called, if what the form edits has changed since it was
    rendered. That is the instance of a model form. Any other edit form passes `stored_values`: the current values
    that it would replace, by label.
    """
    require_role(request.user, project, Role.EDITOR)
    form = form_class(request.POST, request.FILES) if request.method == "POST" else form_class()
    error_message = ""
    version_check = _check_version(request, form, stored_values)
    has_conflicts = bool(version_check and version_check.conflicts)
    if not has_conflicts and form.is_valid():
        try:
            redirect_url = on_valid(form)
        except InputError as error:
            error_message = str(error)
        except ValidationError as error:
            error_message = format_validation_error(error)
        else:
            if redirect_url:
                return redirect(redirect_url)
    context |= {"form": form, "error": error_message, "version_check": version_check}
    response = render_page(request, template, project, title, intro=intro, button=button, **context)
    if has_conflicts:
        response.status_code = HTTPStatus.CONFLICT
    elif error_message or not form.is_valid():
        mark_rejected(response)
    return response


def _check_version(request: HttpRequest, form: Any, stored_values: Mapping[str, object] | None) -> VersionCheck | None:
    """Return None if `form` edits nothing that is stored."""
    if stored_values is not None:
        return check_value_versions(request.POST, stored_values)
    if isinstance(form, forms.BaseModelForm) and form.instance.pk is not None:
        return check_field_versions(form)
    return None
