"""The few short sentences that open a report. Each restates a finding without its interval."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.formatting import (
    capitalise_first,
    format_cell_label,
    format_column_name,
    format_group_phrase,
    format_rate_name,
    format_rates,
    format_signed,
    prefix_outcome_name,
)
from analysis.report.findings.data_quality import describe_blocking_fault, list_data_warnings
from analysis.report.findings.gaps import (
    describe_held_factors,
    describe_simple_gaps,
    format_gap,
    list_described_findings,
)
from analysis.report.findings.slopes import describe_slope_estimate
from analysis.stats.comparisons import Contrast
from analysis.stats.linear_fit import LinearFit
from analysis.stats.pipeline import AuditResults
from analysis.stats.score_types import ScoreType
from faceaudit.lib.text import format_count

MAX_HEADLINE_FINDINGS = 4

# {contrast: a sentence that limits its finding}
type Qualifiers = Mapping[Contrast, str]


def list_headlines(all_results: Sequence[AuditResults], all_qualifiers: Sequence[Qualifiers]) -> list[str]:
    """Return any faults of the data, then the largest findings with one of each outcome first, then a tally."""
    warnings = []
    # (rank within the outcome, negated size in SDs, sentence)
    candidates: list[tuple[int, float, str]] = []
    for results, qualifiers in zip(all_results, all_qualifiers, strict=True):
        if results.join_error:
            return [describe_blocking_fault(results)]
        fault = describe_blocking_fault(results)
        for sentence in [fault] if fault else list_data_warnings(results)[:2]:
            warnings.append(prefix_outcome_name(sentence, results.outcome))
        candidates += _rank_findings(results, qualifiers)
    sentences = [sentence for *_, sentence in sorted(candidates)[:MAX_HEADLINE_FINDINGS]]
    tally = _describe_tally(all_results)
    unmatched_count = sum(len(results.unmatched_contrasts) for results in all_results)
    if unmatched_count and any(len(results.tested_contrasts) for results in all_results):
        tally += f" Another {unmatched_count:,} could not be made, as the groups overlap too little in other factors."
    if not any(results.finding_contrasts for results in all_results):
        return [*warnings[:MAX_HEADLINE_FINDINGS], *filter(None, [tally]), *sentences]
    return [*warnings[:MAX_HEADLINE_FINDINGS], *sentences, tally]


def _rank_findings(results: AuditResults, qualifiers: Qualifiers) -> list[tuple[int, float, str]]:
    """A finding that rests on extreme scores is left to the warning, which shows it both ways."""
    fragile_contrasts = results.fragile_contrasts
    rows = [row for row in list_described_findings(results) if row.contrast not in fragile_contrasts]
    ranked: list[tuple[int, float, str]] = []
    described_factors = set()
    # Each factor's largest gap comes before any factor's second.
    for row in rows:
        is_repeat = row.contrast.factors in described_factors
        described_factors.add(row.contrast.factors)
        if is_repeat and not row.contrast.is_main:
            continue
        sentence = _describe_interaction(row, results) if row.contrast.crossed_with else _describe_pair(row, results)
        if row.contrast.is_main and row.raw_mean * row.mean < 0:
            sentence += " The raw difference has the opposite sign."
        rank = len(ranked) + (len(rows) if is_repeat or row.contrast.within else 0)
        ranked.append((rank, -abs(row.in_sd), f"{sentence} {qualifiers.get(row.contrast, '')}".strip()))
    line = results.line
    if isinstance(line, LinearFit) and line.excludes_zero:
        claim, _ = describe_slope_estimate(results, line.against, line.slope, line.low, line.high)
        ranked.append((max(len(described_factors), 1), 0, _name_outcome(f"{claim}.", results)))
    return ranked


def _name_outcome(clause: str, results: AuditResults) -> str:
    return f"On “{results.outcome.name}”, {clause}" if results.outcome.is_named else capitalise_first(clause)


def _describe_pair(row: Any, results: AuditResults) -> str:
    sign = 1 if row.mean > 0 else -1
    levels = (row.level, row.baseline)[::sign]
    higher_group, lower_group = (format_group_phrase(row.factor, level, results.label_sources) for level in levels)
    scope = f", among {format_cell_label(dict(row.contrast.within))}" if row.contrast.within else ""
    scope += describe_held_factors(row)
    outcome = results.outcome
    if results.score_type is ScoreType.BINARY:
        higher_rate, lower_rate = format_rates(*(row.level_mean, row.baseline_mean)[::sign])
        name = format_rate_name(outcome)
        return f"The {name} was {higher_rate} for {higher_group} and {lower_rate} for {lower_group}{scope}."
    meaning = f" ({outcome.higher_means})" if outcome.higher_means and not outcome.is_named else ""
    return _name_outcome(
        f"{higher_group} scored {abs(row.in_sd):.2f} SD higher{meaning} than {lower_group}{scope}.", results
    )


def _describe_interaction(row: Any, results: AuditResults) -> str:
    def format_value(gap: float) -> str:
        if results.score_type is ScoreType.BINARY:
            return format_gap(results, gap, row)
        return f"{format_signed(gap / results.labelled['score'].std())} SD"

    first, second = map(format_column_name, row.contrast.factors)
    standout = format_cell_label(dict(row.standout))
    clause = f"the gap by {first} depends on {second}, and {standout} stand out most"
    return _name_outcome(f"{clause}: {describe_simple_gaps(row, format_value)}.", results)


def _describe_tally(all_results: Sequence[AuditResults]) -> str:
    tested_count = sum(len(results.tested_contrasts) for results in all_results)
    finding_count = sum(len(results.finding_contrasts) for results in all_results)
    if not tested_count:
        if any(not results.contrasts.empty for results in all_results):
            return "No groups were compared: they overlap too little in the other factors to tell their effects apart."
        return "No groups were compared."
    comparisons = format_count(tested_count, "comparison")
    if not finding_count:
        scope = "With every score included, no" if any(results.outliers for results in all_results) else "No"
        return f"{scope} gap between groups is established, in {comparisons}. That does not show that there is none."
    if tested_count == 1:
        return "That is the only comparison between groups, and it is established at the 95% level."
    verb = "is" if finding_count == 1 else "are"
    return f"{finding_count} of {comparisons} between groups {verb} established, at a level of 95% over all of them."
