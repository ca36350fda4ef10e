"""The HTTP response that downloads an `Export`."""

from django.http import Http404, HttpRequest, StreamingHttpResponse

from faceaudit.lib.responses import build_streaming_download_response
from faceaudit.tables.exports import EXPORT_FORMATS, Export


def build_export_response(request: HttpRequest, export: Export) -> StreamingHttpResponse:
    """Stream `export` in the format that the query parameter `format` names, by default CSV."""
    export_format = EXPORT_FORMATS.get(request.GET.get("format", "csv").lower())
    if export_format is None:
        raise Http404(f"The format must be one of {', '.join(EXPORT_FORMATS)}.")
    filename = export.name + export_format.suffix
    return build_streaming_download_response(export_format.stream(export), filename, export_format.content_type)
