"""HTTP responses that a browser saves as a file."""

from collections.abc import Iterator

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header


class DownloadResponseBase(HttpResponseBase):
    """An attachment. The audit log records every response of this type under its `filename`."""

    filename: str

    def set_filename(self, filename: str) -> None:
        self.filename = filename
        self["Content-Disposition"] = str(content_disposition_header(as_attachment=True, filename=filename))


class DownloadResponse(DownloadResponseBase, HttpResponse):
    pass


class StreamingDownloadResponse(DownloadResponseBase, StreamingHttpResponse):
    pass


def build_download_response(data: bytes, filename: str, content_type: str) -> DownloadResponse:
    response = DownloadResponse(data, content_type=content_type)
    response.set_filename(filename)
    return response


def build_streaming_download_response(
    chunks: Iterator[bytes], filename: str, content_type: str
) -> StreamingDownloadResponse:
    response = StreamingDownloadResponse(chunks, content_type=content_type)
    response.set_filename(filename)
    return response
