"""REST endpoints for image imports, image sets and images."""

from pathlib import Path
from typing import Any

from django.http import HttpResponse
from django_filters import BooleanFilter, CharFilter
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_serializer
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from faceaudit.exceptions import InputError
from faceaudit.images.models import Image, ImageImport, ImageSet, SkippedFile
from faceaudit.images.processing.cropping import FRAMINGS, Crop
from faceaudit.images.renditions import RENDITION_SIZES
from faceaudit.images.responses import build_rendition_response
from faceaudit.images.selectors import get_cached_crops_dataframe
from faceaudit.images.services.crops import set_crop_override, validate_framing
from faceaudit.images.services.uploads import (
    add_uploaded_files,
    create_directory_import,
    create_upload,
    delete_upload_parts,
    start_import,
)
from faceaudit.projects.models import Project
from faceaudit.projects.permissions import require_server_path_access
from workflow.api.decorators import detail_action, download_action, paginated_action
from workflow.api.filters import RelatedIdFilterSet
from workflow.api.serializers import EditableRelatedField, ProjectScopedSerializer
from workflow.api.views.deletion import DeletableViewSet, DeletionOptionsSerializer
from workflow.api.viewsets import ProjectScopedViewSet
from workflow.services.deletion import replace_image


@extend_schema_serializer(component_name="Import")
class ImageImportSerializer(ProjectScopedSerializer):
    class Meta:
        model = ImageImport
        fields = ["id", "project", "image_set", "in_place", "job", "created"]


@extend_schema_serializer(component_name="MoreFiles")
class UploadFilesSerializer(serializers.Serializer):
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True), default=list, help_text="Up to 100 images or ZIP files."
    )
    paths = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="The relative path of each file, with its directories."
    )
    more = serializers.BooleanField(default=False, help_text="More files will follow, so do not start the import yet.")
    image_set = EditableRelatedField(
        queryset=ImageSet.objects.all(), default=None, help_text="The set to add to. Read from the last request."
    )
    name = serializers.CharField(default="", help_text="The name of a new set. Read from the last request.")


@extend_schema_serializer(component_name="NewImport")
class ImageImportCreateSerializer(UploadFilesSerializer):
    project = EditableRelatedField(queryset=Project.objects.all())
    folder = serializers.CharField(
        default="", help_text="A directory or ZIP file on the server, instead of files. For administrators only."
    )
    in_place = serializers.BooleanField(default=False, help_text="Read the directory's files without copying them.")


class ImageImportViewSet(ProjectScopedViewSet):
    """Imports of uploaded files, or of a directory on the server, into an image set."""

    queryset = ImageImport.objects.all()
    serializer_class = ImageImportSerializer
    filterset_fields = ["project", "image_set"]

    @extend_schema(request=ImageImportCreateSerializer)
    def create(self, request: Request) -> Response:
        data = self.get_validated_data(ImageImportCreateSerializer)
        if data["folder"]:
            require_server_path_access(request.user)
            image_import = create_directory_import(data["project"], Path(data["folder"]), in_place=data["in_place"])
        else:
            image_import = create_upload(data["project"])
        try:
            _continue_import(image_import, data)
        except InputError:
            # The client does not learn the import's ID, so it could neither continue nor delete it.
            delete_upload_parts(image_import)
            image_import.delete()
            raise
        return self.build_detail_response(image_import, status.HTTP_201_CREATED)

    @detail_action(UploadFilesSerializer)
    def files(self, request: Request, pk: str) -> Response:
        image_import = self.get_object()
        _continue_import(image_import, self.get_validated_data(UploadFilesSerializer))
        return self.build_detail_response(image_import)


def _continue_import(image_import: ImageImport, data: dict[str, Any]) -> None:
    """Apply the validated fields of `UploadFilesSerializer`."""
    if data["files"]:
        add_uploaded_files(image_import, data["files"], data["paths"])
    if not data["more"]:
        start_import(image_import, data["image_set"], data["name"])


@extend_schema_serializer(component_name="Set")
class ImageSetSerializer(ProjectScopedSerializer):
    class Meta:
        model = ImageSet
        fields = ["id", "project", "name", "complete", "has_files", "simulated", "created", "changed"]


@extend_schema_serializer(component_name="Skipped")
class SkippedFileSerializer(serializers.ModelSerializer):
    class Meta:
        model = SkippedFile
        fields = ["path", "reason"]


class ImageSetViewSet(DeletableViewSet):
    """Image sets, with their skipped files and crops."""

    queryset = ImageSet.objects.filter(staging_for=None)
    serializer_class = ImageSetSerializer
    filterset_fields = ["project", "name", "complete"]

    @detail_action(responses=SkippedFileSerializer(many=True), methods="get", filter_backends=[])
    def skipped(self, request: Request, pk: str) -> Response:
        skipped_files = self.paginate_queryset(self.get_object().skipped_files.all())
        return self.get_paginated_response(SkippedFileSerializer(skipped_files, many=True).data)

    @paginated_action(OpenApiParameter("framing", enum=list(FRAMINGS), required=True))
    def crops(self, request: Request, pk: str) -> Response:
        """Each image's crop, and the number of faces that were detected in it when it was scored."""
        image_set = self.get_object()
        framing = request.query_params.get("framing", "")
        validate_framing(framing)
        return self.build_dataframe_response(get_cached_crops_dataframe(image_set, framing))


class ImageSerializer(ProjectScopedSerializer):
    class Meta:
        model = Image
        fields = ["id", "image_set", "path", "sha256", "width", "height", "duplicate_group"]


class ImageFilterSet(RelatedIdFilterSet):
    search = CharFilter("path", "icontains")
    duplicate = BooleanFilter("duplicate_group", "isnull", exclude=True)

    class Meta:
        model = Image
        fields = ["image_set", "path", "sha256"]


@extend_schema_serializer(component_name="Correction")
class CropOverrideSerializer(serializers.Serializer):
    framing = serializers.ChoiceField(list(FRAMINGS))
    crop = serializers.RegexField(
        r"^-?\d{1,9},-?\d{1,9},\d{1,9}(,-?\d{1,3}(\.\d+)?)?$",
        allow_null=True,
        help_text="left,top,side in pixels, and optionally a clockwise angle in degrees. "
        "Null restores the automatic crop.",
    )


@extend_schema_serializer(component_name="Replacement")
class ImageReplacementSerializer(DeletionOptionsSerializer):
    file = serializers.FileField()


class ImageViewSet(DeletableViewSet):
    """The images of all sets."""

    queryset = Image.objects.filter(image_set__staging_for=None)
    serializer_class = ImageSerializer
    filterset_class = ImageFilterSet

    @download_action(formats=False, url_path="picture", url_name="picture")
    def download_rendition(self, request: Request, pk: str) -> HttpResponse:
        """A JPEG of the uncropped image, as raters see it."""
        return build_rendition_response(self.get_object(), max(RENDITION_SIZES))

    @detail_action(CropOverrideSerializer, methods="put")
    def crop(self, request: Request, pk: str) -> Response:
        """Override the crop. The image is scored again, and a new report is generated."""
        image = self.get_object()
        data = self.get_validated_data(CropOverrideSerializer)
        crop = None if data["crop"] is None else Crop.parse(data["crop"])
        set_crop_override(image, data["framing"], crop)
        return self.build_detail_response(image)

    @detail_action(ImageReplacementSerializer, methods="put", url_path="file", url_name="file")
    def replace_file(self, request: Request, pk: str) -> Response:
        """Replace the image's content. Its path and table rows stay, and its `dependents` are deleted."""
        image = self.get_object()
        replace_image(image, user=request.user, **self.get_validated_data(ImageReplacementSerializer))
        return self.build_detail_response(image)
