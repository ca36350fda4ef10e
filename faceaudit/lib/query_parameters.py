"""Parsing of URL query parameters, for HTML and API views alike."""

from django.http import HttpRequest

# The empty string is the value of a bare flag, as in `?all`.
TRUE_VALUES = ("", "true", "1", "on")


def parse_boolean_parameter(request: HttpRequest, name: str) -> bool:
    """Return whether the query parameter `name` is present and one of `TRUE_VALUES`, ignoring case."""
    return request.GET.get(name, "false").lower() in TRUE_VALUES


def parse_id(text: str) -> int:
    """Return the row ID in `text`, or 0, which matches no row, unless it is an integer of at most 18 digits."""
    return int(text) if text.isdecimal() and len(text) <= 18 else 0
