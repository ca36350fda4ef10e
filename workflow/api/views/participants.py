"""The /api/raters/ endpoints."""

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.models import Participant
from annotation.services.decisions import MAX_REASON_LENGTH, RATER_ACTIONS, record_rater_decision
from workflow.api.decorators import detail_action
from workflow.api.serializers import ProjectScopedSerializer
from workflow.api.viewsets import ProjectScopedViewSet


@extend_schema_serializer(component_name="Rater")
class ParticipantSerializer(ProjectScopedSerializer):
    class Meta:
        model = Participant
        fields = ["id", "source", "pseudonym", "progress", "inclusion", "payment", "consented", "finished", "quality"]


class RaterDecisionSerializer(serializers.Serializer):
    action = serializers.ChoiceField(list(RATER_ACTIONS))
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH, default="")


class ParticipantViewSet(ProjectScopedViewSet):
    """The raters of a study or of imported ratings, by pseudonym."""

    queryset = Participant.objects.all()
    serializer_class = ParticipantSerializer
    filterset_fields = ["source", "pseudonym", "progress", "inclusion", "payment"]

    @detail_action(RaterDecisionSerializer)
    def decide(self, request: Request, pk: str) -> Response:
        """Set the rater's inclusion, progress or payment, and log the decision."""
        participant = self.get_object()
        record_rater_decision(participant, **self.get_validated_data(RaterDecisionSerializer), user=request.user)
        return self.build_detail_response(participant)
