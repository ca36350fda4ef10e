"""Applies `ReadOptions` to a data frame of text cells whose columns are the file's headers."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import MAX_LISTED_HEADERS, find_header_indices
from faceaudit.tables.read_options import ReadOptions, RowFilter

# A --missing value without a header does not apply to these: 99 may be both a missing-value code and a rater.
IDENTIFIER_KEYS = ("image", "rater", "person", "question", "included", "removed", "simulated")
TRAILING_ZEROS_PATTERN = re.compile(r"(-?\d+)[.,]0+", re.ASCII)


def normalize_cell(text: str) -> str:
    """Return the form in which a cell is compared with an option's value: case-folded, and -1.0 as -1."""
    folded = text.casefold().replace("−", "-")
    match = TRAILING_ZEROS_PATTERN.fullmatch(folded)
    return match[1] if match else folded


def match_cells(cells: pd.Series, values: Iterable[str]) -> pd.Series:
    """Return whether each cell equals one of `values`, under `normalize_cell`."""
    normalized_values = set(map(normalize_cell, values))
    return cells.isin([text for text in cells.unique() if normalize_cell(text) in normalized_values])


def match_row_filters(file_name: str, cells: pd.DataFrame, row_filters: Sequence[RowFilter]) -> pd.Series:
    """Return whether each row passes `row_filters`. A header that `cells` lacks is an `InputError`."""
    headers = list(cells)
    values_by_test = defaultdict(list)
    for row_filter in row_filters:
        indices = find_header_indices(headers, row_filter.header)
        if len(indices) != 1:
            raise InputError(
                f"{file_name} has {'more than one' if indices else 'no'} column “{row_filter.header}” for --where. "
                f"Its columns are {format_truncated_list(headers, MAX_LISTED_HEADERS)}."
            )
        values_by_test[indices[0], row_filter.is_negated].append(row_filter.value)
    is_selected = pd.Series(True, cells.index)
    for (index, is_negated), values in values_by_test.items():
        is_selected &= match_cells(cells.iloc[:, index], values) != is_negated
    return is_selected


def validate_filter_values(file_name: str, frames: Sequence[pd.DataFrame], row_filters: Sequence[RowFilter]) -> None:
    """Raise `InputError` for a required value that no row of `frames` has, since it is probably misspelled."""
    for row_filter in row_filters:
        columns = [frame.iloc[:, find_header_indices(list(frame), row_filter.header)[0]] for frame in frames]
        cells = pd.concat(columns)
        if not row_filter.is_negated and not match_cells(cells, [row_filter.value]).any():
            values = format_truncated_list(f"“{text}”" for text in cells.unique())
            raise InputError(f"No row of {file_name} matches --where {row_filter}. The column has {values}.")


def _resolve_missing_rule(rule: str, headers: Sequence[str]) -> list[tuple[int, str]]:
    """Return (index in `headers`, value) for each reading of `rule` as HEADER=VALUE. Both may contain "="."""
    splits = [(rule[: match.start()].strip(), rule[match.end() :].strip()) for match in re.finditer("=", rule)]
    return [(index, value) for name, value in splits if name for index in find_header_indices(headers, name)]


def select_missing_rules(rules: Iterable[str], headers: Sequence[str]) -> tuple[str, ...]:
    """Return the HEADER=VALUE `rules` that name one of `headers`."""
    return tuple(rule for rule in rules if _resolve_missing_rule(rule, headers))


def validate_missing_rules(file_name: str, frames: Sequence[pd.DataFrame], options: ReadOptions) -> None:
    """Raise `InputError` for a HEADER=VALUE rule that neither names a column of `frames` nor equals a cell."""
    headers = list(dict.fromkeys(header for frame in frames for header in frame))
    for rule in options.missing_values:
        if "=" not in rule[1:] or rule in options.optional_missing_values or _resolve_missing_rule(rule, headers):
            continue
        if not any(match_cells(cells, [rule]).any() for frame in frames for _, cells in frame.items()):
            raise InputError(
                f"{file_name} has no column “{rule.partition('=')[0].strip()}” for --missing {shlex.quote(rule)}. "
                f"Its columns are {format_truncated_list(headers, MAX_LISTED_HEADERS)}."
            )


def clear_missing_cells(
    cells: pd.DataFrame, headers: Mapping[str, str], missing_values: Sequence[str], exempt_rows: Collection[int]
) -> pd.DataFrame:
    """Return `cells`, whose columns are the keys of `headers`, with each of `missing_values` replaced by ""."""
    if not missing_values:
        return cells
    keys, header_texts = list(headers), list(headers.values())
    values_by_key = defaultdict(list)
    for rule in missing_values:
        column_values = [(keys[index], value) for index, value in _resolve_missing_rule(rule, header_texts)]
        for key, value in column_values or [(key, rule) for key in keys if key not in IDENTIFIER_KEYS]:
            values_by_key[key].append(value)
    is_data_row = ~cells.index.isin(exempt_rows)
    columns = {
        key: column.mask(match_cells(column, values_by_key[key]) & is_data_row, "") if key in values_by_key else column
        for key, column in cells.items()
    }
    return pd.DataFrame(columns, dtype=object)
