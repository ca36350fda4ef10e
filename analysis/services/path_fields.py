"""Table columns that are read from the images' directory and file names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from analysis.services.stated_groups import select_group_match, unify_group_codes
from analysis.services.table_parsing import parse_table_columns
from annotation.aliases import get_option_code, get_question_key
from annotation.questions import GROUP_KEYS
from annotation.recoding import ScaleRanges, ValueMap
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.tables.cell_filters import clear_missing_cells
from faceaudit.tables.key_matching import filter_matches, normalize_key, unify_case
from faceaudit.tables.path_patterns import FieldValues, PathPattern, parse_directory_pattern, parse_file_pattern
from faceaudit.tables.reader import Table

MAX_PATTERN_LENGTH = 200
# How messages name each `PathPattern.target`.
TARGET_NOUNS = {"folder": "directory", "file": "file"}


@dataclass(frozen=True)
class PathTable(Table):
    """Text cells that are indexed by image path. Each header is a field in braces."""

    def describe_row(self, row: int | str) -> str:
        return f"{self.name}, image {row}"


class PathFields(NamedTuple):
    pattern: PathPattern
    raw_table: PathTable
    # The parsed values, indexed by image path.
    rows: pd.DataFrame
    notes: list[str]


def parse_patterns(directory_pattern: str, file_pattern: str) -> list[PathPattern]:
    """Parse those of the two patterns that are not empty."""
    patterns = []
    if directory_pattern:
        patterns.append(parse_directory_pattern(directory_pattern))
    if file_pattern:
        patterns.append(parse_file_pattern(file_pattern))
    for pattern in patterns:
        keys = [get_question_key(field) for field in pattern.fields]
        if "image" in keys:
            raise InputError(f"The pattern “{pattern.text}” cannot have a field called image. Use {{person}}.")
        if len(set(keys)) < len(keys):
            raise InputError(f"The pattern “{pattern.text}” names a field twice.")
    return patterns


def read_path_fields(
    pattern: PathPattern,
    paths: Sequence[str],
    value_map: ValueMap,
    scale_ranges: ScaleRanges,
    persons: Sequence[str],
    missing_values: Sequence[str] = (),
) -> PathFields:
    """Parse the fields of `pattern` in each path.

    `persons` are the table's person names, which determine where {person} ends in a name such as anna_lee_01.
    """
    person_keys = set(map(normalize_key, persons))
    keys = [get_question_key(field) for field in pattern.fields]
    ambiguous_names: dict[str, FieldValues] = {}

    def select_match(name: str, matches: list[FieldValues]) -> FieldValues:
        if "person" in keys:
            matches = filter_matches(matches, keys.index("person"), person_keys)
        if len(matches) == 1:
            return matches[0]
        ambiguous_names[name] = select_group_match(keys, value_map, name, matches)
        return ambiguous_names[name]

    texts = pattern.read_fields(paths, select_match).set_axis(keys, axis="columns")
    name = f"{TARGET_NOUNS[pattern.target].capitalize()} names"
    headers = {key: f"{{{field}}}" for key, field in zip(keys, pattern.fields, strict=True)}
    raw_table = PathTable(name, "", clear_missing_cells(texts, headers, missing_values, ()), headers)
    rows, notes = parse_table_columns(raw_table, value_map, scale_ranges)
    if "person" in rows:
        # From the text, since in a path NA is a person's initials and not a missing value.
        rows["person"] = unify_case(texts["person"])
    if ambiguous_names:
        example, values = next(iter(ambiguous_names.items()))
        fields = format_truncated_list(f"{key} “{value}”" for key, value in zip(keys, values, strict=True))
        notes.append(
            f"“{pattern.text}” fits {format_count(len(ambiguous_names), 'name')} in more than one way. "
            f"“{example}” is read as {fields}."
        )
    return PathFields(pattern, raw_table, rows, notes)


def add_path_fields(rows: pd.DataFrame, table_name: str, fields: PathFields, value_map: ValueMap) -> pd.DataFrame:
    """Return `rows` for every image, with the fields as columns. A column that both have must agree."""
    rows = rows.reindex(fields.rows.index)
    columns_by_key = {get_question_key(column): column for column in rows}
    for key, values in fields.rows.items():
        column = key if key in rows else columns_by_key.get(key, key)
        if column in rows:
            _reject_conflicts(key, rows[column], table_name, fields, value_map)
            if key in GROUP_KEYS:
                values = unify_group_codes(key, rows[column].where(rows[column].notna(), values))
            else:
                values = values.where(values.notna(), rows[column])
        rows[column] = values
    return rows


def _reject_conflicts(
    key: str, table_values: pd.Series, table_name: str, fields: PathFields, value_map: ValueMap
) -> None:
    def normalize_value(value: str | float) -> str | float:
        if not isinstance(value, str):
            return value
        if key not in GROUP_KEYS:
            return normalize_key(value)
        code = get_option_code(key, value)
        return get_option_code(key, value_map.get(key, {}).get(code, code))

    pairs = pd.DataFrame({"table": table_values, "path": fields.rows[key]}).dropna()
    normalized = {value: normalize_value(value) for value in {*pairs["table"].unique(), *pairs["path"].unique()}}
    conflicts = pairs[pairs["table"].map(normalized) != pairs["path"].map(normalized)]
    if not conflicts.empty:
        path = conflicts.index[0]
        table_value, path_value = conflicts.iloc[0]
        image_count = format_count(len(conflicts), "image")
        raise InputError(
            f"The {fields.raw_table.name.lower()} contradict {table_name} on {key} for {image_count}: "
            f"{path} has “{path_value}” by the pattern “{fields.pattern.text}”, but “{table_value}” in {table_name}. "
            f"Correct one of them, or replace {key} in the pattern with * or another name."
        )
