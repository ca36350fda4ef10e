"""Builds the long table, with a row per answer, from the located answer columns."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from annotation.importers.answer_parsing import parse_answers
from annotation.importers.base import AnswerColumn, Extraction, PreparedTable, format_option
from annotation.importers.face_mapping import apply_face_mapping
from annotation.importers.layouts.vote_counts import MAX_VOTE_COUNT, parse_vote_counts
from annotation.importers.names import map_distinct
from annotation.importers.options import ImportOptions
from annotation.questions import Question
from faceaudit.exceptions import InputError
from faceaudit.tables.mapping import UnknownValue, UnknownValuesError
from faceaudit.tables.parsing import R_MISSING_VALUE, is_missing, parse_boolean_column, unescape_formula

# The identifier of a rater who is only a row of a file. An export with identifiers writes it, so input may have it too.
ROW_RATER_FORMAT = "row {}"


class ParsedQuestion(NamedTuple):
    question: Question
    columns: list[AnswerColumn]
    # A Series for each of `columns`, indexed by row number.
    values: list[pd.Series]
    # As `ParsedAnswers.option_values`.
    option_values: list[UnknownValue]


class LongTable(NamedTuple):
    # A row per answer cell, indexed by the file's row numbers: image, question, value (missing for an empty cell),
    # rater ("" if unknown), included and removed.
    answers: pd.DataFrame
    questions: list[ParsedQuestion]
    # The rater of each of the table's rows, or "".
    row_raters: pd.Series
    # The reason by column for not reading an answer column.
    unread_reasons: dict[str, str]
    notes: list[str]


def build_long_table(prepared: PreparedTable, extraction: Extraction, options: ImportOptions) -> LongTable:
    table, roles = prepared.table, prepared.roles
    columns = apply_face_mapping(extraction.answer_columns, options.face_mapping)
    columns = [_select_rows_with_image(prepared, column) for column in _add_vote_counts(prepared, columns)]
    questions, unread_reasons = _parse_questions(prepared, columns, options)
    row_raters, notes = _get_row_raters(prepared, extraction, questions)
    answers = _concatenate_answers(questions, row_raters)
    if prepared.is_trial_log:
        answers = answers[answers["value"].notna()]
    for role, default in (("included", True), ("removed", False)):
        flags = parse_boolean_column(table, roles[role]).loc[answers.index].to_numpy() if role in roles else default
        answers = answers.assign(**{role: flags})
    return LongTable(answers, questions, row_raters, unread_reasons, notes)


def _add_vote_counts(prepared: PreparedTable, columns: list[AnswerColumn]) -> list[AnswerColumn]:
    """Apply the `votes` role, and validate the counts."""
    table, roles = prepared.table, prepared.roles
    if "votes" in roles:
        counts = parse_vote_counts(table, roles["votes"])
        columns = [column._replace(counts=counts) for column in columns]
    vote_count = sum(int(column.counts[column.images.index].sum()) for column in columns if column.counts is not None)
    if vote_count > MAX_VOTE_COUNT:
        raise InputError(f"{table.name} has {vote_count:,} votes, more than the limit of {MAX_VOTE_COUNT:,}.")
    if vote_count and "rater" in roles:
        header = table.headers[roles["rater"]]
        raise InputError(
            f"{table.name} names one rater a row, so its numbers cannot count votes. If “{header}” does not name "
            f"raters, add {format_option('--ignore-column', header)}."
        )
    return columns


def _select_rows_with_image(prepared: PreparedTable, column: AnswerColumn) -> AnswerColumn:
    """Drop the cells without an image. Outside a trial log, they must be empty."""
    has_image = column.images != ""
    if has_image.all():
        return column
    table, rows = prepared.table, column.images.index[~has_image]
    has_answer = ~map_distinct(table.cells.loc[rows, column.column], is_missing).astype(bool)
    if column.counts is not None:
        has_answer &= column.counts[rows] > 0
    if has_answer.any() and not prepared.is_trial_log:
        image_column = prepared.image_columns.get(column.column, prepared.roles["image"])
        row = has_answer.idxmax()
        skip_option = format_option("--where", f"{table.headers[image_column]}!={table.cells[image_column][row]}")
        raise table.build_cell_error(
            row, image_column, f"this cell needs a value. To skip such rows, add {skip_option}"
        )
    return column._replace(images=column.images[has_image])


def _parse_questions(
    prepared: PreparedTable, columns: Sequence[AnswerColumn], options: ImportOptions
) -> tuple[list[ParsedQuestion], dict[str, str]]:
    """Return the questions that have answers, and the reason by column for omitting any other."""
    table = prepared.table
    columns_by_key = defaultdict(list)
    for column in columns:
        columns_by_key[column.question_key].append(column)
    questions, empty_keys = [], []
    unread_reasons: dict[str, str] = {}
    unknown_values: list[UnknownValue] = []
    for key, key_columns in columns_by_key.items():
        question, values, key_unknown_values, option_values = parse_answers(table, key_columns, options)
        unknown_values += key_unknown_values
        is_named = options.is_named_question(key)
        if not any(column_values.notna().any() for column_values in values):
            empty_keys += [key] if is_named else []
            unread_reasons |= {column.column: "no answers" for column in key_columns}
        elif prepared.platform and question.kind == "text" and not is_named:
            unread_reasons |= {column.column: "free text, which may identify its author" for column in key_columns}
        elif question.key != key and question.key in columns_by_key:
            raise InputError(f"{table.name} has both {question.key} and a slider called {key}. Rename one of them.")
        else:
            questions.append(ParsedQuestion(question, key_columns, values, option_values))
    if unknown_values:
        raise UnknownValuesError(table.name, unknown_values)
    if empty_keys:
        header = table.headers[columns_by_key[empty_keys[0]][0].column]
        raise InputError(
            f"{table.name} has no answer to {empty_keys[0]}: “{header}” is empty wherever there is an image."
        )
    if not questions:
        raise InputError(f"{table.name} has no ratings: its answer columns are empty, or hold only free text.")
    return questions, unread_reasons


def _get_row_raters(
    prepared: PreparedTable, extraction: Extraction, questions: Sequence[ParsedQuestion]
) -> tuple[pd.Series, list[str]]:
    """Return the rater of each row, from the `rater` role, the file's name or the row's number, and notes on that."""
    table, roles = prepared.table, prepared.roles
    columns = [column for question in questions for column in question.columns]
    raters = pd.Series("", table.cells.index, object)
    if "rater" in roles:
        raters = map_distinct(table.cells[roles["rater"]], _parse_rater_name)
    elif "image" not in roles and not extraction.has_question_rows:
        return pd.Series([ROW_RATER_FORMAT.format(row) for row in raters.index], raters.index, object), []
    if any(column.counts is not None or column.rater_name for column in columns):
        return raters, []
    if prepared.is_trial_log and raters.eq("").any():
        # A log may record the participant's ID in only one row.
        by_part = raters.mask(raters == "").groupby(table.get_part_names())
        raters = raters.mask((raters == "") & (by_part.transform("nunique") == 1), by_part.transform("first"))
    if len(table.parts) < 2 or raters.ne("").all() or ("rater" in roles and not prepared.is_trial_log):
        return raters, []
    part_names = table.get_part_names()
    if not prepared.is_trial_log and _has_several_raters_per_part(questions, part_names):
        return raters, [
            "The files have several answers per image and name no rater, so each answer is another rater's."
        ]
    file_raters = _get_file_raters(part_names)
    return raters.mask(raters == "", file_raters), ["Each file without a rater's name is read as one rater."]


def _parse_rater_name(text: str) -> str:
    return "" if text == R_MISSING_VALUE else unescape_formula(text)


def _get_file_raters(part_names: pd.Series) -> pd.Series:
    """Return each file's name, without its extension if that leaves the names distinct."""
    stems = map_distinct(part_names, lambda name: posixpath.splitext(name.removesuffix(".gz"))[0])
    return stems if stems.nunique() == part_names.nunique() else part_names


def _has_several_raters_per_part(questions: Sequence[ParsedQuestion], part_names: pd.Series) -> bool:
    """Return whether at least half of the answers would be repeats if each file were one rater's."""
    answers = _concatenate_answers(questions, part_names).dropna(subset="value")
    return bool(answers.duplicated(["image", "rater", "question"]).mean() >= 0.5)


def _concatenate_answers(questions: Sequence[ParsedQuestion], row_raters: pd.Series) -> pd.DataFrame:
    """Return the columns image, question, value and rater, in the order of the file's rows."""
    parts = []
    for question, columns, column_values, _ in questions:
        for column, values in zip(columns, column_values, strict=True):
            rows = column.images.index
            raters = np.full(len(rows), column.rater_name, object) if column.rater_name else row_raters[rows].to_numpy()
            keys = np.full(len(rows), question.key, object)
            arrays = [rows.to_numpy(), column.images.to_numpy(object), keys, values.to_numpy(object), raters]
            if column.counts is not None:
                # A cell with no vote keeps one row, with a missing value, so that its image is listed.
                repeats = column.counts[rows].clip(lower=1).to_numpy()
                arrays = [array.repeat(repeats) for array in arrays]
            parts.append(arrays)
    row_numbers, *fields = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    names = ("image", "question", "value", "rater")
    answers = pd.DataFrame(dict(zip(names, fields, strict=True)), row_numbers, dtype=object)
    return answers.sort_index(kind="stable")
