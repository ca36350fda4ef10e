"""Views that add a table to an image set, from a file or from directory or file names."""

import posixpath
from typing import Any

from django.http import HttpRequest, HttpResponse

from analysis.forms.tables import DirectoryPatternForm, FilePatternForm, TableUploadForm
from analysis.services.table_columns import PERSON_ALIASES
from analysis.services.table_import import prepare_path_fields_import, prepare_table_upload
from analysis.services.table_parsing import EXPECTED_HEADERS, HEADER_ALIASES
from annotation.questions import SCALE_KEYS
from annotation.recoding import parse_scale_ranges, parse_value_map
from faceaudit.images.models import ImageSet
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.editor.choices import MappingChoices
from faceaudit.tables.editor.messages import describe_role
from faceaudit.tables.editor.views import ImportPage, handle_import_view
from faceaudit.tables.headers import normalize_header
from faceaudit.tables.import_preview import PreparedImport

MAX_LISTED_FILE_NAMES = 5
METADATA_ROLE = "metadata"
ROLE_LABELS = {key: key.replace("_", " ").capitalize() for key in HEADER_ALIASES} | {
    "image": "Image name",
    "person": "Person shown",
    METADATA_ROLE: "Other data (metadata)",
}


def table_upload(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    page = ImportPage(
        title="Add a table",
        intro="One row per image, or one per person with a file-name pattern. It may have race, gender, hair category, "
        "the rating scales, and a score from another model. Other columns are kept as metadata.",
        form_class=TableUploadForm,
        prepare_import=_prepare_upload,
        last_import=image_set.newest_table,
        list_roles=lambda header, headers: ROLE_LABELS,
        expected_headers=EXPECTED_HEADERS,
        scale_labels={key: ROLE_LABELS[key] for key in SCALE_KEYS},
        option_describers={"column": _describe_column_option},
    )
    return handle_import_view(request, image_set, page)


def table_create_from_directories(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    paths = image_set.images.values_list("path", flat=True)
    directories = sorted({posixpath.dirname(path) or "(none)" for path in paths})
    intro = f"Each field becomes a column of the set's table. The directories are {format_truncated_list(directories)}."
    page = ImportPage(
        title="Use directory names", intro=intro, form_class=DirectoryPatternForm, prepare_import=_prepare_path_fields
    )
    return handle_import_view(request, image_set, page)


def table_create_from_file_names(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    file_names = sorted(map(posixpath.basename, image_set.images.values_list("path", flat=True)))
    examples = format_truncated_list(file_names, MAX_LISTED_FILE_NAMES)
    intro = f"Each field becomes a column of the set's table. The files are {examples}."
    page = ImportPage(
        title="Use file names", intro=intro, form_class=FilePatternForm, prepare_import=_prepare_path_fields
    )
    return handle_import_view(request, image_set, page)


def _prepare_upload(image_set: ImageSet, choices: MappingChoices, **fields: Any) -> PreparedImport:
    columns = choices.get_column_mapping(excluded_roles=[METADATA_ROLE])
    columns |= {_get_metadata_key(header): header for header, role in choices.roles.items() if role == METADATA_ROLE}
    return prepare_table_upload(
        image_set,
        columns=columns,
        values=parse_value_map(choices.get_value_rules()),
        scales=parse_scale_ranges(choices.get_scale_rules()),
        read_options=choices.get_read_options(),
        **fields,
    )


def _describe_column_option(rule: str) -> str:
    key, _, header = rule.partition("=")
    return describe_role(ROLE_LABELS.get(key, ROLE_LABELS[METADATA_ROLE]), header)


def _get_metadata_key(header: str) -> str:
    """Return a key under which the column has no special meaning."""
    key = normalize_header(header)
    is_reserved = key in (*EXPECTED_HEADERS, *PERSON_ALIASES, "status", "duplicate_of")
    return f"table_{key}" if is_reserved else header


def _prepare_path_fields(image_set: ImageSet, choices: MappingChoices, **fields: Any) -> PreparedImport:
    values = parse_value_map(choices.get_value_rules())
    return prepare_path_fields_import(image_set, values, missing=choices.get_read_options().missing_values, **fields)
