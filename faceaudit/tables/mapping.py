"""The explicit mapping of a file: its layout, and each column's role, type and levels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.tables.parsing import format_missing_advice, is_missing
from faceaudit.tables.reader import Table

MAX_LEVELS = 50
MAX_LISTED_UNKNOWN_VALUES = 100

type ColumnType = Literal["identifier", "number", "category", "text", "boolean", ""]


@dataclass(frozen=True)
class ColumnMapping:
    """The field names are public: the REST API returns them for a dry run."""

    header: str = ""
    # What the column is read as, such as "image" or "race". Empty if it is ignored.
    role: str = ""
    type: ColumnType = ""
    # Qualifies the role, as in "of a.jpg", or gives the reason for ignoring the column.
    detail: str = ""
    # The cell count of each of a category's `MAX_LEVELS` most frequent levels.
    levels: dict[str, int] = field(default_factory=dict)
    distinct_count: int = 0
    minimum: float | None = None
    maximum: float | None = None
    missing_count: int = 0
    # The first few distinct cells, as they are in the file.
    samples: list[str] = field(default_factory=list)

    def format_role(self) -> str:
        if not self.role:
            return f"ignored ({self.detail})" if self.detail else "ignored"
        return f"{self.role} {self.detail}".strip()

    def format_values(self) -> str:
        """Return the type, the levels or range, and the count of missing cells. Empty for an ignored column."""
        if not self.role:
            return ""
        text: str = self.type
        if self.levels:
            text += ": " + ", ".join(f"{level} ({count:,})" for level, count in self.levels.items())
            if self.distinct_count > len(self.levels):
                text += f" and {self.distinct_count - len(self.levels):,} more"
        elif self.minimum is not None:
            text += f" from {self.minimum:g} to {self.maximum:g}"
        else:
            text += f", {format_count(self.distinct_count, 'distinct value')}"
        return f"{text}; {self.missing_count:,} missing" if self.missing_count else text


@dataclass(frozen=True)
class TableMapping:
    """The field names are public: the REST API returns them for a dry run."""

    file_name: str
    # A noun phrase, such as "a row per image".
    layout: str
    # The rows that are read, without the skipped ones.
    row_count: int
    columns: list[ColumnMapping]
    # The number of skipped rows by singular noun phrase, as in {"unfinished response": 3}.
    skipped_row_counts: dict[str, int]
    notes: list[str]

    def format_summary(self) -> str:
        """Return the layout, and the counts of rows read, rows skipped and missing cells."""
        skipped_rows = ", ".join(format_count(count, noun) for noun, count in self.skipped_row_counts.items())
        missing_count = sum(column.missing_count for column in self.columns if column.role)
        return (
            f"{format_count(self.row_count, 'row')} in {self.file_name}, read as {self.layout}. "
            f"Skipped: {skipped_rows or 'no rows'}. Read as missing: {format_count(missing_count, 'cell')}."
        )

    def format_lines(self) -> list[str]:
        """Return the whole mapping as text, with a line per column."""
        lines = [self.format_summary()]
        for column in self.columns:
            description = "; ".join(filter(None, [column.format_role(), column.format_values()]))
            lines.append(" ".join(["  ", *f"{column.header} -> {description}".split()]))
        return lines + self.notes


@dataclass(frozen=True)
class UnknownValue:
    """A distinct cell text that cannot be read until the user maps it."""

    header: str
    # The KEY of a --value rule that maps it.
    key: str
    text: str
    count: int
    # Of the first such cell, as `Table.describe_row` returns it.
    location: str
    # Completes a sentence that starts with the quoted text, as in "is not an option for race".
    problem: str
    # The (code, label) pairs that it can be mapped to. If there are none, it can only be declared missing.
    choices: Sequence[tuple[str, str]] = ()
    # A sentence with the command-line options that would read it.
    remedy: str = ""

    def __str__(self) -> str:
        location = f"{self.location}, column “{self.header}”"
        if self.count > 1:
            location += f" ({self.count:,} cells)"
        return f"{location}: “{self.text}” {self.problem}. {self.remedy}".strip()


class UnknownValuesError(InputError):
    """Reports all of a file's unknown values at once."""

    def __init__(self, file_name: str, unknown_values: Sequence[UnknownValue]) -> None:
        self.unknown_values = list(unknown_values)
        lines = [str(value) for value in unknown_values[:MAX_LISTED_UNKNOWN_VALUES]]
        if len(unknown_values) > len(lines):
            lines.append(f"{len(unknown_values) - len(lines):,} more are not listed.")
        if len(lines) > 1:
            lines.insert(0, f"{file_name} has {len(unknown_values):,} unknown values:")
        super().__init__("\n".join(lines))


def locate_value(
    table: Table, key: str, text: str, problem: str, choices: Sequence[tuple[str, str]] = (), remedy: str = ""
) -> UnknownValue:
    """Return the `UnknownValue` for the cells of column `key` that equal `text`."""
    is_match = table.cells[key] == text
    location = table.describe_row(is_match.idxmax())
    return UnknownValue(table.headers[key], key, text, int(is_match.sum()), location, problem, choices, remedy)


def describe_column(
    cells: pd.Series, role: str, type: ColumnType, values: pd.Series | None = None, detail: str = ""
) -> ColumnMapping:
    """Summarize a column of text `cells`. `values` are the parsed cells, by default those that are not empty."""
    if values is None:
        values = cells.mask(cells == "")
    present_values = values.dropna()
    column = ColumnMapping(
        role=role,
        type=type,
        detail=detail,
        distinct_count=present_values.nunique(),
        missing_count=len(values) - len(present_values),
    )
    if type in ("category", "boolean") or (type == "number" and column.distinct_count == 2):
        counts = present_values.value_counts().head(MAX_LEVELS)
        levels = {f"{level:g}" if isinstance(level, float) else str(level): int(n) for level, n in counts.items()}
        column = replace(column, levels=levels)
    if type == "number" and len(present_values):
        numbers = present_values.astype(float)
        return replace(column, minimum=float(numbers.min()), maximum=float(numbers.max()))
    return column


def build_mapping(
    table: Table,
    layout: str,
    columns: Mapping[str, ColumnMapping],
    skipped_row_counts: Mapping[str, int] | None = None,
    notes: Sequence[str] = (),
) -> TableMapping:
    """Return the mapping of `table`, as `read_table` returned it. A column that `columns` has no key for is ignored.

    `skipped_row_counts` has the rows of `table.cells` that the caller dropped.
    """
    caller_counts = Counter(skipped_row_counts or {})
    mapped_columns = []
    for header, key, samples in table.file_columns:
        column = columns.get(key, ColumnMapping()) if key else ColumnMapping(detail="on request")
        mapped_columns.append(replace(column, header=header, samples=list(samples)))
    # Columns that the caller derived, such as the fields of a JSON cell.
    file_keys = {column.key for column in table.file_columns}
    mapped_columns += [
        replace(column, header=column.header or key) for key, column in columns.items() if key not in file_keys
    ]
    return TableMapping(
        file_name=table.name,
        layout=layout,
        row_count=len(table.cells) - table.subheader_row_count - caller_counts.total(),
        columns=mapped_columns,
        skipped_row_counts={
            noun: int(count) for noun, count in (Counter(table.skipped_row_counts) + caller_counts).items()
        },
        notes=[*table.notes, *_describe_marker_levels(mapped_columns), *notes],
    )


def _describe_marker_levels(columns: Sequence[ColumnMapping]) -> list[str]:
    """Return a note for each level that would be missing in a numeric column."""
    headers_by_level: dict[str, list[str]] = {}
    for column in columns:
        for level in filter(is_missing, column.levels):
            headers_by_level.setdefault(level, []).append(column.header)
    return [
        f"“{level}” is read as a value in {format_truncated_list(headers)}. {format_missing_advice(level)}"
        for level, headers in headers_by_level.items()
    ]
