"""Selects the delimiter or the sheets of a file, and finds the header row."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import find_pattern_indices, normalize_header
from faceaudit.tables.row_sources import RowSource

MAX_HEADER_SEARCH_ROWS = 30
MAX_LISTED_SHEETS = 30
# The first row of the codebook sheet in faceaudit's own workbooks.
CODEBOOK_HEADERS = ["name", "type", "meaning", "values"]
PLAIN_NUMBER_PATTERN = re.compile(r"\s*[-+]?\d+([.,]\d+)?\s*")


class HeaderCandidate(NamedTuple):
    source: RowSource
    row_index: int
    cells: Sequence[str]
    expected_header_count: int
    column_count: int
    has_later_rows: bool

    @property
    def rank(self) -> tuple[int, int, bool, int]:
        # A setting above the table, such as "participant,12", also has an expected header.
        is_named_text = self.expected_header_count > 0 and not _has_number(self.cells)
        return self.expected_header_count, self.column_count, is_named_text, -self.row_index


class NotAWorkbookError(InputError):
    """A sheet is named, but the file has none."""


class SheetChoiceError(InputError):
    """The sheets to read must be chosen from `sheet_names`."""

    def __init__(self, problem: str, sheet_names: Sequence[str]) -> None:
        self.sheet_names = list(sheet_names)
        listed_names = format_truncated_list((f"“{name}”" for name in sheet_names), MAX_LISTED_SHEETS)
        super().__init__(
            f"{problem} Its sheets are {listed_names}. Choose one with --sheet NAME, or repeat --sheet to read the "
            "rows of several. --sheet '*' reads all."
        )


def find_headers(
    file_name: str, sources: Sequence[RowSource], expected_headers: Collection[str], sheet_names: Sequence[str]
) -> list[HeaderCandidate]:
    """Return the header row of each table to read. `expected_headers` are normalized."""
    if sheet_names:
        sheets = _select_named_sheets(file_name, sources, sheet_names)
        names = [f"{file_name}, sheet “{sheet.sheet_name}”" for sheet in sheets]
        return [_find_header(name, [sheet], expected_headers) for name, sheet in zip(names, sheets, strict=True)]
    if len(sources) > 1 and sources[0].sheet_name:
        return [_find_only_table_sheet(file_name, sources, expected_headers)]
    return [_find_header(file_name, sources, expected_headers)]


def _select_named_sheets(file_name: str, sources: Sequence[RowSource], sheet_names: Sequence[str]) -> list[RowSource]:
    names = [source.sheet_name for source in sources]
    if not any(names):
        raise NotAWorkbookError(f"{file_name} is not a workbook, so it has no sheet “{sheet_names[0]}” for --sheet.")
    indices = []
    for name in sheet_names:
        matches = find_pattern_indices(names, name)
        if not matches or (len(matches) > 1 and "*" not in name):
            raise SheetChoiceError(f"{file_name} has no sheet “{name}”.", names)
        indices += matches
    return [sources[index] for index in dict.fromkeys(indices)]


def _find_only_table_sheet(
    file_name: str, sources: Sequence[RowSource], expected_headers: Collection[str]
) -> HeaderCandidate:
    """Return the header of the best sheet. Another sheet that could be the table is a `SheetChoiceError`."""
    candidates = []
    for source in sources:
        rows = _read_leading_rows(source)
        if rows and rows[0] != CODEBOOK_HEADERS:
            candidates += sorted(_list_candidates(source, rows, expected_headers), key=lambda row: row.rank)[-1:]
    if not candidates:
        return _find_header(file_name, sources, expected_headers)
    tables = [candidate for candidate in candidates if candidate.has_later_rows] or candidates
    best = max(tables, key=lambda candidate: candidate.rank)
    min_expected_count = min(best.expected_header_count, 2)
    best_headers = set(map(normalize_header, best.cells)) - {""}
    for other in tables:
        shared_count = len(best_headers.intersection(map(normalize_header, other.cells)))
        is_similar = other.expected_header_count >= min_expected_count or shared_count >= 2
        if other is not best and is_similar and other.column_count >= min(best.column_count, 2):
            names = [source.sheet_name for source in sources]
            raise SheetChoiceError(f"{file_name} has a table on more than one sheet.", names)
    return best


def _find_header(name: str, sources: Sequence[RowSource], expected_headers: Collection[str]) -> HeaderCandidate:
    """Return the row with the most `expected_headers`. Ties go to the most columns, then to the first row."""
    candidates = [
        candidate
        for source in sources
        if source.delimiter != " "
        for candidate in _list_candidates(source, _read_leading_rows(source), expected_headers)
    ]
    if not candidates:
        raise InputError(f"{name} is empty.")
    best = max(candidates, key=lambda candidate: candidate.rank)
    # Spaces occur within cells, so they are the delimiter only if no other gives a table.
    for source in sources:
        if source.delimiter == " " and not best.expected_header_count:
            for candidate in _list_space_separated_candidates(source, expected_headers):
                if candidate.expected_header_count or best.column_count == 1:
                    return candidate
    return best


def _read_leading_rows(source: RowSource) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = []
    # A wrong delimiter can make a valid file fail to parse. A real error is raised again when the cells are read.
    with contextlib.suppress(csv.Error):
        rows.extend(islice(source.iter_rows(), MAX_HEADER_SEARCH_ROWS))
    return rows


def _list_candidates(
    source: RowSource, rows: Sequence[Sequence[str]], expected_headers: Collection[str]
) -> list[HeaderCandidate]:
    indices = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
    # For each row, the (column index, normalized text) of the cells that are expected headers.
    matches = {
        index: {
            (column, text)
            for column, cell in enumerate(rows[index])
            if cell and (text := normalize_header(cell)) in expected_headers
        }
        for index in indices
    }
    distinct_indices = {tuple(rows[index]): index for index in indices}.values()
    match_counts = Counter(match for index in distinct_indices for match in matches[index])
    candidates = []
    for index in indices[:1] if source.has_schema else indices:
        row = rows[index]
        # Below the first row, a text that recurs in its column is a value, as race is in a column of questions.
        texts = {text for column, text in matches[index] if index == indices[0] or match_counts[column, text] == 1}
        if texts and _is_inside_table(rows, index, len(texts)):
            texts = set()
        column_count = _count_filled_cells(row)
        has_blank_index_header = column_count == len(row) - 1 and not row[0].strip()
        omits_index_header = index == 0 and source.quotes_text and len(rows) > 1 and len(rows[1]) == len(row) + 1
        column_count += has_blank_index_header or omits_index_header
        candidates.append(HeaderCandidate(source, index, row, len(texts), column_count, index != indices[-1]))
    return candidates


def _is_inside_table(rows: Sequence[Sequence[str]], index: int, expected_header_count: int) -> bool:
    """Return whether row `index` continues the rows above it, so that a cell such as "red" or "person" is a value."""
    column_count = _count_filled_cells(rows[index])
    full_rows = list(takewhile(lambda row: _count_filled_cells(row) >= column_count > 1, reversed(rows[:index])))
    if _has_number(rows[index]):
        return any(len(set(row) - {""}) >= column_count and not _has_number(row) for row in rows[:index] if full_rows)
    # Rows of two cells may be settings, with a name and a value.
    return expected_header_count == 1 and len(full_rows) > 1 and column_count > 2


def _count_filled_cells(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _has_number(row: Sequence[str]) -> bool:
    return any(map(PLAIN_NUMBER_PATTERN.fullmatch, row))


def _list_space_separated_candidates(source: RowSource, expected_headers: Collection[str]) -> list[HeaderCandidate]:
    """Return the rows below which every row has as many cells, or one more for its name. The best is first."""
    rows = _read_leading_rows(source)
    candidates = []
    for candidate in _list_candidates(source, rows, expected_headers):
        length = len(candidate.cells)
        later_lengths = {len(row) for row in rows[candidate.row_index + 1 :] if row}
        has_other_delimiter = any(delimiter in "".join(candidate.cells) for delimiter in ",;\t|")
        if length > 1 and later_lengths in ({length}, {length + 1}) and not has_other_delimiter:
            candidates.append(candidate)
    return sorted(candidates, key=lambda candidate: -candidate.expected_header_count)
