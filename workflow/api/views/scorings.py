"""API views for scorings and their scores."""

from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from faceaudit.images.models import ImageSet
from faceaudit.images.processing.cropping import SCORING_FRAMINGS
from faceaudit.tables.responses import build_export_response
from scoring.backends.options import DEFAULT_REFERENCE_PROMPT
from scoring.backends.stylegan import catalogue
from scoring.exports import build_scores_export, get_exported_scores
from scoring.models import Scoring
from scoring.services import submit_scoring
from workflow.api.decorators import download_action, paginated_action
from workflow.api.serializers import EditableRelatedField, ProjectScopedSerializer
from workflow.api.views.deletion import DeletableViewSet


class OutcomeSerializer(serializers.Serializer):
    name = serializers.CharField()
    unit = serializers.CharField()
    higher_means = serializers.CharField()


class ScoringSerializer(ProjectScopedSerializer):
    name = serializers.CharField(source="__str__", read_only=True)
    complete = serializers.BooleanField(read_only=True)
    untrained = serializers.BooleanField(read_only=True)
    outcomes = OutcomeSerializer(source="description.outcomes", many=True, read_only=True)

    class Meta:
        model = Scoring
        fields = [
            *("id", "image_set", "name", "untrained", "input_range", "framing", "padding", "options", "outcomes"),
            *("table", "job", "complete", "created"),
        ]


@extend_schema_serializer(component_name="NewScoring")
class ScoringCreateSerializer(serializers.Serializer):
    image_set = EditableRelatedField(queryset=ImageSet.objects.all())
    model = serializers.CharField(
        default=None,
        max_length=300,
        help_text="hf:ORG/NAME[@REVISION], plugin:NAME, or one of "
        f"{', '.join([*catalogue.OFFICIAL, *catalogue.CONTROLS])}.",
    )
    checkpoint = serializers.FileField(default=None, help_text="A StyleGAN checkpoint, instead of a model's name.")
    prompts = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="For an image-text model: TEXT or NAME=TEXT."
    )
    reference_prompt = serializers.CharField(
        default="",
        help_text=f"Subtracted from each prompt's similarity; none disables it. Default: {DEFAULT_REFERENCE_PROMPT}.",
    )
    labels = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="For an image classifier or an object detector."
    )
    accept_licence = serializers.BooleanField(default=False, help_text=catalogue.LICENCE_NOTICE.rstrip(":"))
    input_range = serializers.ChoiceField(list(catalogue.INPUT_RANGES), default="trained", help_text="For StyleGAN.")
    framing = serializers.ChoiceField(
        list(SCORING_FRAMINGS), default=None, help_text="Default: the model's default framing."
    )


class ScoringViewSet(DeletableViewSet):
    """An image set's scores from one model. Repeating a request returns the existing scoring."""

    queryset = Scoring.objects.select_related("job", "checkpoint", "scorer", "table", "image_set")
    serializer_class = ScoringSerializer
    filterset_fields = ["image_set", "table"]

    @extend_schema(request=ScoringCreateSerializer, responses={201: ScoringSerializer})
    def create(self, request: Request) -> Response:
        scoring = submit_scoring(**self.get_validated_data(ScoringCreateSerializer))
        return self.build_detail_response(scoring, 201)

    @paginated_action(url_path="scores", url_name="scores")
    def list_scores(self, request: Request, pk: str) -> Response:
        """List the scores, one row per image."""
        return self.build_dataframe_response(get_exported_scores(self.get_object()))

    @download_action(url_path="export", url_name="export")
    def export_scores(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Download the scores as a file."""
        return build_export_response(request, build_scores_export(self.get_object()))
