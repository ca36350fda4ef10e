"""Reads one or more files into a table of text cells with canonical column keys."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.cell_filters import (
    clear_missing_cells,
    match_row_filters,
    validate_filter_values,
    validate_missing_rules,
)
from faceaudit.tables.concatenation import concatenate_parts, merge_value_codes, unify_header_case
from faceaudit.tables.grids import Grid, read_grids
from faceaudit.tables.headers import (
    IMAGE_EXTENSION_PATTERN,
    IMAGE_HEADER_ALIASES,
    MAX_LISTED_HEADERS,
    UNNAMED_HEADER,
    assign_column_keys,
    find_pattern_indices,
    normalize_header,
)
from faceaudit.tables.input_files import TableSource, load_input_files
from faceaudit.tables.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from faceaudit.tables.summary_rows import reject_description_row, reject_summary_rows
from faceaudit.tables.table import FileColumn, Table

SAMPLE_COUNT = 3
SAMPLED_ROW_COUNT = 200
MAX_SAMPLE_LENGTH = 60
# Normalized: no header, and the names that pandas and readr give to a column that had none.
INDEX_HEADERS = {"column_1", "unnamed_0", "1", "x", "index"}

# Takes cells whose columns are the file's headers, and returns how many of the first rows continue the header.
type SubheaderCounter = Callable[[pd.DataFrame], int]


def parse_column_mapping(pairs: Iterable[str]) -> dict[str, str]:
    """Parse KEY=HEADER `pairs`, as given to --column, into a mapping of normalized keys to headers."""
    column_mapping: dict[str, str] = {}
    for pair in pairs:
        key, _, header = (part.strip() for part in pair.partition("="))
        normalized_key = normalize_header(key)
        if not normalized_key or not header:
            raise InputError(f"“{pair}” should be KEY=HEADER, such as image=Filename.")
        first_header = column_mapping.setdefault(normalized_key, header)
        if first_header != header:
            raise InputError(f"Two columns are given for {key}: “{first_header}” and “{header}”.")
    return column_mapping


def read_table(
    source: TableSource,
    aliases: Mapping[str, Sequence[str]],
    column_mapping: Mapping[str, str] | None = None,
    extra_headers: Sequence[str] = (),
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    count_subheader_rows: SubheaderCounter | None = None,
) -> Table:
    """Read `source`, detecting each file's format, encoding, delimiter or sheet, and header row.

    `aliases` maps each canonical column key to its alternative headers. `column_mapping` assigns headers to keys
    explicitly, and takes precedence. `extra_headers` only help to detect the header row. The key of any other
    column is its header. The rows of several files or sheets are concatenated.
    """
    column_mapping = column_mapping or {}
    filter_headers = [row_filter.header for row_filter in options.row_filters]
    hints = chain(aliases, *aliases.values(), column_mapping.values(), extra_headers, filter_headers)
    expected_headers = set(map(normalize_header, hints)) - {""}
    inputs = load_input_files(source)
    try:
        grids = [
            grid
            for file in inputs.files
            for grid in read_grids(file.name, file.data, expected_headers, options.sheet_names)
        ]
        grids[0].notes.extend(inputs.notes)
        return build_table(inputs.name, inputs.sha256, grids, aliases, column_mapping, options, count_subheader_rows)
    except MemoryError:
        raise InputError(f"{inputs.name} does not fit in the available memory. Delete the unused columns.") from None


def build_table(
    name: str,
    sha256: str,
    grids: Sequence[Grid],
    aliases: Mapping[str, Sequence[str]],
    column_mapping: Mapping[str, str],
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    count_subheader_rows: SubheaderCounter | None = None,
) -> Table:
    """Apply `options` to `grids`, assign the column keys and concatenate the rows. See `read_table`."""
    unify_header_case(grids)
    tables = [_build_part(grid, aliases, column_mapping, options, count_subheader_rows) for grid in grids]
    _validate_ignored_headers(name, grids, options.ignored_headers)
    validate_filter_values(name, [grid.cells for grid in grids], options.row_filters)
    validate_missing_rules(name, [grid.cells for grid in grids], options)
    cells, parts = concatenate_parts(name, tables, [*aliases, *column_mapping])
    subheader_row_count = tables[0].subheader_row_count
    if len(cells) == subheader_row_count and options.row_filters:
        raise InputError(f"No row of {name} matches every --where: {format_truncated_list(options.row_filters)}.")
    headers: dict[str, str] = {}
    file_columns: dict[tuple[str, str], FileColumn] = {}
    for table in tables:
        for column in table.file_columns:
            file_columns.setdefault((column.key, "" if column.key else column.header), column)
            if column.key:
                headers.setdefault(column.key, column.header)
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    if len(parts) > 1:
        notes.insert(0, f"Read {len(parts):,} files or sheets: {format_truncated_list(part.name for part in parts)}.")
    if partial_headers := [header for key, header in headers.items() if any(key not in t.headers for t in tables)]:
        notes.append(f"Read as empty in the files that lack them: {format_truncated_list(partial_headers)}.")
    return Table(
        name=name,
        sha256=sha256,
        cells=clear_missing_cells(cells, headers, options.missing_values, cells.index[:subheader_row_count]),
        headers=headers,
        file_columns=list(file_columns.values()),
        parts=parts,
        skipped_row_counts=dict(sum((Counter(table.skipped_row_counts) for table in tables), Counter())),
        subheader_row_count=subheader_row_count,
        notes=notes,
        value_codes=merge_value_codes(tables),
        sheet_names=grids[0].sheet_names,
    )


def _build_part(
    grid: Grid,
    aliases: Mapping[str, Sequence[str]],
    column_mapping: Mapping[str, str],
    options: ReadOptions,
    count_subheader_rows: SubheaderCounter | None,
) -> Table:
    """Return the table of one file or sheet, without the rows and columns that `options` exclude."""
    cells, column_mapping = _resolve_index_column(grid, aliases, column_mapping, options)
    subheader_row_count = count_subheader_rows(cells) if count_subheader_rows else 0
    skipped_row_counts = dict(grid.skipped_row_counts)
    if options.row_filters:
        is_selected = match_row_filters(grid.name, cells, options.row_filters)
        is_selected.iloc[:subheader_row_count] = True
        skipped_row_counts["filtered row"] = int((~is_selected).sum())
        cells = cells[is_selected]
    headers = list(cells)
    ignored_indices = {index for name in options.ignored_headers for index in find_pattern_indices(headers, name)}
    indices = [index for index in range(len(headers)) if index not in ignored_indices]
    if not indices:
        raise InputError(f"Every column of {grid.name} is ignored.")
    read_headers = [headers[index] for index in indices]
    for key, header in column_mapping.items():
        if header in headers and header not in read_headers:
            raise InputError(f"Column “{header}” is both given for {key} and ignored.")
    keys = assign_column_keys(grid.name, read_headers, aliases, column_mapping)
    keys_by_index = dict(zip(indices, keys, strict=True))
    sampled_columns = cells.iloc[subheader_row_count : subheader_row_count + SAMPLED_ROW_COUNT].to_numpy().T
    file_columns = [
        FileColumn(header, keys_by_index.get(index, ""), _select_samples(sampled_columns[index]))
        for index, header in enumerate(headers)
    ]
    if ignored_indices:
        cells = cells.iloc[:, indices]
    cells = cells.set_axis(keys, axis="columns")
    table = Table(
        name=grid.name,
        sha256="",
        cells=cells,
        headers=dict(zip(keys, read_headers, strict=True)),
        file_columns=file_columns,
        skipped_row_counts=skipped_row_counts,
        subheader_row_count=subheader_row_count,
        notes=grid.notes,
        value_codes={
            key: grid.value_codes[header]
            for key, header in zip(keys, read_headers, strict=True)
            if header in grid.value_codes
        },
    )
    # With no aliases, the caller only lists the columns, so that the user can choose row filters.
    if aliases:
        reject_summary_rows(table)
        reject_description_row(table)
    return table


def _resolve_index_column(
    grid: Grid, aliases: Mapping[str, Sequence[str]], column_mapping: Mapping[str, str], options: ReadOptions
) -> tuple[pd.DataFrame, Mapping[str, str]]:
    """Drop an unnamed first column of row numbers, or map it to `image` if it has file names and no other does."""
    cells = grid.cells
    header, texts = cells.columns[0], cells.iloc[:, 0]
    named_headers = [*column_mapping.values(), *options.ignored_headers, *(rule.header for rule in options.row_filters)]
    if normalize_header(header) not in INDEX_HEADERS or normalize_header(header) in map(
        normalize_header, named_headers
    ):
        return cells, column_mapping
    # With no aliases, the caller lists the columns, and an index of row numbers is one of them.
    if header == UNNAMED_HEADER and cells.shape[1] > 1 and _are_row_numbers(texts.tolist()):
        if texts.eq("").all():
            return cells.iloc[:, 1:], column_mapping
        if aliases:
            grid.notes.append(f"The first column (“{header}”) is not read: it has no header, and holds row numbers.")
            return cells.iloc[:, 1:], column_mapping
    has_image_header = not {"image", *IMAGE_HEADER_ALIASES}.isdisjoint(map(normalize_header, cells))
    has_file_names = all(map(IMAGE_EXTENSION_PATTERN.search, texts.unique()))
    if "image" in aliases and "image" not in column_mapping and has_file_names and not has_image_header:
        return cells, {**column_mapping, "image": header}
    return cells, column_mapping


def _are_row_numbers(texts: list[str]) -> bool:
    """Return whether `texts` are empty or integers. One with a leading zero is an identifier."""
    return all(not text or (text.isdigit() and (text == "0" or not text.startswith("0"))) for text in texts)


def _select_samples(texts: Iterable[str]) -> tuple[str, ...]:
    distinct_texts = list(dict.fromkeys(filter(None, texts)))[:SAMPLE_COUNT]
    return tuple(text if len(text) <= MAX_SAMPLE_LENGTH else f"{text[:MAX_SAMPLE_LENGTH]}…" for text in distinct_texts)


def _validate_ignored_headers(name: str, grids: Sequence[Grid], ignored_headers: Sequence[str]) -> None:
    headers = list(dict.fromkeys(header for grid in grids for header in grid.cells))
    for ignored_header in ignored_headers:
        if not find_pattern_indices(headers, ignored_header):
            raise InputError(
                f"{name} has no column “{ignored_header}” for --ignore-column. "
                f"Its columns are {format_truncated_list(headers, MAX_LISTED_HEADERS)}."
            )
