"""Reading the summary.json of any release. Every process imports this at startup, so it imports no pandas."""

from collections.abc import Mapping
from typing import Any

from faceaudit.lib.text import format_truncated_list
from scoring.backends.base import Outcome


def read_outcomes(summary: Mapping[str, Any]) -> list[Outcome]:
    """Return the outcomes of a report's summary. A summary of 0.1.0 lists none, and has only `score`."""
    outcomes = summary.get("provenance", {}).get("scorer", {}).get("outcomes", [{}])
    return [Outcome(**fields) for fields in outcomes]


def get_outcome_summary(summary: dict[str, Any], outcome_name: str) -> dict[str, Any]:
    # A summary of 0.1.0 has no `outcomes`: its only outcome's keys are at the top level.
    return next((entry for entry in summary.get("outcomes", []) if entry["name"] == outcome_name), summary)


def format_report_title(provenance: Mapping[str, Any]) -> str:
    """Return a name for a report from its model, its images and any named outcomes."""
    model_name, set_name = provenance["scorer"]["name"], provenance["images"]["name"]
    title = f"Audit of {model_name}" if set_name in model_name else f"Audit of {model_name} on {set_name}"
    names = [outcome.name for outcome in read_outcomes({"provenance": provenance}) if outcome.is_named]
    return f"{title}: {format_truncated_list(names, 3)}" if names else title
