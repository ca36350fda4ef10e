"""HTTP responses that the pages and the REST API share."""

from http import HTTPStatus

from django.http import Http404, HttpResponse

from faceaudit.images.models import Image
from faceaudit.images.originals import FileChangedError
from faceaudit.images.renditions import RENDITION_SIZES, get_or_create_rendition


def build_rendition_response(image: Image, max_side_length: int) -> HttpResponse:
    """Return the JPEG, or 410 if the original has changed. Raises `Http404` for no file or an unsupported size."""
    if not image.sha256 or max_side_length not in RENDITION_SIZES:
        raise Http404
    try:
        data = get_or_create_rendition(image.image_set.project_id, image.sha256, max_side_length)
    except FileChangedError as error:
        return HttpResponse(str(error), "text/plain", status=HTTPStatus.GONE)
    return HttpResponse(data, "image/jpeg")
