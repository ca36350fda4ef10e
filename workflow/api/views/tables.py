"""The /api/tables/ endpoints."""

from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.services.path_fields import MAX_PATTERN_LENGTH
from analysis.services.table_import import prepare_path_fields_import, prepare_table_upload
from faceaudit.tables.models import ImageTable, LabelSource
from faceaudit.tables.selectors import get_table_dataframe
from workflow.api.decorators import paginated_action
from workflow.api.serializers import ProjectScopedSerializer
from workflow.api.views.deletion import DeletableViewSet
from workflow.api.views.imports import (
    FileImportSerializer,
    ImportPreviewSerializer,
    ImportSerializer,
    handle_import_request,
)


@extend_schema_serializer(component_name="Table")
class ImageTableSerializer(ProjectScopedSerializer):
    class Meta:
        model = ImageTable
        fields = [
            *("id", "image_set", "name", "sha256", "columns", "merges", "unmatched", "created"),
            *("label_source", "score_name", "higher_means"),
        ]


@extend_schema_serializer(component_name="TableCreate")
class ImageTableCreateSerializer(FileImportSerializer):
    file_pattern = serializers.CharField(
        max_length=MAX_PATTERN_LENGTH, default="", allow_blank=True, help_text="Such as {person}_*"
    )
    folder_pattern = serializers.CharField(
        max_length=MAX_PATTERN_LENGTH, default="", allow_blank=True, help_text="Such as race/gender"
    )
    label_source = serializers.ChoiceField(
        LabelSource.choices, required=False, help_text="Default: unspecified, or perceived if a header says so."
    )
    score_name = serializers.CharField(default="", allow_blank=True, help_text="What the score column measures.")
    higher_means = serializers.CharField(default="", allow_blank=True, help_text="What a higher score means.")


class PathFieldsSerializer(ImportSerializer):
    label_source = serializers.ChoiceField(
        LabelSource.choices, required=False, help_text="Default: that of the set's newest table."
    )


@extend_schema_serializer(component_name="FromFolders")
class DirectoryPatternSerializer(PathFieldsSerializer):
    pattern = serializers.CharField(
        source="folder_pattern", max_length=MAX_PATTERN_LENGTH, help_text="Such as race/gender"
    )


@extend_schema_serializer(component_name="FromFileNames")
class FilePatternSerializer(PathFieldsSerializer):
    pattern = serializers.CharField(
        source="file_pattern", max_length=MAX_PATTERN_LENGTH, help_text="Such as {race}_{gender}_*"
    )


IMPORT_RESPONSES = {201: ImageTableSerializer, 200: ImportPreviewSerializer}


class ImageTableViewSet(DeletableViewSet):
    """Tables with a row per image. Importing a table with a score column also creates a scoring."""

    queryset = ImageTable.objects.all()
    serializer_class = ImageTableSerializer
    filterset_fields = ["image_set"]

    @extend_schema(request=ImageTableCreateSerializer, responses=IMPORT_RESPONSES)
    def create(self, request: Request) -> Response:
        return handle_import_request(self, ImageTableCreateSerializer, prepare_table_upload)

    @extend_schema(request=DirectoryPatternSerializer, responses=IMPORT_RESPONSES)
    @action(["post"], detail=False, url_path="from-folders", url_name="from-folders")
    def create_from_directories(self, request: Request) -> Response:
        """Copy the set's newest table, adding columns from the images' directory names."""
        return handle_import_request(self, DirectoryPatternSerializer, prepare_path_fields_import)

    @extend_schema(request=FilePatternSerializer, responses=IMPORT_RESPONSES)
    @action(["post"], detail=False, url_path="from-file-names", url_name="from-file-names")
    def create_from_file_names(self, request: Request) -> Response:
        """Copy the set's newest table, adding columns from the images' file names."""
        return handle_import_request(self, FilePatternSerializer, prepare_path_fields_import)

    @paginated_action()
    def rows(self, request: Request, pk: str) -> Response:
        return self.build_dataframe_response(get_table_dataframe(self.get_object()).sort_index())
