"""Mechanical Turk's batch results: a row per assignment, with Input.* and Answer.* columns."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import pandas as pd

from annotation.importers.base import PreparedTable
from annotation.importers.names import get_compact_header, index_columns_by_compact_header
from annotation.importers.options import ImportOptions
from annotation.importers.platforms.crowd_tasks import describe_task_columns
from annotation.importers.platforms.json_cells import OPTION_SEPARATOR, WRAPPER_KEYS, build_field_columns, parse_json
from faceaudit.tables.parsing import parse_column
from faceaudit.tables.reader import Table

HEADER_HINTS = ("hitid", "assignmentid", "workerid")
ANSWER_HEADER_PATTERN = re.compile(r"answer[\W_](.+)", re.IGNORECASE)
INPUT_HEADER_PATTERN = re.compile(r"input[\W_].+", re.IGNORECASE)
CHECKBOX_TEXTS = {"true", "false", ""}


def is_export(table: Table) -> bool:
    has_answers = any(map(ANSWER_HEADER_PATTERN.fullmatch, table.headers.values()))
    return has_answers and not index_columns_by_compact_header(table).keys().isdisjoint(("assignmentid", "hitid"))


def prepare_table(table: Table, options: ImportOptions) -> PreparedTable:
    """Drop rejected assignments, and derive a column per question from checkbox and JSON columns."""
    columns_by_header = index_columns_by_compact_header(table)
    prepared = PreparedTable(table, "Mechanical Turk")
    if status_column := columns_by_header.get("assignmentstatus"):
        prepared = prepared.select_rows(table.cells[status_column].str.casefold() != "rejected", "rejected assignment")
    question_names, derived_columns = _collect_answers(prepared.table)
    input_columns = [column for column, header in table.headers.items() if INPUT_HEADER_PATTERN.fullmatch(header)]
    rater_column = columns_by_header.get("workerid") or columns_by_header.get("assignmentid", "")
    prepared = describe_task_columns(
        prepared.assign_columns(derived_columns), input_columns, question_names, rater_column, options
    )
    merged_columns = [
        column
        for column, header in table.headers.items()
        if ANSWER_HEADER_PATTERN.fullmatch(header) and column not in question_names
    ]
    reasons = dict.fromkeys(merged_columns, "any answers in it are listed under their question's name")
    return replace(prepared, unread_reasons={**prepared.unread_reasons, **reasons})


def _collect_answers(table: Table) -> tuple[dict[str, str], dict[str, pd.Series]]:
    """Return the question's name by answer column, and the cells of those columns that are derived."""
    question_names = {}
    derived_answers: dict[str, pd.Series] = {}
    checkboxes: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for column, header in table.headers.items():
        match = ANSWER_HEADER_PATTERN.fullmatch(header)
        if not match:
            continue
        name, _, subfield = match[1].partition(".")
        if get_compact_header(name) == "taskanswers":
            records = parse_column(table, column, _parse_task_answers).dropna()
            derived_answers |= build_field_columns(records, table.cells.index)
        elif subfield.startswith("inputImageProperties"):
            continue
        elif subfield.casefold() in WRAPPER_KEYS:
            question_names[column] = name
        elif subfield and {text.casefold() for text in table.cells[column].unique()} <= CHECKBOX_TEXTS:
            checkboxes[name][subfield] = table.cells[column].str.casefold() == "true"
        else:
            question_names[column] = match[1]
    for name, states in checkboxes.items():
        rows = pd.DataFrame(states)
        texts = [OPTION_SEPARATOR.join(rows.columns[is_checked]) for is_checked in rows.to_numpy(bool)]
        derived_answers[name] = pd.Series(texts, rows.index, object)
    question_names |= {f"Answer.{name}": name for name in derived_answers}
    new_cells = {f"Answer.{name}": texts for name, texts in derived_answers.items()}
    return _merge_alternative_columns(table, question_names, new_cells)


def _merge_alternative_columns(
    table: Table, question_names: dict[str, str], new_cells: dict[str, pd.Series]
) -> tuple[dict[str, str], dict[str, pd.Series]]:
    """Merge columns such as Answer.mood and Answer.mood.label, of which each assignment fills only one."""
    first_columns: dict[str, str] = {}
    for column, name in list(question_names.items()):
        first_column = first_columns.setdefault(name, column)
        first_texts, texts = (
            new_cells[key] if key in new_cells else table.cells[key] for key in (first_column, column)
        )
        if first_column != column and (first_texts.eq("") | texts.eq("") | first_texts.eq(texts)).all():
            new_cells[first_column] = first_texts.mask(first_texts == "", texts)
            del question_names[column]
    return question_names, new_cells


def _parse_task_answers(text: str) -> dict[str, Any]:
    match parse_json(text):
        case [dict(answers)]:
            return answers
    raise ValueError("this is not a JSON list that holds one object of answers.")
