"""Parses a table's text cells into numbers, booleans and text, with errors that name the row and column."""

import math
import re
import shlex
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.tables.reader import Table

# In a numeric column. In a text column, only an empty cell is missing.
MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "–", "—", "."}
R_MISSING_VALUE = "NA"
# Numbers that surveys and statistics packages use for a missing value.
MISSING_VALUE_CODES = {-9999, -999, -99, -98, 99, 999, 9999}
SPREADSHEET_ERROR_PATTERN = re.compile(r"#(N/A|NAME\?|GETTING_DATA|[A-Z][A-Z/0]+!)")
# A number with at most one separator, which is a point or a comma.
NUMBER_PATTERN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
# Such as 1,234, whose separator may be a decimal or a thousands separator.
AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Such as 1,234.5 or 1.234,5, which has both separators.
GROUPED_NUMBER_PATTERN = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<thousands>[.,])\d{3}(?:(?P=thousands)\d{3})*(?!(?P=thousands))(?P<decimal>[.,])\d+", re.ASCII
)
# Excel localizes TRUE and FALSE.
BOOLEAN_VALUES = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso"], False),
}
# A spreadsheet may evaluate a CSV cell that starts with one of these.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


class OutOfRangeError(InputError):
    """A cell is a valid number outside the allowed range."""


def is_missing(text: str) -> bool:
    """Return whether `text` is missing in a numeric column."""
    return text.casefold() in MISSING_VALUES


def is_number(text: str) -> bool:
    """Return whether `text` is a number, with any decimal or thousands separators."""
    number_text = _normalize_number_text(text)
    return bool(NUMBER_PATTERN.fullmatch(number_text) or GROUPED_NUMBER_PATTERN.fullmatch(number_text))


def is_far_outside(number: float, low: float, high: float) -> bool:
    """Return whether `number` is too distant from the range of the other values, `low` to `high`, to be one of them."""
    return max(low - number, number - high) > 2 * (high - low) + 1


def format_missing_advice(text: str) -> str:
    """Return a sentence with the option that declares `text` missing."""
    # argparse accepts a separate value that starts with "-" only if it is a number.
    separator = "=" if text.startswith("-") and not NUMBER_PATTERN.fullmatch(text) else " "
    return f"If it means no value, add --missing{separator}{shlex.quote(text)}."


def parse_column(table: Table, key: str, parse: Callable[[str], Any], rows: pd.Index | None = None) -> pd.Series:
    """Return the parsed values of column `key`, restricted to `rows` if given. Empty cells become None.

    `parse` is called once per distinct text. A `ValueError` from it becomes an `InputError` that names the cell,
    unless the text is R's NA, which is then missing.
    """
    cells = _select_cells(table, key, rows)
    codes, distinct_texts = pd.factorize(cells)
    values = []
    for text in distinct_texts:
        try:
            value = parse(text) if text else None
            if isinstance(value, str) and SPREADSHEET_ERROR_PATTERN.fullmatch(text):
                raise ValueError(f"“{text}” is a spreadsheet error. {format_missing_advice(text)}")
            values.append(value)
        except ValueError as error:
            if text != R_MISSING_VALUE:
                raise table.build_cell_error(cells.index[cells == text][0], key, str(error)) from None
            values.append(None)
    return pd.Series(values, dtype=object).take(codes).set_axis(cells.index)


def parse_numeric_column(
    table: Table, key: str, low: float = -math.inf, high: float = math.inf, rows: pd.Index | None = None
) -> pd.Series:
    """Return column `key` as floats, with NaN for missing cells. Raises `OutOfRangeError` outside [low, high].

    Decimal points and decimal commas are accepted. "1,234" is accepted only if another cell or `high` disambiguates it.
    A value label is read as its code only if there is a range, which rejects a code such as 99 for "Refused".
    """
    codes = table.value_codes.get(key, {}) if math.isfinite(high) else {}
    texts = [codes.get(cell, cell) for cell in _select_cells(table, key, rows).unique()]
    parse_number = build_number_parser(texts, high)
    values = parse_column(table, key, lambda cell: parse_number(codes.get(cell, cell)), rows).astype(float)
    is_out_of_range = (values < low) | (values > high)
    if is_out_of_range.any():
        row = is_out_of_range.idxmax()
        cell = table.cells[key][row]
        problem = f"{cell} is outside {low:g} to {high:g}, the range of this measure."
        if values[row].is_integer():
            problem += f" {format_missing_advice(cell)}"
        raise OutOfRangeError(str(table.build_cell_error(row, key, problem)))
    return values


def build_number_parser(cells: Collection[str], high: float = math.inf) -> Callable[[str], float | None]:
    """Return a parser for one of `cells`, whose separators it infers from all. It raises `ValueError` for a word."""
    return partial(_parse_number, ambiguous_separators=_find_ambiguous_separators(cells, high))


def parse_boolean_column(table: Table, key: str) -> pd.Series:
    """Return column `key` as booleans. A missing cell is an error."""
    return require_values(table, key, parse_column(table, key, _parse_boolean)).astype(bool)


def parse_text_column(table: Table, key: str, rows: pd.Index | None = None) -> pd.Series:
    """Return column `key` as text without formula escaping, with None for empty cells."""
    return parse_column(table, key, unescape_formula, rows)


def require_values(table: Table, key: str, values: pd.Series) -> pd.Series:
    """Return `values`, which were parsed from column `key`, or raise `InputError` for the first missing one."""
    missing_mask = values.isna()
    if missing_mask.any():
        raise table.build_cell_error(missing_mask.idxmax(), key, "this cell needs a value.")
    return values


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `serialize_csv` puts before text that a spreadsheet would evaluate."""
    if text.startswith("'") and text[1:].startswith(FORMULA_PREFIXES):
        return text[1:]
    return text


def _select_cells(table: Table, key: str, rows: pd.Index | None) -> pd.Series:
    return table.cells[key] if rows is None else table.cells.loc[rows, key]


def _find_ambiguous_separators(cells: Collection[str], high: float) -> set[str]:
    """Return those of "." and "," that may be thousands separators in a column whose values are at most `high`."""
    # In a column with no commas, a point is a decimal point.
    if high < 1000 or not any("," in cell for cell in cells):
        return set()
    used_separators, decimal_separators = set(), set()
    for cell in cells:
        if is_missing(cell):
            continue
        text = _normalize_number_text(cell)
        grouped_number = GROUPED_NUMBER_PATTERN.fullmatch(text)
        if grouped_number:
            used_separators.add(grouped_number["decimal"])
            decimal_separators.add(grouped_number["decimal"])
            continue
        separators = [separator for separator in ".," if separator in text]
        used_separators.update(separators)
        if not AMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
            decimal_separators.update(separators)
    return used_separators - decimal_separators


def _normalize_number_text(cell: str) -> str:
    """Replace a Unicode minus sign, and remove a spreadsheet's leading apostrophe."""
    return cell.replace("−", "-").removeprefix("'")


def _parse_number(cell: str, ambiguous_separators: set[str]) -> float | None:
    if is_missing(cell):
        return None
    text = _normalize_number_text(cell)
    grouped_number = GROUPED_NUMBER_PATTERN.fullmatch(text)
    if grouped_number:
        return float(text.replace(grouped_number["thousands"], "").replace(",", "."))
    value = float(text.replace(",", ".")) if NUMBER_PATTERN.fullmatch(text) else math.nan
    if not math.isfinite(value):
        raise ValueError(f"“{cell}” is not a plain number. {format_missing_advice(cell)}")
    if not ambiguous_separators.isdisjoint(text):
        raise ValueError(f"“{cell}” could be a decimal or thousands. Save it with no thousands separators.")
    return value


def _parse_boolean(text: str) -> bool:
    try:
        return BOOLEAN_VALUES[text.casefold()]
    except KeyError:
        raise ValueError(f"“{text}” should be true or false.") from None
