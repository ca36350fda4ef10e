"""A table of formatted text, as the report, the planning page and the `plan` command show it."""

from typing import NamedTuple


class ReportRow(NamedTuple):
    cells: list[str]
    # A drill-down query. If set, the row's first numeric cell links to the images that it selects.
    query: str = ""


class ReportTable(NamedTuple):
    """The first `text_column_count` columns hold text, and the others hold right-aligned numbers."""

    headers: list[str]
    rows: list[ReportRow]
    text_column_count: int = 1
