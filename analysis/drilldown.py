"""Encode a subset of a report's images as a URL query, so that a group, a bin or an extreme can link to its images."""

from collections.abc import Iterable
from urllib.parse import urlencode

import pandas as pd

from analysis.formatting import format_cell_label, format_column_name, format_number
from analysis.stats.design import select_kept_rows, select_scored_rows
from analysis.stats.extremes import select_extreme_rows


def build_drilldown_query(
    levels: dict[str, str] | None = None, ranges: dict[str, tuple[float, float]] | None = None, **flags: int
) -> str:
    """`levels` is {column: value}, `ranges` is {column: [low, high)}, and `flags` are kept=1, top=N and bottom=N."""
    parameters = {f"is.{key}": level for key, level in (levels or {}).items()}
    parameters |= {f"in.{key}": f"{float(low)!r} {float(high)!r}" for key, (low, high) in (ranges or {}).items()}
    return urlencode(parameters | flags)


def select_drilldown_rows(table: pd.DataFrame, parameters: Iterable[tuple[str, str]]) -> tuple[pd.DataFrame, str]:
    """Return the scored rows that match a query's (name, value) `parameters`, and a description of them.

    The rows are in descending order of score, or ascending for `bottom`. Unknown parameters are ignored.
    """
    rows = select_scored_rows(table).sort_values("score", ascending=False)
    descriptions = []
    for name, value in parameters:
        operator, _, key = name.partition(".")
        if operator == "is":
            rows = rows[rows[key] == value]
            descriptions.append(format_cell_label({key: value}))
        elif operator == "in":
            low, high = map(float, value.split())
            rows = rows[rows[key].between(low, high, inclusive="left")]
            bounds = f"{format_number(low, high - low)} to {format_number(high, high - low)}"
            descriptions.append(f"{format_column_name(key)} from {bounds}")
        elif operator in ("top", "bottom"):
            rows = select_extreme_rows(rows, operator, int(value))
            descriptions.append(f"the {operator} {int(value)}")
        elif operator == "kept":
            rows = select_kept_rows(rows)
    return rows, ", ".join(descriptions) or "every scored image"
