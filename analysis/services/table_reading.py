"""From a file or a data frame to a typed and mapped image table. This module imports no Django."""

from collections.abc import Mapping

import pandas as pd

from analysis.services.table_columns import describe_columns, infer_column_keys
from analysis.services.table_parsing import HEADER_ALIASES, TableFile, parse_table_columns, reject_duplicate_images
from annotation.recoding import ScaleRanges, ValueMap, recode_values
from faceaudit.tables.dataframes import read_dataframe
from faceaudit.tables.input_files import TableSource
from faceaudit.tables.mapping import build_mapping
from faceaudit.tables.parsing import require_values
from faceaudit.tables.path_matching import normalize_path
from faceaudit.tables.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from faceaudit.tables.reader import Table, read_table


def read_image_table(
    file: TableSource | pd.DataFrame,
    column_mapping: Mapping[str, str],
    value_map: ValueMap,
    scale_ranges: ScaleRanges | None = None,
    read_options: ReadOptions = DEFAULT_READ_OPTIONS,
) -> TableFile:
    """Parse and validate a table with a row per image or person. `column_mapping` gives the header for a key.

    Without an image column, each row gets a placeholder image name, such as "row 1".
    """
    scale_ranges = scale_ranges or {}
    if isinstance(file, pd.DataFrame):
        table = read_dataframe(file, "The data frame", HEADER_ALIASES, column_mapping, read_options)
    else:
        table = read_table(file, HEADER_ALIASES, column_mapping, options=read_options)
    table, key_notes = infer_column_keys(table, column_mapping, value_map)
    rows, parsing_notes = parse_table_columns(table, value_map, scale_ranges)
    columns, column_notes = describe_columns(table, recode_values(rows, value_map))
    if "image" in rows:
        layout = "a row per image"
        rows["image"] = require_values(table, "image", rows["image"]).map(normalize_path)
    else:
        layout = "rows with no image names"
        rows["image"] = [f"row {number}" for number in range(1, len(rows) + 1)]
    reject_duplicate_images(table, rows["image"], rows["image"])
    headers = {key: header for key, header in table.headers.items() if key in (*HEADER_ALIASES, *column_mapping)}
    fingerprint_inputs = [table.sha256, _select_fingerprint_headers(table, headers, column_mapping), value_map]
    return TableFile(
        name=table.name,
        sha256=table.sha256,
        columns=headers,
        value_map=value_map,
        scale_ranges=scale_ranges,
        rows=rows,
        raw_table=table,
        fingerprint_inputs=[*fingerprint_inputs, scale_ranges, *read_options.get_fingerprint_inputs()],
        mapping=build_mapping(table, layout, columns, notes=[*key_notes, *parsing_notes, *column_notes]),
        read_options=read_options,
    )


def _select_fingerprint_headers(
    table: Table, headers: dict[str, str], column_mapping: Mapping[str, str]
) -> dict[str, str]:
    """Stored fingerprints omit a column that is headed `person`, which metadata would store in the same way."""
    if "person" not in column_mapping and table.headers.get("person") == "person":
        return {key: header for key, header in headers.items() if key != "person"}
    return headers
