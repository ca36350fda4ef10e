"""The options with which any table is read: --ignore-column, --missing, --where and --sheet."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from faceaudit.exceptions import InputError


class RowFilter(NamedTuple):
    header: str
    value: str
    is_negated: bool = False

    def __str__(self) -> str:
        return f"{self.header}{'!=' if self.is_negated else '='}{self.value}"


@dataclass(frozen=True)
class ReadOptions:
    # Headers, in which * is a wildcard.
    ignored_headers: tuple[str, ...] = ()
    # Each is VALUE, for every column but the identifiers, or HEADER=VALUE.
    missing_values: tuple[str, ...] = ()
    # A row must have one of the values that are given for a header, and none of the negated ones.
    row_filters: tuple[RowFilter, ...] = ()
    # The sheets of a workbook, whose rows are concatenated.
    sheet_names: tuple[str, ...] = ()
    # Those of `missing_values` whose HEADER the file may lack, since another input can have it.
    optional_missing_values: tuple[str, ...] = field(default=(), compare=False)

    def get_fingerprint_inputs(self) -> list[object]:
        """Return nothing for the default options, so that fingerprints stored without options still match."""
        inputs = self.ignored_headers, self.missing_values, self.row_filters, self.sheet_names
        return [] if self == DEFAULT_READ_OPTIONS else [inputs]


DEFAULT_READ_OPTIONS = ReadOptions()


def parse_read_options(
    ignore_columns: Iterable[str] = (),
    missing: Iterable[str] = (),
    where: Iterable[str] = (),
    sheets: Iterable[str] = (),
) -> ReadOptions:
    """Parse the values of --ignore-column, --missing, --where and --sheet."""
    return ReadOptions(
        ignored_headers=_strip_and_deduplicate(ignore_columns),
        missing_values=_strip_and_deduplicate(missing),
        row_filters=tuple(map(_parse_row_filter, _strip_and_deduplicate(where))),
        sheet_names=_strip_and_deduplicate(sheets),
    )


def _strip_and_deduplicate(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def _parse_row_filter(rule: str) -> RowFilter:
    name, separator, value = rule.partition("=")
    header = name.removesuffix("!").strip()
    if not header or not separator:
        raise InputError(f"--where “{rule}” should be HEADER=VALUE or HEADER!=VALUE, such as block=main.")
    return RowFilter(header, value.strip(), is_negated=name.endswith("!"))
