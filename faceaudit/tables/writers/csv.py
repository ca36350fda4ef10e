"""Writes CSV that is safe to open in a spreadsheet, and reads it back losslessly."""

import io
from collections.abc import Collection, Iterable, Iterator

import pandas as pd

from faceaudit.tables.parsing import FORMULA_PREFIXES, NUMBER_PATTERN, unescape_formula


def stream_csv(headers: list[str], chunks: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Yield the header line, and then the rows of each of `chunks`."""
    yield serialize_csv(pd.DataFrame(columns=headers))
    for chunk in chunks:
        yield serialize_csv(chunk, header=False)


def serialize_csv(frame: pd.DataFrame, *, header: bool = True) -> bytes:
    """Return UTF-8 CSV without the index. Text that a spreadsheet would evaluate gets a leading apostrophe."""
    escaped = frame.rename(columns=_escape_formula)
    for key in escaped.select_dtypes(["object", "str"]):
        if any(map(_is_formula, escaped[key].unique())):
            escaped[key] = escaped[key].astype(object).map(_escape_formula)
    return escaped.to_csv(index=False, header=header, lineterminator="\n").encode()


def deserialize_csv(
    data: bytes, text_columns: Collection[str] = (), number_columns: Collection[str] = ()
) -> pd.DataFrame:
    """Invert `serialize_csv` for the named columns. If none is named, return every column as text."""
    escaped_headers = {unescape_formula(header): header for header in pd.read_csv(io.BytesIO(data), nrows=0)}
    if not text_columns and not number_columns:
        text_columns = list(escaped_headers)
    dtypes = {escaped_headers[key]: float for key in number_columns} | {
        escaped_headers[key]: object for key in text_columns
    }
    frame = pd.read_csv(io.BytesIO(data), usecols=list(dtypes), dtype=dtypes, keep_default_na=False, na_values="")
    frame = frame.rename(columns=unescape_formula)
    for key in text_columns:
        frame[key] = frame[key].map(unescape_formula, na_action="ignore")
    return frame


def _is_formula(cell: object) -> bool:
    """Return whether a spreadsheet might evaluate `cell`. A signed number is not a formula."""
    return isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES) and not NUMBER_PATTERN.fullmatch(cell)


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if _is_formula(cell) else cell
