"""Reads a pandas data frame as a table of text cells, so that it is mapped and validated as a file is."""

import hashlib
from collections.abc import Mapping, Sequence

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.tables.grids import Grid
from faceaudit.tables.headers import UNNAMED_HEADER
from faceaudit.tables.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from faceaudit.tables.reader import Table, build_table


def read_dataframe(
    frame: pd.DataFrame,
    name: str,
    aliases: Mapping[str, Sequence[str]],
    column_mapping: Mapping[str, str] | None = None,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
) -> Table:
    """Return `frame` as `read_table` returns a file, with rows counted from 1.

    Its index becomes the first columns, unless it is of unnamed integers.
    """
    if frame.empty:
        raise InputError(f"{name} has no rows.")
    has_row_number_index = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    index_columns = [
        (str(level_name) if level_name is not None else UNNAMED_HEADER, frame.index.get_level_values(level))
        for level, level_name in enumerate(frame.index.names)
        if level_name not in frame.columns and not has_row_number_index
    ]
    columns = [*index_columns, *((str(header).strip(), values) for header, values in frame.items())]
    texts = {index: _format_cells(pd.Series(values)) for index, (_, values) in enumerate(columns)}
    cells = pd.DataFrame(texts, pd.RangeIndex(1, len(frame) + 1), dtype=object)
    cells = cells.set_axis([header or UNNAMED_HEADER for header, _ in columns], axis="columns")
    sha256 = hashlib.sha256(cells.to_csv(index=False).encode(errors="replace")).hexdigest()
    return build_table(name, sha256, [Grid(name, cells)], aliases, column_mapping or {}, options)


def _format_cells(values: pd.Series) -> list[str]:
    return [
        "" if is_missing else str(value).removesuffix(".0") if pd.api.types.is_float(value) else str(value).strip()
        for value, is_missing in zip(values.astype(object), values.isna(), strict=True)
    ]
