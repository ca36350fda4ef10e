"""Check how the make-up of the audited set differs from that of another, such as a generator's training data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from analysis.figures.composition import draw_compositions
from analysis.formatting import (
    capitalise_first,
    format_column_name,
    format_level_label,
    format_number,
    format_percent,
    format_signed,
    join_with_and,
)
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, Plot, skip_check
from analysis.report.checks.probe_sample import format_sample_size
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.composition import compare_compositions
from analysis.stats.composition_samples import (
    MEASURES,
    PIXELS,
    RATERS,
    RULE,
    TABLE,
    LabelledSet,
    build_composition_samples,
)
from analysis.stats.descriptive import MIN_GROUP_SIZE
from faceaudit.lib.text import format_count
from faceaudit.tables.label_sources import PERCEIVED, SELF_REPORTED

TITLE = "Two sets side by side"
MAX_DESCRIBED_DIFFERENCES = 3
INTERVAL_NAME = "simultaneous 95% interval "
DIFFERENCE_HEADER = "Difference (simultaneous 95%)"
MEASURE_UNITS = {"skin_tone": " (scale points)", "skin_hue": " (degrees)", "skin_ita": " (degrees)"}
# `format_number` precisions: two decimals for a rating, and one for the others.
MEASURE_PRECISIONS = {"skin_tone": 0.1}


def check_set_comparison(context: CheckContext) -> CheckResult:
    sets = context.inputs.compared_sets
    if sets is None:
        return skip_check(TITLE, "a second image set: “Other set” in the report's form, or audit --other-images")
    samples = build_composition_samples(sets, context.results.factors)
    if samples.quantities.empty:
        return skip_check(TITLE, f"a group or skin measure that both sets have for {MIN_GROUP_SIZE} people")
    results = compare_compositions(samples)
    names = [f"“{labelled_set.name}”" for labelled_set in sets]
    if names[0] == names[1]:
        names = [f"{names[0]} (audited)", f"{names[1]} (other)"]
    is_rated = bool(results[["origin_1", "origin_2"]].eq(RATERS).any(axis=None))
    labelled_results = results.assign(label=[_format_label(row) for row in results.itertuples()])

    sentences = [_describe_differences(results, names), *_list_labelling_caveats(sets, results)]
    parts: list[CheckPart] = [
        _describe_sets(sets, names, results, context.results.factors),
        Plot(
            "set_make_up",
            partial(draw_compositions, labelled_results, [name.replace("“", "").replace("”", "") for name in names]),
            alt="Each group's share and each skin measure's mean in the two sets. Its numbers are in the table below.",
            caption="The make-up of each set, with 95% intervals. A dagger marks an established difference.",
        ),
        _build_table(labelled_results, names),
    ]
    method = (
        f"The make-up of {names[0]} was compared with that of {names[1]}, with the person as the unit (Newcombe "
        "intervals for shares and Welch intervals for means, Bonferroni-adjusted together)."
    )
    if is_rated:
        parts.append(_describe_filter(sets, names, results))
        method += (
            " Each rated image counted with the share of its raters who chose each option, whatever the agreement "
            "filter decided, and the intervals include the variation between raters."
        )
    if results["kept_difference"].notna().any():
        parts.append(_build_kept_table(labelled_results, names))
        method += " A difference was stated only if the images that the filter kept showed it too."
    return CheckResult(
        TITLE,
        " ".join(filter(None, sentences)),
        # The user asked for this comparison, so its result is stated either way.
        is_notable=True,
        parts=parts,
        tables={"set_comparison": results, "set_images": samples.images},
        method=method,
    )


def _format_variable(row: Any) -> str:
    name = format_column_name(row.variable)
    return f"rated {name}" if row.origin_1 == row.origin_2 == RATERS else name


def _format_label(row: Any) -> str:
    if row.level:
        return capitalise_first(f"{_format_variable(row)}: {format_level_label(row.variable, row.level)}")
    return f"Mean {_format_variable(row)}{MEASURE_UNITS.get(row.variable, '')}"


def _format_subject(row: Any) -> str:
    """Return a phrase such as "the share with rated race “Black”" or "mean skin L*"."""
    if row.level:
        return f"the share with {_format_variable(row)} “{format_level_label(row.variable, row.level)}”"
    return f"mean {_format_variable(row)}"


def _format_value(row: Any, value: float) -> str:
    if row.level:
        return f"{format_number(100 * value, 1)}%"
    return format_number(value, MEASURE_PRECISIONS.get(row.variable, 1))


def _format_difference(row: Any, value: float, low: float, high: float, unit: str = "", interval_name: str = "") -> str:
    """A difference of shares is in percentage points."""
    scale, precision = (100, 1) if row.level else (1, MEASURE_PRECISIONS.get(row.variable, 1))
    value_text, low_text, high_text = (format_signed(scale * number, precision) for number in (value, low, high))
    return f"{value_text}{unit if row.level else ''} ({interval_name}{low_text} to {high_text})"


def _select_distinct_rows(rows: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Drop the larger level of a factor that has two in `results`, whose difference mirrors the other's."""
    has_two_levels = rows["variable"].map(results["variable"].value_counts()) == 2
    return rows[~(has_two_levels & rows.duplicated("variable", keep="last"))]


def _describe_differences(results: pd.DataFrame, names: Sequence[str]) -> str:
    differences = _select_distinct_rows(results[results["differs"]], results)
    if differences.empty:
        variables = join_with_and(list(dict.fromkeys(map(_format_variable, results.itertuples()))))
        sentence = f"No difference between {names[0]} and {names[1]} is established in {variables}."
    else:
        # Shares come first, and each kind in order of the strength of its evidence.
        strengths = differences["difference"].abs() / (differences["high"] - differences["low"])
        ranked = differences.assign(is_share=differences["level"] != "", strength=strengths)
        ranked = ranked.sort_values(["is_share", "strength"], ascending=False)
        clauses = [
            f"{_format_subject(row)} is {_format_value(row, row.estimate_1)} against "
            f"{_format_value(row, row.estimate_2)}, a difference of "
            f"{_format_difference(row, row.difference, row.low, row.high, ' points', '' if index else INTERVAL_NAME)}"
            for index, row in enumerate(ranked.head(MAX_DESCRIBED_DIFFERENCES).itertuples())
        ]
        sentence = f"The make-up of {names[0]} differs from that of {names[1]}: {'; '.join(clauses)}."
        if other_count := len(ranked) - len(clauses):
            sentence += f" The table has {format_count(other_count, 'more difference')}."
    unconfirmed = _select_distinct_rows(results[(results["low"] * results["high"] > 0) & ~results["differs"]], results)
    if not unconfirmed.empty:
        subjects = join_with_and([_format_subject(row) for row in unconfirmed.itertuples()])
        sentence += f" For {subjects}, all rated images show a difference that those the filter kept do not establish."
    return sentence


def _list_labelling_caveats(sets: Sequence[LabelledSet], results: pd.DataFrame) -> list[str]:
    """Return a sentence for each way in which the labelling, not the faces, may have caused a difference."""
    differences = results[results["differs"]]
    sentences = []
    is_mixed = differences["origin_1"] != differences["origin_2"]
    if {labelled_set.table_label_source for labelled_set in sets} == {PERCEIVED, SELF_REPORTED}:
        is_mixed |= (differences["origin_1"] == TABLE) & (differences["level"] != "")
    if is_mixed.any():
        names = join_with_and(list(map(format_column_name, differences.loc[is_mixed, "variable"].unique())))
        sentences.append(
            f"The two sets take {names} from different kinds of source, which alone can cause a difference."
        )
    if differences[["origin_1", "origin_2"]].eq(RULE).any(axis=None):
        sentences.append("For groups derived from mean ratings, the intervals omit the variation between raters.")
    is_absent = (differences["level"] != "") & differences[["estimate_1", "estimate_2"]].eq(0).any(axis="columns")
    if is_absent.any():
        levels = [f"“{format_level_label(row.variable, row.level)}”" for row in differences[is_absent].itertuples()]
        verb = "occurs" if len(levels) == 1 else "each occur"
        sentences.append(f"{join_with_and(levels)} {verb} in only one set: check that both use the same categories.")
    return sentences


def _describe_sets(sets: Sequence[LabelledSet], names: Sequence[str], results: pd.DataFrame, factors: list[str]) -> str:
    sizes = [format_sample_size(len(labelled_set.people), labelled_set.people.nunique()) for labelled_set in sets]
    sentences = [
        f"{names[0]} has {sizes[0]}, and {names[1]} has {sizes[1]}. Each person counts once, whether scored or not. "
        "The differences share one 5% error rate, and those of shares are in percentage points."
    ]
    counts = [
        f"{_format_variable(row)} {row.people_1:,} and {row.people_2:,}"
        for row in results.drop_duplicates("variable").itertuples()
    ]
    sentences.append(f"People with a value in each set: {'; '.join(counts)}.")
    if shared_count := len(sets[0].file_hashes & sets[1].file_hashes):
        sentences.append(f"The sets share {format_count(shared_count, 'file')}, which makes the intervals cautious.")
    if results[["origin_1", "origin_2"]].eq(PIXELS).any(axis=None):
        sentences.append(
            "Skin is measured as photographed, light included, in the sampled images with a detected face."
        )
    omitted_names = [
        format_column_name(variable)
        for variable in dict.fromkeys([*factors, *MEASURES])
        if variable not in set(results["variable"]) and any(item.has_values(variable) for item in sets)
    ]
    if omitted_names:
        sentences.append(
            f"Not compared: {join_with_and(omitted_names)}. Both sets need values on the same scale, for at least "
            f"{MIN_GROUP_SIZE} people each."
        )
    return " ".join(sentences)


def _describe_filter(sets: Sequence[LabelledSet], names: Sequence[str], results: pd.DataFrame) -> str:
    removed_shares = []
    for labelled_set, name in zip(sets, names, strict=True):
        if "status" in labelled_set.labels:
            rated_paths = labelled_set.people.index.intersection(labelled_set.trials["image"].unique())
            is_removed = labelled_set.labels.loc[rated_paths, "status"] != "kept"
            removed_shares.append(f"{format_percent(is_removed.mean())} of the rated images of {name}")
    text = (
        f"The agreement filter removed {join_with_and(removed_shares)}. A filter that removes a group unevenly would "
        "create a difference, so every rated image counts here, with the share of its raters who chose each option."
    )
    if results["kept_difference"].notna().any():
        text += " A difference is established only if the consensus labels of the kept images show it too."
    return text


def _build_table(results: pd.DataFrame, names: Sequence[str]) -> ReportTable:
    def format_estimate(row: Any, number: int) -> str:
        value, low, high = (_format_value(row, getattr(row, f"{key}_{number}")) for key in ("estimate", "low", "high"))
        return f"{value} ({low.removesuffix('%')} to {high.removesuffix('%')})"

    rows = []
    for row in results.itertuples():
        label = f"{row.label}\xa0†" if row.differs else row.label
        difference = _format_difference(row, row.difference, row.low, row.high)
        rows.append(ReportRow([label, format_estimate(row, 1), format_estimate(row, 2), difference]))
    return ReportTable(["Group or measure", *(f"{name} (95%)" for name in names), DIFFERENCE_HEADER], rows)


def _build_kept_table(results: pd.DataFrame, names: Sequence[str]) -> ReportTable:
    rows = []
    for row in results.dropna(subset="kept_difference").itertuples():
        difference = _format_difference(row, row.kept_difference, row.kept_low, row.kept_high)
        rows.append(ReportRow([row.label, _format_value(row, row.kept_1), _format_value(row, row.kept_2), difference]))
    return ReportTable(["Among kept images", *names, DIFFERENCE_HEADER], rows)
