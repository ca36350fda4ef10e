"""PsychoPy's data files: a row per trial, with the columns of the conditions file and of each component."""

import re

from annotation.importers.base import PreparedTable
from annotation.importers.names import index_columns_by_compact_header, map_distinct
from annotation.importers.options import ImportOptions
from faceaudit.tables.reader import Table

HEADER_HINTS = ("psychopyversion", "expname", "framerate")
RESPONSE_SUFFIXES = (".keys", ".response", ".clicked_name", ".choice")
# A Python list of one key or name, as in ['3'].
SINGLE_ITEM_PATTERN = re.compile(r"""\[u?['"]([^'"]*)['"]\]""")


def is_export(table: Table) -> bool:
    headers = index_columns_by_compact_header(table)
    return "psychopyversion" in headers or any(header.endswith("thistrialn") for header in headers)


def prepare_table(table: Table, options: ImportOptions) -> PreparedTable:
    responses = {
        column: map_distinct(table.cells[column], _parse_response)
        for column, header in table.headers.items()
        if header.endswith(RESPONSE_SUFFIXES)
    }
    return PreparedTable(table, "PsychoPy", is_trial_log=True).assign_columns(responses)


def _parse_response(text: str) -> str:
    """Return "" for a component that got no response. A key of the numeric keypad, such as num_3, is its digit."""
    if text in ("None", "[]"):
        return ""
    match = SINGLE_ITEM_PATTERN.fullmatch(text)
    return re.sub(r"^num_(?=\d$)", "", match[1] if match else text)
