"""Decorators that declare a view set's extra action together with its OpenAPI schema."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action

from faceaudit.tables.exports import EXPORT_FORMATS

PAGINATED_ROWS_SCHEMA = inline_serializer(
    "Rows",
    {
        "count": serializers.IntegerField(),
        "next": serializers.URLField(allow_null=True),
        "previous": serializers.URLField(allow_null=True),
        "results": serializers.ListField(child=serializers.DictField()),
    },
)


def detail_action(request: Any = None, responses: Any = None, methods: str = "post", **options: Any) -> Callable:
    """Declare an action on one object.

    `request` and `responses` go to `extend_schema`; the default response is the view set's serializer. `methods` is
    a space-separated list of HTTP methods. `options` go to DRF's `action`, and may include the required `role`.
    """
    schema_options = {"request": request}
    if responses:
        schema_options["responses"] = responses
    return _build_decorator(schema_options, methods=methods.split(), **options)


def download_action(*flags: str, formats: bool = True, **options: Any) -> Callable:
    """Declare a GET action that returns a file. `flags` name boolean query parameters; `formats` adds `?format=`."""
    parameters = [OpenApiParameter(flag, bool) for flag in flags]
    if formats:
        parameters.append(OpenApiParameter("format", enum=list(EXPORT_FORMATS), default="csv"))
    responses = {(200, "application/octet-stream"): OpenApiTypes.BINARY}
    return _build_decorator({"parameters": parameters, "responses": responses}, **options)


def paginated_action(*parameters: OpenApiParameter, **options: Any) -> Callable:
    """Declare a GET action that returns one page of a data frame's rows."""
    page_parameters = [OpenApiParameter(name, int) for name in ("page", "page_size")]
    return _build_decorator(
        {"parameters": [*parameters, *page_parameters], "responses": PAGINATED_ROWS_SCHEMA}, **options
    )


def _build_decorator(schema_options: dict[str, Any], **action_options: Any) -> Callable:
    def decorate_method(method: Callable) -> Callable:
        routed_method = action(detail=True, **action_options)(method)
        return extend_schema(**schema_options)(routed_method)

    return decorate_method
