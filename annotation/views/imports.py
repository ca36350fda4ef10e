"""The ratings import page, which uses the mapping editor."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse

from annotation.forms.imports import SCALE_LABELS, RatingsImportForm
from annotation.importers.editor_roles import OPTION_DESCRIBERS, build_column_rules, list_roles_by_header
from annotation.importers.options import parse_slider_ranges
from annotation.importers.parser import EXPECTED_HEADERS
from annotation.importers.platforms.qualtrics import count_subheader_rows
from annotation.recoding import parse_scale_ranges, parse_value_map
from annotation.services.imports import prepare_ratings_import
from faceaudit.images.models import ImageSet
from faceaudit.tables.editor.choices import IGNORED_ROLE, MappingChoices
from faceaudit.tables.editor.views import ImportPage, handle_import_view
from faceaudit.tables.import_preview import PreparedImport


def ratings_import(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    roles_by_header: dict[str, dict[str, str]] = {}

    def list_roles(header: str, headers: Sequence[str]) -> Mapping[str, str]:
        if header not in roles_by_header:
            roles_by_header.update(list_roles_by_header(headers))
        return roles_by_header[header]

    page = ImportPage(
        title="Import ratings",
        intro="Individual answers or vote counts, with a row per answer, image or rater; or an export of Qualtrics, "
        "Mechanical Turk, Toloka, Label Studio, jsPsych, PsychoPy or Gorilla.",
        form_class=RatingsImportForm,
        prepare_import=_prepare_upload,
        last_import=image_set.rating_sources.filter(importing=False).exclude(sha256="").order_by("pk").last(),
        list_roles=list_roles,
        expected_headers=EXPECTED_HEADERS,
        count_subheader_rows=count_subheader_rows,
        scale_labels=SCALE_LABELS,
        option_describers=OPTION_DESCRIBERS,
    )
    return handle_import_view(request, image_set, page)


def _prepare_upload(
    image_set: ImageSet,
    choices: MappingChoices,
    *,
    other_columns_role: str,
    question_name: str,
    sliders: list[str],
    highest: str,
    cut: str,
    second_cut: str,
    **fields: Any,
) -> PreparedImport:
    roles = {header: role for header, role in choices.roles.items() if role != IGNORED_ROLE}
    return prepare_ratings_import(
        image_set,
        values=parse_value_map(choices.get_value_rules()),
        scales=parse_scale_ranges(choices.get_scale_rules()),
        read_options=choices.get_read_options(),
        sliders=parse_slider_ranges(sliders),
        highest=[highest] if highest else [],
        cuts=list(filter(None, [cut, second_cut])),
        **build_column_rules(roles, other_columns_role, question_name)._asdict(),
        **fields,
    )
