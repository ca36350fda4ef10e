"""The endpoints that every deletable resource shares."""

from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from faceaudit.projects.models import Role
from workflow.api.decorators import detail_action
from workflow.api.viewsets import ProjectScopedViewSet
from workflow.deletion_plan import plan_deletion
from workflow.services.deletion import delete_object


class DeletionOptionsSerializer(serializers.Serializer):
    cascade = serializers.BooleanField(default=False, help_text="Required if the object has dependents.")
    confirmation = serializers.CharField(
        default="", allow_blank=True, help_text="The `confirmation` that `dependents/` returns, if it is not empty."
    )


@extend_schema_serializer(component_name="Dependents")
class DeletionPlanSerializer(serializers.Serializer):
    dependents = serializers.ListField(child=serializers.CharField(), source="describe_dependents")
    collected_ratings = serializers.IntegerField(
        source="collected_rating_count", help_text="Ratings given in a study. Only an owner may delete them."
    )
    confirmation = serializers.CharField(source="required_confirmation", allow_blank=True)


class DeletableViewSet(ProjectScopedViewSet):
    @extend_schema(parameters=[DeletionOptionsSerializer], responses={204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        """Delete the object and, with `cascade`, its dependents. This cannot be undone."""
        target = self.get_object()
        options = DeletionOptionsSerializer(data=request.query_params.dict())
        options.is_valid(raise_exception=True)
        delete_object(target, request.user, **options.validated_data)
        return Response(status=204)

    @detail_action(
        responses=DeletionPlanSerializer, methods="get", url_path="dependents", url_name="dependents", role=Role.EDITOR
    )
    def list_dependents(self, request: Request, pk: str) -> Response:
        """List what is deleted with the object."""
        return Response(DeletionPlanSerializer(plan_deletion(self.get_object())).data)
