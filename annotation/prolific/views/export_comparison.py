"""The page that compares a study's raters with Prolific's export, and excludes those who are not in it."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from annotation.models import Study
from annotation.prolific.forms import ExportComparisonForm
from annotation.prolific.services import export_comparison
from annotation.prolific.views.studies import render_input_errors
from faceaudit.exceptions import InputError
from faceaudit.lib.query_parameters import parse_id
from faceaudit.lib.text import format_count
from faceaudit.projects.audit_log import log_identifier_access
from faceaudit.projects.shortcuts import handle_form_view


def export_compare(request: HttpRequest, study: Study) -> HttpResponse:
    project = study.image_set.project
    result: dict[str, Any] = {}

    def submit_form(form: ExportComparisonForm) -> None:
        result["comparison"] = export_comparison.compare_with_export(study, form.cleaned_data["file"])
        description = f"Compared the raters of {study} with Prolific's export, with real IDs"
        log_identifier_access(project, request.user, description)

    return handle_form_view(
        request,
        project,
        ExportComparisonForm,
        submit_form,
        title=f"Raters of {study} and Prolific's export",
        intro="Without a token, anyone who has the link can rate. The export shows who really came from Prolific.",
        button="Compare",
        template="prolific/export_comparison.html",
        study=study,
        result=result,
        excluded_count=export_comparison.get_excluded_raters(study).count(),
    )


@require_POST
@render_input_errors
def export_exclusion_update(request: HttpRequest, study: Study) -> HttpResponse:
    if request.POST.get("action") == "undo":
        undone_count = export_comparison.undo_exclusions(study, request.user)
        messages.success(request, f"Undid {format_count(undone_count, 'exclusion')}.")
    else:
        rater_ids = [parse_id(value) for value in request.POST.getlist("raters")]
        if not rater_ids:
            raise InputError("No rater was selected, so none was excluded.")
        excluded_count = export_comparison.exclude_raters(study, rater_ids, request.user)
        messages.success(request, f"Excluded {format_count(excluded_count, 'rater')}.")
    return redirect("prolific_compare", study.pk)
