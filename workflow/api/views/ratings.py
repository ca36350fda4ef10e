"""The /api/ratings/ endpoints."""

from django.http import Http404, StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.agreement.rule import LABEL_STATUSES
from annotation.exports import KEPT_IMAGES_FILE_NAME, NoImageFilesError, build_labels_export, stream_kept_images_zip
from annotation.models import Decision, RatingSource
from annotation.selectors.exports import get_raters_export, get_ratings_export
from annotation.selectors.labels import get_current_agreement, get_current_labels
from annotation.selectors.redaction import build_redactor
from annotation.selectors.review import redact_reasons
from annotation.services.decisions import MAX_REASON_LENGTH, record_image_decision
from annotation.services.imports import prepare_ratings_import
from annotation.services.withdrawal import withdraw_participant
from faceaudit.exceptions import InputError
from faceaudit.images.models import Image
from faceaudit.lib.query_parameters import parse_boolean_parameter
from faceaudit.lib.responses import build_streaming_download_response
from faceaudit.tables.responses import build_export_response
from workflow.api.decorators import detail_action, download_action, paginated_action
from workflow.api.serializers import EditableRelatedField, ProjectScopedSerializer
from workflow.api.views.deletion import DeletableViewSet
from workflow.api.views.imports import ImportPreviewSerializer, RatingsImportSerializer, handle_import_request
from workflow.api.views.pooling import SourcePoolingMixin

STATUS_FILTERS = [*LABEL_STATUSES, "all"]


@extend_schema_serializer(component_name="Source")
class RatingSourceSerializer(ProjectScopedSerializer):
    complete = serializers.BooleanField(read_only=True)
    members = serializers.PrimaryKeyRelatedField(many=True, read_only=True, help_text="The ratings that these pool.")

    class Meta:
        model = RatingSource
        fields = [
            *("id", "image_set", "name", "complete", "simulated", "questions"),
            *("filter_question", "threshold", "min_answers", "merges", "group_rules"),
            *("unmatched", "revision", "created", "members"),
        ]


@extend_schema_serializer(component_name="NewRatings")
class RatingSourceCreateSerializer(RatingsImportSerializer):
    faces = serializers.FileField(
        default=None, help_text="A table that maps a survey's faces to images, with the columns face and image."
    )


class DecisionSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username", allow_null=True)

    class Meta:
        model = Decision
        fields = ["image", "participant", "action", "reason", "user", "created"]


class ImageDecisionSerializer(serializers.Serializer):
    image = EditableRelatedField(queryset=Image.objects.all())
    remove = serializers.BooleanField(default=True, help_text="False restores the image.")
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH)


class WithdrawalSerializer(serializers.Serializer):
    identifier = serializers.CharField(help_text="The participant's platform ID, or their name in an imported file.")
    everywhere = serializers.BooleanField(default=True, help_text="Also withdraw them from your other studies.")


class RatingSourceViewSet(SourcePoolingMixin, DeletableViewSet):
    """The ratings of an image set, from an imported file or from a study. A study's ratings have the study's ID."""

    queryset = RatingSource.objects.filter(importing=False).select_related("study").prefetch_related("members")
    serializer_class = RatingSourceSerializer
    filterset_fields = ["image_set", "simulated"]

    @extend_schema(
        request=RatingSourceCreateSerializer, responses={201: RatingSourceSerializer, 200: ImportPreviewSerializer}
    )
    def create(self, request: Request) -> Response:
        return handle_import_request(self, RatingSourceCreateSerializer, prepare_ratings_import)

    @paginated_action(OpenApiParameter("status", enum=STATUS_FILTERS, default="kept"))
    def labels(self, request: Request, pk: str) -> Response:
        source = self.get_object()
        status = request.query_params.get("status", "kept")
        if status not in STATUS_FILTERS:
            raise InputError(f"status must be all, or one of {', '.join(LABEL_STATUSES)}.")
        labels = get_current_labels(source)
        if status != "all":
            labels = labels[labels["status"] == status]
        if source.simulated:
            labels = labels.assign(simulated=True)
        return self.build_dataframe_response(labels)

    @paginated_action()
    def agreement(self, request: Request, pk: str) -> Response:
        return self.build_dataframe_response(get_current_agreement(self.get_object()).set_index("question"))

    @detail_action(responses=DecisionSerializer(many=True), methods="get", filter_backends=[])
    def decisions(self, request: Request, pk: str) -> Response:
        """List the decisions on images and raters. For a viewer, raters' IDs in the reasons are hidden."""
        source = self.get_object()
        page = self.paginate_queryset(source.decisions.select_related("user").order_by("pk"))
        decisions = redact_reasons(page, build_redactor(source.image_set.project, request.user))
        return self.get_paginated_response(DecisionSerializer(decisions, many=True).data)

    @detail_action(ImageDecisionSerializer)
    def review(self, request: Request, pk: str) -> Response:
        """Remove an image from the labels, or restore it."""
        source = self.get_object()
        record_image_decision(source, **self.get_validated_data(ImageDecisionSerializer), user=request.user)
        return self.build_detail_response(source)

    @detail_action(WithdrawalSerializer)
    def withdraw(self, request: Request, pk: str) -> Response:
        """Erase a participant's answers and identifiers. This cannot be undone."""
        source = self.get_object()
        withdraw_participant(source, **self.get_validated_data(WithdrawalSerializer), user=request.user)
        return self.build_detail_response(source)

    @download_action("identify", url_path="export/ratings")
    def export_ratings(self, request: Request, pk: str) -> StreamingHttpResponse:
        identify = parse_boolean_parameter(request, "identify")
        return build_export_response(request, get_ratings_export(self.get_object(), request.user, identify=identify))

    @download_action("all", url_path="export/labels")
    def export_labels(self, request: Request, pk: str) -> StreamingHttpResponse:
        kept_only = not parse_boolean_parameter(request, "all")
        return build_export_response(request, build_labels_export(self.get_object(), kept_only=kept_only))

    @download_action("identify", url_path="export/raters")
    def export_raters(self, request: Request, pk: str) -> StreamingHttpResponse:
        identify = parse_boolean_parameter(request, "identify")
        return build_export_response(request, get_raters_export(self.get_object(), request.user, identify=identify))

    @download_action(formats=False, url_path="export/images")
    def export_images(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Download a ZIP file of the kept images."""
        try:
            chunks = stream_kept_images_zip(self.get_object())
        except NoImageFilesError as error:
            raise Http404(str(error)) from None
        return build_streaming_download_response(chunks, KEPT_IMAGES_FILE_NAME, "application/zip")
