"""Writes an Excel workbook with XlsxWriter in constant-memory mode."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

# Excel's row limit, less the header row.
ROWS_PER_SHEET = 2**20 - 1
# In characters. The first column is wider because it usually holds image paths.
MIN_FIRST_COLUMN_WIDTH = 28
MIN_COLUMN_WIDTH = 14
MAX_COLUMN_WIDTH = 80
READ_BLOCK_BYTES = 2**20


def stream_xlsx(
    sheet_name: str, headers: list[str], chunks: Iterable[pd.DataFrame], codebook: pd.DataFrame
) -> Iterator[bytes]:
    """Yield a workbook with the rows of `chunks` and a "codebook" sheet.

    Rows beyond `ROWS_PER_SHEET` continue on sheets named "`sheet_name` 2" and so on. The workbook is built in a
    temporary directory, so nothing is yielded until it is complete.
    """
    # XlsxWriter's row files go in the same directory, so that they are deleted even after an error.
    with tempfile.TemporaryDirectory(prefix="faceaudit-xlsx-") as directory:
        path = Path(directory, "export.xlsx")
        with Workbook(path, {"constant_memory": True, "tmpdir": directory, "use_zip64": True}) as workbook:
            _write_data_sheets(workbook, sheet_name, headers, chunks)
            _write_codebook_sheet(workbook, codebook)
        with path.open("rb") as file:
            while block := file.read(READ_BLOCK_BYTES):
                yield block


def _write_data_sheets(workbook: Workbook, sheet_name: str, headers: list[str], chunks: Iterable[pd.DataFrame]) -> None:
    text_lengths = [len(header) for header in headers]
    sheet = _add_sheet(workbook, sheet_name, headers, text_lengths)
    sheet_count = 1
    row_index = 0
    for chunk in chunks:
        for row in _iter_rows(chunk):
            if row_index == ROWS_PER_SHEET:
                sheet_count += 1
                sheet = _add_sheet(workbook, f"{sheet_name} {sheet_count}", headers, text_lengths)
                row_index = 0
            row_index += 1
            _write_row(sheet, row_index, row)


def _write_codebook_sheet(workbook: Workbook, codebook: pd.DataFrame) -> None:
    text_lengths = [max(len(text) for text in [header, *codebook[header]]) for header in codebook]
    sheet = _add_sheet(workbook, "codebook", list(codebook), text_lengths)
    for row_index, row in enumerate(_iter_rows(codebook), 1):
        _write_row(sheet, row_index, row)


def _add_sheet(workbook: Workbook, name: str, headers: list[str], text_lengths: list[int]) -> Worksheet:
    """Return a new sheet with a bold, frozen header row, and columns that fit `text_lengths` characters."""
    sheet = workbook.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    header_format = workbook.add_format({"bold": True})
    for column_index, (header, text_length) in enumerate(zip(headers, text_lengths, strict=True)):
        min_width = MIN_FIRST_COLUMN_WIDTH if column_index == 0 else MIN_COLUMN_WIDTH
        sheet.set_column(column_index, column_index, min(max(text_length + 2, min_width), MAX_COLUMN_WIDTH))
        sheet.write_string(0, column_index, header, header_format)
    return sheet


def _iter_rows(frame: pd.DataFrame) -> Iterator[Sequence[object]]:
    """Yield each row as Python scalars, with None for missing values."""
    columns = [column.to_numpy(dtype=object, na_value=None) for _, column in frame.items()]
    return zip(*columns, strict=True)


def _write_row(sheet: Worksheet, row_index: int, values: Sequence[object]) -> None:
    # Not `sheet.write`, which infers formulas and URLs from text. `write_string` truncates to 32,767 characters.
    for column_index, value in enumerate(values):
        if value is None or value == "":
            continue
        if isinstance(value, bool):
            sheet.write_boolean(row_index, column_index, value)
        elif isinstance(value, int | float) and math.isfinite(value):
            sheet.write_number(row_index, column_index, value)
        else:
            sheet.write_string(row_index, column_index, str(value))
