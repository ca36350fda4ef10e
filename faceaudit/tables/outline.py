"""Lists a file's sheets and columns before any column has a role."""

from collections.abc import Sequence
from typing import NamedTuple

from faceaudit.tables.header_detection import NotAWorkbookError, SheetChoiceError
from faceaudit.tables.headers import find_pattern_indices
from faceaudit.tables.input_files import TableSource
from faceaudit.tables.read_options import ReadOptions
from faceaudit.tables.reader import SubheaderCounter, Table, read_table


class Outline(NamedTuple):
    # Empty unless the file is a workbook.
    sheet_names: Sequence[str]
    # Keyed by header. None until the sheets are chosen.
    table: Table | None

    @property
    def headers(self) -> list[str]:
        return list(dict.fromkeys(column.header for column in self.table.file_columns)) if self.table else []


def read_outline(
    source: TableSource,
    expected_headers: Sequence[str],
    sheet_names: Sequence[str],
    count_subheader_rows: SubheaderCounter | None = None,
) -> Outline:
    """Read those of `sheet_names` that `source` has or, if it has none of them, its only table."""

    def read_sheets(names: Sequence[str]) -> Outline:
        try:
            table = read_table(
                source, {}, {}, expected_headers, ReadOptions(sheet_names=tuple(names)), count_subheader_rows
            )
        except SheetChoiceError as error:
            return Outline(error.sheet_names, None)
        return Outline(table.sheet_names, table)

    if not sheet_names:
        return read_sheets([])
    try:
        outline = read_sheets(sheet_names)
    except NotAWorkbookError:
        return read_sheets([])
    return outline if outline.table else read_sheets(select_sheet_names(outline, sheet_names))


def select_sheet_names(outline: Outline, names: Sequence[str]) -> list[str]:
    """Return those of `names` that denote a sheet of `outline`."""
    return [name for name in names if find_pattern_indices(outline.sheet_names, name)]
