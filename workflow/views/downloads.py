"""The page that lists an image set's exports, and the downloads of scores and audit tables."""

from typing import NamedTuple

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.urls import reverse

from analysis.exports import build_audit_table_export
from analysis.models import Report
from faceaudit.images.models import ImageSet
from faceaudit.projects.models import Role
from faceaudit.projects.shortcuts import render_page
from faceaudit.tables.responses import build_export_response
from scoring.exports import build_scores_export
from scoring.models import Scoring
from workflow.selectors import get_finished_reports, get_rating_sources

MAX_REPORT_COUNT = 10


class ExportLink(NamedTuple):
    label: str
    # Ends with "?" or "&", so that the template can append the format parameter.
    url_prefix: str


def image_set_downloads(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    is_owner = image_set.project.get_role(request.user) == Role.OWNER
    scorings = image_set.scorings.select_related("job", "checkpoint", "table").order_by("-pk")
    reports = get_finished_reports(image_set)[:MAX_REPORT_COUNT]
    return render_page(
        request,
        "workflow/downloads.html",
        image_set.project,
        f"Downloads of {image_set}",
        image_set=image_set,
        source_links=[
            (source, _build_source_links(source.pk, is_owner=is_owner)) for source in get_rating_sources(image_set)
        ],
        score_links=[
            _build_link(str(scoring), "download_scores", scoring.pk) for scoring in scorings if scoring.complete
        ],
        table_links=[_build_link(str(report), "download_table", report.pk) for report in reports],
    )


def _build_source_links(source_id: int, *, is_owner: bool) -> list[ExportLink]:
    links = [
        _build_link("Kept labels", "download_labels", source_id),
        _build_link("All labels", "download_labels", source_id, flag="all"),
        _build_link("Individual ratings", "download_ratings", source_id),
        _build_link("Raters", "download_raters", source_id),
    ]
    if is_owner:
        links.append(_build_link("Raters, with their real IDs", "download_raters", source_id, flag="identify"))
    return links


def _build_link(label: str, url_name: str, pk: int, flag: str = "") -> ExportLink:
    query = f"{flag}&" if flag else ""
    return ExportLink(label, f"{reverse(url_name, args=[pk])}?{query}")


def scoring_download(request: HttpRequest, scoring: Scoring) -> StreamingHttpResponse:
    if not scoring.complete:
        raise Http404("The images have not all been scored yet.")
    return build_export_response(request, build_scores_export(scoring))


def report_table_download(request: HttpRequest, report: Report) -> StreamingHttpResponse:
    if report.summary is None:
        raise Http404("The report has not been generated yet.")
    return build_export_response(request, build_audit_table_export(report))
