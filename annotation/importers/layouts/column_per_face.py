"""A row per rater (or per rater and question), with headers that name the faces."""

from collections import Counter, defaultdict
from typing import NamedTuple

import pandas as pd

from annotation.aliases import QUESTION_SPELLINGS
from annotation.importers.base import (
    AnswerColumn,
    Extraction,
    PreparedTable,
    contains_race_options,
    format_headers,
    format_option,
    group_rows_by_question,
    parse_question_keys,
)
from annotation.importers.named_columns import NamedColumn, find_named_columns
from annotation.importers.names import (
    IMAGE_HEADER_PATTERN,
    NON_NAME_PATTERN,
    has_image_extension,
    is_person_header,
    remove_question_name,
    remove_shared_words,
    split_words,
)
from annotation.importers.options import ImportOptions
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.path_matching import normalize_path

# The share of the face names that must have a digit for a name without one to be rejected.
NUMBERED_NAME_SHARE = 0.8


class FaceColumn(NamedTuple):
    # Empty if the rows name the questions.
    question_key: str
    column: str
    # As the header spells it.
    face_name: str
    # True if the user gave its whole header.
    is_confirmed: bool = False


def extract_answers(prepared: PreparedTable, options: ImportOptions) -> Extraction | None:
    if "image" in prepared.roles or prepared.is_trial_log or options.vote_headers:
        return None
    has_question_rows = "question" in prepared.roles and not options.question_headers
    if has_question_rows:
        face_columns, unread_reasons = _find_value_columns(prepared, options)
    else:
        face_columns, unread_reasons = _find_question_columns(prepared, options)
    if not face_columns:
        return None
    _reject_image_rows(prepared, face_columns, options)
    _reject_foreign_columns(prepared, face_columns, options)
    image_names = _get_image_names(prepared, face_columns, options)
    index = prepared.table.cells.index
    rows_by_question = {"": index}
    if has_question_rows:
        rows_by_question = group_rows_by_question(prepared, [column.column for column in face_columns], options)
    answer_columns = [
        AnswerColumn(key or column.question_key, column.column, pd.Series(name, rows, object), face_name=name)
        for key, rows in rows_by_question.items()
        for column, name in zip(face_columns, image_names, strict=True)
    ]
    layout = f"a row per rater{' and question' if has_question_rows else ''}, with a column per face"
    return Extraction(layout, answer_columns, has_question_rows, unread_reasons)


def _find_value_columns(prepared: PreparedTable, options: ImportOptions) -> tuple[list[FaceColumn], dict[str, str]]:
    """Beside a `question` column, take the named columns or, given a rater column or image files, all others."""
    if not options.value_headers:
        headers = _get_candidate_headers(prepared).values()
        has_evidence = any(map(has_image_extension, headers)) or ("rater" in prepared.roles and len(headers) > 1)
        if "value" in prepared.roles or not has_evidence:
            return [], {}
    named_columns, unread_reasons = find_named_columns(prepared, {"value": options.value_headers or ["*"]})
    return _name_faces(prepared, named_columns), unread_reasons


def _find_question_columns(prepared: PreparedTable, options: ImportOptions) -> tuple[list[FaceColumn], dict[str, str]]:
    """Take the question from the user's rules, else from the header, else from cells that name races."""
    named_columns, unread_reasons = find_named_columns(prepared, options.question_headers)
    face_columns = _name_faces(prepared, named_columns)
    if any(not column.face_name for column in face_columns):
        return [], {}
    # A bare * yields to a header that names its own question.
    wildcard_columns = {named.column for named in named_columns if named.wildcard_text == _get_header(prepared, named)}
    used_columns = {named.column for named in named_columns} - wildcard_columns
    headers = {column: text for column, text in _get_candidate_headers(prepared).items() if column not in used_columns}
    unnamed_columns = [] if named_columns else _find_survey_columns(prepared, headers, options)
    unnamed_columns = unnamed_columns or _find_spelled_columns(headers, options)
    if not face_columns and not unnamed_columns:
        unnamed_columns = _find_race_columns(prepared, headers)
    by_column = {column.column: column for column in [*face_columns, *unnamed_columns]}
    if not named_columns:
        _reject_unread_faces(prepared, [column for column in headers if column not in by_column], bool(by_column))
    return [by_column[column] for column in prepared.table.headers if column in by_column], unread_reasons


def _get_header(prepared: PreparedTable, named: NamedColumn | FaceColumn) -> str:
    return prepared.table.headers[named.column]


def _get_candidate_headers(prepared: PreparedTable) -> dict[str, str]:
    return {column: header for column, header in prepared.free_headers.items() if not is_person_header(header)}


def _name_faces(prepared: PreparedTable, named_columns: list[NamedColumn]) -> list[FaceColumn]:
    """Return the face of each named column, or "" if a question's only column does not name one."""
    columns_by_key = defaultdict(list)
    for named in named_columns:
        columns_by_key[named.key].append(named)
    face_columns = []
    for key, columns in columns_by_key.items():
        headers = [_get_header(prepared, named) for named in columns]
        # With several questions, the words that one question's headers share name the question.
        short_names = remove_shared_words(headers) if len(columns_by_key) > 1 else headers
        for named, header, short_name in zip(columns, headers, short_names, strict=True):
            survey_column = prepared.survey_columns.get(named.column)
            name = named.wildcard_text or (survey_column and (survey_column.face_name or survey_column.image_name))
            if not name and (len(columns) > 1 or has_image_extension(header)):
                name = remove_question_name(header, key) or short_name
            question_key = "" if key == "value" else key
            face_columns.append(FaceColumn(question_key, named.column, name or "", named.match_type == "header"))
    return face_columns


def _find_survey_columns(prepared: PreparedTable, headers: dict[str, str], options: ImportOptions) -> list[FaceColumn]:
    surveys = {c: survey for c, survey in prepared.survey_columns.items() if c in headers and survey.question_name}
    columns_by_name = {survey.question_name: column for column, survey in reversed(surveys.items())}
    keys = parse_question_keys(prepared.table, columns_by_name, options.value_map)
    return [
        FaceColumn(keys[survey.question_name], column, survey.face_name or headers[column])
        for column, survey in surveys.items()
    ]


def _find_spelled_columns(headers: dict[str, str], options: ImportOptions) -> list[FaceColumn]:
    """Find headers that join a face to one of the paper's questions."""
    face_columns = []
    for column, header in headers.items():
        for key in QUESTION_SPELLINGS:
            name = "" if key in options.question_headers else remove_question_name(header, key)
            if name and not NON_NAME_PATTERN.fullmatch(split_words(name)):
                face_columns.append(FaceColumn(key, column, name))
                break
    return face_columns if _has_several_faces(face_columns) else []


def _find_race_columns(prepared: PreparedTable, headers: dict[str, str]) -> list[FaceColumn]:
    cells = prepared.table.cells
    headers = {
        column: header
        for column, header in headers.items()
        if not NON_NAME_PATTERN.fullmatch(split_words(header)) and not remove_question_name(header, "race")
    }
    race_columns = {column for column in headers if contains_race_options(cells[column])}
    face_columns = [
        FaceColumn("race", column, header)
        for column, header in headers.items()
        if column in race_columns or (race_columns and has_image_extension(header))
    ]
    return face_columns if _has_several_faces(face_columns) else []


def _has_several_faces(face_columns: list[FaceColumn]) -> bool:
    """One name could be any qualifier, as in "judged_race", unless it is a file's."""
    names = {column.face_name for column in face_columns}
    return len(names) > 1 or any(map(has_image_extension, names))


def _reject_unread_faces(prepared: PreparedTable, unread_columns: list[str], has_answers: bool) -> None:
    table = prepared.table

    def is_about_image(column: str) -> bool:
        survey_column = prepared.survey_columns.get(column)
        return bool(survey_column and survey_column.image_name) or has_image_extension(table.headers[column])

    columns = [column for column in unread_columns if is_about_image(column) and table.cells[column].ne("").any()]
    if columns and has_answers:
        raise InputError(
            f"{table.name} has columns about images whose question is unknown: {format_headers(table, columns)}. Name "
            f"the columns of each question, or add {format_option('--ignore-column', table.headers[columns[0]])}."
        )


def _reject_image_rows(prepared: PreparedTable, face_columns: list[FaceColumn], options: ImportOptions) -> None:
    """Raise `InputError` if a row could be an image or a trial, so that the headers would not name faces."""
    table, roles, flag = prepared.table, prepared.roles, options.column_flag
    if prepared.platform or any(has_image_extension(column.face_name) for column in face_columns):
        return
    answer_columns = {column.column for column in face_columns}
    unread_headers = {column: text for column, text in prepared.free_headers.items() if column not in answer_columns}
    names = format_truncated_list(dict.fromkeys(column.face_name for column in face_columns))
    if "rater" in roles:
        key_cells = table.cells[[roles[role] for role in ("rater", "question") if role in roles]]
        if key_cells[key_cells[roles["rater"]] != ""].duplicated().mean() >= 0.5:
            raise InputError(
                f"In {table.name}, each rater has several rows, so its headers may not name faces ({names}). Name the "
                f"column of images with {flag} image=HEADER, or select one row per rater with --where HEADER=VALUE."
            )
        return
    first_column = next(iter(table.headers))
    for column, header in unread_headers.items():
        is_identifier = column == first_column and not is_person_header(header) and "time" not in split_words(header)
        if is_identifier or IMAGE_HEADER_PATTERN.fullmatch(split_words(header)):
            raise InputError(
                f"In {table.name}, the names in the headers ({names}) could be faces or raters. If a row is an image, "
                f"add {format_option(flag, f'image={header}')}; if it is a rater, "
                f"{format_option(flag, f'rater={header}')}."
            )
    if not options.question_headers and any(column.face_name.isdigit() for column in face_columns):
        raise InputError(
            f"In {table.name}, the numbers in the headers ({names}) could be faces or raters. If a row is an image, "
            f"name its column with {flag} image=HEADER; if it is a rater, with {flag} rater=HEADER."
        )


def _reject_foreign_columns(prepared: PreparedTable, face_columns: list[FaceColumn], options: ImportOptions) -> None:
    """Raise `InputError` for columns whose names or questions are unlike those of the other faces."""
    table = prepared.table
    questions_by_face = defaultdict(set)
    for column in face_columns:
        questions_by_face[column.face_name].add(column.question_key)
    main_key = Counter(column.question_key for column in face_columns).most_common(1)[0][0]
    main_questions = set().union(*(keys for keys in questions_by_face.values() if main_key in keys))
    names = list(questions_by_face)
    are_files = sum(map(has_image_extension, names)) > len(names) / 2
    are_numbered = sum(map(_has_digit, names)) >= NUMBERED_NAME_SHARE * len(names)

    def is_foreign(column: FaceColumn) -> bool:
        survey_column, name = prepared.survey_columns.get(column.column), column.face_name
        if column.is_confirmed or (survey_column and (survey_column.image_name or survey_column.is_loop)):
            return False
        if has_image_extension(name):
            return False
        is_unrelated = main_questions.isdisjoint(questions_by_face[name]) and not options.question_headers
        return are_files or (are_numbered and not _has_digit(name)) or is_unrelated

    if foreign_columns := [column for column in face_columns if is_foreign(column)]:
        header = _get_header(prepared, foreign_columns[0])
        rule = f"{foreign_columns[0].question_key or 'value'}={header}"
        raise InputError(
            f"In {table.name}, these columns are unlike those of the other faces: "
            f"{format_headers(table, [column.column for column in foreign_columns])}. For each, add an option such as "
            f"{format_option('--ignore-column', header)}, {format_option('--rater-attribute', header)} or, if it is a "
            f"face, {format_option(options.column_flag, rule)}."
        )


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _get_image_names(prepared: PreparedTable, face_columns: list[FaceColumn], options: ImportOptions) -> list[str]:
    """Return each column's name before `apply_face_mapping`, which must cover a loop number or a repeated name."""
    table = prepared.table
    header_counts = Counter(_get_header(prepared, column) for column in face_columns)
    face_counts = Counter((column.face_name, column.question_key) for column in face_columns)
    # If two blocks share a loop number, so do their other questions.
    shared_loops = {face_name for (face_name, _), count in face_counts.items() if count > 1}
    names, unmapped_loops, unmapped_ids = [], [], []
    for column in face_columns:
        survey_column = prepared.survey_columns.get(column.column)
        name = column.face_name.strip()
        if survey_column and survey_column.column_id.casefold() in options.face_mapping:
            name = survey_column.column_id
        elif survey_column and survey_column.image_name:
            name = survey_column.image_name
        elif survey_column:
            is_loop = survey_column.is_loop and name.isdigit()
            if header_counts[_get_header(prepared, column)] > 1 or (is_loop and name in shared_loops):
                unmapped_ids.append(survey_column.column_id)
            elif is_loop and name not in options.face_mapping:
                unmapped_loops.append(name)
        names.append(normalize_path(name))
    if unmapped_ids:
        raise InputError(
            f"{table.name} has several blocks with the same column names or loop numbers, which may have shown "
            "different images. Give a table with the columns face and image, with --faces FILE, and tell the blocks "
            f"apart by each column's ImportId: {format_truncated_list(unmapped_ids, 50)}."
        )
    if loop_numbers := format_truncated_list(dict.fromkeys(unmapped_loops)):
        raise InputError(
            f"{table.name} does not say which image loop {loop_numbers} showed. "
            "Give a table with the columns face and image, with --faces FILE. A face is a row of the Loop & Merge "
            "table or, if the blocks have different tables, a column's ImportId."
        )
    return names
