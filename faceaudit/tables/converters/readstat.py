"""Converts an SPSS or Stata file to CSV with pyreadstat, replacing codes by their value labels."""

import io
import math
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import pyreadstat

from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.converters.limits import MAX_CELLS, limit_memory, validate_cell_count, write_rows

# pyreadstat holds each cell as a Python object, whereas a compressed file may spend less than a byte on it.
UNPACKED_BYTES_PER_CELL = 8


def write_readstat_rows(format_name: str, data: bytes, output_path: Path) -> dict[str, Any]:
    """Lower this process's memory limit, write the variable names and rows of `data`, and return their properties.

    A variable is written as its labels if every value has one. Values that the file declares missing are empty.
    """
    read = pyreadstat.read_sav if format_name == "SPSS" else pyreadstat.read_dta
    limit_memory(len(data) + UNPACKED_BYTES_PER_CELL * min(MAX_CELLS, 100 * len(data)))
    _, metadata = read(io.BytesIO(data), metadataonly=True, output_format="dict")
    column_count = len(metadata.column_names)
    validate_cell_count(metadata.number_rows or 0, column_count)
    # An SPSS file need not state its row count.
    row_limit = 0 if metadata.number_rows else MAX_CELLS // max(column_count, 1) + 1
    values_by_name, metadata = read(io.BytesIO(data), output_format="dict", row_limit=row_limit)
    columns, value_codes, notes = [], {}, []
    for name, values in values_by_name.items():
        validate_cell_count(len(values), column_count)
        texts = {value: _format_value(value) for value in set(values)}
        labels = _format_labels(metadata.variable_value_labels.get(name, {}))
        codes = set(texts.values()) - {""}
        if codes and codes <= set(labels):
            texts = {value: labels.get(text, "") for value, text in texts.items()}
            value_codes[name] = {label: code for code, label in labels.items()}
        elif used_labels := [f"{code} = {label}" for code, label in labels.items() if code in codes]:
            notes.append(
                f"{name} is read as its codes, since only some have a label ({format_truncated_list(used_labels)}). "
                "If one means no value, give it with --missing."
            )
        columns.append([texts.get(value, "") for value in values])
    write_rows(output_path, chain([list(values_by_name)], zip(*columns, strict=True)))
    return {"has_schema": True, "value_codes": value_codes, "notes": notes}


def _format_labels(labels: Mapping[Any, str]) -> dict[str, str]:
    """Return {code: label}. A label that several codes share gets the code as a suffix."""
    texts = {_format_value(code): label.strip() for code, label in labels.items() if label.strip()}
    codes_by_label: dict[str, list[str]] = {}
    for code, label in texts.items():
        codes_by_label.setdefault(label, []).append(code)
    return {code: label if len(codes_by_label[label]) == 1 else f"{label} ({code})" for code, label in texts.items()}


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
