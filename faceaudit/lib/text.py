"""Formatting of counts and lists in messages."""

from collections.abc import Iterable


def format_truncated_list(items: Iterable[object], limit: int = 8) -> str:
    """Join the first `limit` items with commas and count the others, as in "a, b and 3 more"."""
    texts = [str(item) for item in items]
    suffix = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + suffix


def format_count(count: int, noun: str) -> str:
    """Return "1 image" or "1,200 images". `noun` is singular, and its plural must end in a plain "s"."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"
