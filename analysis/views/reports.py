"""The pages and downloads of a report."""

import secrets
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import NamedTuple
from urllib.parse import urlencode

import pandas as pd
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.views.decorators.clickjacking import xframe_options_sameorigin

from analysis.drilldown import select_drilldown_rows
from analysis.formatting import format_number, format_score_label
from analysis.forms.reports import ExtremesStudyForm, PowerTargetForm, ProbesForm, ReportForm
from analysis.models import Report
from analysis.report import web_files
from analysis.report.power_analysis_text import build_study_plan
from analysis.responses import build_bundle_response, build_html_response, build_zip_response, require_finished
from analysis.selectors import (
    get_analysed_table,
    get_default_set_sources,
    get_outcome,
    get_outcome_table,
    read_report_file,
)
from analysis.services.reports import (
    create_extremes_study,
    request_probes,
    request_report,
    request_report_without_scores,
)
from analysis.stats.design import select_scored_rows
from analysis.stats.extremes import compute_extreme_size
from analysis.stats.power_analysis import PowerTarget
from annotation.models import Study
from annotation.questions import GROUP_KEYS
from faceaudit.exceptions import InputError
from faceaudit.images.models import Image, ImageSet
from faceaudit.projects.shortcuts import handle_form_view, render_page

IMAGES_PER_PAGE = 60
DOCUMENT_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class ImageCard(NamedTuple):
    image: Image
    score: str
    labels: str


def report_create(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    def create_report(form: ReportForm) -> str:
        inputs = form.cleaned_data
        other = get_default_set_sources(inputs["other_set"]) if inputs.get("other_set") else None
        if inputs["scoring"]:
            request_report(inputs["scoring"], inputs["table"], inputs["source"], form.get_options(), other=other)
        else:
            request_report_without_scores(inputs["table"], inputs["source"], form.get_options(), other=other)
        return image_set.get_absolute_url()

    return handle_form_view(
        request,
        image_set.project,
        partial(ReportForm, image_set),
        create_report,
        title="Make a report",
        intro="A report never changes once it is created, so earlier ones stay as they are.",
        button="Create the report",
    )


def report_detail(request: HttpRequest, report: Report) -> HttpResponse:
    return render_page(request, "analysis/report.html", report.job.project, report.title, report=report)


@xframe_options_sameorigin
def report_document(request: HttpRequest, report: Report) -> HttpResponse:
    """Serve the report with drill-down links, for the frame of `report_detail`."""
    require_finished(report)
    content = read_report_file(report, web_files.INTERACTIVE_HTML)
    return HttpResponse(content, headers={"Content-Security-Policy": DOCUMENT_CONTENT_SECURITY_POLICY})


def report_download_html(request: HttpRequest, report: Report) -> HttpResponse:
    return build_html_response(report, include_faces="no-faces" not in request.GET)


def report_download_zip(request: HttpRequest, report: Report) -> StreamingHttpResponse:
    return build_zip_response(report, include_faces="no-faces" not in request.GET)


def report_download_bundle(request: HttpRequest, report: Report) -> HttpResponse:
    return build_bundle_response(report)


def report_image_list(request: HttpRequest, report: Report) -> HttpResponse:
    """Show the images that the drill-down query in the URL selects. An invalid query gives 404."""
    require_finished(report)
    try:
        outcome = get_outcome(report, request.GET.get("outcome", ""))
        rows, selection_text = select_drilldown_rows(get_outcome_table(report, outcome), request.GET.dict().items())
    except InputError, KeyError, ValueError, TypeError:
        raise Http404 from None
    page = Paginator(rows.index, IMAGES_PER_PAGE).get_page(request.GET.get("page"))
    return render_page(
        request,
        "analysis/images.html",
        report.job.project,
        f"{report}: {selection_text}",
        report=report,
        outcome=outcome,
        score_label=format_score_label(outcome),
        page_obj=page,
        cards=_build_image_cards(report.scoring.image_set, rows, list(page)),
    )


def report_run_probes(request: HttpRequest, report: Report) -> HttpResponse:
    def create_probe_report(form: ProbesForm) -> str:
        return request_probes(report, form.cleaned_data["images"]).get_absolute_url()

    return handle_form_view(
        request,
        report.job.project,
        ProbesForm,
        create_probe_report,
        title="Run probes",
        intro="Scores a sample again under one perturbation at a time: exposure, colour, masking the face or the "
        "background, and the scoring configuration. A new report with the same settings shows what changes a score.",
        button="Run the probes",
    )


def report_plan_study(request: HttpRequest, report: Report) -> HttpResponse:
    """Show the plan for the power target in the query string, so that a plan's URL can be shared."""

    def build_plan_url(form: PowerTargetForm) -> str:
        # Only to validate: an InputError is shown on the form.
        build_study_plan(report.summary, PowerTarget(**form.cleaned_data))
        parameters = {name: value for name, value in form.cleaned_data.items() if value is not None}
        return f"{request.path}?{urlencode(parameters)}"

    query_form = PowerTargetForm(request.GET)
    target = PowerTarget()
    plan = None
    # With a target out of range, or a report that is no pilot, the form is shown without a plan.
    with suppress(InputError):
        if query_form.is_valid():
            target = PowerTarget(**query_form.cleaned_data)
        if request.method == "GET":
            plan = build_study_plan(report.summary, target)
    return handle_form_view(
        request,
        report.job.project,
        partial(PowerTargetForm, initial=asdict(target)),
        build_plan_url,
        title="Plan a study",
        intro=f"A power analysis with {str(report).lower()} as the pilot. It uses the SD of each group's scores, and "
        "the agreement between raters.",
        button="Compute the plan",
        template="analysis/plan.html",
        plan=plan,
        report=report,
    )


def report_rate_extremes(request: HttpRequest, report: Report) -> HttpResponse:
    def create_study(form: ExtremesStudyForm) -> str:
        outcome_name = form.cleaned_data.get("outcome", "")
        return create_extremes_study(report, form.instance, form.cleaned_data["size"], outcome_name).get_absolute_url()

    require_finished(report)
    image_set = report.scoring.image_set
    size = compute_extreme_size(len(select_scored_rows(get_analysed_table(report))), report.options["extremes"])
    outcome_names = [outcome.name for outcome in report.get_outcomes()]
    study = _build_initial_study(image_set, image_count=2 * size)
    return handle_form_view(
        request,
        image_set.project,
        partial(ExtremesStudyForm, outcome_names, instance=study, initial={"size": size}),
        create_study,
        title="Rate the extremes",
        intro="A study of the highest and lowest scored images, as in the paper's Study 1. Raters are not told which "
        "is which. Once it closes, a new report shows who is at each end.",
        button="Create the study",
    )


def _build_image_cards(image_set: ImageSet, rows: pd.DataFrame, paths: list[str]) -> list[ImageCard]:
    """Return a card for each of `paths`. Scores are formatted with one precision for all of `rows`."""
    images_by_path = {image.path: image for image in image_set.images.filter(path__in=paths)}
    precision = rows["score"].abs().max() / 100
    cards = []
    for path, levels in rows.loc[paths].reindex(columns=GROUP_KEYS).iterrows():
        labels = ", ".join(levels.dropna()).replace("_", " ")
        cards.append(ImageCard(images_by_path[path], format_number(rows.loc[path, "score"], precision), labels))
    return cards


def _build_initial_study(image_set: ImageSet, image_count: int) -> Study:
    """Return an unsaved study of `image_count` images, with the consent text of the project's newest study."""
    newest_study = Study.objects.filter(image_set__project=image_set.project).order_by("pk").last()
    consent = newest_study.consent if newest_study else ""
    study = Study(image_set=image_set, name="Rating faces", slug=f"faces-{secrets.token_hex(3)}", consent=consent)
    study.images_per_rater = min(study.images_per_rater, image_count)
    return study
