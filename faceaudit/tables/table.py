"""A table of text cells with canonical column keys, as `read_table` returns it."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list


class FileColumn(NamedTuple):
    header: str
    # Empty for a column that `ReadOptions.ignored_headers` dropped.
    key: str
    samples: tuple[str, ...]


class TablePart(NamedTuple):
    """One of the files or sheets that a table concatenates."""

    name: str
    # The table's index is this plus the row number within the part.
    row_offset: int


@dataclass(frozen=True)
class Table:
    name: str
    sha256: str
    # Stripped text, with a column per key, indexed by the row number that a spreadsheet shows.
    cells: pd.DataFrame
    # Maps each column key to its header in the file.
    headers: dict[str, str]
    # Every column of the file, in order, including the ignored ones.
    file_columns: Sequence[FileColumn] = ()
    parts: Sequence[TablePart] = ()
    # The number of rows that are not in `cells`, by singular noun phrase.
    skipped_row_counts: Mapping[str, int] = field(default_factory=dict)
    # The number of rows at the start of `cells` that continue the header.
    subheader_row_count: int = 0
    # Sentences for the user on how the file was read.
    notes: Sequence[str] = ()
    # {column key: {value label: code}}, for the labelled variables of SPSS and Stata files.
    value_codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # All the sheets of the first workbook, whether or not they were read.
    sheet_names: Sequence[str] = ()

    def rename_key(self, old_key: str, new_key: str) -> Self:
        """Return a copy in which the column `old_key` has the key `new_key`."""

        def rename(key: str) -> str:
            return new_key if key == old_key else key

        return replace(
            self,
            cells=self.cells.rename(columns=rename),
            headers={rename(key): header for key, header in self.headers.items()},
            file_columns=[column._replace(key=rename(column.key)) for column in self.file_columns],
            value_codes={rename(key): codes for key, codes in self.value_codes.items()},
        )

    def describe_row(self, row: int) -> str:
        """Return the file and the row number within it, as in "a.csv, row 3"."""
        if not self.parts:
            return f"{self.name}, row {row}"
        part = self._get_part(row)
        return f"{part.name}, row {row - part.row_offset}"

    def get_part_names(self) -> pd.Series:
        """Return the name of the file or sheet that each row is from."""
        names = [self._get_part(row).name for row in self.cells.index] if self.parts else self.name
        return pd.Series(names, self.cells.index, dtype=object)

    def build_cell_error(self, row: int, key: str, problem: str) -> InputError:
        """Return an error that prefixes `problem` with the file, the row number and the column's header."""
        return InputError(f"{self.describe_row(row)}, column “{self.headers[key]}”: {problem}")

    def require_columns(self, *keys: str, option: str = "--column") -> None:
        """Raise `InputError` if any of `keys` is missing. The message suggests the command-line `option`."""
        missing_keys = [key for key in keys if key not in self.cells]
        if missing_keys:
            raise InputError(
                f"{self.name} has no column for {format_truncated_list(missing_keys)}. Specify its header, as in "
                f"{option} {missing_keys[0]}=HEADER. "
                f"Its columns are {format_truncated_list(self.headers.values(), 20)}."
            )

    def _get_part(self, row: int) -> TablePart:
        return self.parts[bisect_left(self.parts, row, key=lambda part: part.row_offset) - 1]
