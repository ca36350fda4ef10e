"""API endpoints for who may take part in a Prolific study: screeners, filter sets and earlier raters."""

from typing import Any, cast

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.prolific import filters
from annotation.prolific.services import screeners as screener_services
from workflow.api.decorators import detail_action
from workflow.api.viewsets import ProjectScopedViewSet


class ScreenerSerializer(serializers.Serializer):
    """A filter in Prolific's format. `weightings` sets quotas."""

    filter_id = serializers.CharField()
    selected_values = serializers.ListField(child=serializers.CharField(), required=False)
    selected_range = serializers.DictField(required=False, help_text="With the keys `lower` and `upper`.")
    weightings = serializers.DictField(required=False)


class AudienceUpdateSerializer(serializers.Serializer):
    screeners = ScreenerSerializer(many=True, required=False, help_text="Replaces every screener.")
    filter_set = serializers.CharField(required=False, help_text="The ID of a saved set that replaces the screeners.")
    exclude_earlier_raters = serializers.BooleanField(allow_null=True, default=None)

    def validate(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "screeners" in attributes and "filter_set" in attributes:
            raise serializers.ValidationError("Give either screeners or filter_set.")
        return attributes


class FilterSetCreateSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=screener_services.MAX_FILTER_SET_NAME_LENGTH)


# Adds actions to the view set of Prolific studies.
class ScreenersMixin:
    @detail_action(AudienceUpdateSerializer, OpenApiTypes.OBJECT, methods="get patch")
    def screeners(self, request: Request, pk: str) -> Response:
        """Read or change a draft's screeners. `eligible` is the number of people who pass them; 0 means under 25."""
        viewset = cast(ProjectScopedViewSet, self)
        study = viewset.get_object()
        if request.method == "PATCH":
            changes = viewset.get_validated_data(AudienceUpdateSerializer)
            if "screeners" in changes:
                screener_services.replace_screeners(
                    screener_services.fetch_audience(study), changes["screeners"], request.user
                )
            if "filter_set" in changes:
                screener_services.apply_filter_set(
                    screener_services.fetch_audience(study), changes["filter_set"], request.user
                )
            if (is_enabled := changes["exclude_earlier_raters"]) is not None:
                audience = screener_services.fetch_audience(study)
                screener_services.set_earlier_rater_exclusion(audience, is_enabled=is_enabled, user=request.user)
        audience = screener_services.fetch_audience(study)
        return Response(
            {
                "screeners": audience.screeners,
                "eligible": screener_services.count_eligible_participants(audience),
                "exclude_earlier_raters": audience.recruitment.excludes_earlier_raters,
                "excluded_raters": screener_services.count_excluded_raters(audience),
            }
        )

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True, url_path="filters", url_name="filters")
    def list_filters(self, request: Request, pk: str) -> Response:
        """List Prolific's definitions of the screeners that the study can have."""
        catalogue = screener_services.fetch_audience(cast(ProjectScopedViewSet, self).get_object()).catalogue
        return Response({"results": filters.remove_blocklists(list(catalogue.values()))})

    @detail_action(FilterSetCreateSerializer, OpenApiTypes.OBJECT, methods="get post", url_path="filter-sets")
    def filter_sets(self, request: Request, pk: str) -> Response:
        """List the workspace's filter sets, or save the study's screeners as one."""
        viewset = cast(ProjectScopedViewSet, self)
        audience = screener_services.fetch_audience(viewset.get_object())
        if request.method == "POST":
            name = viewset.get_validated_data(FilterSetCreateSerializer)["name"]
            screener_services.save_filter_set(audience, name, request.user)
        filter_sets = screener_services.list_filter_sets(audience)
        return Response({"results": [{"id": entry["id"], "name": entry.get("name")} for entry in filter_sets]})
