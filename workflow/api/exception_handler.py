"""Converts the services' input errors, and Django's errors about a request, to 400 responses."""

from typing import Any

from django.core.exceptions import BadRequest, SuspiciousOperation, ValidationError
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from faceaudit.exceptions import InputError
from faceaudit.lib.error_messages import format_validation_error
from faceaudit.request_errors import describe_bad_request


def handle_api_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        error = exceptions.ParseError(str(error))
    elif isinstance(error, ValidationError):
        error = exceptions.ParseError(format_validation_error(error))
    elif isinstance(error, BadRequest | SuspiciousOperation):
        error = exceptions.ParseError(describe_bad_request(error))
    return exception_handler(error, context)
