"""Sentences about faults in the data: repeated rows, constant scores and extreme scores."""

from typing import Any, NamedTuple

import pandas as pd

from analysis.formatting import format_contrast, format_number
from analysis.report.findings.gaps import describe_gap_estimate, format_gap_estimate
from analysis.report.findings.slopes import describe_slope_estimate
from analysis.stats.linear_fit import LinearFit
from analysis.stats.pipeline import AuditResults, OutlierAnalysis
from faceaudit.lib.text import format_count, format_truncated_list


class _Slope(NamedTuple):
    mean: float
    low: float
    high: float
    excludes_zero: bool


def describe_blocking_fault(results: AuditResults) -> str:
    """Return the reason why nothing is concluded about this outcome, or "" if there is none."""
    scores = results.scored["score"]
    if results.join_error:
        return (
            f"{_describe_conflicts(results)} Scores have probably been joined to the wrong images, so this report "
            "states no finding."
        )
    if len(scores) > 1 and scores.nunique() == 1:
        return f"Every image has the same score, {format_number(scores.iloc[0])}, so there is nothing to compare."
    return ""


def list_data_warnings(results: AuditResults) -> list[str]:
    """Return the sentences on extreme scores that change a conclusion, which a reader needs before any finding."""
    if results.outliers is None:
        return []
    changes = _list_gap_changes(results, results.outliers) + _list_slope_changes(results, results.outliers)
    if not changes:
        return []
    pronoun = "it" if len(results.outliers.scores) == 1 else "them"
    return [
        f"{_describe_outliers(results.outliers)}, and a conclusion depends on {pronoun}. If such a value stands for "
        "a missing score, give it as a missing value (--missing).",
        *(f"Without {pronoun}, {change}." for change in changes),
    ]


def list_data_notes(results: AuditResults) -> list[str]:
    """Return the sentences on rows that were left out, and on extreme scores that change no conclusion."""
    sentences = []
    if results.conflicts:
        sentences.append(f"{_describe_conflicts(results)} They are left out of every analysis.")
    if results.outliers and not list_data_warnings(results):
        pronoun = "it" if len(results.outliers.scores) == 1 else "them"
        sentences.append(f"{_describe_outliers(results.outliers)}. No conclusion changes without {pronoun}.")
    return sentences


def _describe_conflicts(results: AuditResults) -> str:
    assert results.conflicts is not None
    paths = results.conflicts.paths
    return (
        f"{len(paths):,} differently named images share an identical score and colour with an image in another group "
        f"(for example {paths[0]} and {paths[1]})."
    )


def _describe_outliers(outliers: OutlierAnalysis) -> str:
    examples = format_truncated_list([f"{path} ({format_number(score)})" for path, score in outliers.scores.items()])
    verb = "lies" if len(outliers.scores) == 1 else "lie"
    return f"{format_count(len(outliers.scores), 'extreme score')} {verb} far from the others: {examples}"


def _list_gap_changes(results: AuditResults, outliers: OutlierAnalysis) -> list[str]:
    rows_by_contrast = {row.contrast: row for row in results.tested_contrasts.itertuples()}
    clauses = []
    for row in outliers.contrasts.itertuples():
        full_row = rows_by_contrast.get(row.contrast)
        if full_row is None or _get_verdict(row) == _get_verdict(full_row):
            continue
        estimate, full_estimate = format_gap_estimate(results, row), format_gap_estimate(results, full_row)
        name = format_contrast(row.contrast)
        if row.excludes_zero and not row.contrast.crossed_with:
            clause = describe_gap_estimate(row, results)
        else:
            clause = f"{name} is {estimate}{'' if row.excludes_zero else ', not established'}"
        clauses.append(f"{clause}; with every score, {name} is {full_estimate}")
    return clauses


def _list_slope_changes(results: AuditResults, outliers: OutlierAnalysis) -> list[str]:
    def describe_slope(key: str, slope: _Slope) -> str:
        claim, interval = describe_slope_estimate(results, key, slope.mean, slope.low, slope.high)
        return f"{claim} ({interval}{'' if slope.excludes_zero else '; not established'})"

    full_slopes = _collect_slopes(results.line, results.slopes)
    clauses = []
    for (model, key), slope in _collect_slopes(outliers.line, outliers.slopes).items():
        full_slope = full_slopes.get((model, key), slope)
        if _get_verdict(slope) != _get_verdict(full_slope):
            clauses.append(f"{describe_slope(key, slope)}; with every score, {describe_slope(key, full_slope)}")
    return clauses


def _collect_slopes(line: object, tables: dict[str, pd.DataFrame]) -> dict[tuple[str, str], _Slope]:
    """Return {(model, predictor): slope} of the line, if it was fitted, and of the regressions."""
    slopes = {}
    if isinstance(line, LinearFit):
        slopes["line", line.against] = _Slope(line.slope, line.low, line.high, line.excludes_zero)
    for model, table in tables.items():
        slopes |= {
            (model, row.Index): _Slope(row.mean, row.low, row.high, row.excludes_zero) for row in table.itertuples()
        }
    return slopes


def _get_verdict(estimate: Any) -> int:
    """Return the sign of an established gap or slope, or 0 for one that is not."""
    if not estimate.excludes_zero:
        return 0
    return 1 if estimate.mean > 0 else -1
