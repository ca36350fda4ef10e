"""The mapping editor's controls: the rows that its template renders, and the parsing of what they post."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from django.http import QueryDict

from faceaudit.tables.editor.choices import IGNORED_ROLE, MappingChoices
from faceaudit.tables.mapping import ColumnMapping, TableMapping
from faceaudit.tables.outline import Outline, select_sheet_names
from faceaudit.tables.read_options import RowFilter

# Of a wider file, the first and last columns have a drop-down. Those between are a series, such as a column per face.
MAX_LEADING_CONTROLS, MAX_TRAILING_CONTROLS = 200, 100
MAX_ROW_FILTERS = 20

# Takes a header, and returns {role: label} of the roles that its column may have.
type RoleLister = Callable[[str], Mapping[str, str]]


class ColumnControl(NamedTuple):
    header: str
    samples: Sequence[str]
    role: str
    # (role, label) pairs. Empty for a column with no drop-down.
    options: list[tuple[str, str]]
    # How the column was read, or None if the file was refused.
    mapping: ColumnMapping | None


def build_column_controls(
    outline: Outline, choices: MappingChoices, mapping: TableMapping | None, list_roles: RoleLister
) -> list[ColumnControl]:
    if outline.table is None:
        return []
    samples = {column.header: column.samples for column in reversed(outline.table.file_columns)}
    mappings = {column.header: column for column in reversed(mapping.columns)} if mapping else {}
    headers = outline.headers
    controls = []
    for index, header in enumerate(headers):
        role, options = choices.roles.get(header, ""), []
        if role or index < MAX_LEADING_CONTROLS or index >= len(headers) - MAX_TRAILING_CONTROLS:
            options = [("", "Automatic"), *list_roles(header).items(), (IGNORED_ROLE, "Ignore this column")]
        column_mapping = mappings.get(header, ColumnMapping(header)) if mapping else None
        controls.append(ColumnControl(header, samples[header], role, options, column_mapping))
    return controls


def apply_posted_controls(
    choices: MappingChoices, headers: Sequence[str], scale_keys: Sequence[str], data: QueryDict
) -> MappingChoices:
    """Return `choices` with the values of the controls in `data`. `headers` are those that the page listed."""
    values = [
        replace(value, action=data.get(f"value-{index}", ""), new_name=data.get(f"new-name-{index}", "").strip())
        if data.get(f"value-{index}") in dict(value.list_actions())
        else value
        for index, value in enumerate(choices.values)
    ]
    posted_roles = {header: data.get(f"role-{index}") for index, header in enumerate(headers)}
    roles = choices.roles | {header: role for header, role in posted_roles.items() if role is not None}
    choices = replace(choices, values=values, roles={header: role for header, role in roles.items() if role})
    if "has-sheets" in data:
        choices.sheet_names = data.getlist("sheet")
    if "missing-values" in data:
        choices.missing_values = list(filter(None, map(str.strip, data.get("missing-values", "").splitlines())))
    if "filter-column" in data:
        headers_by_index = {str(index): header for index, header in enumerate(headers)}
        posted_filters = zip(*map(data.getlist, ("filter-column", "filter-test", "filter-value")), strict=False)
        choices.row_filters = [
            RowFilter(headers_by_index[index], value.strip(), is_negated=test == "is-not")
            for index, test, value in posted_filters
            if index in headers_by_index
        ][:MAX_ROW_FILTERS]
    if any(f"low-{key}" in data for key in scale_keys):
        ranges = {key: [data.get(f"{end}-{key}", "").strip() for end in ("low", "high")] for key in scale_keys}
        choices.scale_ranges = {key: ends for key, ends in ranges.items() if any(ends)}
    return choices


def restrict_to_file(choices: MappingChoices, outline: Outline, list_roles: RoleLister) -> MappingChoices:
    """Drop the choices about sheets, columns and values that the file lacks, as one that replaces another may."""
    choices = replace(choices, sheet_names=select_sheet_names(outline, choices.sheet_names))
    if outline.table is None:
        return choices
    headers = set(outline.headers)
    choices.roles = {
        header: role
        for header, role in choices.roles.items()
        if header in headers and role in (IGNORED_ROLE, *list_roles(header))
    }
    choices.row_filters = [row_filter for row_filter in choices.row_filters if row_filter.header in headers]
    if choices.values:
        # A value may be part of a header or of a JSON cell. The header of a path field is in braces.
        file_text = "\0".join([*headers, *pd.unique(outline.table.cells.to_numpy().ravel())])
        choices.values = [value for value in choices.values if value.text in file_text or value.header.startswith("{")]
    return choices
