"""The downloads of a report as HTTP responses, for both the pages and the API."""

import re
import zipfile
from collections.abc import Generator

from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.utils.text import slugify

from analysis.models import Report
from analysis.report import web_files
from analysis.selectors import read_report_file
from faceaudit.lib.responses import build_download_response, build_streaming_download_response
from faceaudit.lib.streaming import stream_zip

MAX_STEM_LENGTH = 90


def require_finished(report: Report) -> None:
    """Raise Http404 if the report has no files yet."""
    if not report.is_finished:
        raise Http404


def build_html_response(report: Report, *, include_faces: bool) -> HttpResponse:
    require_finished(report)
    content = read_report_file(report, "report.html" if include_faces else web_files.HTML_WITHOUT_FACES)
    return build_download_response(content, f"{_build_file_stem(report)}.html", "text/html; charset=utf-8")


def build_zip_response(report: Report, *, include_faces: bool) -> StreamingHttpResponse:
    """Stream a ZIP of the files in `report.files`. Without `include_faces`, no member has a face image."""
    require_finished(report)
    if include_faces:
        members = ((name, read_report_file(report, name)) for name in report.files)
    else:
        members = _iterate_files_without_faces(report)
    chunks = stream_zip(members, zipfile.ZIP_DEFLATED)
    suffix = "" if include_faces else "-without-faces"
    return build_streaming_download_response(chunks, f"{_build_file_stem(report)}{suffix}.zip", "application/zip")


def build_bundle_response(report: Report) -> HttpResponse:
    require_finished(report)
    content = read_report_file(report, "bundle.zip")
    return build_download_response(content, f"{_build_file_stem(report)}-bundle.zip", "application/zip")


def _build_file_stem(report: Report) -> str:
    """Return a name such as "report-3-audit-of-siglip-on-london", which tells downloads apart."""
    return slugify(re.sub(r"[/@.:]", " ", report.title))[:MAX_STEM_LENGTH].rstrip("-")


def _iterate_files_without_faces(report: Report) -> Generator[tuple[str, bytes]]:
    names = [name for name in report.files if name != "files.txt" and not web_files.is_face_figure(name)]
    for name in names:
        yield name, read_report_file(report, web_files.HTML_WITHOUT_FACES if name == "report.html" else name)
    yield "files.txt", "\n".join(names).encode()
