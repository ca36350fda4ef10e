"""Writes Parquet, one row group per chunk."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from faceaudit.lib.streaming import StreamBuffer

if TYPE_CHECKING:
    from faceaudit.tables.exports import Column

# By `Column.kind`. The other kinds are strings.
ARROW_TYPES = {"number": pa.float64(), "integer": pa.int64(), "flag": pa.bool_()}


def stream_parquet(columns: Mapping[str, Column], chunks: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Yield the file as it is written. Each `Column` is stored as its field's metadata."""
    schema = pa.schema(
        pa.field(key, ARROW_TYPES.get(column.kind, pa.string()), metadata=column._asdict())
        for key, column in columns.items()
    )
    text_dtypes = {key: "str" for key, column in columns.items() if column.kind not in ARROW_TYPES}
    buffer = StreamBuffer()
    with pq.ParquetWriter(buffer, schema) as writer:
        for chunk in chunks:
            writer.write_table(pa.Table.from_pandas(chunk.astype(text_dtypes), schema, preserve_index=False))
            yield buffer.drain()
    yield buffer.drain()
