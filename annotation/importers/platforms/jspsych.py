"""jsPsych's CSV data: a row per trial, in which a survey trial's answers are one JSON object."""

import re
from dataclasses import replace

from annotation.aliases import get_question_key
from annotation.importers.base import PreparedTable
from annotation.importers.names import index_columns_by_compact_header, map_distinct
from annotation.importers.options import ImportOptions
from annotation.importers.platforms.json_cells import build_field_columns, parse_json
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from faceaudit.tables.reader import Table

HEADER_HINTS = ("trial_type", "trial_index", "time_elapsed")
PLUGIN_PATTERN = re.compile(r"(image|html|canvas)-(button|keyboard|slider)-response|survey-[\w-]+")
# These plugins record the index of a button or a scale point.
INDEXED_PLUGIN_PATTERN = re.compile(r".*-button-response|survey-likert")
# Version 6 has `responses` for surveys.
RESPONSE_HEADERS = ("response", "responses")


def is_export(table: Table) -> bool:
    columns_by_header = index_columns_by_compact_header(table)
    if "trialtype" not in columns_by_header:
        return False
    plugin_names = table.cells[columns_by_header["trialtype"]].unique()
    return {"trialindex", "timeelapsed"} <= set(columns_by_header) or any(map(PLUGIN_PATTERN.fullmatch, plugin_names))


def prepare_table(table: Table, options: ImportOptions) -> PreparedTable:
    """Derive a column, such as response.Q0, from each field of the JSON responses."""
    columns_by_header = index_columns_by_compact_header(table)
    new_cells, question_names = {}, {}
    for column in filter(None, map(columns_by_header.get, RESPONSE_HEADERS)):
        values = map_distinct(table.cells[column], parse_json)
        is_record = values.map(lambda value: isinstance(value, dict)).astype(bool)
        new_cells[column] = table.cells[column].mask(is_record | (table.cells[column] == "null"), "")
        for name, texts in build_field_columns(values[is_record], table.cells.index).items():
            field_column = f"{table.headers[column]}.{name}"
            new_cells[field_column] = texts
            if get_question_key(name) in PAPER_QUESTIONS_BY_KEY:
                question_names[field_column] = name
    notes = []
    plugin_names = table.cells[columns_by_header["trialtype"]]
    is_indexed = plugin_names.isin(list(filter(INDEXED_PLUGIN_PATTERN.fullmatch, plugin_names.unique())))
    # Version 6 has `button_pressed` for buttons.
    response_columns = filter(None, [*new_cells, columns_by_header.get("buttonpressed")])
    zero_based_rows = dict.fromkeys(response_columns, table.cells.index[is_indexed])
    if not options.scale_ranges and is_indexed.any():
        notes.append("jsPsych numbers buttons and Likert points from 0. For 7 such points, add --scale KEY=0:6.")
    prepared = PreparedTable(table, "jsPsych", is_trial_log=True).assign_columns(new_cells)
    return replace(prepared, question_names=question_names, zero_based_rows=zero_based_rows, notes=notes)
