"""Reads the rows below a file's header as text."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice

import numpy as np
import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.header_detection import HeaderCandidate, find_headers
from faceaudit.tables.headers import IMAGE_EXTENSION_PATTERN, IMAGE_HEADER_ALIASES, UNNAMED_HEADER, normalize_header
from faceaudit.tables.row_sources import open_row_sources

MAX_COLUMNS = 50_000
# The cells that short rows omit. They take memory, but no space in the file.
MAX_OMITTED_CELLS = 10_000_000
# The number of first rows from which a row of units is recognized.
UNITS_SAMPLE_SIZE = 20
NUMERIC_START_PATTERN = re.compile(r"[-+−]?[.,]?\d")
BRACKETED_PATTERN = re.compile(r"\(.*\)|\[.*\]", re.DOTALL)
# A Markdown table's second row has these, and so has a row of units for quantities that have none.
DASHES_PATTERN = re.compile(r":?[-–—]+:?")
CODE_FENCE_PATTERN = re.compile(r"(```+|~~~+)\w*")


@dataclass
class Grid:
    """The cells of one file or sheet."""

    name: str
    # Stripped text, with the headers as columns, indexed by the row number that a spreadsheet shows.
    cells: pd.DataFrame
    skipped_row_counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    # As in `RowSource`.
    value_codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # All the sheets of its workbook.
    sheet_names: Sequence[str] = ()


def read_grids(
    file_name: str, data: bytes, expected_headers: Collection[str], sheet_names: Sequence[str]
) -> list[Grid]:
    """Return a grid for each of `sheet_names`, or for the file's only table. `expected_headers` are normalized."""
    try:
        with open_row_sources(file_name, data) as sources:
            headers = find_headers(file_name, sources, expected_headers, sheet_names)
            grids = [
                _read_grid(f"{file_name}, sheet {header.source.sheet_name}" if len(headers) > 1 else file_name, header)
                for header in headers
            ]
    except csv.Error as error:
        raise InputError(f"{file_name} cannot be read as a table ({error}). Check for an unclosed quote.") from None
    grids[0].sheet_names = [source.sheet_name for source in sources if source.sheet_name]
    read_names = [header.source.sheet_name for header in headers]
    if unread_names := [f"“{name}”" for name in grids[0].sheet_names if name not in read_names]:
        listed_names = format_truncated_list(f"“{name}”" for name in read_names)
        grids[0].notes.append(
            f"Sheets read in {file_name}: {listed_names}. Not read: {format_truncated_list(unread_names)}."
        )
    return grids


def _read_grid(name: str, header: HeaderCandidate) -> Grid:
    source = header.source
    grid = Grid(name, pd.DataFrame(), notes=list(source.notes), value_codes=source.value_codes)
    header_row = [cell.strip() for cell in header.cells]
    if _has_row_names(header):
        header_row.insert(0, "")
    if not header_row[0] and UNNAMED_HEADER not in header_row:
        header_row[0] = UNNAMED_HEADER
    grid.cells = _read_cells(grid, header, header_row)
    _reject_missing_header(grid)
    if not source.has_schema and _starts_with_units_row(grid.cells):
        grid.notes.append(f"Row {grid.cells.index[0]} of {name} is skipped, as a row of units or dashes.")
        grid.skipped_row_counts["units row"] += 1
        grid.cells = grid.cells.iloc[1:]
    if source.delimiter == " ":
        grid.notes.append("The columns are separated by spaces.")
    return grid


def _reject_missing_header(grid: Grid) -> None:
    """Raise `InputError` if a header and the cell below it are both image file names."""
    for header, text in zip(grid.cells, grid.cells.iloc[0], strict=True):
        if IMAGE_EXTENSION_PATTERN.search(header) and IMAGE_EXTENSION_PATTERN.search(text):
            raise InputError(
                f"{grid.name} has no header row: “{header}” is a file name, as the cell below it is. "
                "Add a first row that names the columns."
            )


def _has_row_names(header: HeaderCandidate) -> bool:
    """Return whether each row starts with a name for which the header has no cell, as R's `write.table` writes."""
    source = header.source
    # With commas, the extra cell is more often an unquoted decimal comma.
    if not (source.quotes_text or source.delimiter in (" ", "\t")):
        return False
    names, has_last_value = set(), False
    for row in filter(any, islice(source.iter_rows(), header.row_index + 1, None)):
        if len(row) != len(header.cells) + 1 or row[0] in names:
            return False
        names.add(row[0])
        has_last_value |= bool(row[-1].strip())
    # An empty last cell follows a trailing delimiter, unless it was R's NA.
    if not names or not (has_last_value or (source.quotes_text and all(map(str.isdigit, names)))):
        return False
    has_image_header = not {"image", *IMAGE_HEADER_ALIASES}.isdisjoint(map(normalize_header, header.cells))
    return all(map(str.isdigit, names)) or not has_image_header


def _iter_data_rows(grid: Grid, header: HeaderCandidate) -> Iterator[tuple[int, Sequence[str]]]:
    """Yield the number and cells of each row below `header`, and count the skipped rows in `grid`."""
    is_fenced, closing_row_number = False, 0
    for row_number, row in enumerate(header.source.iter_rows(), 1):
        if row_number == header.row_index + 1 or not any(map(str.strip, row)):
            continue
        is_above_header = row_number <= header.row_index
        if closing_row_number:
            raise InputError(
                f"{grid.name}, row {row_number}: there is text after the Markdown code fence in row "
                f"{closing_row_number}. Delete it."
            )
        if len(row) == 1 and header.source.delimiter and CODE_FENCE_PATTERN.fullmatch(row[0].strip()):
            grid.skipped_row_counts["Markdown code fence"] += 1
            if is_fenced and not is_above_header:
                closing_row_number = row_number
            is_fenced = True
        elif is_above_header:
            grid.skipped_row_counts["title row"] += 1
        elif row == header.cells and not header.source.has_schema:
            grid.skipped_row_counts["repeated header"] += 1
        else:
            yield row_number, row


def _read_cells(grid: Grid, header: HeaderCandidate, header_row: list[str]) -> pd.DataFrame:
    """Return the rows below `header`, with the non-empty cells of `header_row` as columns."""
    # Any other column with no header is a spreadsheet's margin, and is never stored.
    headers = list(filter(None, header_row))
    if len(headers) > MAX_COLUMNS:
        raise InputError(f"{grid.name} has {len(headers):,} columns, more than the limit of {MAX_COLUMNS:,}.")
    is_unnamed = [not text for text in header_row]
    has_unnamed_columns, unread_row_numbers = any(is_unnamed), []
    row_numbers: list[int] = []
    # One flat list, since the garbage collector would repeatedly traverse a list per row.
    texts: list[str] = []
    omitted_cell_count = 0
    for row_number, row in _iter_data_rows(grid, header):
        if len(row) > len(header_row) and "".join(row[len(header_row) :]).strip():
            raise InputError(
                f"{grid.name}, row {row_number}: {len(row)} cells under {len(header_row)} headers. "
                "A cell that contains the separator needs quotes around it."
            )
        record = list(map(sys.intern, map(str.strip, compress(row, header_row))))
        if record == headers and not header.source.has_schema:
            grid.skipped_row_counts["repeated header"] += 1
            continue
        if has_unnamed_columns and "".join(compress(row, is_unnamed)).strip():
            unread_row_numbers.append(row_number)
        if len(record) < len(headers):
            omitted_cell_count += len(headers) - len(record)
            if omitted_cell_count > MAX_OMITTED_CELLS:
                raise InputError(
                    f"{grid.name} has {len(headers):,} headers, but its rows omit more than the limit of "
                    f"{MAX_OMITTED_CELLS:,} cells. Delete the headers of the empty columns."
                )
            record += [""] * (len(headers) - len(record))
        row_numbers.append(row_number)
        texts += record
    if not row_numbers:
        raise InputError(f"{grid.name} has a header but no rows.")
    if unread_row_numbers:
        listed_rows = format_truncated_list(unread_row_numbers, 3)
        grid.notes.append(f"Cells with no header are not read, in these rows of {grid.name}: {listed_rows}.")
    cells = np.array(texts, object).reshape(len(row_numbers), len(headers))
    return pd.DataFrame(cells, index=np.array(row_numbers), columns=headers, dtype=object)


def _starts_with_units_row(cells: pd.DataFrame) -> bool:
    """Return whether the first row is only dashes, only bracketed text, or text above numbers with no identifier."""
    if len(cells) < 2:
        return False
    first_row, *later_rows = cells.head(UNITS_SAMPLE_SIZE).to_numpy().tolist()
    texts = list(filter(None, first_row))
    is_numeric = [
        all(NUMERIC_START_PATTERN.match(text) and not text[-1].isalpha() for text in column if text) and any(column)
        for column in zip(*later_rows, strict=True)
    ]
    if not texts or any(map(NUMERIC_START_PATTERN.match, texts)):
        return False
    if all(map(DASHES_PATTERN.fullmatch, texts)):
        return True
    if all(map(BRACKETED_PATTERN.fullmatch, texts)):
        return any(compress(first_row, is_numeric))
    lacks_identifier = any(not text and all(row[index] for row in later_rows) for index, text in enumerate(first_row))
    return lacks_identifier and all(compress(is_numeric, first_row))
