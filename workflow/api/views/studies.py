"""The `/api/studies/` resource."""

from dataclasses import asdict

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.forms.studies import StudyForm
from annotation.models import Study
from annotation.question_format import QuestionSerializer
from annotation.question_templates import QUESTION_TEMPLATES
from annotation.questions import MAX_QUESTIONS, Question
from annotation.recruitment import build_entry_path
from annotation.selectors.progress import get_rater_summary, get_study_progress
from annotation.services.questions import set_questions
from annotation.services.studies import create_study, set_study_state, update_study
from annotation.services.study_files import copy_study, import_design, serialize_design, set_initial_questions
from annotation.simulation.services import start_simulation
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.projects.shortcuts import get_public_url
from workflow.api.decorators import detail_action
from workflow.api.serializers import EditableRelatedField, ProjectScopedSerializer
from workflow.api.views.prolific import StudyDemographicsMixin
from workflow.api.views.texts import StudyTextsMixin
from workflow.api.viewsets import ProjectScopedViewSet

READ_ONLY_FIELDS = ["id", "state", "simulated", "rehearsal_of", "job", "questions", "texts", "created"]


class StudySerializer(ProjectScopedSerializer):
    link = serializers.SerializerMethodField()

    class Meta:
        model = Study
        fields = [*READ_ONLY_FIELDS, "image_set", *StudyForm.Meta.fields, "link"]
        read_only_fields = READ_ONLY_FIELDS
        extra_kwargs = {"name": {"required": False}}

    def get_link(self, study: Study) -> str:
        return get_public_url(self.context["request"]) + build_entry_path(study)


@extend_schema_serializer(component_name="NewStudy")
class StudyCreateSerializer(StudySerializer):
    questions = QuestionSerializer(many=True, max_length=MAX_QUESTIONS, required=False)
    template = serializers.ChoiceField(list(QUESTION_TEMPLATES), required=False, help_text="In place of questions.")

    class Meta(StudySerializer.Meta):
        fields = [*StudySerializer.Meta.fields, "template"]


@extend_schema_serializer(component_name="StudyCopy")
class StudyCopySerializer(serializers.Serializer):
    slug = serializers.SlugField(max_length=50)
    name = serializers.CharField(max_length=255, required=False)
    image_set = EditableRelatedField(queryset=ImageSet.objects.all(), required=False)
    images_per_rater = serializers.IntegerField(min_value=1, max_value=1000, required=False)


@extend_schema_serializer(component_name="StudyImport")
class StudyImportSerializer(StudyCopySerializer):
    image_set = EditableRelatedField(queryset=ImageSet.objects.all())
    design = serializers.JSONField(help_text="The response of /studies/ID/design/, or the content of a design file.")


@extend_schema_serializer(component_name="NewState")
class StudyStateSerializer(serializers.Serializer):
    state = serializers.ChoiceField(Study.State.choices)


@extend_schema_serializer(component_name="Questions")
class QuestionListSerializer(serializers.Serializer):
    questions = QuestionSerializer(many=True, max_length=MAX_QUESTIONS)


@extend_schema_serializer(component_name="Rehearsal")
class SimulationCreateSerializer(serializers.Serializer):
    raters = serializers.IntegerField(default=None, help_text="By default, until the copy is complete.")


class StudyViewSet(StudyDemographicsMixin, StudyTextsMixin, ProjectScopedViewSet):
    """A study is created as a draft. Its answers are under /ratings/, with the same ID."""

    queryset = Study.objects.all()
    serializer_class = StudySerializer
    filterset_fields = ["image_set", "slug", "state", "simulated"]

    @extend_schema(request=StudyCreateSerializer, responses={201: StudySerializer})
    def create(self, request: Request) -> Response:
        fields = self.get_validated_data(StudyCreateSerializer)
        question_data, template_key = fields.pop("questions", None), fields.pop("template", None)
        if question_data is not None and template_key:
            raise InputError("Give questions or template, not both.")
        study = Study(**fields)
        if question_data is not None:
            set_initial_questions(study, [Question(**question_fields) for question_fields in question_data])
        elif template_key:
            set_initial_questions(study, QUESTION_TEMPLATES[template_key].questions)
        return self.build_detail_response(create_study(study), 201)

    @extend_schema(request=StudyImportSerializer, responses={201: StudySerializer})
    @action(detail=False, methods=["post"], url_path="from-design")
    def from_design(self, request: Request) -> Response:
        """Create a draft from a saved design."""
        return self.build_detail_response(import_design(**self.get_validated_data(StudyImportSerializer)), 201)

    @detail_action(responses=OpenApiTypes.OBJECT, methods="get", filter_backends=[])
    def design(self, request: Request, pk: str) -> Response:
        """Return the questions, texts and settings, in the format of a design file."""
        return Response(serialize_design(self.get_object()))

    @detail_action(StudyCopySerializer, {201: StudySerializer})
    def copy(self, request: Request, pk: str) -> Response:
        """Create a draft with this study's design, and none of its raters or completion codes."""
        study = self.get_object()
        copy = copy_study(study, **self.get_validated_data(StudyCopySerializer), actor=request.user)
        return self.build_detail_response(copy, 201)

    def partial_update(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        validated_data = self.get_validated_data(StudySerializer, instance=study, partial=True)
        changes = {name: value for name, value in validated_data.items() if value != getattr(study, name)}
        for name, value in changes.items():
            setattr(study, name, value)
        update_study(study, list(changes), actor=request.user)
        return self.build_detail_response(study)

    @detail_action(StudyStateSerializer)
    def state(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        set_study_state(study, self.get_validated_data(StudyStateSerializer)["state"], actor=request.user)
        return self.build_detail_response(study)

    @detail_action(QuestionListSerializer, methods="put")
    def questions(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        question_data = self.get_validated_data(QuestionListSerializer)["questions"]
        set_questions(study, [Question(**fields) for fields in question_data], actor=request.user)
        return self.build_detail_response(study)

    @detail_action(SimulationCreateSerializer, {201: StudySerializer})
    def simulate(self, request: Request, pk: str) -> Response:
        """Run a copy of the study with simulated raters. The response is the copy."""
        study = self.get_object()
        rater_count = self.get_validated_data(SimulationCreateSerializer)["raters"]
        return self.build_detail_response(start_simulation(study, rater_count), 201)

    @detail_action(responses=OpenApiTypes.OBJECT, methods="get")
    def progress(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        return Response(asdict(get_study_progress(study)) | asdict(get_rater_summary(study)))
