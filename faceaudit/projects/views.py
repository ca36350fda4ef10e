"""The pages for a project's settings and team, and for accepting an invitation."""

from copy import copy
from functools import partial
from typing import Any

from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from faceaudit.exceptions import InputError
from faceaudit.projects.forms import ProjectForm, TeamForm
from faceaudit.projects.models import Invitation, Project, Role
from faceaudit.projects.selectors import INVITATION_LIFETIME_DAYS, find_invitation, get_pending_invitations
from faceaudit.projects.services import (
    accept_invitation,
    create_invitation,
    rename_project,
    revoke_invitation,
    set_member_role,
)
from faceaudit.projects.shortcuts import get_public_url, handle_form_view


def project_rename(request: HttpRequest, project: Project) -> HttpResponse:
    def save_project(form: ProjectForm) -> str:
        rename_project(project, form.cleaned_data["name"], form.cleaned_data["slug"], request.user)
        return project.get_absolute_url()

    # Validation modifies the form's instance. With a copy, the page's heading does not display a rejected name.
    form_class = partial(ProjectForm, instance=copy(project))
    return handle_form_view(request, project, form_class, save_project, title="Rename", intro="", button="Save")


def project_settings(request: HttpRequest, project: Project) -> HttpResponse:
    # Filled by `apply_team_action` before the template is rendered.
    new_invitation: dict[str, str] = {}

    def apply_team_action(form: TeamForm) -> str | None:
        data = form.cleaned_data
        if data["member"]:
            set_member_role(project, data["member"], data["role"], request.user)
        elif data["revoke"]:
            revoke_invitation(project, data["revoke"], request.user)
        else:
            invitation_path = create_invitation(project, data["role"] or Role.VIEWER, data["note"], request.user)
            new_invitation["url"] = get_public_url(request) + invitation_path
            return None
        # An owner who has just given up the role can no longer open this page.
        return request.path if project.get_role(request.user) == Role.OWNER else "/admin/"

    memberships = list(project.memberships.select_related("user").order_by("-role", "user__username"))
    return handle_form_view(
        request,
        project,
        TeamForm,
        apply_team_action,
        title="Settings",
        intro="",
        button="Create an invitation",
        template="faceaudit/project_settings.html",
        new_invitation=new_invitation,
        invitation_lifetime_days=INVITATION_LIFETIME_DAYS,
        roles=Role.choices,
        memberships=memberships,
        stored_values={f"Role of {membership.user}": membership.get_role_display() for membership in memberships},
        invitations=get_pending_invitations().filter(project=project),
    )


@never_cache
def invitation_accept(request: HttpRequest, key: str) -> HttpResponse:
    """Let anyone with the link join the project, creating an account if they are not signed in.

    Only a POST uses up the invitation, because email clients prefetch links.
    """
    invitation = find_invitation(key)
    if invitation is None:
        return _render_invitation(request, None)
    is_post = request.method == "POST"
    account_form: Any = None
    if not request.user.is_authenticated:
        account_form = UserCreationForm(request.POST if is_post else None)
    if not is_post or (account_form is not None and not account_form.is_valid()):
        return _render_invitation(request, invitation, account_form)

    user: Any = request.user
    try:
        with transaction.atomic():
            if account_form is not None:
                account_form.instance.is_staff = True
                user = account_form.save()
            accept_invitation(invitation, user)
    except InputError:
        # A concurrent request used the invitation. The new account has been rolled back.
        return _render_invitation(request, None)
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    return redirect(invitation.project)


def _render_invitation(request: HttpRequest, invitation: Invitation | None, account_form: Any = None) -> HttpResponse:
    context = {"invitation": invitation, "form": account_form}
    return render(request, "faceaudit/invitation.html", context, status=200 if invitation else 404)
