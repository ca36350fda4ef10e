"""The /api/checkpoints/ endpoints."""

from rest_framework import serializers

from scoring.models import Checkpoint
from workflow.api.serializers import ProjectScopedSerializer
from workflow.api.views.deletion import DeletableViewSet


class CheckpointSerializer(ProjectScopedSerializer):
    name = serializers.CharField(source="__str__", read_only=True)

    class Meta:
        model = Checkpoint
        fields = ["id", "project", "name", "created"]


class CheckpointViewSet(DeletableViewSet):
    """The models that have been named or uploaded for a scoring."""

    queryset = Checkpoint.objects.all()
    serializer_class = CheckpointSerializer
    filterset_fields = ["project"]
