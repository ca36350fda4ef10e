"""Describes how each column of a ratings file was read."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from annotation.importers.base import ATTRIBUTE_REASON, AnswerColumn, Extraction, PreparedTable
from annotation.importers.long_table import LongTable
from annotation.importers.rater_attributes import RaterAttribute
from annotation.questions import Question
from faceaudit.tables.mapping import ColumnMapping, ColumnType, TableMapping, build_mapping, describe_column
from faceaudit.tables.reader import Table

COLUMN_TYPES: dict[str, ColumnType] = {"scale": "number", "choice": "category", "text": "text"}
ROLE_TYPES: dict[str, ColumnType] = {
    "image": "identifier",
    "rater": "identifier",
    "question": "category",
    "included": "boolean",
    "removed": "boolean",
    "simulated": "boolean",
    "votes": "text",
}
# Precedes a question's key in the header of its entry, if the rows name the questions.
QUESTION_ENTRY_PREFIX = "question = "
MAX_ATTRIBUTE_LEVEL_COUNT = 12


def describe_ratings(
    raw_table: Table,
    prepared: PreparedTable,
    extraction: Extraction,
    long_table: LongTable,
    attributes: Sequence[RaterAttribute],
    notes: Sequence[str],
) -> TableMapping:
    """`raw_table` is the table before `prepared` dropped any rows."""
    table = prepared.table
    used_rows = long_table.answers.index.unique()
    reasons = {**prepared.unread_reasons, **extraction.unread_reasons, **long_table.unread_reasons}
    columns = {column: ColumnMapping(detail=reason) for column, reason in reasons.items()}
    roles = {column: role for role, column in prepared.roles.items() if role in ROLE_TYPES}
    if not extraction.has_question_rows:
        roles.pop(prepared.roles.get("question", ""), None)
    for column, role in (roles | dict.fromkeys(prepared.image_columns.values(), "image")).items():
        cells = table.cells[column] if len(used_rows) == len(table.cells) else table.cells.loc[used_rows, column]
        columns[column] = _describe_role_column(cells, role)
    for attribute in attributes:
        is_category = attribute.values.nunique() <= MAX_ATTRIBUTE_LEVEL_COUNT
        column_type: ColumnType = "category" if is_category else "text"
        columns[attribute.column] = describe_column(
            attribute.values, ATTRIBUTE_REASON, column_type, detail=attribute.name
        )
    is_numeric = all(parsed.question.kind == "scale" for parsed in long_table.questions)
    for question, answer_columns, all_rows_values, _ in long_table.questions:
        values = all_rows_values
        if prepared.is_trial_log:
            # The cells of skipped rows are not counted as missing.
            values = [column_values[column_values.index.isin(used_rows)] for column_values in values]
        if extraction.has_question_rows:
            all_values = pd.concat(values)
            header = QUESTION_ENTRY_PREFIX + question.key
            entry = describe_column(all_values, question.key, COLUMN_TYPES[question.kind], all_values)
            columns[header] = replace(entry, header=header)
        else:
            for answer_column, column_values in zip(answer_columns, values, strict=True):
                columns[answer_column.column] = _describe_answer_column(question, answer_column, column_values)
    if extraction.has_question_rows:
        # The questions' entries have the levels and the missing counts.
        for answer_column in {column.column: column for column in extraction.answer_columns}.values():
            columns[answer_column.column] = ColumnMapping(
                role="value",
                type="number" if is_numeric else "text",
                detail=_describe_header(answer_column),
                distinct_count=len(set(table.cells[answer_column.column].unique()) - {""}),
            )
    skipped_row_counts = {**prepared.skipped_row_counts, "non-rating row": len(table.cells) - len(used_rows)}
    layout = f"an export of {prepared.platform}: {extraction.layout}" if prepared.platform else extraction.layout
    return build_mapping(raw_table, layout, columns, skipped_row_counts, notes)


def _describe_role_column(cells: pd.Series, role: str) -> ColumnMapping:
    # As a categorical, the column is hashed only once.
    values = pd.Series(pd.Categorical.from_codes(*pd.factorize(cells)))
    return describe_column(
        cells, role, ROLE_TYPES[role], values.cat.set_categories(values.cat.categories.difference([""], sort=False))
    )


def _describe_answer_column(question: Question, column: AnswerColumn, values: pd.Series) -> ColumnMapping:
    if column.option and column.counts is not None:
        return describe_column(values, question.key, "number", column.counts, f"votes for {column.option}")
    return describe_column(values, question.key, COLUMN_TYPES[question.kind], values, _describe_header(column))


def _describe_header(column: AnswerColumn) -> str:
    if column.face_name:
        return f"of {column.face_name}"
    return f"by {column.rater_name}" if column.rater_name else ""
