"""Converts the answers in JSON cells to text."""

import json
from typing import Any

import pandas as pd

from annotation.questions import sanitize_answer_text

# The keys under which platforms wrap one answer, as in {"label": "calm"}.
WRAPPER_KEYS = {"label", "labels", "choices", "rating", "number", "value"}
MAX_FIELD_COUNT = 500
OPTION_SEPARATOR = " | "


def parse_json(text: str) -> Any:
    """Return the list or object in `text`, or None if it holds neither."""
    try:
        return json.loads(text) if text.startswith(("{", "[")) else None
    except ValueError, RecursionError:
        return None


def format_answer(value: Any, depth: int = 0) -> str:
    """Return a scalar as text, a wrapped answer unwrapped, and the checked options of an object of booleans."""
    if depth < 3 and isinstance(value, list):
        return OPTION_SEPARATOR.join(format_answer(item, depth + 1) for item in value)
    if depth < 3 and isinstance(value, dict):
        if all(isinstance(state, bool) for state in value.values()):
            return format_answer([option for option, is_checked in value.items() if is_checked], depth)
        if len(value) == 1 and set(value) <= WRAPPER_KEYS:
            return format_answer(next(iter(value.values())), depth + 1)
    return "" if value is None else sanitize_answer_text(str(value)).strip()


def build_field_columns(records: pd.Series, index: pd.Index) -> dict[str, pd.Series]:
    """Return a column of text over `index` for each of the first `MAX_FIELD_COUNT` keys of the dicts in `records`."""
    texts_by_name: dict[str, dict[int, str]] = {}
    for row, record in records.items():
        for name, value in record.items():
            name = sanitize_answer_text(name)
            if name in texts_by_name or len(texts_by_name) < MAX_FIELD_COUNT:
                texts_by_name.setdefault(name, {})[row] = format_answer(value)
    return {name: pd.Series(texts, dtype=object).reindex(index, fill_value="") for name, texts in texts_by_name.items()}
