"""Converts a Parquet file to CSV with pyarrow."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from faceaudit.tables.converters.limits import limit_memory, validate_cell_count, validate_unpacked_size, write_rows

CELLS_PER_BATCH = 200_000
# pandas stores an unnamed index under this name, after the other columns.
PANDAS_INDEX_NAME = "__index_level_0__"


def write_parquet_rows(data: bytes, output_path: Path) -> dict[str, Any]:
    """Lower this process's memory limit, write the column names and rows of `data`, and return their properties."""
    file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
    metadata = file.metadata
    validate_cell_count(metadata.num_rows, metadata.num_columns)
    unpacked_size = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
    validate_unpacked_size(unpacked_size)
    limit_memory(max(unpacked_size, len(data)))
    names = file.schema_arrow.names
    indices = sorted(range(len(names)), key=lambda index: names[index] != PANDAS_INDEX_NAME)

    def iter_rows() -> Iterator[Sequence[str]]:
        yield ["" if names[index] == PANDAS_INDEX_NAME else names[index] for index in indices]
        for batch in file.iter_batches(max(CELLS_PER_BATCH // max(len(names), 1), 1), use_threads=False):
            yield from zip(*(_format_cells(batch.column(index)) for index in indices), strict=True)

    write_rows(output_path, iter_rows())
    return {"has_schema": True}


def _format_cells(array: pa.Array) -> list[str]:
    if pa.types.is_struct(array.type) and array.type.names == ["bytes", "path"]:
        # An image of a Hugging Face data set.
        array = array.flatten()[1]
    try:
        texts = array.cast(pa.large_string()).to_pylist()
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        texts = [None if value is None else _format_object(value) for value in array.to_pylist()]
    if pa.types.is_floating(array.type):
        return ["" if text in (None, "nan") else text for text in texts]
    return [text or "" for text in texts]


def _format_object(value: object) -> str:
    """Return nested data as JSON, and binary data as its length."""
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_format_object)
    return str(value)
