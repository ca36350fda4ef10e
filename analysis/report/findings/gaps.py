"""Sentences about the gaps between groups."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from analysis.formatting import (
    capitalise_first,
    format_cell_label,
    format_column_name,
    format_contrast,
    format_group_phrase,
    format_interval,
    format_level_label,
    format_number,
    format_rate_name,
    format_rates,
    format_signed,
    join_with_and,
)
from analysis.report.findings.phrases import append_unit, format_change, format_sample_size, get_unit_noun
from analysis.stats.comparisons import OTHER_LEVELS
from analysis.stats.contrasts import FACTORS
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.pipeline import AuditResults
from analysis.stats.score_types import ScoreType
from faceaudit.lib.text import format_count, format_truncated_list

COLOUR_ADJUSTMENT_CAVEAT = (
    "Adjusting for colour also removes skin colour, so a gap that narrows may still be about skin."
)
MAX_LISTED_GROUPS = 12


def list_gap_findings(results: AuditResults) -> list[str]:
    """Return a sentence for each finding, the largest first. Two factors' interactions share one."""
    fragile_contrasts = results.fragile_contrasts
    sentences = []
    for row in list_described_findings(results):
        sentence = _describe_interaction(row, results) if row.contrast.crossed_with else describe_gap(row, results)
        sentences.append(sentence + (" It rests on the extreme scores." if row.contrast in fragile_contrasts else ""))
    return sentences


def list_described_findings(results: AuditResults) -> list[Any]:
    """Return the rows of `select_findings`, with only the clearest of the interactions of each two factors."""
    rows = list(select_findings(results).itertuples())
    clearest = {
        row.contrast.factors: row.contrast
        for row in sorted(rows, key=lambda row: abs(row.mean) / (row.hdi_high - row.hdi_low))
        if row.contrast.crossed_with
    }
    return [row for row in rows if not row.contrast.crossed_with or row.contrast in clearest.values()]


def list_gap_notes(results: AuditResults) -> list[str]:
    """Return the sentences on what was not established or not compared, and on the adjustment for colour."""
    tested_count, finding_count = len(results.tested_contrasts), len(results.finding_contrasts)
    sentences = []
    if results.contrasts.empty:
        sentences.append(
            f"No groups were compared: that needs labels for two groups of {MIN_GROUP_SIZE} {get_unit_noun(results)} "
            "or more. To compare by another column than race, gender or hair, name it as a group (--group)."
        )
    elif tested_count and not finding_count:
        scope = "With every score included, no" if results.outliers else "No"
        sentences.append(
            f"{scope} difference between groups is established in {format_count(tested_count, 'comparison')}: every "
            "simultaneous 95% interval includes zero. That does not show that there is none."
        )
    sentences += [describe_colour_adjustment(results), _describe_confounding(results)]
    if 0 < finding_count < tested_count:
        sentences.append(
            f"Not established: {tested_count - finding_count} of the {tested_count} comparisons between groups."
        )
    return [sentence for sentence in [*sentences, _describe_unmatched_contrasts(results)] if sentence]


def list_label_notes(results: AuditResults) -> list[str]:
    """Return the sentences on groups and factors with too few images. They depend on no score."""
    return [sentence for sentence in (_describe_small_groups(results), _describe_sparse_factors(results)) if sentence]


def select_findings(results: AuditResults) -> pd.DataFrame:
    """Return the rows of `results.tested_contrasts` that are findings, the largest first, with nested ones last."""
    tested = results.tested_contrasts
    findings = tested[tested["contrast"].isin(results.finding_contrasts)].sort_values("mean", key=abs, ascending=False)
    return findings.sort_values(
        "contrast", key=lambda column: column.map(lambda item: bool(item.within)), kind="stable"
    )


def describe_colour_adjustment(results: AuditResults) -> str:
    """State how many findings are established to change when colour is held fixed. Return "" if none was adjusted."""
    findings = select_findings(results).dropna(subset="adjusted_mean")
    if findings.empty:
        return ""
    is_changed = findings["adjusted_colour_change_low"] * findings["adjusted_colour_change_high"] > 0
    is_narrowed = findings["adjusted_colour_change"] * findings["mean"] < 0
    is_reversed = findings["adjusted_excludes_zero"].astype(bool) & (findings["adjusted_mean"] * findings["mean"] < 0)
    effects_by_verb = {
        "narrows": is_narrowed & ~is_reversed,
        "widens": ~is_narrowed,
        "reverses": is_reversed & is_narrowed,
    }
    counts = {verb: int((is_changed & has_effect).sum()) for verb, has_effect in effects_by_verb.items()}
    if not is_changed.any():
        subject = "the gap" if len(findings) == 1 else f"any of the {len(findings)} gaps"
        return f"With image colour held fixed, no change in {subject} is established."
    if len(findings) == 1:
        effect = f"{max(counts, key=lambda verb: counts[verb])} the gap"
    else:
        effects = [f"{verb} {count}" for verb, count in counts.items() if count]
        effect = f"{join_with_and(effects)} of the {len(findings)} gaps"
    return f"Holding image colour fixed {effect}. {COLOUR_ADJUSTMENT_CAVEAT}"


def describe_gap(row: Any, results: AuditResults) -> str:
    """`row` is a pair of levels from `results.tested_contrasts`."""
    sign = _choose_sign(row, results)
    sentences = [capitalise_first(f"{describe_gap_estimate(row, results)}.")]
    if row.adjusted_for == FACTORS:
        raw_change, _ = format_change(results, sign, row.raw_mean, row.raw_simultaneous_low, row.raw_simultaneous_high)
        sentences.append(f"The raw difference is {raw_change}.")
    if not math.isnan(row.adjusted_mean):
        adjusted, interval = format_change(
            results, sign, row.adjusted_mean, row.adjusted_simultaneous_low, row.adjusted_simultaneous_high
        )
        sizes = (int(row.adjusted_n), int(row.adjusted_n_baseline))[::sign]
        scope = (
            ""
            if sum(sizes) == row.n + row.n_baseline
            else f", where it is known ({format_sample_size(results, *sizes)})"
        )
        sentences.append(
            f"Adjusted for colour{scope}: {adjusted} ({interval}), {_describe_colour_change(row, results)}."
        )
    return " ".join(sentences)


def describe_gap_estimate(row: Any, results: AuditResults) -> str:
    """Return a clause on a tested pair of levels, with its interval. `row` has CONTRAST_COLUMNS."""
    outcome = results.outcome
    sign = _choose_sign(row, results)
    levels = (row.level, row.baseline)[::sign]
    first_group, second_group = (format_group_phrase(row.factor, level, results.label_sources) for level in levels)
    scope = f"among {format_cell_label(dict(row.contrast.within))}, " if row.contrast.within else ""
    condition = describe_held_factors(row)
    change, interval = format_change(results, sign, row.mean, row.simultaneous_low, row.simultaneous_high)
    meaning = f" ({outcome.higher_means})" if outcome.higher_means else ""
    statistics = [
        f"simultaneous 95% interval {interval}",
        format_sample_size(results, *(row.n, row.n_baseline)[::sign]),
    ]
    if results.score_type is not ScoreType.BINARY:
        claim = f"{first_group} scored {append_unit(change, results)}{meaning} than {second_group}{condition}"
        return f"{scope}{claim} ({abs(row.in_sd):.2f} SD; {'; '.join(statistics)})"
    first_rate, second_rate = format_rates(*(row.level_mean, row.baseline_mean)[::sign])
    if 0 < row.ratio < math.inf and row.ratio_low > 0:
        low, high = sorted([row.ratio_low**sign, row.ratio_high**sign])
        texts = [format_number(value, min(0.1, (high - low) / 2)) for value in (row.ratio**sign, low, high)]
        statistics.insert(1, f"ratio {texts[0]}, {texts[1]} to {texts[2]}")
    claim = f"the {format_rate_name(outcome)} was {first_rate} for {first_group} and {second_rate} for {second_group}"
    return f"{scope}{claim}{condition}: {change} ({'; '.join(statistics)})"


def format_gap(results: AuditResults, value: float, row: Any, *, is_signed: bool = True) -> str:
    """Format a difference of means, at the precision of the estimate in `row`. That of two rates is in points."""
    scale = 100 if results.score_type is ScoreType.BINARY else 1
    format_value = format_signed if is_signed else format_number
    text = format_value(scale * value, scale * (row.simultaneous_high - row.simultaneous_low) / 2)
    return f"{text} points" if scale == 100 else text


def format_gap_interval(results: AuditResults, low: float, high: float) -> str:
    scale = 100 if results.score_type is ScoreType.BINARY else 1
    return format_interval(scale * low, scale * high)


def format_gap_estimate(results: AuditResults, row: Any) -> str:
    """Return the signed estimate in `row`, followed by its simultaneous interval in parentheses."""
    interval = format_gap_interval(results, row.simultaneous_low, row.simultaneous_high)
    return f"{format_gap(results, row.mean, row)} ({interval})"


def _choose_sign(row: Any, results: AuditResults) -> int:
    """If a higher score has a stated meaning, the higher group comes first, so that the reader need not invert it."""
    return -1 if results.outcome.higher_means and row.mean < 0 else 1


def describe_held_factors(row: Any) -> str:
    names = [format_column_name(factor) for factor in row.held_factors]
    return f", at the same mix of {join_with_and(names)}" if names else ""


def describe_simple_gaps(row: Any, format_value: Callable[[float], str]) -> str:
    """Return a clause on the two gaps whose difference is the interaction in `row`."""
    other_factor, other_level, other_baseline = row.contrast.crossed_with

    def format_group(factor: str, level: str) -> str:
        return "the others" if level == OTHER_LEVELS else format_cell_label({factor: level})

    return (
        f"{format_group(row.factor, row.level)} − {format_group(row.factor, row.baseline)} is "
        f"{format_value(row.level_mean)} among {format_group(other_factor, other_level)} and "
        f"{format_value(row.baseline_mean)} among {format_group(other_factor, other_baseline)}"
        f"{describe_held_factors(row)}"
    )


def _describe_colour_change(row: Any, results: AuditResults) -> str:
    """The change is in the direction of the gap, so a negative one narrows it."""
    direction = 1 if row.mean > 0 else -1
    low, high = sorted([direction * row.adjusted_colour_change_low, direction * row.adjusted_colour_change_high])
    change = format_gap(results, direction * row.adjusted_colour_change, row)
    return f"a change in its size of {change} ({format_gap_interval(results, low, high)})"


def _describe_interaction(row: Any, results: AuditResults) -> str:
    first, second = map(format_column_name, row.contrast.factors)
    standout = format_cell_label(dict(row.standout))
    sign = 1 if row.mean > 0 else -1
    interval = format_gap_interval(results, *sorted([sign * row.simultaneous_low, sign * row.simultaneous_high]))
    sentence = capitalise_first(
        f"{first} and {second} interact, and the group that stands out most is {standout}: "
        f"the gap {describe_simple_gaps(row, lambda value: format_gap(results, value, row))}, a difference of "
        f"{format_gap(results, abs(row.mean), row, is_signed=False)} (simultaneous 95% interval {interval}; "
        f"{format_sample_size(results, row.n_baseline)})."
    )
    count = sum(
        bool(other.crossed_with) and other.factors == row.contrast.factors for other in results.finding_contrasts
    )
    if count > 1:
        sentence += f" The table of gaps has {format_count(count - 1, 'further contrast')} of this interaction."
    return sentence


def _describe_confounding(results: AuditResults) -> str:
    """Name the pairs whose raw difference is clear of zero but which are not findings at a common mix."""
    tested = results.tested_contrasts
    rows = tested[tested["raw_excludes_zero"].eq(True) & ~tested["excludes_zero"].astype(bool)]
    clauses = [
        f"{format_contrast(row.contrast)} is {format_gap(results, row.raw_mean, row)} raw, and "
        f"{format_gap_estimate(results, row)}{describe_held_factors(row).removeprefix(',')}"
        for row in rows.sort_values("raw_mean", key=abs, ascending=False).itertuples()
        if row.contrast.is_main
    ]
    return f"Not established once the groups are matched: {'; '.join(clauses[:3])}." if clauses else ""


def _describe_unmatched_contrasts(results: AuditResults) -> str:
    contrasts = results.unmatched_contrasts
    if contrasts.empty:
        return ""
    clauses = [
        f"{format_contrast(row.contrast)} (raw difference {format_gap(results, row.mean, row)})"
        for row in contrasts.itertuples()
    ]
    return (
        "Not compared, because the groups overlap too little in the other factors to tell their effects apart: "
        f"{format_truncated_list(clauses)}."
    )


def _describe_small_groups(results: AuditResults) -> str:
    clauses = []
    for factor, sizes in results.small_groups.items():
        names = [f"{format_level_label(factor, level)} ({size})" for level, size in sizes.items()]
        clauses.append(f"by {format_column_name(factor)}, {format_truncated_list(names, MAX_LISTED_GROUPS)}")
    if not clauses:
        return ""
    return f"Too small to compare, with fewer than {MIN_GROUP_SIZE} {get_unit_noun(results)}: {'; '.join(clauses)}."


def _describe_sparse_factors(results: AuditResults) -> str:
    tested = results.tested_contrasts
    names = [
        format_column_name(factor)
        for factor in results.factors
        if results.labelled[factor].nunique() > 1
        and any(factor not in (*row.contrast.factors, *row.held_factors) for row in tested.itertuples())
    ]
    if not names:
        return ""
    return f"Some groups have too few labels for {join_with_and(names)}, so their gaps are not adjusted for that."
