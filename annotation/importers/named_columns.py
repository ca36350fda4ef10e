"""Finds the columns that a user's KEY=HEADER rules denote."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from annotation.importers.base import PreparedTable
from annotation.importers.names import (
    NON_NAME_PATTERN,
    has_image_extension,
    is_bookkeeping_header,
    is_person_header,
    split_words,
)
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import MAX_LISTED_HEADERS, normalize_header

NUMBER_SUFFIX_PATTERN = re.compile(r"_?(?<!\d)\d+$")


class NamedColumn(NamedTuple):
    key: str
    column: str
    # How the rule denotes the column: by its whole header, as the stem of a numbered header, or with a *.
    match_type: Literal["header", "stem", "pattern"]
    # The text that * matched.
    wildcard_text: str = ""


class NamedColumns(NamedTuple):
    columns: list[NamedColumn]
    # The reason by column for not reading a column that a pattern matched.
    unread_reasons: dict[str, str]


class HeaderIndex:
    """Looks up columns by a rule's header, without a scan per rule."""

    def __init__(self, prepared: PreparedTable) -> None:
        self._by_header: dict[str, list[str]] = defaultdict(list)
        self._by_normalized_header: dict[str, list[str]] = defaultdict(list)
        self._by_question_name: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for column, header in prepared.table.headers.items():
            self._by_header[header].append(column)
            self._by_normalized_header[normalize_header(header)].append(column)
        for column, header in prepared.free_headers.items():
            self._by_stem[NUMBER_SUFFIX_PATTERN.sub("", normalize_header(header))].append(column)
            survey_column = prepared.survey_columns.get(column)
            name = survey_column.question_name if survey_column else prepared.question_names.get(column)
            if name:
                self._by_question_name[normalize_header(name)].append(column)

    def find_columns(self, header: str) -> list[str]:
        """Return the columns with `header`: exactly, else once normalized, else as a platform's question name."""
        name = normalize_header(header)
        return (
            self._by_header.get(header) or self._by_normalized_header.get(name) or self._by_question_name.get(name, [])
        )

    def has_header(self, header: str) -> bool:
        return header in self._by_header

    def find_numbered_columns(self, stem: str) -> list[str]:
        return self._by_stem.get(normalize_header(stem), [])


def find_named_columns(prepared: PreparedTable, headers_by_key: Mapping[str, Sequence[str]]) -> NamedColumns:
    """Return the columns for each rule, in the file's order. A rule that denotes none is an `InputError`.

    A header that exists denotes only itself, and takes precedence over stems and patterns. A bare * comes last.
    """
    table, index = prepared.table, HeaderIndex(prepared)
    rules = [(key, header) for key, headers in headers_by_key.items() for header in headers]
    rules.sort(key=lambda rule: (not index.find_columns(rule[1]) or _is_pattern(rule[1], index), rule[1] == "*"))
    keys_by_role_column = {column: role for role, column in prepared.roles.items() if role != "value"}
    named_columns: dict[str, NamedColumn] = {}
    unread_reasons: dict[str, str] = {}
    for key, header in rules:
        if _is_pattern(header, index):
            matches = _match_pattern(prepared, key, header, unread_reasons)
        else:
            matches = [NamedColumn(key, column, "header") for column in index.find_columns(header)]
            matches = matches or [NamedColumn(key, column, "stem") for column in index.find_numbered_columns(header)]
        for match in matches:
            other_key = named_columns[match.column].key if match.column in named_columns else key
            other_key = keys_by_role_column.get(match.column, other_key)
            if match.match_type == "header" and other_key != key:
                raise InputError(f"Column “{table.headers[match.column]}” is given for both {other_key} and {key}.")
            named_columns.setdefault(match.column, match)
        if not any(named_columns[match.column].key == key for match in matches):
            headers = format_truncated_list(table.headers.values(), MAX_LISTED_HEADERS)
            raise InputError(f"{table.name} has no column like “{header}”. Its columns are {headers}.")
    return NamedColumns([named_columns[column] for column in table.headers if column in named_columns], unread_reasons)


def _is_pattern(header: str, index: HeaderIndex) -> bool:
    return "*" in header and not index.has_header(header)


def _match_pattern(
    prepared: PreparedTable, key: str, pattern: str, unread_reasons: dict[str, str]
) -> list[NamedColumn]:
    """Return the columns that `pattern` matches, and add those that name no face or rater to `unread_reasons`."""
    prefix, _, suffix = pattern.partition("*")
    regex = re.compile(f"{re.escape(prefix)}(.+){re.escape(suffix)}", re.IGNORECASE | re.DOTALL)
    # In a row per image, a header such as rater_1 names the rater of its column.
    has_image_rows = "image" in prepared.roles
    # Without a column for the minimum, Max is a name.
    has_minimum = any("min" in split_words(header).split("_") for header in prepared.free_headers.values())
    matches = []
    for column, header in prepared.free_headers.items():
        match = regex.fullmatch(header)
        if not match:
            continue
        name = match[1]
        if has_image_extension(header) or (name.casefold() == "max" and not has_minimum):
            matches.append(NamedColumn(key, column, "pattern", name))
        elif NON_NAME_PATTERN.fullmatch(split_words(name)) or is_bookkeeping_header(name):
            unread_reasons[column] = f"“{name}” names no face, rater or option"
        elif is_person_header(name) and not (has_image_rows and name[-1].isdigit()):
            unread_reasons[column] = "it describes a person"
        else:
            matches.append(NamedColumn(key, column, "pattern", name))
    return matches
