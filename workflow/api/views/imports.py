"""The serializers and the request handler that the table and ratings import endpoints share."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers, status
from rest_framework.response import Response

from annotation.importers.options import parse_column_rules, parse_slider_ranges
from annotation.recoding import parse_scale_ranges, parse_value_map
from faceaudit.images.models import ImageSet
from faceaudit.tables.import_preview import PreparedImport
from faceaudit.tables.read_options import parse_read_options
from faceaudit.tables.reader import parse_column_mapping
from workflow.api.serializers import EditableRelatedField, ParsedListField
from workflow.api.viewsets import ProjectScopedViewSet


# Apart from `preview`, the fields of a subclass are the parameters of its `prepare_*` service.
class ImportSerializer(serializers.Serializer):
    image_set = EditableRelatedField(queryset=ImageSet.objects.all())
    values = ParsedListField(parse_value_map, "race:pacific_islander=asian")
    preview = serializers.BooleanField(default=False, help_text="Store nothing, and return what would be imported.")


class FileImportSerializer(ImportSerializer):
    file = serializers.FileField(help_text="Repeat it, or send a ZIP archive, to read several files together.")
    columns = ParsedListField(parse_column_mapping, "image=Filename")
    scales = ParsedListField(parse_scale_ranges, "skin_tone=0:100")
    ignore_columns = ParsedListField(list, "notes")
    missing = ParsedListField(list, "-99 or age=0")
    where = ParsedListField(list, "block=main or block!=practice")
    sheets = ParsedListField(list, "Sheet2")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Replace the four reading fields by `read_options`, and a repeated `file` by a list."""
        rules = {name: attrs.pop(name) for name in ("ignore_columns", "missing", "where", "sheets")}
        if any(rules.values()):
            attrs["read_options"] = parse_read_options(**rules)
        files = self.context["request"].FILES.getlist("file")
        if len(files) > 1:
            attrs["file"] = files
        return attrs


class RatingsImportSerializer(FileImportSerializer):
    columns = ParsedListField(parse_column_rules, "image=Filename or skin_tone=*_tone")
    votes = ParsedListField(parse_column_rules, "race=n_*")
    sliders = ParsedListField(parse_slider_ranges, "skin_tone or skin_tone=0:10")
    rater_attributes = ParsedListField(list, "education")
    highest = ParsedListField(list, "race=asian,black,white")
    cuts = ParsedListField(list, "gender=masculine:woman,50,man")
    threshold = serializers.CharField(required=False, max_length=20, help_text="Default: 2/3")
    min_answers = serializers.IntegerField(required=False, min_value=1, max_value=1000, help_text="Default: 3")
    filter_question = serializers.CharField(
        required=False, max_length=40, help_text="A choice question's key, or none. Default: race, if it is asked."
    )


class ColumnMappingSerializer(serializers.Serializer):
    header = serializers.CharField()
    role = serializers.CharField(allow_blank=True, help_text="Empty for an ignored column.")
    type = serializers.CharField(allow_blank=True, help_text="identifier, number, category, text or boolean")
    detail = serializers.CharField(allow_blank=True)
    levels = serializers.DictField(child=serializers.IntegerField())
    distinct_count = serializers.IntegerField()
    minimum = serializers.FloatField(allow_null=True)
    maximum = serializers.FloatField(allow_null=True)
    missing_count = serializers.IntegerField()
    samples = serializers.ListField(child=serializers.CharField())


class TableMappingSerializer(serializers.Serializer):
    file_name = serializers.CharField()
    layout = serializers.CharField()
    row_count = serializers.IntegerField()
    columns = ColumnMappingSerializer(many=True)
    skipped_row_counts = serializers.DictField(child=serializers.IntegerField())
    notes = serializers.ListField(child=serializers.CharField())


class GroupCountSerializer(serializers.Serializer):
    column = serializers.CharField()
    code = serializers.CharField()
    name = serializers.CharField()
    image_count = serializers.IntegerField()


@extend_schema_serializer(component_name="Preview")
class ImportPreviewSerializer(serializers.Serializer):
    summary = serializers.CharField()
    notes = serializers.ListField(child=serializers.CharField())
    mapping = serializers.DictField(child=serializers.CharField())
    matched_images = serializers.IntegerField()
    images_without_rows = serializers.IntegerField()
    unmatched = serializers.ListField(child=serializers.CharField())
    examples = serializers.DictField(child=serializers.CharField())
    groups = GroupCountSerializer(many=True)
    table_mapping = TableMappingSerializer(allow_null=True)
    warnings = serializers.ListField(child=serializers.CharField())


def handle_import_request(
    view: ProjectScopedViewSet, serializer_class: type[ImportSerializer], prepare_import: Callable[..., PreparedImport]
) -> Response:
    """Respond with the preview if the request sets `preview`, and otherwise with the stored object."""
    validated_data = view.get_validated_data(serializer_class)
    is_preview = validated_data.pop("preview")
    prepared = prepare_import(**validated_data)
    if is_preview:
        return Response(asdict(prepared.build_preview()))
    return view.build_detail_response(prepared.store(), status.HTTP_201_CREATED)
