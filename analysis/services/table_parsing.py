"""Parsing of the text cells of an image table, or of path fields, into typed columns."""

import shlex
import unicodedata
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any

import pandas as pd

from analysis.options import OPTION_SPECS, AnalysisOptions
from analysis.services.stated_groups import find_unknown_groups, parse_stated_groups
from annotation.agreement.rule import LABEL_STATUSES
from annotation.aliases import QUESTION_ALIASES, get_question_key
from annotation.questions import GROUP_KEYS, PAPER_QUESTIONS_BY_KEY, SCALE_KEYS
from annotation.recoding import ScaleRanges, ValueMap, get_source_code, parse_scale_column
from faceaudit.exceptions import InputError
from faceaudit.tables.cell_filters import normalize_cell
from faceaudit.tables.headers import IMAGE_HEADER_ALIASES, normalize_header
from faceaudit.tables.mapping import TableMapping, UnknownValue, UnknownValuesError, locate_value
from faceaudit.tables.parsing import (
    BOOLEAN_VALUES,
    MISSING_VALUE_CODES,
    R_MISSING_VALUE,
    SPREADSHEET_ERROR_PATTERN,
    format_missing_advice,
    is_far_outside,
    is_missing,
    is_number,
    parse_column,
    parse_numeric_column,
    unescape_formula,
)
from faceaudit.tables.read_options import ReadOptions
from faceaudit.tables.reader import Table
from scoring.measures.colour import CHANNELS, MEASURE_RANGES, compute_luminance

HEADER_ALIASES: dict[str, tuple[str, ...]] = {
    "image": IMAGE_HEADER_ALIASES,
    "person": (),
    "score": ("discriminator_score", "logit"),
    **{channel: (f"{channel}_mean", f"mean_{channel}") for channel in CHANNELS},
    "luminance": (),
    **QUESTION_ALIASES,
}
EXPECTED_HEADERS = [header for key, aliases in HEADER_ALIASES.items() for header in (key, *aliases)]
NUMERIC_KEYS = [key for key in ("score", *MEASURE_RANGES, *PAPER_QUESTIONS_BY_KEY) if key not in GROUP_KEYS]
MAX_UNKNOWN_VALUES_PER_COLUMN = 100
MISSING_CODE_TEXTS = {f"{code}{zeros}" for code in MISSING_VALUE_CODES for zeros in ("", ".0", ".00", ",0", ",00")}
SCALE_POINTS = [(str(point), str(point)) for point in range(1, 8)]


class ValueKind(Enum):
    NUMBER = auto()
    BOOLEAN = auto()
    TEXT = auto()


@dataclass(frozen=True)
class TableFile:
    name: str
    sha256: str
    # The header that each standard or explicitly mapped key was read from.
    columns: dict[str, str]
    value_map: ValueMap
    scale_ranges: ScaleRanges
    # Indexed by row number, with an `image` column. Metadata is text, whatever its `ValueKind`.
    rows: pd.DataFrame
    # The unparsed cells.
    raw_table: Table
    fingerprint_inputs: list[object]
    mapping: TableMapping
    read_options: ReadOptions

    def resolve_column_names(self, options: AnalysisOptions, *, has_model: bool) -> AnalysisOptions:
        """Return `options` with keys in place of the headers that they name, such as "subject" for `person`.

        With `has_model`, the audit table has the prefix "table_" on this table's score and colours.
        """
        resolve_name = partial(self._resolve_column_name, has_model=has_model)
        changes: dict[str, Any] = {}
        for option_name, spec in OPTION_SPECS.items():
            value = getattr(options, option_name)
            if spec.metavar == "COLUMN" and isinstance(value, list):
                changes[option_name] = list(map(resolve_name, value))
            elif spec.metavar == "COLUMN" and value:
                changes[option_name] = resolve_name(value)
        changes["baselines"] = {resolve_name(name): level for name, level in options.baselines.items()}
        return replace(options, **changes)

    def _resolve_column_name(self, name: str, *, has_model: bool) -> str:
        """Return the key of the column whose header is `name`, unless `name` is itself a key or is no header."""
        if name in self.rows:
            return name
        keys = [key for key, header in self.raw_table.headers.items() if header.casefold() == name.casefold()]
        if len(keys) != 1 or normalize_header(name) in ("score", *MEASURE_RANGES) or keys[0].startswith("table_"):
            return name
        return f"table_{keys[0]}" if has_model and keys[0] in ("score", *MEASURE_RANGES) else keys[0]


def parse_table_columns(table: Table, value_map: ValueMap, scale_ranges: ScaleRanges) -> tuple[pd.DataFrame, list[str]]:
    """Parse every column of `table` by its key, and derive `luminance` from the colour channels if it is missing.

    Returns the rows and notes for the user. Raises one `UnknownValuesError` for the unknown values of all columns.
    """
    table = _apply_value_rules(table, value_map)
    unknown_values = [value for key in table.cells for value in _find_unknown_values(table, key, value_map)]
    if unknown_values:
        raise UnknownValuesError(table.name, unknown_values)
    rows = pd.DataFrame({key: _parse_column(table, key, value_map, scale_ranges) for key in table.cells})
    notes = _rescale_unit_channels(table, rows)
    if "luminance" not in rows and set(CHANNELS) <= set(rows):
        rows["luminance"] = compute_luminance(*(rows[channel] for channel in CHANNELS))
    return rows, notes


def classify_cells(cells: pd.Series) -> ValueKind:
    """Return the kind that every cell has, apart from those that are missing in a column of that kind."""
    texts = cells.unique()
    present_texts = [text for text in texts if not is_missing(text)]
    if present_texts and all(map(is_number, present_texts)):
        return ValueKind.NUMBER
    words = {text.casefold() for text in texts if text not in ("", R_MISSING_VALUE)}
    # A lone F or N is more often an initial than false.
    if words and words <= set(BOOLEAN_VALUES) and (len(words) > 1 or len(min(words)) > 1):
        return ValueKind.BOOLEAN
    return ValueKind.TEXT


def has_label_statuses(values: pd.Series) -> bool:
    """Return whether `values` are the `status` column of faceaudit's own labels or audit table."""
    statuses = set(values.dropna())
    return "kept" in statuses and statuses <= set(LABEL_STATUSES)


def has_perceived_header(table: Table) -> bool:
    """Return whether the header of race or gender says that the groups are perceived by others."""
    header_words = [normalize_header(table.headers.get(key, "")).split("_") for key in ("race", "gender")]
    return any("perceived" in words and "self" not in words for words in header_words)


def reject_duplicate_images(table: Table, images: pd.Series, names: pd.Series) -> None:
    """Raise `InputError` if `images` has a duplicate. `names` has the file's spelling. Both are indexed by row."""
    duplicates = images[images.duplicated()]
    if duplicates.empty:
        return
    first_row, second_row = images.index[images == duplicates.iloc[0]][:2]
    location = f"{table.name}: rows {first_row} and {second_row}"
    if len(table.parts) > 1:
        location = f"{table.describe_row(first_row)} and {table.describe_row(second_row)}"
    raise InputError(
        f"{location} are both about “{names[first_row]}”. A table needs one row per image: select rows with "
        "--where, or if two directories hold the same name, write the full paths."
    )


def _apply_value_rules(table: Table, value_map: ValueMap) -> Table:
    """Return `table` with the rules of `value_map` applied to the cells of its scales and metadata."""
    columns = {}
    for column, cells in table.cells.items():
        key = get_question_key(column)
        if key not in value_map or key in GROUP_KEYS or key in ("image", "question"):
            continue
        codes = {text: get_source_code(key, text) for text in cells.unique()}
        # `recode_values` later recodes a text column that is named after its key, so that only needs the source codes.
        is_recoded_later = column == key and key not in NUMERIC_KEYS
        replacements = {
            text: code if is_recoded_later else value_map[key][code]
            for text, code in codes.items()
            if code in value_map[key]
        }
        columns[column] = cells.replace(replacements)
    return replace(table, cells=table.cells.assign(**columns)) if columns else table


def _find_unknown_values(table: Table, key: str, value_map: ValueMap) -> list[UnknownValue]:
    if key in GROUP_KEYS:
        return find_unknown_groups(table, key, value_map)
    cells = table.cells[key]
    if key not in NUMERIC_KEYS or key in table.value_codes:
        return _find_missing_codes(table, key, value_map)
    words = [text for text in cells.unique() if not is_number(text) and not is_missing(text)]
    is_worded_scale = key in SCALE_KEYS and len(words) <= len(SCALE_POINTS)
    is_mostly_words = 2 * cells.isin(words).sum() > len(cells)
    if is_mostly_words and key == "score" and len(words) > 1:
        problem = f"“{words[0]}” is not a plain number, nor are most cells. Save the scores without units or brackets."
        raise table.build_cell_error(cells.eq(words[0]).idxmax(), key, f"{problem} {_format_rename_advice(table, key)}")
    if is_mostly_words and not is_worded_scale:
        # The column is probably something else, which the error of `_parse_column` suggests.
        return []
    unknown_values = _find_missing_codes(table, key, value_map)
    for text in words[:MAX_UNKNOWN_VALUES_PER_COLUMN]:
        remedies = [format_missing_advice(text)]
        if is_worded_scale:
            remedies.append(f"If it is a point of the scale, add --value {shlex.quote(f'{key}:{text}=NUMBER')}.")
        if is_mostly_words and not unknown_values:
            remedies.append(_format_rename_advice(table, key))
        choices = SCALE_POINTS if is_worded_scale else []
        unknown_values.append(locate_value(table, key, text, "is not a plain number", choices, " ".join(remedies)))
    return unknown_values


def _find_missing_codes(table: Table, key: str, value_map: ValueMap) -> list[UnknownValue]:
    """Return the codes, such as -999, that lie far from the other numbers of a score or a metadata column."""
    cells = table.cells[key]
    is_code = cells.isin(MISSING_CODE_TEXTS)
    # The other standard columns are identifiers, or have a range.
    if (key in HEADER_ALIASES and key != "score") or not is_code.any():
        return []
    other_cells = cells[~is_code]
    numbers = pd.to_numeric(other_cells.str.replace(",", "."), errors="coerce")
    if numbers.nunique() < 2 or classify_cells(other_cells) is not ValueKind.NUMBER:
        return []
    low, high = numbers.min(), numbers.max()
    problem = f"looks like a missing-value code, since the column otherwise runs from {low:g} to {high:g}"
    unknown_values = []
    for text in cells[is_code].unique():
        code = normalize_cell(text)
        if is_far_outside(int(code), low, high) and code not in value_map.get(get_question_key(key), {}).values():
            rule = shlex.quote(f"{key}:{text}={code}")
            remedy = f"{format_missing_advice(text)} If it is a value, add --value {rule}"
            unknown_values.append(locate_value(table, key, text, problem, [(code, "A value")], remedy))
    return unknown_values


def _format_rename_advice(table: Table, key: str) -> str:
    header = table.headers[key]
    return f"If the column is something else, keep it under a name of your own with --column 'NAME={header}'."


def _parse_column(table: Table, key: str, value_map: ValueMap, scale_ranges: ScaleRanges) -> pd.Series:
    if key in GROUP_KEYS:
        return parse_stated_groups(table, key, value_map)
    if key not in NUMERIC_KEYS:
        return _parse_text(table, key)
    if key == "score":
        return parse_numeric_column(table, key)
    try:
        if key in PAPER_QUESTIONS_BY_KEY:
            return parse_scale_column(table, key, key, scale_ranges)
        return parse_numeric_column(table, key, *MEASURE_RANGES[key])
    except InputError as error:
        raise InputError(f"{error} {_format_rename_advice(table, key)}") from None


def _parse_text(table: Table, key: str) -> pd.Series:
    """Return an identifier or metadata as text. A missing-value marker is None only among numbers or booleans."""
    cells = table.cells[key]
    error_texts = list(filter(SPREADSHEET_ERROR_PATTERN.fullmatch, cells.unique()))
    kind = ValueKind.TEXT if key == "image" else classify_cells(cells[~cells.isin(error_texts)])

    # R writes NA throughout a column that has no values.
    has_markers = kind is not ValueKind.TEXT or (key != "image" and set(cells.unique()) <= {"", R_MISSING_VALUE})

    def parse_cell(text: str) -> str | None:
        if has_markers and is_missing(text):
            return None
        return unicodedata.normalize("NFC", unescape_formula(text))

    return parse_column(table, key, parse_cell)


def _rescale_unit_channels(table: Table, rows: pd.DataFrame) -> list[str]:
    """Convert colour channels from 0-1 to 0-255 in place, and return a note. No set of faces has means below 1."""
    channels = [channel for channel in CHANNELS if channel in rows and rows[channel].notna().any()]
    values = rows[channels]
    if not channels or not 0 < values.max(axis=None) <= 1:
        return []
    headers = ", ".join(table.headers[channel] for channel in channels)
    if len(channels) < len(CHANNELS) or not ((values > 0) & (values < 1)).any(axis=None):
        raise InputError(
            f"{table.name}: no value of {headers} is above 1, but a colour channel has the range 0 to 255. Rescale "
            f"it, or keep it under a name of your own with --column 'NAME={table.headers[channels[0]]}'."
        )
    rows[channels] = values * 255
    return [f"{headers} have the range 0 to 1, so they are multiplied by 255."]
