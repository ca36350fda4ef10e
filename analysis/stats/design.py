"""Select the columns and rows of an audit table that are analysed, according to the analysis options."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from analysis.options import AnalysisOptions
from analysis.stats.people import DUPLICATE_GROUP, PERSON_INDEX, link_people
from annotation.aliases import get_question_key
from annotation.questions import GROUP_KEYS, SCALE_KEYS
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.parsing import parse_numeric_column
from faceaudit.tables.reader import Table
from scoring.backends.base import Outcome
from scoring.measures.colour import CHANNELS

MAX_FACTOR_LEVELS = 30
# Combinations of the factors' levels that occur.
MAX_CELL_COUNT = 10_000
CONFIDENCE = 0.95
# The bounds of a column's largest absolute value. Within them, fourth moments fit float64 and tree features float32.
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-30, 1e30
# A column whose range is below this fraction of its magnitude is constant, up to floating-point rounding.
MIN_RELATIVE_RANGE = 1e-13
DEFAULT_PREDICTORS = {"colour": CHANNELS, "ratings": SCALE_KEYS}
TEXT_COLUMNS = ["status", "duplicate_of", PERSON_INDEX, *GROUP_KEYS, "plurality", "extremes_plurality"]
NUMERIC_COLUMNS = ["score", *CHANNELS, "luminance", "skin_tone", "answers", "extremes_answers"]

# {group column: "perceived" or "self-reported"}. A column of unspecified source has no entry.
LabelSources = Mapping[str, str]


@dataclass(frozen=True)
class Design:
    """The role of each column, by its key in the audit table."""

    # The categorical columns whose levels are compared.
    factors: list[str]
    # {"colour" or "ratings": the predictors of that regression}
    predictors: dict[str, list[str]]
    # The predictor of the linear fit.
    against: str
    # The columns that hold other models' scores.
    comparison_columns: list[str]


def get_nonempty_columns(table: pd.DataFrame, keys: Iterable[str]) -> list[str]:
    """Return the `keys` that are columns of `table` and have at least one value."""
    return [key for key in keys if key in table and table[key].notna().any()]


def prepare_analysis_table(table: pd.DataFrame, options: AnalysisOptions) -> tuple[pd.DataFrame, Design]:
    """Return only the columns that the analyses read, each as text or as floats, and their roles. Idempotent."""
    columns = get_nonempty_columns(table, table.columns)
    brightness_keys = [key for key in ("luminance", "lightness") if key in columns]
    brightness_key = brightness_keys[0] if brightness_keys else "luminance"
    design = _resolve_design(columns, options, brightness_key)

    numeric_keys = [
        *NUMERIC_COLUMNS,
        *design.predictors["ratings"],
        design.against,
        brightness_key,
        *design.comparison_columns,
    ]
    numeric_keys = [key for key in dict.fromkeys(numeric_keys) if key in table]
    text_keys = [key for key in dict.fromkeys([*TEXT_COLUMNS, *design.factors]) if key in table]
    conflicting_keys = [key for key in numeric_keys if key in text_keys]
    if conflicting_keys:
        raise InputError(f"{format_truncated_list(conflicting_keys)} cannot be used both as groups and as numbers.")
    if "score" in (*design.predictors["ratings"], design.against):
        raise InputError("The score is the dependent variable, so it cannot also be a predictor.")

    prepared = pd.DataFrame(
        {key: convert_to_floats(table, key) for key in numeric_keys}
        | {key: _convert_to_text(table[key]) for key in text_keys}
    )
    for key in numeric_keys:
        _validate_magnitude(prepared[key], key)
        prepared[key] = _remove_rounding_noise(prepared[key])
    identifier_keys = [key for key in ("person", DUPLICATE_GROUP) if key in columns and key not in design.factors]
    if identifier_keys:
        prepared[PERSON_INDEX] = link_people(table[identifier_keys])
    for key in design.factors:
        level_count = prepared[key].nunique()
        if level_count > MAX_FACTOR_LEVELS:
            raise InputError(
                f"{key} has {level_count:,} different values, and groups need {MAX_FACTOR_LEVELS} or fewer."
            )
    if len(design.factors) > 2 and len(prepared[design.factors].drop_duplicates()) > MAX_CELL_COUNT:
        raise InputError(
            f"The levels of {format_truncated_list(design.factors)} occur in more than {MAX_CELL_COUNT:,} "
            "combinations. Compare groups by fewer columns."
        )
    return prepared, design


def split_confidence(confidence: float, interval_count: int) -> float:
    """Return the level at which `interval_count` intervals hold jointly with `confidence` (Bonferroni)."""
    return 1 - (1 - confidence) / max(interval_count, 1)


def has_supported_magnitude(values: pd.Series) -> bool:
    """Return whether `values` can be analysed without overflow or underflow. Zeros and missing values can."""
    magnitude = values.abs().max()
    return not (magnitude > MAX_MAGNITUDE or 0 < magnitude < MIN_MAGNITUDE)


def select_outcome(table: pd.DataFrame, outcome: Outcome, outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """Return `table` with `outcome` as its `score`. The columns of named `outcomes` are dropped: none is a factor."""
    named_columns = [other.column for other in outcomes if other.is_named]
    return table.assign(score=table[outcome.column]).drop(columns=named_columns)


def select_scored_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a score and are not a duplicate of another file."""
    scored = table[table["score"].notna()]
    return scored[scored["duplicate_of"].isna()] if "duplicate_of" in scored else scored


def select_kept_rows(scored: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that passed the agreement filter, or all rows if there are no ratings."""
    return scored[scored["status"] == "kept"] if "status" in scored else scored


def _resolve_design(columns: list[str], options: AnalysisOptions, default_against: str) -> Design:
    factors = _resolve_columns(columns, options.groups) or [key for key in GROUP_KEYS if key in columns]
    requested_predictors = _resolve_columns(columns, options.predictors)
    predictors = {
        "colour": [key for key in requested_predictors if key in CHANNELS] or DEFAULT_PREDICTORS["colour"],
        "ratings": [key for key in requested_predictors if key not in CHANNELS] or DEFAULT_PREDICTORS["ratings"],
    }
    against = resolve_column(columns, options.against) if options.against else default_against
    return Design(factors, predictors, against, _resolve_columns(columns, options.compare))


def _resolve_columns(columns: list[str], names: list[str]) -> list[str]:
    return list(dict.fromkeys(resolve_column(columns, name) for name in names))


def resolve_column(columns: list[str], name: str) -> str:
    """Return the member of `columns` that equals `name`, or else the only one that normalises to the same key."""
    if name in columns:
        return name
    matches = [key for key in columns if get_question_key(key) == get_question_key(name)]
    if len(matches) != 1:
        raise InputError(
            f"There is no single column “{name}” with values in it. There is {format_truncated_list(columns, 40)}."
        )
    return matches[0]


def _validate_magnitude(values: pd.Series, key: str) -> None:
    if not has_supported_magnitude(values):
        image = values.abs().idxmax()
        raise InputError(
            f"The largest magnitude in {key} is {values[image]:.3g} ({image}), but the analyses need it to be from "
            f"{MIN_MAGNITUDE:g} to {MAX_MAGNITUDE:g}. Rescale the values, or use their logarithm."
        )


def _remove_rounding_noise(values: pd.Series) -> pd.Series:
    """Make `values` constant if they differ only in their last bits, which no histogram's bins could separate."""
    if values.max() - values.min() < MIN_RELATIVE_RANGE * values.abs().max():
        return values.mask(values.notna(), values.max())
    return values


def convert_to_floats(table: pd.DataFrame, key: str) -> pd.Series:
    """Metadata columns are stored as text, and are parsed only when an option uses them as numbers."""
    if pd.api.types.infer_dtype(table[key]) != "string":
        return table[key].astype(float)
    return parse_numeric_column(Table("The table", "", table[[key]].fillna(""), {key: key}), key)


def _convert_to_text(column: pd.Series) -> pd.Series:
    def format_value(value: object) -> object:
        return f"{value:g}" if isinstance(value, float) else value

    return column.astype(object).map(format_value, na_action="ignore").astype(object)
