"""Rejects a spreadsheet's rows of totals, means or descriptions, which would be read as images or raters."""

import re
import shlex

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.tables.headers import IMAGE_EXTENSION_PATTERN, normalize_header
from faceaudit.tables.table import Table

SUMMARY_LABELS = ("total", "totals", "grand total", "subtotal", "sum", "mean", "average", "avg", "median")
SUMMARY_SPELLINGS = {
    spell(label) + suffix
    for label in SUMMARY_LABELS
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for suffix in ("", ":")
}
# Normalized. These may be initials or names, so they count only beside another summary row, or as M above SD.
STATISTIC_LABELS = {"m", "sd", "std", "stdev", "se", "sem", "variance", "n", "count", "min", "max", "range"}
TRAILING_ROW_COUNT = 10
LEADING_ROW_COUNT = 20
# Matches a normalized description of the image column, such as "Name of the file".
IMAGE_DESCRIPTION_PATTERN = re.compile(
    r"(^|_)((file_?)?name|file|path|url|link|id|identifier|image|photo(graph)?|picture|face|stimulus|string|text)(_|$)"
)


def reject_summary_rows(table: Table) -> None:
    """Raise `InputError` if the first column, the image or the rater labels a row as a summary."""
    cells = table.cells
    for key in dict.fromkeys(key for key in (cells.columns[0], "image", "rater") if key in cells):
        labels = _find_summary_labels(cells[key])
        if len(labels):
            rules = [shlex.quote(f"{table.headers[key]}!={label}") for label in labels.unique()]
            raise InputError(
                f"{table.describe_row(labels.index[0])}: this looks like a row of totals or means. Delete it, or add "
                + " ".join(f"--where {rule}" for rule in rules)
            )


def reject_description_row(table: Table) -> None:
    """Raise `InputError` if the first row has no number, and its image cell describes the column."""
    if "image" not in table.cells or table.subheader_row_count or len(table.cells) < 2:
        return
    text, *names = table.cells["image"].head(LEADING_ROW_COUNT)
    has_number = any(re.fullmatch(r"[-+−]?[\d.,]*\d", cell) for cell in table.cells.iloc[0])
    if has_number or IMAGE_EXTENSION_PATTERN.search(text) or text in names:
        return
    is_only_phrase = " " in text and not any(" " in name for name in names)
    is_unlike_names = all(map(IMAGE_EXTENSION_PATTERN.search, names)) or is_only_phrase
    if is_unlike_names and IMAGE_DESCRIPTION_PATTERN.search(normalize_header(text)) and not re.search(r"\d", text):
        rule = shlex.quote(f"{table.headers['image']}!={text}")
        raise InputError(
            f"{table.describe_row(table.cells.index[0])}: this looks like a row that describes the columns, since "
            f"“{text}” is unlike the other image names. Delete it, or add --where {rule}"
        )


def _find_summary_labels(cells: pd.Series) -> pd.Series:
    """Return the cells that label a summary. Among recurring values, "Average" may be one more."""
    is_summary = cells.isin(SUMMARY_SPELLINGS)
    trailing_cells = cells.tail(TRAILING_ROW_COUNT)
    if is_summary.any() and not cells[~is_summary & (cells != "")].is_unique:
        is_summary &= cells.index.isin(trailing_cells.index) & ~cells.duplicated(keep=False)
    names = trailing_cells.map(normalize_header)
    if is_summary.any() or (names.eq("m") & names.shift(-1).eq("sd")).any():
        is_summary |= cells.index.isin(names.index[names.isin(STATISTIC_LABELS)])
    return cells[is_summary]
