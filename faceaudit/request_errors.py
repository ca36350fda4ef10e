"""Responses to the errors that no view handles. Under /api/ they are JSON, in the REST API's error format."""

import codecs
from typing import Any

from django.conf import settings
from django.core.exceptions import (
    BadRequest,
    DisallowedHost,
    RequestDataTooBig,
    SuspiciousOperation,
    TooManyFieldsSent,
    TooManyFilesSent,
)
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults

from faceaudit.lib.error_messages import describe_unstorable_value_error

API_PATH_PREFIX = "/api/"
# Canonical codec names. Others, such as utf-7 and hex, can decode to a lone surrogate or to no text at all.
SUPPORTED_CHARSETS = ("utf-8", "ascii", "iso8859-1", "cp1252")


class DeferredErrorRequest(WSGIRequest):
    """Stores an error from parsing the Content-Type header, which Django raises outside of its exception handling."""

    parse_error: Exception | None = None

    def __init__(self, environ: dict[str, Any]) -> None:
        try:
            super().__init__(environ)
        except (BadRequest, SuspiciousOperation, LookupError, ValueError) as error:
            # A charset parameter makes Django parse the query string at once, which can fail too.
            super().__init__(environ | {"CONTENT_TYPE": "", "QUERY_STRING": ""})
            self.parse_error = error


class InvalidInputMiddleware(MiddlewareMixin):
    """Responds with status 400 to an invalid Content-Type or charset, and to a value that the database rejects."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if parse_error := getattr(request, "parse_error", None):
            return _build_invalid_input_response(request, describe_bad_request(parse_error))
        if request.encoding and codecs.lookup(request.encoding).name not in SUPPORTED_CHARSETS:
            return _build_invalid_input_response(request, f"The charset {request.encoding} is unsupported. Use utf-8.")
        return None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        message = describe_unstorable_value_error(exception)
        return _build_invalid_input_response(request, message) if message else None


def describe_bad_request(error: Exception) -> str:
    """Return the message for an exception that Django maps to status 400. It states the limit that was exceeded."""
    match error:
        case TooManyFilesSent():
            return f"A request may contain at most {settings.DATA_UPLOAD_MAX_NUMBER_FILES:,} files."
        case TooManyFieldsSent():
            return f"A request may contain at most {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields or parameters."
        case RequestDataTooBig():
            return f"A request's body may be at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes, excluding files."
        case DisallowedHost():
            return "The Host header matches neither FACEAUDIT_PUBLIC_URL nor FACEAUDIT_ALLOWED_HOSTS."
        case _:
            return str(error) or "The request is malformed."


def handle_bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _is_api_request(request):
        return _build_api_error_response(describe_bad_request(exception), 400)
    return defaults.bad_request(request, exception)


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _is_api_request(request):
        return _build_api_error_response(f"There is no endpoint {request.path}.", 404)
    return defaults.page_not_found(request, exception)


def handle_server_error(request: HttpRequest) -> HttpResponse:
    if _is_api_request(request):
        return _build_api_error_response("Internal server error. The server's log has the details.", 500)
    return defaults.server_error(request)


def _is_api_request(request: HttpRequest) -> bool:
    return request.path_info.startswith(API_PATH_PREFIX)


def _build_api_error_response(message: str, status: int) -> JsonResponse:
    return JsonResponse({"detail": message}, status=status)


def _build_invalid_input_response(request: HttpRequest, message: str) -> JsonResponse:
    if _is_api_request(request):
        return _build_api_error_response(message, 400)
    # The error format of the rater's endpoints.
    return JsonResponse({"error": "invalid", "message": message}, status=400)
