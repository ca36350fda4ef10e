"""A row per image or trial, with a column per question (Race), per answer (Race 1, Race 2) or per rater (kim_race)."""

import re
from collections import defaultdict

from annotation.aliases import QUESTION_SPELLINGS
from annotation.importers.base import (
    AnswerColumn,
    Extraction,
    PreparedTable,
    format_headers,
    format_option,
    group_rows_by_question,
    parse_question_keys,
)
from annotation.importers.named_columns import NUMBER_SUFFIX_PATTERN, NamedColumn, find_named_columns
from annotation.importers.names import has_image_extension, parse_image_names, remove_question_name, remove_shared_words
from annotation.importers.options import ImportOptions
from faceaudit.exceptions import InputError
from faceaudit.tables.headers import normalize_header

# Matches a header such as rater1_race or "Race (coder 2)", without its question.
NUMBERED_RATER_PATTERN = re.compile(r"(rater|annotator|coder|judge|labell?er|worker)_?\d+")


def extract_answers(prepared: PreparedTable, options: ImportOptions) -> Extraction | None:
    table = prepared.table
    if "image" not in prepared.roles:
        return None
    if options.value_headers:
        return _extract_with_question_rows(prepared, options)
    named_columns, unread_reasons = find_named_columns(prepared, options.question_headers)
    columns_by_key = defaultdict(list)
    for named in [*named_columns, *_find_unnamed_columns(prepared, named_columns, options, unread_reasons)]:
        columns_by_key[named.key].append(named)
    if not columns_by_key:
        return None
    image_columns = {prepared.roles["image"], *prepared.image_columns.values()}
    images = {column: parse_image_names(table, column) for column in image_columns}
    answer_columns = []
    for key, columns in columns_by_key.items():
        rater_names = _get_rater_names(prepared, columns, options)
        answer_columns += [
            AnswerColumn(key, named.column, images[_get_image_column(prepared, named.column)], rater_name=rater_name)
            for named, rater_name in zip(columns, rater_names, strict=True)
        ]
    return Extraction(_describe_layout(prepared, answer_columns), answer_columns, unread_reasons=unread_reasons)


def _extract_with_question_rows(prepared: PreparedTable, options: ImportOptions) -> Extraction | None:
    if "question" not in prepared.roles:
        return None
    columns, unread_reasons = find_named_columns(prepared, {"value": options.value_headers})
    images = parse_image_names(prepared.table, prepared.roles["image"])
    rater_names = _get_rater_names(prepared, columns, options)
    answer_columns = [
        AnswerColumn(key, named.column, images[rows], rater_name=rater_name)
        for key, rows in group_rows_by_question(prepared, [named.column for named in columns], options).items()
        for named, rater_name in zip(columns, rater_names, strict=True)
    ]
    return Extraction("a row per image and question, with a column per rater", answer_columns, True, unread_reasons)


def _find_unnamed_columns(
    prepared: PreparedTable, named_columns: list[NamedColumn], options: ImportOptions, unread_reasons: dict[str, str]
) -> list[NamedColumn]:
    """Find the answers that the platform marks, and the paper's questions. A named question gets no further column."""
    used_columns = {named.column for named in named_columns}
    headers = {column: header for column, header in prepared.free_headers.items() if column not in used_columns}
    # A rename may give the whole header, as in Answer.Q1.
    renames = options.value_map.get("question", {})
    names = {
        column: header if normalize_header(header) in renames else prepared.question_names[column]
        for column, header in headers.items()
        if column in prepared.question_names
    }
    keys = parse_question_keys(prepared.table, {name: column for column, name in names.items()}, options.value_map)
    columns = []
    for column, header in headers.items():
        if column in names:
            columns.append(NamedColumn(keys[names[column]], column, "header"))
        elif not prepared.is_trial_log and (spelled_column := _match_paper_question(column, header, options)):
            columns.append(spelled_column)
    # Beside numbered columns, an unnumbered "race" is the researcher's label or a summary, not another rater.
    numbered_keys = {named.key for named in columns if named.match_type != "header"}
    for named in columns:
        if named.key in options.question_headers:
            unread_reasons[named.column] = f"another column is named for {named.key}"
        elif named.key in numbered_keys and named.match_type == "header":
            unread_reasons[named.column] = f"numbered columns hold {named.key}"
    return [named for named in columns if named.column not in unread_reasons]


def _match_paper_question(column: str, header: str, options: ImportOptions) -> NamedColumn | None:
    name = normalize_header(header)
    if renamed_key := options.value_map.get("question", {}).get(name):
        return NamedColumn(renamed_key, column, "header")
    for key, spellings in QUESTION_SPELLINGS.items():
        if name in spellings:
            return NamedColumn(key, column, "header")
        if NUMBER_SUFFIX_PATTERN.sub("", name) in spellings:
            return NamedColumn(key, column, "stem")
        rater_name = remove_question_name(name, key)
        if NUMBERED_RATER_PATTERN.fullmatch(rater_name):
            return NamedColumn(key, column, "pattern", rater_name)
    return None


def _get_image_column(prepared: PreparedTable, column: str) -> str:
    if not prepared.image_columns:
        return prepared.roles["image"]
    if column not in prepared.image_columns:
        raise InputError(
            f"{prepared.table.name} has several images in a task, and the header “{prepared.table.headers[column]}” "
            "does not say which one its answers are about."
        )
    return prepared.image_columns[column]


def _get_rater_names(prepared: PreparedTable, columns: list[NamedColumn], options: ImportOptions) -> list[str]:
    """Return the rater of each of one question's `columns`, or "" if the rows name the raters or nobody does."""
    table, key = prepared.table, columns[0].key
    headers = [table.headers[named.column] for named in columns]
    if len({prepared.image_columns.get(named.column) for named in columns}) == len(columns):
        is_one_rater = len(columns) == 1 and "rater" not in prepared.roles and len(table.parts) < 2
        return [named.wildcard_text if is_one_rater else "" for named in columns]
    if "rater" in prepared.roles:
        raise InputError(
            f"{table.name} names one rater a row, but has several columns for {key}: "
            f"{format_headers(table, [named.column for named in columns])}. Choose one, as in "
            f"{format_option(options.column_flag, f'{key}={headers[0]}')}, or, if they are different people, add "
            f"{format_option('--ignore-column', table.headers[prepared.roles['rater']])}."
        )
    if any(map(has_image_extension, headers)):
        image_header = table.headers[prepared.roles["image"]]
        raise InputError(
            f"{table.name} names images both in its headers and in the column “{image_header}”. If a row is a rater, "
            f"add {format_option(options.column_flag, f'rater={image_header}')}."
        )
    stems = {NUMBER_SUFFIX_PATTERN.sub("", normalize_header(header)) for header in headers}
    has_pattern = any(named.match_type == "pattern" for named in columns)
    # Numbered slots hold different people from row to row.
    if len(stems) == 1 and not has_pattern:
        return [""] * len(columns)
    names = [named.wildcard_text.strip() for named in columns]
    names = [name or short_name for name, short_name in zip(names, remove_shared_words(headers), strict=True)]
    # A repeated header, such as "Rater, Rater", names nobody.
    return names if len(set(names)) == len(names) else [""] * len(names)


def _describe_layout(prepared: PreparedTable, answer_columns: list[AnswerColumn]) -> str:
    if prepared.image_columns:
        return "a row per task, with several images"
    if any(column.rater_name for column in answer_columns):
        return "a row per image, with a column per rater"
    if len({column.question_key for column in answer_columns}) < len(answer_columns):
        return "a row per image, with numbered answers"
    return "a row per trial"
