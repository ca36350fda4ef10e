"""Format column keys, groups, contrasts and numbers for reports and figures."""

import math
from collections.abc import Mapping

import pandas as pd

from analysis.stats.comparisons import OTHER_LEVELS, Contrast
from analysis.stats.design import LabelSources
from annotation.aliases import format_group_name
from annotation.questions import GROUP_KEYS
from faceaudit.tables.label_sources import PERCEIVED, SELF_REPORTED
from scoring.backends.base import Outcome

ALL_IMAGES_LABEL = "All images"
OTHER_LEVELS_NAME = "others"
# The display names that are not just the key with spaces for underscores.
COLUMN_NAMES = {
    "hair_category": "hair",
    "afrocentricity": "Afrocentricity",
    "asiocentricity": "Asiocentricity",
    "eurocentricity": "Eurocentricity",
    "sigma": "residual SD",
    "skin_lightness": "skin L*",
    "skin_hue": "skin hue angle",
    "skin_ita": "skin ITA",
}


def format_column_name(key: str) -> str:
    return COLUMN_NAMES.get(key, key.replace("_", " "))


def format_level_label(key: str, level: str) -> str:
    """Return the display name of a race, gender or hair code. A level of any other column is returned unchanged."""
    return format_group_name(level) if key in GROUP_KEYS else level


def format_cell_label(cell: Mapping[str, str]) -> str:
    """Format {factor: level}, as in "Asian men" or "Asian men, site B"."""
    group_names = [format_group_name(level) for key, level in cell.items() if key in GROUP_KEYS]
    other_labels = [f"{format_column_name(key)} {level}" for key, level in cell.items() if key not in GROUP_KEYS]
    return ", ".join(filter(None, [" ".join(group_names), *other_labels]))


def format_factor_name(key: str, label_sources: LabelSources) -> str:
    """Return the column's name with its label source if that is known, as in "self-reported race"."""
    if key in ("race", "gender") and key in label_sources:
        return f"{label_sources[key]} {key}"
    return format_column_name(key)


def format_group_phrase(key: str, level: str, label_sources: LabelSources) -> str:
    """Return a noun phrase for a group's images, such as "faces perceived as Asian"."""
    if key not in GROUP_KEYS:
        return f"faces with {format_column_name(key)} “{level}”"
    name = format_group_name(level)
    if key == "hair_category":
        return f"faces with {name}"
    if label_sources.get(key) == SELF_REPORTED:
        return f"faces of self-reported {name}" if level in ("man", "woman") else f"faces self-reported as {name}"
    return f"faces perceived as {name}" if label_sources.get(key) == PERCEIVED else f"faces labelled as {name}"


def format_contrast(contrast: Contrast) -> str:
    """Return the level and the baseline joined by a minus sign, after the stratum or a custom factor's name.

    An interaction is the product of two such differences.
    """
    if contrast.crossed_with:
        sides = (contrast.factor, contrast.level, contrast.baseline), contrast.crossed_with
        return " × ".join(f"({_format_difference(*side)})" for side in sides)
    scope = format_cell_label(dict(contrast.within))
    difference = _format_difference(contrast.factor, contrast.level, contrast.baseline)
    return capitalise_first(f"{scope}: {difference}" if scope else difference)


def label_contrasts(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Convert a contrast table to the format of gaps.csv. Other columns and the column order do not change.

    `contrast` becomes the label `comparison`. A nested contrast's `factor` names its stratum, as in "hair_category
    within asian, man". An interaction's `factor`, `level` and `baseline` each have two parts, as in "race:gender".
    """

    def format_fields(contrast: Contrast) -> tuple[str, ...]:
        fields = contrast.factor, contrast.level, contrast.baseline
        if contrast.crossed_with:
            pairs = zip(fields, contrast.crossed_with, strict=True)
            return tuple(":".join(part or OTHER_LEVELS_NAME for part in pair) for pair in pairs)
        stratum = ", ".join(level for _, level in contrast.within)
        return (f"{contrast.factor} within {stratum}", *fields[1:]) if contrast.within else fields

    column = contrasts["contrast"]
    fields = pd.DataFrame(map(format_fields, column), contrasts.index, ["factor", "level", "baseline"])
    labelled = contrasts.assign(
        **{key: values.to_numpy() for key, values in fields.items()},
        contrast=column.map(format_contrast),
        held_factors=contrasts["held_factors"].map(":".join),
        standout=contrasts["standout"].map(lambda cell: ":".join(level for _, level in cell)),
    )
    return labelled.rename(columns={"contrast": "comparison"})


def format_score_label(outcome: Outcome) -> str:
    """Return an axis label such as "score (logit)" or "“doctor” score (cosine similarity)"."""
    name = f"“{outcome.name}” score" if outcome.is_named else "score"
    return f"{name} ({outcome.unit})" if outcome.unit else name


def format_rate_name(outcome: Outcome) -> str:
    """Return the noun phrase for a binary outcome's mean, such as "accuracy" or "rate of “smiling”"."""
    if outcome.name == "accuracy" or outcome.name.endswith(" rate"):
        return outcome.name
    name = f"rate of “{outcome.name}”" if outcome.is_named else "rate of scores of 1"
    return f"{name} ({outcome.higher_means})" if outcome.higher_means else name


def format_outcome_meaning(outcome: Outcome) -> str:
    """Return a text such as "Higher means more real", or "" if `outcome.higher_means` is not set."""
    return f"Higher means {outcome.higher_means}" if outcome.higher_means else ""


def prefix_outcome_name(sentence: str, outcome: Outcome) -> str:
    return f"“{outcome.name}”: {sentence}" if outcome.is_named else sentence


def join_with_and(items: list[str]) -> str:
    """Return "a, b and c". `items` must not be empty."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def capitalise_first(text: str) -> str:
    """Unlike `str.capitalize`, leave the case of the other characters unchanged."""
    return text[:1].upper() + text[1:]


def format_number(value: float, precision: float | None = None) -> str:
    """Round `value` at the second significant digit of `precision`, or without one, to three significant digits.

    `precision` is usually an SD or an interval's half width. Digits before the decimal point are always kept.
    """
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞"
    if precision and math.isfinite(precision):
        resolution = precision / 10
    elif value == 0:
        resolution = 1
    else:
        resolution = abs(value) / 100
    decimal_count = max(0, -math.floor(math.log10(resolution)))
    return f"{value:z,.{decimal_count}f}".replace("-", "−")


def format_signed(value: float, precision: float = 0.1) -> str:
    """As `format_number`, with a plus sign on a positive value that does not round to 0."""
    text = format_number(value, precision)
    return f"+{text}" if value > 0 and not _is_zero_text(text) else text


def format_percent(fraction: float) -> str:
    """Round to a whole percentage, but never to 0% or 100% unless `fraction` is 0 or 1."""
    if math.isnan(fraction):
        return "–"
    if 0 < fraction < 0.005:
        return "<1%"
    if 0.995 <= fraction < 1 - 1e-9:
        return ">99%"
    return f"{fraction:.0%}"


def format_rates(*fractions: float) -> list[str]:
    """Return percentages with one decimal, or with as many more as it takes for none to round to 0% or 100%."""
    distances = [100 * min(fraction, 1 - fraction) for fraction in fractions]
    precision = min([1, *(10 * distance for distance in distances if distance > 1e-9)])
    return [f"{format_number(100 * fraction, precision)}%" for fraction in fractions]


def format_rate(fraction: float) -> str:
    return format_rates(fraction)[0]


def format_estimate(mean: float, low: float, high: float) -> str:
    """Return "mean (low to high)", rounded according to the interval's width."""
    return f"{format_number(mean, (high - low) / 2)} ({format_interval(low, high)})"


def format_standardised_estimate(mean: float, low: float, high: float) -> str:
    """Return "mean (low to high)" with two decimals, for a dimensionless quantity such as SDs or a correlation."""
    return f"{format_number(mean, 0.1)} ({_format_bound(low, 0.1)} to {_format_bound(high, 0.1)})"


def format_interval(low: float, high: float) -> str:
    """Return "low to high". A nonzero bound is never rounded to 0, which would hide whether 0 is inside."""
    return " to ".join(_format_bound(bound, (high - low) / 2) for bound in (low, high))


def format_value_range(values: pd.Series) -> str:
    """Return "minimum to maximum" with two decimals, or one number if both round to it."""
    minimum = format_number(values.min(), 0.1)
    maximum = format_number(values.max(), 0.1)
    return minimum if minimum == maximum else f"{minimum} to {maximum}"


def _format_difference(factor: str, level: str, baseline: str) -> str:
    baseline_label = OTHER_LEVELS_NAME if baseline == OTHER_LEVELS else format_level_label(factor, baseline)
    difference = f"{format_level_label(factor, level).removesuffix(' hair')} − {baseline_label}"
    return difference if factor in GROUP_KEYS else f"{format_column_name(factor)}: {difference}"


def _format_bound(bound: float, precision: float) -> str:
    text = format_number(bound, precision)
    return format_number(bound, 10 * abs(bound)) if bound != 0 and _is_zero_text(text) else text


def _is_zero_text(text: str) -> bool:
    return not text.strip("0.")
