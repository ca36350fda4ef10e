"""Converting Python arguments to the forms in which the commands parse their flags."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from annotation.recoding import ValueMap, parse_value_map
from faceaudit.tables.read_options import ReadOptions, parse_read_options

type PathArgument = str | os.PathLike[str]
# One text, or several.
type Texts = str | Iterable[str]
# {column or question: {value in the data: replacement}}
type Recodings = Mapping[str, Mapping[object, object]]
# {question: (low, high)}
type Ranges = Mapping[str, tuple[float, float]]


def list_texts(values: object) -> list[str]:
    """Return one value or several as a list of texts. None gives an empty list."""
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [format_value(values)]
    return list(map(format_value, values))


def format_value(value: object) -> str:
    """Return `value` as a cell that holds it is read. None gives an empty text."""
    if value is None:
        return ""
    return str(value).removesuffix(".0") if pd.api.types.is_float(value) else str(value)


def resolve_table_argument(table: object, parameter_name: str) -> pd.DataFrame | Path:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, str | os.PathLike):
        return Path(table).expanduser()
    raise TypeError(f"{parameter_name} must be a pandas DataFrame or a path, not {type(table).__name__}.")


def format_header_rules(headers_by_key: Mapping[str, Texts] | None) -> list[str]:
    return [f"{key}={header}" for key, headers in (headers_by_key or {}).items() for header in list_texts(headers)]


def format_range_rules(ranges: Ranges | None) -> list[str]:
    return [f"{key}={low}:{high}" for key, (low, high) in (ranges or {}).items()]


def build_value_map(values: Recodings | None) -> ValueMap:
    return parse_value_map(
        f"{key}:{format_value(source)}={format_value(target)}"
        for key, replacements in (values or {}).items()
        for source, target in replacements.items()
    )


def build_read_options(ignore_columns: Texts, missing: object, where: Texts, sheets: Texts) -> ReadOptions:
    return parse_read_options(*map(list_texts, (ignore_columns, missing, where, sheets)))
