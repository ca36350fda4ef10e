"""Outcomes that are derived from the audit table's columns: the columns themselves, decisions, and error rates."""

from typing import NamedTuple

import pandas as pd

from analysis.options import AnalysisOptions
from analysis.stats.design import convert_to_floats, get_nonempty_columns, resolve_column
from annotation.aliases import get_option_code
from annotation.questions import GROUP_KEYS
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from scoring.backends.base import DEFAULT_OUTCOME, Outcome

# {normalised text: the class that it denotes}
BOOLEAN_CLASSES = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
POSITIVE_CLASS = "1"


class DerivedOutcome(NamedTuple):
    outcome: Outcome
    values: pd.Series
    # Completes "The outcome NAME was ...".
    definition: str


def derive_outcomes(
    rows: pd.DataFrame, scored_outcomes: list[Outcome], options: AnalysisOptions
) -> list[DerivedOutcome]:
    """Return the outcomes that `options` put in the place of `scored_outcomes`, or none if they ask for none."""
    if not options.replaces_outcomes:
        return []
    if options.true_label:
        return _derive_error_rates(rows, scored_outcomes, options)
    names = options.outcomes or [outcome.name for outcome in scored_outcomes]
    if options.decision_threshold:
        derived = [_apply_threshold(rows, scored_outcomes, name, float(options.decision_threshold)) for name in names]
    else:
        derived = [_read_outcome(rows, scored_outcomes, name, options.positive_label) for name in names]
    return list({source.outcome.name: source for source in derived}.values())


def replace_outcomes(rows: pd.DataFrame, derived: list[DerivedOutcome]) -> pd.DataFrame:
    """Return `rows` with a column for each of `derived`. The first is also the column `score`."""
    return rows.assign(**{source.outcome.column: source.values for source in derived} | {"score": derived[0].values})


def _find_source(rows: pd.DataFrame, scored_outcomes: list[Outcome], name: str) -> tuple[Outcome, str]:
    """Return the scorer's outcome called `name` or, if it has none, a new outcome, and the column of its values."""
    columns = get_nonempty_columns(rows, rows.columns)
    for outcome in scored_outcomes:
        if outcome.name == name and outcome.column in columns:
            return outcome, outcome.column
    key = resolve_column(columns, name)
    return Outcome(key), key


def _read_outcome(rows: pd.DataFrame, scored_outcomes: list[Outcome], name: str, positive_label: str) -> DerivedOutcome:
    outcome, key = _find_source(rows, scored_outcomes, name)
    definition = "the score" if outcome in scored_outcomes else f"the column {key}"
    classes = _normalise_classes(rows[key], key)
    levels = set(classes.dropna())
    if levels <= {"0", "1"} and not positive_label:
        return DerivedOutcome(outcome, classes.astype(float), definition)
    is_text = pd.to_numeric(classes, errors="coerce").isna()[classes.notna()].all()
    if not is_text and len(levels) != 2:
        return DerivedOutcome(outcome, convert_to_floats(rows, key), definition)
    if len(levels) > 2 and not positive_label:
        raise InputError(
            f"An outcome must be numeric or have two values, but {key} has {format_truncated_list(sorted(levels))}. "
            "To audit the rate of one value, name it with --positive-label."
        )
    default_class = max(levels) if is_text else max(levels, key=float)
    positive_class = _resolve_class(positive_label, levels, key) if positive_label else default_class
    meaning = f"{key} is “{rows[key][classes == positive_class].iloc[0]}”"
    values = classes.eq(positive_class).astype(float).where(classes.notna())
    return DerivedOutcome(Outcome(outcome.name, "", meaning), values, f"1 where {meaning}, and otherwise 0")


def _apply_threshold(rows: pd.DataFrame, scored_outcomes: list[Outcome], name: str, threshold: float) -> DerivedOutcome:
    outcome, key = _find_source(rows, scored_outcomes, name)
    meaning = f"{outcome.name} is at least {threshold:g}"
    numbers = convert_to_floats(rows, key)
    values = numbers.ge(threshold).astype(float).where(numbers.notna())
    return DerivedOutcome(Outcome(outcome.name, "", meaning), values, f"1 where {meaning}, and otherwise 0")


def _derive_error_rates(
    rows: pd.DataFrame, scored_outcomes: list[Outcome], options: AnalysisOptions
) -> list[DerivedOutcome]:
    columns = get_nonempty_columns(rows, rows.columns)
    true_key = resolve_column(columns, options.true_label)
    true_classes = _normalise_classes(rows[true_key], true_key)
    true_levels = set(true_classes.dropna())
    positive_class = POSITIVE_CLASS if true_levels <= {"-1", "0", "1"} else None
    if options.positive_label:
        positive_class = _resolve_class(options.positive_label, true_levels, true_key)

    default_name = scored_outcomes[0].name if scored_outcomes else DEFAULT_OUTCOME
    source, key = _find_source(rows, scored_outcomes, options.prediction or default_name)
    is_known = true_classes.notna() & rows[key].notna()
    is_positive = true_classes == positive_class
    if options.decision_threshold:
        if positive_class is None:
            raise InputError(
                f"Name the value of {true_key} that a high {source.name} predicts, with --positive-label. It has "
                f"{format_truncated_list(sorted(true_levels))}."
            )
        predicts_positive = convert_to_floats(rows, key) >= float(options.decision_threshold)
        is_correct = predicts_positive == is_positive
        prediction = f"the prediction ({source.name} of at least {options.decision_threshold})"
    else:
        predicted_classes = _normalise_classes(rows[key], true_key)
        _check_classes_match(true_key, true_levels, source.name, set(predicted_classes.dropna()))
        predicts_positive = predicted_classes == positive_class
        is_correct = predicted_classes == true_classes
        prediction = f"the prediction ({source.name})"

    def build_rate(name: str, meaning: str, events: pd.Series, is_included: pd.Series, text: str) -> DerivedOutcome:
        return DerivedOutcome(Outcome(name, "", meaning), events.astype(float).where(is_included), text)

    rates = [
        build_rate(
            "accuracy", "more often correct", is_correct, is_known, f"whether {prediction} agreed with {true_key}"
        )
    ]
    # By its own true label, a classifier's positives differ by design, and each error rate has only one group.
    factors = [resolve_column(columns, name) for name in options.groups] or GROUP_KEYS
    if positive_class is None or true_key in factors:
        return rates
    positive_text = f"{true_key} “{rows[true_key][is_positive].iloc[0]}”" if is_positive.any() else f"{true_key} 1"
    rates += [
        build_rate(
            "false positive rate",
            "more false positives",
            predicts_positive,
            is_known & ~is_positive,
            f"whether the prediction was positive, among images without {positive_text}",
        ),
        build_rate(
            "false negative rate",
            "more false negatives",
            ~predicts_positive,
            is_known & is_positive,
            f"whether the prediction was negative, among images with {positive_text}",
        ),
        build_rate(
            "selection rate",
            "more often predicted positive",
            predicts_positive,
            is_known,
            "whether the prediction was positive",
        ),
    ]
    return [rate for rate in rates if rate.values.notna().any()]


def _normalise_classes(column: pd.Series, key: str) -> pd.Series:
    """Return `column` as text in which spellings of one class, such as 1, "1.0" and "True", are equal."""
    return column.astype(object).map({value: _normalise_class(value, key) for value in column.dropna().unique()})


def _normalise_class(value: object, key: str) -> str:
    text = str(value).strip().casefold()
    try:
        return f"{float(text):z.17g}"
    except ValueError:
        return BOOLEAN_CLASSES.get(text) or get_option_code(key, text)


def _resolve_class(label: str, levels: set[str], key: str) -> str:
    normalised = _normalise_class(label, key)
    if normalised not in levels:
        raise InputError(f"{key} has no value “{label}”. It has {format_truncated_list(sorted(levels))}.")
    return normalised


def _check_classes_match(true_key: str, true_levels: set[str], predicted_key: str, predicted_levels: set[str]) -> None:
    """Raise InputError if the columns seem to spell the same class differently, which would count as errors."""
    unknown_levels = predicted_levels - true_levels
    if unknown_levels and (true_levels - predicted_levels or len(unknown_levels) > len(true_levels)):
        raise InputError(
            f"The predictions in {predicted_key} ({format_truncated_list(sorted(unknown_levels))}) are not values of "
            f"{true_key} ({format_truncated_list(sorted(true_levels))}). For scores, give --decision-threshold."
        )
