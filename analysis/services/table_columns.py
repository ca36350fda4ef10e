"""The roles of an image table's columns that depend on their cells, and the description of every column."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from analysis.services.table_parsing import HEADER_ALIASES, NUMERIC_KEYS, ValueKind, classify_cells, has_label_statuses
from annotation.questions import GROUP_KEYS
from annotation.recoding import ValueMap
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.tables.headers import normalize_header
from faceaudit.tables.key_matching import fold_case
from faceaudit.tables.mapping import MAX_LEVELS, ColumnMapping, describe_column
from faceaudit.tables.parsing import build_number_parser, format_missing_advice, is_missing, is_number
from faceaudit.tables.reader import Table

# In order of precedence.
PERSON_ALIASES = (
    *("person_id", "person_name", "person_index", "identity_id", "identity_name", "subject_id", "individual_id"),
    *("personid", "subjectid", "identity", "subject", "individual"),
)
# These may also name a category, such as a gender identity, so they need more than `MAX_CATEGORY_LEVELS` values.
AMBIGUOUS_PERSON_ALIASES = ("identity", "subject", "individual")
MAX_CATEGORY_LEVELS = 4
# A group column with more distinct numbers holds measurements, and not codes.
MAX_GROUP_CODES = 12
# 1,2 may be a compound group, but 1.5 and 1,25 are measurements.
FRACTION_PATTERN = re.compile(r"\.\d*[1-9]|,\d\d")


def infer_column_keys(table: Table, column_mapping: Mapping[str, str], value_map: ValueMap) -> tuple[Table, list[str]]:
    """Return `table` with `person` found by its aliases and measurements out of the group keys, and notes on both."""
    notes = []
    if "person" not in table.cells and (key := _find_person_column(table, column_mapping)):
        table = table.rename_key(key, "person")
        notes.append(
            f"“{table.headers['person']}” is read as the person shown, so images that share it are not independent. "
            f"If it is something else, rename it with --column {shlex.quote(f'NAME={key}')}"
        )
    for key in GROUP_KEYS:
        if key not in table.cells or value_map.get(key):
            continue
        texts = [text for text in table.cells[key].unique() if not is_missing(text)]
        if not texts or not all(map(is_number, texts)):
            continue
        header, has_fractions = table.headers[key], any(map(FRACTION_PATTERN.search, texts))
        if has_fractions and key in column_mapping:
            raise InputError(
                f"{table.name}: “{header}” is given for {key}, but it holds measurements, not groups "
                f"({format_truncated_list(texts, 3)}). Give it another name, as in "
                f"--column {shlex.quote(f'{key}_numeric={header}')}"
            )
        if key not in column_mapping and (has_fractions or len(texts) > MAX_GROUP_CODES):
            numeric_key = f"{key}_numeric"
            while numeric_key in table.cells:
                numeric_key = f"table_{numeric_key}"
            table = table.rename_key(key, numeric_key)
            notes.append(
                f"“{header}” is read as a numeric column, not as groups, since it has "
                f"{format_count(len(texts), 'different number')}. Its name is {numeric_key}, as in "
                f"--predictor {numeric_key}."
            )
    return table, notes


def _find_person_column(table: Table, column_mapping: Mapping[str, str]) -> str | None:
    keys_by_header = {normalize_header(key): key for key in table.cells if key not in column_mapping}
    for alias in PERSON_ALIASES:
        if key := keys_by_header.get(alias):
            cells = table.cells[key][table.cells[key] != ""]
            is_category = cells.nunique() <= MAX_CATEGORY_LEVELS and len(cells) > MAX_CATEGORY_LEVELS * cells.nunique()
            if len(cells) and not (is_category and alias in AMBIGUOUS_PERSON_ALIASES):
                return key
    return None


def describe_columns(table: Table, rows: pd.DataFrame) -> tuple[dict[str, ColumnMapping], list[str]]:
    """Return the mapping of each column, given its parsed values in `rows`, and notes on doubtful cells."""
    columns, notes = {}, []
    for key, cells in table.cells.items():
        values = rows[key]
        if key in ("image", "person"):
            columns[key] = describe_column(cells, key, "identifier", values)
            notes += [
                f"“{text}” is read as a name in {table.headers[key]}. {format_missing_advice(f'{key}={text}')}"
                for text in filter(is_missing, values.dropna().unique() if key == "person" else ())
            ]
        elif key in GROUP_KEYS:
            columns[key] = describe_column(cells, key, "category", values)
            markers = set(filter(is_missing, cells[values.notna()].unique()))
            notes += [
                f"“{text}” is read as a group in {table.headers[key]}. {format_missing_advice(text)}"
                for text in sorted(markers - {text for text in markers if text.casefold() in columns[key].levels})
            ]
        elif key in NUMERIC_KEYS:
            columns[key] = describe_column(cells, key, "number", values)
        elif key == "status" and has_label_statuses(values):
            columns[key] = describe_column(cells, key, "category", values, "(only kept images are compared)")
        elif key == "duplicate_of":
            columns[key] = describe_column(cells, key, "identifier", values, "(copies are not analysed)")
        else:
            columns[key] = _describe_metadata(table, key, values)
            notes += _describe_doubtful_cells(table, key, columns[key])
    return columns, notes


def _describe_metadata(table: Table, key: str, values: pd.Series) -> ColumnMapping:
    # From `values`, since --value may have recoded the cells.
    cells = values.fillna("")
    detail = "" if key == table.headers[key] or key in HEADER_ALIASES else f"named {key}"
    kind = classify_cells(cells)
    if kind is ValueKind.NUMBER:
        try:
            parse_number = build_number_parser(cells.unique())
            numbers = cells.map({text: parse_number(text) for text in cells.unique()})
            return describe_column(cells, "metadata", "number", numbers, detail)
        except ValueError:
            # An ambiguous separator is an error only once a report uses the column as numbers.
            return describe_column(cells, "metadata", "text", values, detail)
    if kind is ValueKind.BOOLEAN:
        return describe_column(cells, "metadata", "boolean", values, detail)
    is_category = 0 < values.nunique() <= MAX_LEVELS and (values.nunique() <= 2 or not values.dropna().is_unique)
    return describe_column(cells, "metadata", "category" if is_category else "text", values, detail)


def _describe_doubtful_cells(table: Table, key: str, column: ColumnMapping) -> list[str]:
    """Return notes on words in a column of numbers, and on levels that differ only in letter case."""
    if column.type not in ("category", "text"):
        return []
    cells = table.cells[key]
    counts = cells.value_counts(sort=False)
    is_numeric = counts.index.map(is_number).to_numpy(bool)
    words = [text for text in counts.index[~is_numeric] if not is_missing(text)]
    if words and counts[is_numeric].sum() > counts[words].sum():
        return [
            f"{table.headers[key]} is read as text, although most of it is numbers: "
            f"{table.describe_row(cells.eq(words[0]).idxmax())} has “{words[0]}”. {format_missing_advice(words[0])}"
        ]
    spellings = defaultdict(list)
    for level in column.levels:
        spellings[fold_case(level)].append(f"“{level}”")
    return [
        f"In {table.headers[key]}, {' and '.join(levels)} are read as different values."
        for levels in spellings.values()
        if len(levels) > 1
    ]
