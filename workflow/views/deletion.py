"""The list of a project's contents, and the confirmation pages that delete an object or replace an image."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.contrib import messages
from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse

from analysis.models import Report
from faceaudit.exceptions import InputError
from faceaudit.images.models import Image, ImageSet
from faceaudit.projects.models import Project, ProjectOwned, Role
from faceaudit.projects.shortcuts import handle_form_view, project_scoped_path, render_page
from scoring.models import Checkpoint
from workflow.deletion_plan import Deletable, DeletionPlan, describe_object, plan_deletion
from workflow.forms import DeletionForm, ImageReplacementForm
from workflow.services.deletion import delete_object, replace_image, validate_plan


def build_deletion_path(
    route: str, view: Callable[..., Any], model: type[ProjectOwned], name: str, role: Role = Role.EDITOR
) -> URLPattern:
    """Return a `project_scoped_path` that redirects to the list of projects if its object is already deleted."""
    scoped_view = project_scoped_path(route, view, model, name, role).callback

    @wraps(scoped_view)
    def dispatch_request(request: HttpRequest, pk: int) -> HttpResponse:
        try:
            return scoped_view(request, pk=pk)
        except Http404, ObjectDoesNotExist:
            project_ids = model._default_manager.filter(pk=pk).values(model.project_lookup or "pk")
            if Project.objects.filter(pk__in=project_ids, deleted=None).exists():
                raise
        messages.success(request, "It has already been deleted.")
        return redirect("admin:projects_project_changelist")

    return path(route, dispatch_request, name=name)


def project_contents(request: HttpRequest, project: Project) -> HttpResponse:
    sections = [
        {
            "image_set": image_set,
            "image_count": image_set.images.count(),
            "rows": [
                (row, kind, url_name)
                for kind, url_name, rows in (
                    ("Table", "delete_table", image_set.tables.all()),
                    ("Ratings", "delete_ratings", image_set.rating_sources.all()),
                    ("Scoring", "remove_scoring", image_set.scorings.select_related("checkpoint", "table")),
                    ("Report", "delete_report", Report.objects.filter(scoring__image_set=image_set).defer("summary")),
                )
                for row in rows.order_by("pk")
            ],
        }
        for image_set in project.image_sets.filter(staging_for=None).order_by("-pk")
    ]
    checkpoints = project.checkpoints.order_by("pk")
    return render_page(
        request, "workflow/contents.html", project, "Manage data", sections=sections, checkpoints=checkpoints
    )


def object_delete(request: HttpRequest, target: Deletable) -> HttpResponse:
    description = describe_object(target)
    return_url = _get_return_url(target)

    def submit_form(form: DeletionForm) -> str:
        delete_object(target, request.user, form.cleaned_data.get("confirmation", ""))
        messages.success(request, f"Deleted {description}.")
        return return_url

    intro = f"This deletes {description} for everyone. It cannot be undone."
    return _handle_confirmation(request, plan_deletion(target), DeletionForm, submit_form, "Delete", intro)


def image_replace(request: HttpRequest, image: Image) -> HttpResponse:
    def submit_form(form: ImageReplacementForm) -> str:
        replace_image(image, form.cleaned_data["file"], request.user, form.cleaned_data.get("confirmation", ""))
        messages.success(request, f"Replaced {describe_object(image)}.")
        return _get_return_url(image)

    intro = (
        "The new image takes this one's name and its row in each table, including any imported score. "
        "Models score it again. The old image is deleted, which cannot be undone."
    )
    plan = plan_deletion(image, is_replacement=True)
    return _handle_confirmation(request, plan, ImageReplacementForm, submit_form, "Replace", intro)


def _handle_confirmation(
    request: HttpRequest,
    plan: DeletionPlan,
    form_class: type[DeletionForm],
    submit_form: Callable[[Any], str],
    verb: str,
    intro: str,
) -> HttpResponse:
    """Show the dependents in `plan`, with the form or with the reason why the user cannot proceed."""
    target = plan.target
    refusal = ""
    try:
        validate_plan(plan, request.user)
    except (InputError, PermissionDenied) as error:
        refusal = str(error)
    return handle_form_view(
        request,
        target.get_project(),
        partial(form_class, plan.required_confirmation),
        submit_form,
        title=f"{verb} {describe_object(target)}",
        intro=intro,
        button=verb,
        template="workflow/deletion.html",
        plan=plan,
        refusal=refusal,
        image=target if isinstance(target, Image) else None,
        cancel_url=_get_return_url(target),
    )


def _get_return_url(target: Deletable) -> str:
    match target:
        case Image():
            return f"{reverse('admin:images_image_changelist')}?image_set__id__exact={target.image_set_id}"
        case ImageSet():
            return target.project.get_absolute_url()
        case Checkpoint():
            return reverse("project_contents", args=[target.project_id])
        case Report():
            return target.scoring.image_set.get_absolute_url()
        case _:
            return target.image_set.get_absolute_url()
