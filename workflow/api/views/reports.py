"""The API of reports."""

import math
from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.exports import build_audit_table_export
from analysis.models import Report, SetSources
from analysis.options import DEFAULT_PROBE_IMAGES, MIN_PROBE_IMAGES, OPTION_SPECS, build_options, get_option_default
from analysis.report.power_analysis_text import build_study_plan
from analysis.responses import build_bundle_response, build_html_response, build_zip_response
from analysis.selectors import (
    get_default_options,
    get_default_rating_source,
    get_default_set_sources,
    get_default_table,
)
from analysis.services.reports import (
    create_extremes_study,
    request_probes,
    request_report,
    request_report_without_scores,
)
from analysis.stats.power_analysis import PowerTarget
from annotation.forms.studies import StudyForm
from annotation.models import RatingSource, Study
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.tables.models import ImageTable
from faceaudit.tables.responses import build_export_response
from scoring.models import Scoring
from workflow.api.decorators import detail_action, download_action
from workflow.api.serializers import EditableRelatedField, ProjectScopedSerializer
from workflow.api.views.deletion import DeletableViewSet
from workflow.api.views.studies import StudySerializer


class ReportSerializer(ProjectScopedSerializer):
    outdated = serializers.BooleanField(read_only=True)

    class Meta:
        model = Report
        fields = [
            *("id", "scoring", "table", "source", "other_set", "other_table", "other_source"),
            *("options", "job", "outdated", "summary", "files", "created"),
        ]


@extend_schema_serializer(component_name="NewReport")
class ReportCreateSerializer(serializers.Serializer):
    scoring = EditableRelatedField(
        queryset=Scoring.objects.all(), required=False, help_text="Omit it to audit `outcomes` of `table` or `ratings`."
    )
    table = EditableRelatedField(
        queryset=ImageTable.objects.all(), required=False, allow_null=True, help_text="Default: the newest."
    )
    ratings = EditableRelatedField(
        queryset=RatingSource.objects.all(), required=False, allow_null=True, help_text="Default: the newest."
    )
    other_set = EditableRelatedField(
        queryset=ImageSet.objects.all(),
        required=False,
        allow_null=True,
        help_text="A second set of the project, whose make-up is compared with the scored set's. It needs no scores.",
    )
    other_table = EditableRelatedField(
        queryset=ImageTable.objects.all(), required=False, allow_null=True, help_text="Default: other_set's newest."
    )
    other_ratings = EditableRelatedField(
        queryset=RatingSource.objects.all(), required=False, allow_null=True, help_text="Default: other_set's newest."
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {name: _build_option_field(name) for name in OPTION_SPECS}


class ProbesSerializer(serializers.Serializer):
    images = serializers.IntegerField(
        default=DEFAULT_PROBE_IMAGES, min_value=MIN_PROBE_IMAGES, help_text="The size of the sample."
    )


@extend_schema_serializer(component_name="Goal")
class PowerTargetSerializer(serializers.Serializer):
    gap = serializers.FloatField(required=False, help_text="In SDs of the score.")
    power = serializers.FloatField(required=False)
    hourly_pay = serializers.FloatField(required=False)
    seconds_a_face = serializers.FloatField(required=False)


@extend_schema_serializer(component_name="ExtremesStudy")
class ExtremesStudySerializer(StudySerializer):
    size = serializers.IntegerField(min_value=0, default=0, help_text="Images at each extreme. 0 selects the default.")
    outcome = serializers.CharField(default="", help_text="The outcome's name. Default: the first.")

    class Meta(StudySerializer.Meta):
        fields = [*StudyForm.Meta.fields, "size", "outcome"]


class ReportViewSet(DeletableViewSet):
    """A report is created automatically once scores and ratings are complete. Create one to use other options."""

    queryset = Report.objects.select_related(
        "source", "extremes_source", "scoring__image_set", "other_set", "other_table", "other_source"
    )
    serializer_class = ReportSerializer
    filterset_fields = ["scoring", "source", "table"]

    @extend_schema(request=ReportCreateSerializer, responses={201: ReportSerializer})
    def create(self, request: Request) -> Response:
        data = self.get_validated_data(ReportCreateSerializer)
        scoring = data.get("scoring")
        owner = scoring or data.get("table") or data.get("ratings")
        if owner is None:
            raise serializers.ValidationError({"scoring": ["Give a scoring, or a table or ratings with outcomes."]})
        table = data.get("table", get_default_table(scoring) if scoring else owner.image_set.newest_table)
        source = data.get("ratings", get_default_rating_source(owner.image_set))
        if "faces" not in request.data:
            data["faces"] = get_default_options(owner.image_set).faces
        options, other = build_options(data), _parse_other_set(data)
        if scoring:
            report = request_report(scoring, table, source, options, other=other)
        else:
            report = request_report_without_scores(table, source, options, other=other)
        return self.build_detail_response(report, 201)

    @detail_action(ProbesSerializer, {201: ReportSerializer})
    def probes(self, request: Request, pk: str) -> Response:
        """Create a report with the same options, which first scores a sample again under each perturbation."""
        report = self.get_object()
        image_count = self.get_validated_data(ProbesSerializer)["images"]
        return self.build_detail_response(request_probes(report, image_count), 201)

    @detail_action(PowerTargetSerializer, OpenApiTypes.OBJECT)
    def plan(self, request: Request, pk: str) -> Response:
        """Compute the images, raters and pay that are needed to detect a gap, with this report as the pilot."""
        report = self.get_object()
        plan = build_study_plan(report.summary, PowerTarget(**self.get_validated_data(PowerTargetSerializer)))
        # JSON has no NaN.
        numbers = {name: value if math.isfinite(value) else None for name, value in plan.recommended._asdict().items()}
        return Response({"reading": plan.summary, "assumptions": plan.assumptions, **numbers})

    @detail_action(ExtremesStudySerializer, {201: StudySerializer})
    def extremes(self, request: Request, pk: str) -> Response:
        """Create a study of the highest and lowest scored images."""
        report = self.get_object()
        study_fields = self.get_validated_data(ExtremesStudySerializer)
        size = study_fields.pop("size")
        outcome_name = study_fields.pop("outcome")
        study = create_extremes_study(report, Study(**study_fields), size, outcome_name)
        return Response(StudySerializer(study, context=self.get_serializer_context()).data, 201)

    @download_action("no-faces", formats=False)
    def html(self, request: Request, pk: str) -> HttpResponse:
        """Download the report as one HTML file."""
        return build_html_response(self.get_object(), include_faces="no-faces" not in request.query_params)

    @download_action("no-faces", formats=False)
    def zip(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Download every file of the report: tables, figures and the replication bundle."""
        return build_zip_response(self.get_object(), include_faces="no-faces" not in request.query_params)

    @download_action(formats=False)
    def bundle(self, request: Request, pk: str) -> HttpResponse:
        """Download the replication bundle."""
        return build_bundle_response(self.get_object())

    @download_action()
    def export(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Download the audit table."""
        return build_export_response(request, build_audit_table_export(self.get_object()))


def _parse_other_set(data: dict[str, Any]) -> SetSources | None:
    if data.get("other_set"):
        image_set, table, source = get_default_set_sources(data["other_set"])
        return SetSources(image_set, data.get("other_table", table), data.get("other_ratings", source))
    if data.get("other_table") or data.get("other_ratings"):
        raise InputError("other_table and other_ratings need other_set.")
    return None


def _build_option_field(name: str) -> serializers.Field:
    """Return the serializer field of a report option. It parses the type, and `AnalysisOptions` checks the limits."""
    spec, default = OPTION_SPECS[name], get_option_default(name)
    arguments: dict[str, Any] = {"required": False, "help_text": f"{spec.label}. {spec.help_text}"}
    match default:
        case bool():
            # Without a default, a boolean that form data omits would be parsed as false.
            return serializers.BooleanField(default=default, **arguments)
        case int():
            return serializers.IntegerField(**arguments)
        case list():
            return serializers.ListField(child=serializers.CharField(), **arguments)
        case dict():
            return serializers.DictField(child=serializers.CharField(), **arguments)
        case _ if spec.choices:
            # With a help text, the OpenAPI schema would wrap the enum's reference in `allOf`.
            return serializers.ChoiceField(list(spec.choices), required=False)
        case _:
            return serializers.CharField(allow_blank=True, **arguments)
