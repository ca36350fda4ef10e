"""Converts each sheet of an Excel or OpenDocument workbook to CSV with calamine."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, PasswordError

from faceaudit.tables.converters.limits import (
    MAX_CELLS,
    FileRejectedError,
    limit_memory,
    validate_unpacked_size,
    write_rows,
)

# Captures the column letters and the row number of an .xlsx cell that has content, and not only a style.
XLSX_CELL_PATTERN = re.compile(rb'c r="([A-Z]{1,3})(\d{1,10})"[^<>]*(?<!/)>')
SCAN_CHUNK_BYTES = 2**22


class OdsExtentScanner:
    """Expat handlers that find the last row and column with a value in each sheet of an .ods file's content.xml."""

    def __init__(self) -> None:
        self._row_count = self._column_count = self._last_column = 0

    def handle_start_element(self, name: str, attributes: dict[str, str]) -> None:
        if name == "table:table":
            self._row_count = self._last_column = 0
        elif name == "table:table-row":
            self._row_count += int(attributes.get("table:number-rows-repeated", 1))
            self._column_count = 0
        elif name in ("table:table-cell", "table:covered-table-cell"):
            self._column_count += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                self._last_column = max(self._last_column, self._column_count)
                _validate_extent(self._row_count, self._last_column)


def write_sheets(data: bytes, output_directory: Path) -> list[dict[str, Any]]:
    """Lower this process's memory limit, write each sheet of `data` as INDEX.csv, and return their properties."""
    archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    unpacked_size = sum(entry.file_size for entry in archive.infolist()) if archive else len(data)
    validate_unpacked_size(unpacked_size)
    limit_memory(unpacked_size)
    if archive:
        _validate_archive_extents(archive)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        output_size = 0
        for index in range(len(workbook.sheet_names)):
            rows = _iter_sheet_rows(workbook.get_sheet_by_index(index, load_merged_cells=False))
            output_size = write_rows(output_directory / f"{index}.csv", rows, output_size)
    except PasswordError:
        raise FileRejectedError("has a password. Save it again without one.") from None
    except CalamineError as error:
        if "Cell limit exceeded" in str(error):
            raise MemoryError from None
        raise
    return [{"sheet_name": name or f"Sheet {number}"} for number, name in enumerate(workbook.sheet_names, 1)]


def _validate_archive_extents(archive: zipfile.ZipFile) -> None:
    """Check the extent of each sheet before calamine allocates it. The memory limit covers what this does not find."""
    for name in archive.namelist():
        if name == "content.xml":
            parser = expat.ParserCreate()
            parser.StartElementHandler = OdsExtentScanner().handle_start_element
            with archive.open(name) as file:
                parser.ParseFile(file)
        elif name.startswith("xl/worksheets/") and name.endswith(".xml"):
            with archive.open(name) as file:
                _validate_extent(*_find_xlsx_extent(file))


def _find_xlsx_extent(sheet_xml: IO[bytes]) -> tuple[int, int]:
    """Return the last row and column number with content. The dimension record is optional, and may be wrong."""
    last_row = last_column = 0
    previous_chunk = b""
    while chunk := sheet_xml.read(SCAN_CHUNK_BYTES):
        # The overlap completes a tag that spans two chunks.
        if addresses := XLSX_CELL_PATTERN.findall(previous_chunk[-1000:] + chunk):
            last_column = max(last_column, *map(_parse_column_letters, {letters for letters, _ in addresses}))
            last_row = max(last_row, *map(int, {digits for _, digits in addresses}))
        previous_chunk = chunk
    return last_row, last_column


def _validate_extent(last_row: int, last_column: int) -> None:
    if last_row * last_column > MAX_CELLS:
        raise FileRejectedError(
            f"has a sheet that extends to {_format_column_letters(last_column)}{last_row}, beyond the limit of "
            f"{MAX_CELLS:,} cells. Delete the cells outside the table, or save it as CSV."
        )


def _parse_column_letters(letters: bytes) -> int:
    """Return a spreadsheet column's number: 1 for "A", 27 for "AA"."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _format_column_letters(number: int) -> str:
    letters = ""
    while number > 0:
        number, letter_index = divmod(number - 1, 26)
        letters = chr(ord("A") + letter_index) + letters
    return letters


def _iter_sheet_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    if sheet.end is None:
        return
    _validate_extent(sheet.end[0] + 1, sheet.end[1] + 1)
    for row in sheet.iter_rows(preserve_errors=True):
        yield list(map(_format_cell, row))


def _format_cell(cell: object) -> str:
    """Return the text that a CSV export would have, such as #DIV/0! for an error."""
    if isinstance(cell, CellError):
        return cell.value
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
