"""Joins a table's rows to images on keys, such as `person`, that were read from the images' paths."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list

INTEGER_PATTERN = re.compile(r"(\d+)(?:\.0)?", re.ASCII)


def fold_case(text: str) -> str:
    """Remove differences of letter case and of Unicode compatibility forms, such as no-break spaces."""
    return unicodedata.normalize("NFKC", text).casefold()


def normalize_key(key: str) -> str:
    """Ignore letter case, and the leading zeros or ".0" that a spreadsheet removes from or adds to an integer."""
    folded = fold_case(key)
    integer_match = INTEGER_PATTERN.fullmatch(folded)
    if integer_match:
        return integer_match[1].lstrip("0") or "0"
    return folded


def unify_case(keys: pd.Series) -> pd.Series:
    """Replace keys that differ only in letter case by the first of them."""
    first_spellings: dict[str, str] = {}
    spellings = {key: first_spellings.setdefault(fold_case(key), key) for key in keys.unique()}
    return keys.map(spellings).astype(object)


def filter_matches(matches: list[tuple[str, ...]], index: int, keys: Container[str]) -> list[tuple[str, ...]]:
    """Return the `matches` whose field `index` is the longest that is in the normalized `keys`, or all if none is."""
    lengths = [len(values[index]) if normalize_key(values[index]) in keys else 0 for values in matches]
    return [values for values, length in zip(matches, lengths, strict=True) if length == max(lengths)]


def match_keys(table_keys: Iterable[str], path_keys: Iterable[str], source: str) -> dict[str, str]:
    """Map each table key to its case-folded path key, or to itself, case-folded, if there is none."""
    candidates_by_key = defaultdict(set)
    for key in path_keys:
        candidates_by_key[normalize_key(key)].add(fold_case(key))
    matches = {}
    for key in table_keys:
        folded = fold_case(key)
        candidates = candidates_by_key.get(normalize_key(key), set())
        if folded in candidates or not candidates:
            matches[key] = folded
        elif len(candidates) == 1:
            (matches[key],) = candidates
        else:
            raise InputError(
                f"{source}: “{key}” could be {format_truncated_list(sorted(candidates))}. "
                "Write it as it is in the images' names."
            )
    return matches


def join_on_keys(table_keys: pd.DataFrame, path_keys: pd.DataFrame, source: str) -> pd.Series:
    """Return the table's row number for each path that has a row. Both frames have the same text columns."""
    table_columns, path_columns = [], []
    for column in table_keys:
        table_values, path_values = table_keys[column].tolist(), path_keys[column].tolist()
        matches = match_keys(dict.fromkeys(table_values), set(path_values), source)
        table_columns.append([matches[value] for value in table_values])
        path_columns.append([fold_case(value) for value in path_values])
    row_numbers: dict[tuple[str, ...], int] = {}
    for row_number, key in zip(table_keys.index, zip(*table_columns, strict=True), strict=True):
        first_row = row_numbers.setdefault(key, row_number)
        if first_row != row_number:
            values = format_truncated_list(f"{column} “{value}”" for column, value in table_keys.loc[first_row].items())
            raise InputError(
                f"{source}: rows {first_row} and {row_number} are both about {values}. The table needs one row per "
                f"{' and '.join(table_keys)}, or a column of image names."
            )
    paths = zip(path_keys.index.tolist(), zip(*path_columns, strict=True), strict=True)
    return pd.Series({path: row_numbers[key] for path, key in paths if key in row_numbers}, dtype=int)
