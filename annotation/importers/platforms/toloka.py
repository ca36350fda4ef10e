"""Toloka's assignment export: a row per task, with INPUT:*, OUTPUT:* and ASSIGNMENT:* columns."""

from annotation.importers.base import PreparedTable
from annotation.importers.names import index_columns_by_compact_header
from annotation.importers.options import ImportOptions
from annotation.importers.platforms.crowd_tasks import describe_task_columns
from faceaudit.tables.reader import Table

HEADER_HINTS = ("assignment_worker_id", "assignment_assignment_id", "assignment_status")
UNUSED_STATUSES = ("rejected", "skipped", "expired", "active")


def is_export(table: Table) -> bool:
    return bool(_find_fields(table, "INPUT") and _find_fields(table, "OUTPUT"))


def prepare_table(table: Table, options: ImportOptions) -> PreparedTable:
    columns_by_header = index_columns_by_compact_header(table)
    prepared = PreparedTable(table, "Toloka")
    if status_column := columns_by_header.get("assignmentstatus"):
        for status in UNUSED_STATUSES:
            is_kept = prepared.table.cells[status_column].str.casefold() != status
            prepared = prepared.select_rows(is_kept, f"{status} task")
    rater_column = columns_by_header.get("assignmentworkerid") or columns_by_header.get("assignmentuserid", "")
    input_columns = list(_find_fields(table, "INPUT"))
    return describe_task_columns(prepared, input_columns, _find_fields(table, "OUTPUT"), rater_column, options)


def _find_fields(table: Table, prefix: str) -> dict[str, str]:
    """Return the field name by column, for the headers of the form PREFIX:NAME."""
    headers = table.headers.items()
    return {column: header.partition(":")[2] for column, header in headers if header.startswith(f"{prefix}:")}
