"""Prolific's study filters ("screeners"): validating, describing and combining them. No requests."""

from datetime import date
from itertools import pairwise
from typing import Any

from annotation.prolific.transport import Json
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list

PARTICIPANT_BLOCKLIST = "custom_blocklist"
STUDY_BLOCKLIST = "previous_studies_blocklist"
# These hold the exclusion of earlier raters, who may belong to other projects. Users neither read nor set them.
BLOCKLIST_IDS = (PARTICIPANT_BLOCKLIST, STUDY_BLOCKLIST)
# These name the people of a follow-up study. A participant group does not: it may be a lab's standing panel.
FOLLOW_UP_ALLOWLIST_IDS = ("custom_allowlist", "previous_studies_allowlist")
# The keys that Prolific accepts in a request. Its responses add titles and other keys.
REQUEST_KEYS = ("filter_id", "selected_values", "selected_range", "weightings", "selected_filters")
MAX_DESCRIBED_VALUES = 12

# The filter definitions of a workspace, by `filter_id`.
type Catalogue = dict[str, Json]


def normalize_filter(study_filter: Json) -> Json:
    """Return a filter from a response in the form that a request takes."""
    normalized = {key: study_filter[key] for key in REQUEST_KEYS if study_filter.get(key)}
    if "selected_range" in normalized:
        normalized["selected_range"] = {
            name: bound for name, bound in normalized["selected_range"].items() if bound is not None
        }
    return normalized


def has_quotas(filters: list[Json]) -> bool:
    return any(study_filter.get("weightings") for study_filter in filters)


def has_allowlist(filters: list[Json]) -> bool:
    return any(study_filter["filter_id"] in FOLLOW_UP_ALLOWLIST_IDS for study_filter in filters)


def remove_quotas(study_filter: Json) -> Json:
    return {key: value for key, value in study_filter.items() if key != "weightings"}


def remove_blocklists(filters: list[Json]) -> list[Json]:
    return [study_filter for study_filter in filters if study_filter["filter_id"] not in BLOCKLIST_IDS]


def get_selected_values(filters: list[Json], filter_id: str) -> set[str]:
    return {value for entry in filters if entry["filter_id"] == filter_id for value in entry.get("selected_values", [])}


def get_blocked_ids(filters: list[Json]) -> set[str]:
    """Return the participant and study IDs of both blocklists."""
    return {value for filter_id in BLOCKLIST_IDS for value in get_selected_values(filters, filter_id)}


def remove_blocked_ids(filters: list[Json], removed_ids: set[str]) -> list[Json]:
    for filter_id in BLOCKLIST_IDS:
        filters = set_selected_values(filters, filter_id, get_selected_values(filters, filter_id) - removed_ids)
    return filters


def set_selected_values(filters: list[Json], filter_id: str, values: set[str]) -> list[Json]:
    """Return `filters` with `values` for `filter_id`, or without that filter if `values` is empty."""
    if values == get_selected_values(filters, filter_id):
        return filters
    other_filters = [study_filter for study_filter in filters if study_filter["filter_id"] != filter_id]
    return [*other_filters, {"filter_id": filter_id, "selected_values": sorted(values)}] if values else other_filters


def get_definition(catalogue: Catalogue, filter_id: str) -> Json:
    """Return the definition of a filter that users may set, or raise `InputError`."""
    if filter_id not in catalogue or filter_id in BLOCKLIST_IDS:
        raise InputError(f"“{filter_id[:80]}” is not a screener that can be set in this workspace.")
    return catalogue[filter_id]


def get_title(catalogue: Catalogue, filter_id: str) -> str:
    return catalogue.get(filter_id, {}).get("title") or filter_id


def validate_filter(study_filter: Json, catalogue: Catalogue) -> None:
    """Raise `InputError` unless the values and quotas of `study_filter` agree with its definition."""
    definition = get_definition(catalogue, study_filter["filter_id"])
    title = get_title(catalogue, study_filter["filter_id"])
    is_range = definition.get("type") == "range"
    expected_key = "selected_range" if is_range else "selected_values"
    if study_filter.keys() - {"filter_id", "weightings"} != {expected_key} or not study_filter[expected_key]:
        raise InputError(f"{title} needs {'a lower or an upper bound' if is_range else 'at least one value'}.")
    if is_range:
        _validate_range(study_filter["selected_range"], definition, title)
        if "weightings" in study_filter:
            _validate_range_quotas(study_filter, definition, title)
    else:
        _validate_selection(study_filter, definition, title)


def describe_filter(study_filter: Json, catalogue: Catalogue) -> str:
    """Return the selected values or range, with each quota as a percentage."""
    definition = catalogue.get(study_filter["filter_id"], {})
    weightings = study_filter.get("weightings", {})
    if "selected_range" in study_filter:
        bands = [band for band in weightings.values() if isinstance(band, dict) and "weighting" in band]
        if not bands:
            return _describe_range(study_filter["selected_range"])
        return _describe_quotas({_describe_range(band["selected_range"]): band["weighting"] for band in bands})
    if "selected_values" not in study_filter:
        return "A combination of screeners, made on Prolific"
    values = study_filter["selected_values"]
    if study_filter["filter_id"] in BLOCKLIST_IDS or definition.get("data_type") == "ParticipantID":
        return format_count(len(values), "ID")
    labels = definition.get("choices") or {}
    if weightings:
        return _describe_quotas({str(labels.get(value, value)): weight for value, weight in weightings.items()})
    return format_truncated_list([str(labels.get(value, value)) for value in values], MAX_DESCRIBED_VALUES)


def _describe_range(bounds: Json) -> str:
    lower, upper = bounds.get("lower"), bounds.get("upper")
    if lower is None:
        return f"up to {upper}"
    return f"{lower} or more" if upper is None else f"{lower} to {upper}"


def _describe_quotas(weights_by_label: dict[str, float]) -> str:
    total_weight = sum(weights_by_label.values()) or 1
    return ", ".join(f"{label} ({weight / total_weight:.0%})" for label, weight in weights_by_label.items())


def _validate_selection(study_filter: Json, definition: Json, title: str) -> None:
    values = study_filter["selected_values"]
    if len(set(values)) < len(values):
        raise InputError(f"{title} has a value twice.")
    if definition.get("data_type") != "ParticipantID":
        unknown_values = [value for value in values if value not in (definition.get("choices") or {})]
        if unknown_values:
            raise InputError(f"{title} has no choice with the ID {format_truncated_list(unknown_values)}.")
    weightings = study_filter.get("weightings")
    if weightings is not None:
        if weightings.keys() != set(values) or len(values) < 2:
            raise InputError(f"Quotas on {title} need at least two selected values, and a weight for each.")
        _validate_weights(list(weightings.values()), title)


def _validate_weights(weights: list[Any], title: str) -> None:
    if not all(type(weight) is int and weight > 0 for weight in weights):
        raise InputError(f"Each quota weight of {title} must be a positive integer.")


def _validate_range(bounds: Any, definition: Json, title: str) -> None:
    if not isinstance(bounds, dict) or not bounds or not bounds.keys() <= {"lower", "upper"}:
        raise InputError(f"A range of {title} takes the keys lower and upper.")
    data_type = definition.get("data_type") or "integer"
    if not all(_has_data_type(bound, data_type) for bound in bounds.values()):
        expected_type = {"date": "a date such as 2025-07-11", "float": "a number"}.get(data_type, "an integer")
        raise InputError(f"Each bound of {title} must be {expected_type}.")
    limits = [limit if _has_data_type(limit, data_type) else None for limit in map(definition.get, ("min", "max"))]
    sequence = [
        value for value in (limits[0], bounds.get("lower"), bounds.get("upper"), limits[1]) if value is not None
    ]
    if sequence != sorted(sequence):
        valid_range = _describe_range({"lower": limits[0], "upper": limits[1]})
        limit_text = "" if limits == [None, None] else f", and within the range {valid_range}"
        raise InputError(f"The bounds of {title} must be in ascending order{limit_text}.")


def _has_data_type(value: Any, data_type: str) -> bool:
    if data_type != "date":
        return type(value) is int or (type(value) is float and data_type == "float")
    try:
        return date.fromisoformat(value).isoformat() == value
    except TypeError, ValueError:
        return False


def _validate_range_quotas(study_filter: Json, definition: Json, title: str) -> None:
    """Each value of `weightings` is a band: {"selected_range": {"lower": ..., "upper": ...}, "weighting": ...}."""
    if (definition.get("data_type") or "integer") != "integer":
        raise InputError(f"{title} cannot have quotas, because its values are not integers.")
    bands = list(study_filter["weightings"].values())
    has_band_keys = all(isinstance(band, dict) and band.keys() == {"selected_range", "weighting"} for band in bands)
    if len(bands) < 2 or not has_band_keys:
        raise InputError(f"Quotas on {title} need at least two bands, each with a range and a weight.")
    _validate_weights([band["weighting"] for band in bands], title)
    for band in bands:
        _validate_range(band["selected_range"], definition, title)
        if len(band["selected_range"]) < 2:
            raise InputError(f"Each quota band of {title} needs both bounds.")
    ranges = sorted((band["selected_range"]["lower"], band["selected_range"]["upper"]) for band in bands)
    is_contiguous = all(upper + 1 == next_lower for (_, upper), (next_lower, _) in pairwise(ranges))
    if not is_contiguous or study_filter["selected_range"] != {"lower": ranges[0][0], "upper": ranges[-1][1]}:
        raise InputError(f"The quota bands of {title} must cover its range, without a gap or an overlap.")
