"""Splits a file of any supported format into rows of text."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bs4.dammit import UnicodeDammit

from faceaudit.exceptions import InputError
from faceaudit.tables.conversion import convert_to_csv, detect_binary_format

MAX_LINE_BYTES = 5 * 10**6
DELIMITERS = ",;\t| "
# The start of an object, or of a list of objects.
JSON_START_PATTERN = re.compile(rb'\s*+(\[\s*+)?\{\s*+"[^"]*+"\s*+:')


@dataclass(frozen=True)
class RowSource:
    """One way to split a file into rows: a sheet, a delimiter, or the only table of a typed format."""

    # Each call returns a new iterator from the first row.
    iter_rows: Callable[[], Iterator[Sequence[str]]]
    delimiter: str = ""
    sheet_name: str = ""
    # Whether the file quotes its headers and its text, as R does.
    quotes_text: bool = False
    # Whether the format stores column names, which are then the first row.
    has_schema: bool = False
    # {header: {value label: code}}, for the columns whose codes were replaced by labels.
    value_codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    notes: Sequence[str] = ()


def decode_text(data: bytes, file_name: str) -> str:
    """Decode UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Raises `InputError` for binary data."""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{file_name} is not a text file, or contains a NUL character. Save it as UTF-8.")
    return text


@contextlib.contextmanager
def open_row_sources(file_name: str, data: bytes) -> Iterator[list[RowSource]]:
    """Yield a source per sheet of a binary format, or per delimiter of a text file."""
    if format_name := detect_binary_format(data):
        with convert_to_csv(file_name, data, format_name) as sheets:
            yield [RowSource(partial(_iter_converted_rows, path), **properties) for path, properties in sheets]
        return
    # The appended blank line is a sentinel, by which `_iter_csv_rows` detects an unclosed quote.
    utf8_data = decode_text(data, file_name).encode() + b"\n\n"
    if JSON_START_PATTERN.match(utf8_data):
        raise InputError(f"{file_name} is JSON, which is not read. Export or save it as CSV.")
    _validate_line_lengths(file_name, utf8_data)
    sources = []
    for delimiter in DELIMITERS:
        quotes_text = _has_quoted_text(utf8_data, delimiter)
        source_data = _clear_unquoted_na(utf8_data, delimiter) if quotes_text else utf8_data
        sources.append(RowSource(partial(_iter_csv_rows, source_data, delimiter), delimiter, quotes_text=quotes_text))
    yield sources


def _has_quoted_text(utf8_data: bytes, delimiter: str) -> bool:
    """Return whether the first line is two or more quoted cells, and a later line has a quote."""
    pattern = rf'"[^"\r\n]*"(?:{re.escape(delimiter)}"[^"\r\n]*")++[\r\n][^"]*+"'
    return bool(re.match(pattern.encode(), utf8_data))


def _clear_unquoted_na(utf8_data: bytes, delimiter: str) -> bytes:
    """Where text is quoted, an unquoted NA is R's missing value. Replace it by an empty cell."""
    if b"NA" not in utf8_data:
        return utf8_data
    boundary = rf"[{re.escape(delimiter)}\r\n]"
    return re.sub(rf'"([^"]*)"|(?<={boundary})NA(?={boundary})'.encode(), rb'"\1"', utf8_data)


def _validate_line_lengths(file_name: str, utf8_data: bytes) -> None:
    """Reject a line over `MAX_LINE_BYTES`, for each cell of which `csv` would allocate a string."""
    line_start = 0
    while (window_end := line_start + MAX_LINE_BYTES + 1) < len(utf8_data):
        line_start = max(utf8_data.rfind(line_end, line_start, window_end) for line_end in b"\r\n") + 1
        if not line_start:
            raise InputError(f"{file_name} has a line longer than the limit of {MAX_LINE_BYTES // 10**6} MB.")


def _iter_converted_rows(csv_path: Path) -> Iterator[list[str]]:
    with csv_path.open(encoding="utf-8", newline="") as lines:
        yield from csv.reader(lines)


def _iter_csv_rows(utf8_data: bytes, delimiter: str) -> Iterator[list[str]]:
    """Yield the rows of `utf8_data`, which must end with a blank line."""
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(utf8_data), "utf-8", newline="")
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    row: list[str] = []
    for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        yield row
    # The last row is empty unless an unclosed quote consumed the blank line.
    if row:
        raise csv.Error("the file ends inside a quoted cell")
