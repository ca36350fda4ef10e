"""Concatenates the tables of several files or sheets."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count
from faceaudit.tables.grids import MAX_COLUMNS, MAX_OMITTED_CELLS, Grid
from faceaudit.tables.table import Table, TablePart


def unify_header_case(grids: Sequence[Grid]) -> None:
    """Rename each header to its first spelling in `grids`, unless one grid has it in two letter cases."""
    first_spellings: dict[str, str] = {}
    ambiguous_names: set[str] = set()
    for grid in grids:
        counts = Counter(map(str.casefold, set(grid.cells)))
        ambiguous_names.update(name for name, count in counts.items() if count > 1)
    for grid in grids:
        spellings = {
            header: first_spellings.setdefault(header.casefold(), header)
            for header in grid.cells
            if header.casefold() not in ambiguous_names
        }
        if renames := {header: spelling for header, spelling in spellings.items() if header != spelling}:
            grid.cells = grid.cells.rename(columns=renames)
            grid.value_codes = {renames.get(header, header): codes for header, codes in grid.value_codes.items()}


def concatenate_parts(
    name: str, tables: Sequence[Table], known_keys: Sequence[str]
) -> tuple[pd.DataFrame, list[TablePart]]:
    """Return the rows of all `tables` under one unique index. Only the first keeps its subheader rows."""
    first = tables[0]
    parts, frames = [TablePart(first.name, 0)], [first.cells]
    if len(tables) == 1:
        return first.cells, parts
    for table in tables[1:]:
        _validate_same_layout(first, table, known_keys)
        row_offset = int(frames[-1].index[-1]) if len(frames[-1]) else parts[-1].row_offset
        parts.append(TablePart(table.name, row_offset))
        cells = table.cells.iloc[table.subheader_row_count :]
        frames.append(cells.set_axis(cells.index + row_offset))
    column_count = len({key for table in tables for key in table.headers})
    omitted_cell_count = sum(len(frame) * (column_count - frame.shape[1]) for frame in frames)
    if column_count > MAX_COLUMNS or omitted_cell_count > MAX_OMITTED_CELLS:
        raise InputError(
            f"The files of {name} have {format_count(column_count, 'different column')}, which exceeds the limit of "
            f"{MAX_COLUMNS:,} columns or of {MAX_OMITTED_CELLS:,} omitted cells."
        )
    return pd.concat(frames).astype(object).fillna(""), parts


def _validate_same_layout(first: Table, other: Table, known_keys: Sequence[str]) -> None:
    remedy = "Files that are read together need the same layout."
    for key in known_keys:
        if (key in first.headers) != (key in other.headers):
            with_key, without_key = (first, other) if key in first.headers else (other, first)
            raise InputError(f"{with_key.name} has a column for {key}, but {without_key.name} has none. {remedy}")
    shared_keys = [key for key in first.headers if key in other.headers]
    if not shared_keys:
        raise InputError(f"{first.name} and {other.name} have no column in common. {remedy}")
    if _get_subheader_cells(first) != _get_subheader_cells(other):
        raise InputError(f"{first.name} and {other.name} differ in the rows below their headers. {remedy}")


def _get_subheader_cells(table: Table) -> dict[str, list[str]]:
    return table.cells.iloc[: table.subheader_row_count].to_dict("list") if table.subheader_row_count else {}


def merge_value_codes(tables: Sequence[Table]) -> dict[str, Mapping[str, str]]:
    """Return the value codes of the columns on which all parts that have codes agree."""
    codes_by_key = {key: codes for table in tables for key, codes in table.value_codes.items()}
    return {
        key: codes
        for key, codes in codes_by_key.items()
        if all(table.value_codes.get(key, codes) == codes for table in tables)
    }
