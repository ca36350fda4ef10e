"""Tables on their way out, a piece at a time, as CSV, Excel or Parquet."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.streaming import StreamBuffer, write_stream
from faceaudit.tables.writers.csv import serialize_csv

ROWS_PER_CHUNK = 50_000


class Column(NamedTuple):
    # Parquet has one type for a column, so there `mixed` is text.
    kind: Literal["text", "number", "integer", "flag", "mixed"]
    meaning: str
    values: str = ""


IMAGE_COLUMN = Column("text", "The image's path within its set.")
SIMULATED_COLUMN = Column("flag", "The data were made up by a program.")


@dataclass(frozen=True)
class Export:
    name: str
    columns: dict[str, Column]
    load_chunks: Callable[[], Iterable[pd.DataFrame]]
    # For the codebook alone: what stands in the rows of a long table.
    extra_codebook_entries: Mapping[str, Column] | None = None

    @classmethod
    def from_dataframe(cls, name: str, frame: pd.DataFrame, known: Mapping[str, Column]) -> Export:
        columns = {key: known.get(key) or _metadata(frame[key]) for key in frame}
        return cls(
            name, columns, lambda: (frame[at : at + ROWS_PER_CHUNK] for at in range(0, len(frame), ROWS_PER_CHUNK))
        )

    def iter_chunks(self) -> Iterator[pd.DataFrame]:
        whole = {key: "Int64" for key, column in self.columns.items() if column.kind == "integer"}
        return (piece.reindex(columns=list(self.columns)).astype(whole) for piece in self.load_chunks())

    def to_bytes(self, kind: str = "csv") -> bytes:
        return b"".join(EXPORT_FORMATS[kind].stream(self))

    @property
    def codebook(self) -> pd.DataFrame:
        rows = [(key, *column) for key, column in [*self.columns.items(), *(self.extra_codebook_entries or {}).items()]]
        return pd.DataFrame(rows, columns=["name", "type", "meaning", "values"])


def _metadata(values: pd.Series) -> Column:
    return Column("number" if pd.api.types.is_float_dtype(values) else "text", "From your own table.")


def _csv(export: Export) -> Iterator[bytes]:
    yield serialize_csv(pd.DataFrame(columns=list(export.columns)))
    yield from (serialize_csv(frame, header=False) for frame in export.iter_chunks())


def _parquet(export: Export) -> Iterator[bytes]:
    import pyarrow as pa
    from pyarrow import parquet

    types = {"number": pa.float64(), "integer": pa.int64(), "flag": pa.bool_()}
    schema = pa.schema(
        pa.field(key, types.get(column.kind, pa.string()), metadata=column._asdict())
        for key, column in export.columns.items()
    )
    texts = {key: "str" for key, column in export.columns.items() if column.kind not in types}
    pipe = StreamBuffer()
    with parquet.ParquetWriter(pipe, schema) as writer:
        for frame in export.iter_chunks():
            writer.write_table(pa.Table.from_pandas(frame.astype(texts), schema, preserve_index=False))
            yield pipe.drain()
    yield pipe.drain()


def _xlsx(export: Export) -> Iterator[bytes]:
    from faceaudit.tables.writers.xlsx import stream_xlsx

    return stream_xlsx(export.name, list(export.columns), export.iter_chunks(), export.codebook)


class ExportFormat(NamedTuple):
    stream: Callable[[Export], Iterator[bytes]]
    suffix: str
    content_type: str


EXPORT_FORMATS = {
    "csv": ExportFormat(_csv, ".csv", "text/csv; charset=utf-8"),
    "xlsx": ExportFormat(_xlsx, ".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "parquet": ExportFormat(_parquet, ".parquet", "application/vnd.apache.parquet"),
    "codebook": ExportFormat(
        lambda export: iter([serialize_csv(export.codebook)]), ".codebook.csv", "text/csv; charset=utf-8"
    ),
}


def write_export(export: Export, path: Path) -> None:
    """In the format that the file's name asks for, and else as CSV."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".zip"):
        raise InputError(f"A table is written as .csv, .xlsx or .parquet, not as {suffix}.")
    write_stream(EXPORT_FORMATS[suffix[1:] if suffix in (".xlsx", ".parquet") else "csv"].stream(export), path)
