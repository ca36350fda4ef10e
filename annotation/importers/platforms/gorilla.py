"""Gorilla's task export: a row per event, followed by the columns of the task's spreadsheet."""

from dataclasses import replace

from annotation.importers.base import BUTTON_REASON, PreparedTable
from annotation.importers.names import index_columns_by_compact_header
from annotation.importers.options import ImportOptions
from faceaudit.tables.reader import Table

HEADER_HINTS = ("event_index", "participant_private_id", "zone_type", "response_type")


def is_export(table: Table) -> bool:
    headers = set(index_columns_by_compact_header(table))
    return {"participantprivateid", "response"} <= headers and bool(headers & {"zonetype", "responsetype"})


def prepare_table(table: Table, options: ImportOptions) -> PreparedTable:
    """Keep the final responses of participants who were not rejected."""
    columns_by_header = index_columns_by_compact_header(table)
    roles = {"rater": columns_by_header["participantprivateid"], "value": columns_by_header["response"]}
    prepared = PreparedTable(table, "Gorilla", roles=roles, is_trial_log=True)
    if "zonetype" in columns_by_header and table.cells[columns_by_header["zonetype"]].ne("").any():
        zone_types = table.cells[columns_by_header["zonetype"]].str.casefold()
        # A slider also logs each position that it passes through.
        is_intermediate = zone_types.str.startswith("response_slider_") & (zone_types != "response_slider_endvalue")
        is_response = zone_types.str.startswith("response_") & ~is_intermediate
    else:
        column = columns_by_header.get("responsetype") or columns_by_header["zonetype"]
        is_response = table.cells[column].str.casefold() == "response"
    prepared = prepared.select_rows(is_response, "non-response event")
    if status_column := columns_by_header.get("participantstatus"):
        is_kept = ~prepared.table.cells[status_column].str.casefold().str.startswith("rejected")
        prepared = prepared.select_rows(is_kept, "rejected response")
    if {"zonetype", "zonename"} <= set(columns_by_header):
        zone_types = prepared.table.cells[columns_by_header["zonetype"]]
        if zone_types.str.startswith("response_button").all():
            return replace(prepared, unread_reasons={columns_by_header["zonename"]: BUTTON_REASON})
    return prepared
