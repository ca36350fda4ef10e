"""Decides which columns name the image, the rater, the question and the value."""

from dataclasses import replace

import pandas as pd

from annotation.importers.base import ATTRIBUTE_REASON, PreparedTable, format_headers, format_option
from annotation.importers.named_columns import HeaderIndex
from annotation.importers.names import (
    RATER_HEADER_PATTERN,
    extract_image_name,
    extract_image_names,
    has_image_extension,
    map_distinct,
    split_words,
)
from annotation.importers.options import ROLE_ALIASES, VALUE_ALIASES, ImportOptions
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import MAX_LISTED_HEADERS, normalize_header
from faceaudit.tables.parsing import R_MISSING_VALUE

# Headers that name the question only beside a column of values.
QUESTION_HEADERS = ("trait", "dimension")
SAMPLED_TEXT_COUNT = 1000


def assign_roles(prepared: PreparedTable, options: ImportOptions) -> PreparedTable:
    """Return `prepared` with its `roles` complete, in this order of precedence.

    The user's rules; the platform's columns; headers that always have a role; a column's contents, with its header.
    """
    table, index = prepared.table, HeaderIndex(prepared)
    attribute_columns = [column for header in options.attribute_headers for column in _find(prepared, index, header)]
    question_headers = [header for headers in options.question_headers.values() for header in headers]
    named_columns = {
        column for header in question_headers if "*" not in header for column in index.find_columns(header)
    }
    named_columns |= set(attribute_columns)
    roles = {**{role: role for role in ROLE_ALIASES if role in table.cells}, **prepared.roles}
    roles = {role: column for role, column in roles.items() if column not in named_columns}
    roles |= {role: role for role in options.role_headers}
    has_face_columns = any(column.is_loop or column.image_name for column in prepared.survey_columns.values())
    if has_face_columns and "image" not in options.role_headers:
        # Embedded data, such as the list of images that were shown.
        roles.pop("image", None)
    unread_reasons = {**prepared.unread_reasons, **dict.fromkeys(attribute_columns, ATTRIBUTE_REASON)}
    prepared = replace(prepared, roles=roles, unread_reasons=unread_reasons)

    headers = {column: header for column, header in prepared.free_headers.items() if column not in named_columns}
    if "value" not in roles and not options.value_headers:
        _assign_value(prepared, headers, roles, options)
    headers = {column: header for column, header in headers.items() if column not in roles.values()}
    if "question" not in roles and "value" in roles and not options.question_headers:
        _assign_first(
            roles, "question", [c for c, text in headers.items() if normalize_header(text) in QUESTION_HEADERS]
        )
    _assign_image(prepared, headers, roles, options)
    if "rater" not in roles:
        _assign_rater(prepared, headers, roles)
    if prepared.platform and "image" in roles:
        return _extract_image_names(prepared, roles["image"])
    return prepared


def _find(prepared: PreparedTable, index: HeaderIndex, header: str) -> list[str]:
    if columns := index.find_columns(header):
        return columns
    headers = format_truncated_list(prepared.table.headers.values(), MAX_LISTED_HEADERS)
    raise InputError(
        f"{prepared.table.name} has no column “{header}” for --rater-attribute. Its columns are {headers}."
    )


def _has_survey_questions(prepared: PreparedTable) -> bool:
    return any(column.question_name for column in prepared.survey_columns.values())


def _assign_first(roles: dict[str, str], role: str, columns: list[str]) -> None:
    if columns:
        roles[role] = columns[0]


def _assign_value(
    prepared: PreparedTable, headers: dict[str, str], roles: dict[str, str], options: ImportOptions
) -> None:
    names = {column: normalize_header(header) for column, header in headers.items()}
    columns = [column for column, name in names.items() if name == "value"]
    columns = columns or [column for column, name in names.items() if name in VALUE_ALIASES]
    if len(columns) > 1 and "question" in roles and not options.question_headers:
        raise InputError(
            f"{prepared.table.name} has more than one column for value: {format_headers(prepared.table, columns)}. "
            f"Choose one, as in {format_option(options.column_flag, f'value={headers[columns[0]]}')}."
        )
    _assign_first(roles, "value", columns)


def _assign_image(
    prepared: PreparedTable, headers: dict[str, str], roles: dict[str, str], options: ImportOptions
) -> None:
    """Take the only column of image file names, unless the headers name the faces."""
    table = prepared.table
    # A log's `stimulus` may hold only instructions.
    is_replaceable = prepared.is_trial_log and "image" not in options.role_headers
    if "image" in roles and not (is_replaceable and not _has_image_names(prepared, roles["image"])):
        return
    has_pattern = any("*" in header for rule in options.question_headers.values() for header in rule)
    if (
        _has_survey_questions(prepared)
        or any(map(has_image_extension, headers.values()))
        or (has_pattern and "rater" in roles and not prepared.is_trial_log)
    ):
        return
    columns = [column for column in headers if _has_image_names(prepared, column)]
    if len(columns) > 1:
        raise InputError(
            f"{table.name} has image names in more than one column: {format_headers(table, columns)}. Name that of the "
            f"rated image, as in {format_option(options.column_flag, f'image={table.headers[columns[0]]}')}."
        )
    _assign_first(roles, "image", columns)


def _has_image_names(prepared: PreparedTable, column: str) -> bool:
    """Return whether most of the column's distinct texts are image files. In a trial log, two suffice."""
    texts = [text for text in prepared.table.cells[column].unique()[:SAMPLED_TEXT_COUNT] if text]
    count = sum(bool(extract_image_name(text)) for text in texts)
    return count > len(texts) / 2 or (prepared.is_trial_log and count >= 2)


def _assign_rater(prepared: PreparedTable, headers: dict[str, str], roles: dict[str, str]) -> None:
    cells = prepared.table.cells
    columns = [column for column, header in headers.items() if RATER_HEADER_PATTERN.fullmatch(split_words(header))]
    if "image" in roles and not prepared.is_trial_log:
        # A "subject" that the image determines is the person pictured.
        images = cells[roles["image"]]
        columns = [column for column in columns if cells[column].groupby(images).nunique().max() > 1]
    _assign_first(roles, "rater", sorted(columns, key=lambda column: -cells[column].nunique()))


def _extract_image_names(prepared: PreparedTable, column: str) -> PreparedTable:
    """Reduce links and tags to image names. In a trial log that has image files, any other stimulus is cleared."""
    texts = prepared.table.cells[column]
    names: pd.Series = map_distinct(texts, extract_image_names(texts.unique()).get)
    if not (prepared.is_trial_log and names.ne("").any()):
        names = names.mask(names == "", texts)
    return prepared.assign_columns({column: names.mask(texts == R_MISSING_VALUE, "")})
