"""Convert the labels of two image sets to the per-image values whose means `composition` compares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.design import MAX_FACTOR_LEVELS
from analysis.stats.people import PERSON_INDEX
from analysis.stats.rater_variance import VarianceComponent, estimate_rater_variance, select_answers
from scoring.measures.skin import SKIN_KEYS

MEASURES = ["skin_tone", *SKIN_KEYS]
# The audited set and the other set, as they are numbered in the tables.
SET_NUMBERS = (1, 2)
# Where a variable's values come from, in order of preference. A rule derives a group from mean ratings.
ORIGINS = RATERS, RULE, PIXELS, TABLE = "raters", "rule", "pixels", "table"


@dataclass(frozen=True)
class LabelledSet:
    """An image set with its labels, and without scores. The data frames other than `trials` are indexed by path."""

    name: str
    # A person code for each image that no researcher removed.
    people: pd.Series
    # Each of these three has no column if the set lacks it.
    table: pd.DataFrame
    skin: pd.DataFrame
    # A row per counted trial: `image`, `rater` and the answers.
    trials: pd.DataFrame
    # The raters' consensus, with the agreement filter's `status`.
    labels: pd.DataFrame
    # {key: (low, high)} of the rated scales.
    scale_ranges: dict[str, tuple[int, int]]
    # The SHA-256 of each file.
    file_hashes: frozenset[str] = frozenset()
    # Whether the groups in `table` are perceived or self-reported.
    table_label_source: str = ""

    def get_image_values(self, origin: str) -> pd.DataFrame:
        """Return the values of an `origin` other than RATERS, with a row per image."""
        if origin == RULE:
            return self.labels.drop(columns=self.trials.columns, errors="ignore")
        return self.skin if origin == PIXELS else self.table

    def has_values(self, variable: str) -> bool:
        return any(
            variable in frame and frame[variable].notna().any() for frame in (self.table, self.skin, self.labels)
        )


class CompositionSamples(NamedTuple):
    """The inputs of `compare_compositions`. A quantity is the mean of a measure, or the share of a factor's level."""

    # A row per image: `set`, `image`, PERSON_INDEX, and the columns that `format_value_column` names.
    images: pd.DataFrame
    # A row per quantity: `variable`, `level` ("" for a measure), and `origin`, `rater_variance` and `rater_df`, each
    # with the suffixes _1 and _2.
    quantities: pd.DataFrame


class _QuantityValues(NamedTuple):
    all_images: pd.Series
    kept_images: pd.Series
    rater_variance: VarianceComponent


def format_value_column(variable: str, level: str, *, is_kept: bool = False) -> str:
    """Return a header such as "all:race=white" or "kept:skin_tone"."""
    return f"{'kept' if is_kept else 'all'}:{variable}{'=' if level else ''}{level}"


def build_composition_samples(sets: Sequence[LabelledSet], factors: Sequence[str]) -> CompositionSamples:
    """Return the values of each of `factors` and MEASURES that both `sets` have for MIN_GROUP_SIZE people."""
    columns: list[dict[str, pd.Series]] = [{PERSON_INDEX: labelled_set.people} for labelled_set in sets]
    records = []
    for variable, level, origins in _list_quantities(sets, factors):
        record: dict[str, object] = {"variable": variable, "level": level}
        for number, labelled_set, origin, set_columns in zip(SET_NUMBERS, sets, origins, columns, strict=True):
            values = _compute_values(labelled_set, variable, level, origin)
            set_columns[format_value_column(variable, level)] = values.all_images
            if RATERS in origins:
                set_columns[format_value_column(variable, level, is_kept=True)] = values.kept_images
            record[f"origin_{number}"] = origin
            record[f"rater_variance_{number}"], record[f"rater_df_{number}"] = values.rater_variance
        records.append(record)
    frames = {
        number: pd.DataFrame(set_columns, set_columns[PERSON_INDEX].index)
        for number, set_columns in zip(SET_NUMBERS, columns, strict=True)
    }
    return CompositionSamples(pd.concat(frames, names=["set", "image"]).reset_index(), pd.DataFrame(records))


def _list_quantities(sets: Sequence[LabelledSet], factors: Sequence[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Yield (variable, level, each set's origin). An origin that both sets have is preferred."""
    for variable in dict.fromkeys([*factors, *MEASURES]):
        available = [_get_values_by_origin(labelled_set, variable) for labelled_set in sets]
        if not all(available):
            continue
        shared_origins = [origin for origin in ORIGINS if all(origin in values for values in available)]
        origins = [next(iter(shared_origins or values)) for values in available]
        if variable in MEASURES:
            if _have_same_range(sets, variable, origins):
                yield variable, "", origins
            continue
        shares = [
            values[origin].value_counts(normalize=True) for values, origin in zip(available, origins, strict=True)
        ]
        levels = pd.concat(shares).groupby(level=0).sum().sort_values(ascending=False, kind="stable").index
        if len(levels) <= MAX_FACTOR_LEVELS:
            yield from ((variable, level, origins) for level in levels)


def _get_values_by_origin(labelled_set: LabelledSet, variable: str) -> dict[str, pd.Series]:
    """Return {origin: values indexed by image}, for the origins that cover MIN_GROUP_SIZE people."""
    trials = labelled_set.trials
    frames = {RATERS: trials.set_index("image") if variable in trials else pd.DataFrame()}
    frames |= {origin: labelled_set.get_image_values(origin) for origin in (RULE, PIXELS, TABLE)}
    expected_types = ("floating", "integer", "mixed-integer-float") if variable in MEASURES else ("string",)
    values_by_origin = {}
    for origin, frame in frames.items():
        if variable in frame:
            values = frame.loc[frame.index.isin(labelled_set.people.index), variable].dropna()
            person_count = labelled_set.people[values.index.unique()].nunique()
            if person_count >= MIN_GROUP_SIZE and pd.api.types.infer_dtype(values) in expected_types:
                values_by_origin[origin] = values
    return values_by_origin


def _have_same_range(sets: Sequence[LabelledSet], variable: str, origins: list[str]) -> bool:
    """A table's scales are stored as 1 to 7, but a study may use another range."""
    ranges = {
        labelled_set.scale_ranges.get(variable, (1, 7)) if origin == RATERS else (1, 7)
        for labelled_set, origin in zip(sets, origins, strict=True)
    }
    return len(ranges) == 1


def _compute_values(labelled_set: LabelledSet, variable: str, level: str, origin: str) -> _QuantityValues:
    """A rated image counts towards a level with the share of its raters who chose it, whatever the filter decided.

    The mean of that share depends neither on the filter nor on the number of raters.
    """

    def convert_to_numbers(values: pd.Series) -> pd.Series:
        values = values.dropna()
        return (values == level).astype(float) if level else values.astype(float)

    if origin != RATERS:
        values = convert_to_numbers(labelled_set.get_image_values(origin)[variable])
        return _QuantityValues(values, values, VarianceComponent())
    answers = select_answers(labelled_set.trials, variable, labelled_set.people)
    answers["value"] = convert_to_numbers(answers["value"])
    people = answers["person"].unique()
    labels = labelled_set.labels
    return _QuantityValues(
        all_images=answers.groupby("image")["value"].mean(),
        kept_images=convert_to_numbers(labels.loc[labels["status"] == "kept", variable]),
        rater_variance=estimate_rater_variance(answers, pd.Series(1 / len(people), people)),
    )
