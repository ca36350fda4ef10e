"""Downloads of a rating source's ratings, labels, raters and kept images."""

from django.http import Http404, HttpRequest, StreamingHttpResponse

from annotation.exports import KEPT_IMAGES_FILE_NAME, NoImageFilesError, build_labels_export, stream_kept_images_zip
from annotation.models import RatingSource
from annotation.selectors.exports import get_raters_export, get_ratings_export
from faceaudit.lib.query_parameters import parse_boolean_parameter
from faceaudit.lib.responses import build_streaming_download_response
from faceaudit.tables.responses import build_export_response


def ratings_download(request: HttpRequest, source: RatingSource) -> StreamingHttpResponse:
    identify = parse_boolean_parameter(request, "identify")
    return build_export_response(request, get_ratings_export(source, request.user, identify=identify))


def labels_download(request: HttpRequest, source: RatingSource) -> StreamingHttpResponse:
    kept_only = not parse_boolean_parameter(request, "all")
    return build_export_response(request, build_labels_export(source, kept_only=kept_only))


def raters_download(request: HttpRequest, source: RatingSource) -> StreamingHttpResponse:
    identify = parse_boolean_parameter(request, "identify")
    return build_export_response(request, get_raters_export(source, request.user, identify=identify))


def kept_images_download(request: HttpRequest, source: RatingSource) -> StreamingHttpResponse:
    try:
        chunks = stream_kept_images_zip(source)
    except NoImageFilesError as error:
        raise Http404(str(error)) from None
    return build_streaming_download_response(chunks, KEPT_IMAGES_FILE_NAME, "application/zip")
