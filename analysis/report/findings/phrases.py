"""Phrases that sentences about gaps and about slopes share."""

from analysis.formatting import format_interval, format_number
from analysis.stats.pipeline import AuditResults
from analysis.stats.score_types import ScoreType


def format_change(results: AuditResults, multiplier: float, mean: float, low: float, high: float) -> tuple[str, str]:
    """Return `multiplier * mean` as in "3.1 lower" or "4.0 points lower", and its interval in that direction."""
    is_rate = results.score_type is ScoreType.BINARY
    if is_rate:
        multiplier *= 100
    change = multiplier * mean
    is_increase = change > 0
    bound_multiplier = multiplier if is_increase else -multiplier
    low, high = sorted((bound_multiplier * low, bound_multiplier * high))
    size = format_number(abs(change), (high - low) / 2) + (" percentage points" if is_rate else "")
    return f"{size} {'higher' if is_increase else 'lower'}", format_interval(low, high)


def append_unit(change: str, results: AuditResults) -> str:
    return f"{change} in {results.outcome.unit}" if results.outcome.unit else change


def format_sample_size(results: AuditResults, *person_counts: int) -> str:
    sizes = " and ".join(f"{count:,}" for count in person_counts)
    return f"n = {sizes} people" if results.has_repeated_people else f"n = {sizes}"


def get_unit_noun(results: AuditResults) -> str:
    """Return the plural noun for what is counted as independent."""
    return "people" if results.has_repeated_people else "images"
