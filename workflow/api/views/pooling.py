"""The actions of /api/ratings/ that pool and compare rating sources."""

from typing import Any, cast

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.models import RatingSource
from annotation.selectors.comparison import BY_SOURCE, compare_raters
from annotation.selectors.pooling import MAX_SOURCE_COUNT
from annotation.selectors.rater_groups import list_traits
from annotation.services.pooling import MAX_NAME_LENGTH, pool_sources
from faceaudit.exceptions import InputError
from workflow.api.decorators import detail_action
from workflow.api.viewsets import ProjectScopedViewSet


class SourceSelectionSerializer(serializers.Serializer):
    sources = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=10**18),
        max_length=MAX_SOURCE_COUNT,
        default=list,
        help_text="The IDs of other ratings of the same image set.",
    )
    same_raters = serializers.BooleanField(
        default=None,
        allow_null=True,
        help_text="Whether a name such as R1 in two imported files is one person. Required if there is such a name.",
    )


class ComparisonQuerySerializer(SourceSelectionSerializer):
    by = serializers.CharField(default=BY_SOURCE, help_text="source, or a key of the response of /traits/.")


class PoolSerializer(SourceSelectionSerializer):
    name = serializers.CharField(max_length=MAX_NAME_LENGTH, required=False)
    filter_question = serializers.CharField(max_length=255, required=False)
    threshold = serializers.CharField(max_length=20, required=False)
    min_answers = serializers.IntegerField(min_value=1, max_value=1000, required=False)


def _get_selected_sources(source: RatingSource, other_ids: list[int]) -> list[RatingSource]:
    other_sources = source.image_set.rating_sources.in_bulk(other_ids)
    if missing_ids := set(other_ids) - other_sources.keys():
        raise InputError(f"sources: {source.image_set} has no ratings with the ID {min(missing_ids)}.")
    return [source, *other_sources.values()]


class SourcePoolingMixin:
    @detail_action(PoolSerializer)
    def pool(self, request: Request, pk: str) -> Response:
        """Pool these ratings with others. The response is the pooled ratings, which become the set's newest."""
        viewset = cast(ProjectScopedViewSet, self)
        source = viewset.get_object()
        options = viewset.get_validated_data(PoolSerializer)
        sources = _get_selected_sources(source, options.pop("sources"))
        return viewset.build_detail_response(pool_sources(sources, **options, actor=request.user))

    @detail_action(responses=OpenApiTypes.OBJECT, methods="get", filter_backends=[])
    def traits(self, request: Request, pk: str) -> Response:
        """Return {trait: heading} for the traits by which these raters can be grouped."""
        source = cast(ProjectScopedViewSet, self).get_object()
        return Response(list_traits(source.list_members()))

    @extend_schema(parameters=[ComparisonQuerySerializer])
    @detail_action(responses=OpenApiTypes.OBJECT, methods="get", filter_backends=[])
    def comparison(self, request: Request, pk: str) -> Response:
        """Compare these ratings with others, or groups of their raters. Small groups are omitted."""
        source = cast(ProjectScopedViewSet, self).get_object()
        query = ComparisonQuerySerializer(data=request.query_params)
        query.is_valid(raise_exception=True)
        options: dict[str, Any] = dict(query.validated_data)
        comparison = compare_raters(_get_selected_sources(source, options.pop("sources")), **options)
        statistics = comparison.statistics.astype(object)
        return Response(
            {
                "groups": [{"group": group, "raters": count} for group, count in comparison.rater_counts.items()],
                "statistics": statistics.where(statistics.notna(), None).to_dict("records"),
                "simulated": comparison.simulated,
            }
        )
