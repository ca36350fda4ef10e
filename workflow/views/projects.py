"""A project's audit log and deletion pages, for its owners."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from faceaudit.projects.models import Project
from faceaudit.projects.shortcuts import handle_form_view, render_page
from workflow.forms import ProjectDeleteForm
from workflow.selectors import count_answered_trials, get_audit_log
from workflow.services.projects import delete_project

ENTRIES_PER_PAGE = 100


def project_audit_log(request: HttpRequest, project: Project) -> HttpResponse:
    page = Paginator(get_audit_log(project), ENTRIES_PER_PAGE).get_page(request.GET.get("page"))
    return render_page(request, "workflow/audit_log.html", project, "Audit log", page_obj=page)


def project_delete(request: HttpRequest, project: Project) -> HttpResponse:
    def handle_valid_form(form: ProjectDeleteForm) -> str:
        delete_project(project, form.cleaned_data["slug"])
        messages.success(request, f"Deleted the project “{project}”.")
        return reverse("admin:projects_project_changelist")

    intro = (
        f"This deletes {project} for everyone, with its images, scores, reports and "
        f"{count_answered_trials(project):,} stored ratings. It cannot be undone. Type {project.slug} to confirm."
    )
    return handle_form_view(
        request, project, ProjectDeleteForm, handle_valid_form, title="Delete the project", intro=intro, button="Delete"
    )
