"""Query-string filters for the API's list endpoints."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django_filters import NumberFilter
from django_filters import rest_framework as filters

from faceaudit.exceptions import InputError


class IdFilter(NumberFilter):
    # `NumberFilter` parses a decimal, so that 1.5 would match the ID 1.
    field_class = forms.IntegerField


class RelatedIdFilterSet(filters.FilterSet):
    """Filters a relation by plain ID. Validating the ID would reveal whether it exists in another user's project."""

    @classmethod
    def filter_for_lookup(cls, field: Any, lookup_type: str) -> tuple[Any, dict[str, Any]]:
        if field.is_relation and lookup_type == "exact":
            return IdFilter, {}
        return super().filter_for_lookup(field, lookup_type)


class StrictFilterBackend(filters.DjangoFilterBackend):
    """Rejects unknown query parameters: a misspelt filter would otherwise silently match every row."""

    filterset_base = RelatedIdFilterSet

    def filter_queryset(self, request: Any, queryset: QuerySet, view: Any) -> QuerySet:
        if view.action != "list":
            return queryset
        filter_names = getattr(self.get_filterset_class(view, queryset), "base_filters", ())
        valid_names = {"page", "page_size", *filter_names}
        unknown_names = set(request.query_params) - valid_names
        if unknown_names:
            raise InputError(
                f"There is no filter {min(unknown_names)}. The valid parameters are {', '.join(sorted(valid_names))}."
            )
        return super().filter_queryset(request, queryset, view)
