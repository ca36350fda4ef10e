"""Formatting a report's results as tables of text."""

from typing import Any

import pandas as pd

from analysis.drilldown import build_drilldown_query
from analysis.formatting import (
    capitalise_first,
    format_column_name,
    format_contrast,
    format_factor_name,
    format_interval,
    format_level_label,
    format_number,
    format_rate,
)
from analysis.report.findings.gaps import format_gap, format_gap_interval
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.column_names import escape_column_name
from analysis.stats.contrasts import FACTORS, RAW
from analysis.stats.group_summaries import GROUP_STATISTICS, RATE_STATISTICS, summarise_groups
from analysis.stats.pipeline import AuditResults
from analysis.stats.posterior_predictive import REPLICATE_COUNT
from analysis.stats.regression import RegressionFit
from analysis.stats.score_types import ScoreType
from annotation.agreement.rule import LABEL_STATUSES
from annotation.questions import GROUP_KEYS

PREDICTIVE_STATISTIC_LABELS = {
    "skewness": "Skewness of the residuals",
    "kurtosis": "Their excess kurtosis",
    "spread_trend": "Correlation of their size with the fitted score",
}


def build_flow_table(results: AuditResults, skipped_file_count: int) -> ReportTable:
    """Return the number of images at each step from input to analysis. A step that excludes none has no row."""
    rows = []

    def add_total(label: str, count: int) -> None:
        rows.append(ReportRow([label, format_number(count, 10)]))

    def add_exclusion(label: str, count: int) -> None:
        if count:
            add_total(label, -count)

    table, scored, labelled = results.table, results.scored, results.labelled
    unscored_count = int(table["score"].isna().sum())
    add_total("Input", len(table) + skipped_file_count)
    add_exclusion("Skipped at import: unreadable, or a name already taken", skipped_file_count)
    add_exclusion("Left out: no score", unscored_count)
    conflict_count = len(results.conflicts.paths) if results.conflicts and results.conflicts.is_isolated else 0
    add_exclusion("Left out: exact copy of another file", len(table) - unscored_count - conflict_count - len(scored))
    add_exclusion("Left out: the same score and colour as an image of another group", conflict_count)
    if "status" in table:
        add_total("In the analyses of colour and extremes", len(scored))
        status_counts = scored["status"].value_counts()
        for status, description in LABEL_STATUSES.items():
            if status != "kept":
                add_exclusion(f"Left out: {description.lower()}", status_counts.get(status, 0))
        add_total("In the analyses of groups and ratings", len(labelled))
    else:
        add_total("In the analyses", len(scored))
    if results.factors:
        unlabelled_count = len(labelled) - len(labelled.dropna(subset=results.factors, how="all"))
        add_exclusion("Left out of the comparisons between groups: no label", unlabelled_count)
    if results.has_repeated_people:
        add_total("Different people among those images", results.counts["kept_people"])
    return ReportTable(["Step", "Images"], rows)


def compute_group_statistics(results: AuditResults) -> pd.DataFrame:
    """Return a row for each level of each factor, and then for each intersection of race, gender and hair.

    A row has NaN in the columns of the factors that it is not grouped by.
    """
    groupings = [[factor] for factor in results.factors]
    crossed_factors = [factor for factor in results.factors if factor in GROUP_KEYS]
    if len(crossed_factors) > 1:
        groupings.append(crossed_factors)
    is_rate = results.score_type is ScoreType.BINARY
    frames = [summarise_groups(results.labelled, grouping, is_rate=is_rate) for grouping in groupings]
    return pd.concat(frames)[
        [*map(escape_column_name, results.factors), *(RATE_STATISTICS if is_rate else GROUP_STATISTICS)]
    ]


def build_group_table(results: AuditResults, group_statistics: pd.DataFrame) -> ReportTable:
    """Format the result of `compute_group_statistics`."""
    factors = results.factors
    precision = results.labelled["score"].std() / 10
    is_rate = results.score_type is ScoreType.BINARY
    count_headers = {"n": "Images", "people": "People"} if results.has_repeated_people else {"n": "n"}
    rows = []
    for group in group_statistics.to_dict("records"):
        values = {factor: group[escape_column_name(factor)] for factor in factors}
        levels = {factor: level for factor, level in values.items() if pd.notna(level)}
        cells = [
            capitalise_first(format_level_label(factor, levels[factor])) if factor in levels else "All"
            for factor in factors
        ]
        cells += [f"{group[key]:,}" for key in count_headers]
        if is_rate:
            cells += [
                format_rate(group["mean"]),
                f"{format_rate(group['rate_low'])} to {format_rate(group['rate_high'])}",
            ]
        else:
            cells += [format_number(group[key], precision) for key in ("mean", "sd")]
            cells.append(format_number(group["entropy"], 0.1))
        rows.append(ReportRow(cells, build_drilldown_query(levels, kept=1)))
    headers = [capitalise_first(format_factor_name(factor, results.label_sources)) for factor in factors]
    statistic_headers = ["Rate", "95% interval"] if is_rate else ["Mean", "SD", "Entropy"]
    return ReportTable([*headers, *count_headers.values(), *statistic_headers], rows, len(factors))


def build_gap_table(results: AuditResults) -> ReportTable | None:
    """Format the tested contrasts, and then those that could not be tested. Returns None if there are none."""
    if results.contrasts.empty:
        return None
    is_rate = results.score_type is ScoreType.BINARY
    has_raw_column = not results.contrasts.loc[results.contrasts["adjusted_for"] == RAW, "tested"].all()
    rows = []
    for gap in results.tested_contrasts.itertuples():
        verdict = "Finding" if gap.excludes_zero else "Not established"
        cells = [
            format_contrast(gap.contrast),
            verdict,
            format_gap(results, gap.mean, gap),
            format_gap_interval(results, gap.simultaneous_low, gap.simultaneous_high),
            format_number(gap.ratio if is_rate else gap.in_sd, 0.1),
        ]
        if has_raw_column:
            cells.append(format_gap(results, gap.raw_mean, gap) if gap.adjusted_for == FACTORS else "–")
        rows.append(ReportRow([*cells, _format_sizes(gap)]))
    for gap in results.unmatched_contrasts.itertuples():
        cells = [format_contrast(gap.contrast), "Too little overlap", "–", "–", "–", format_gap(results, gap.mean, gap)]
        rows.append(ReportRow([*cells, _format_sizes(gap)]))
    headers = ["Comparison", "Result", "Gap", "Simultaneous 95%", "Ratio" if is_rate else "In SD"]
    headers += ["Raw", "n"] if has_raw_column else ["n"]
    if results.join_error:
        # No verdict is given, so its column is left out.
        rows = [ReportRow([row.cells[0], *row.cells[2:]]) for row in rows]
        return ReportTable([headers[0], *headers[2:]], rows)
    return ReportTable(headers, rows, 2)


def _format_sizes(gap: Any) -> str:
    return f"{gap.n_baseline:,}" if gap.contrast.crossed_with else f"{gap.n:,} and {gap.n_baseline:,}"


def build_colour_adjustment_table(results: AuditResults) -> ReportTable | None:
    """Format the contrasts with colour held fixed, and their changes. Returns None if none could be adjusted."""
    rows = []
    for gap in results.tested_contrasts.dropna(subset="adjusted_mean").itertuples():
        cells = [
            format_contrast(gap.contrast),
            format_gap(results, gap.adjusted_mean, gap),
            format_gap_interval(results, gap.adjusted_simultaneous_low, gap.adjusted_simultaneous_high),
            format_gap(results, gap.adjusted_colour_change, gap),
            format_gap_interval(results, gap.adjusted_colour_change_low, gap.adjusted_colour_change_high),
        ]
        rows.append(ReportRow(cells))
    headers = ["Comparison", "Adjusted gap", "Simultaneous 95%", "Change", "Simultaneous 95%"]
    return ReportTable(headers, rows) if rows else None


def build_regression_table(fit: RegressionFit, results: AuditResults) -> ReportTable:
    slopes = results.slopes.get(fit.model, pd.DataFrame())
    intervals = {slope.Index: format_interval(slope.low, slope.high) for slope in slopes.itertuples()}
    rows = []
    for parameter in fit.summary.itertuples():
        precision = (parameter.hdi_high - parameter.hdi_low) / 2
        cells = [
            capitalise_first(format_column_name(parameter.Index)),
            format_number(parameter.mean, precision),
            format_interval(parameter.hdi_low, parameter.hdi_high),
            intervals.get(parameter.Index, "–"),
            format_number(parameter.slope_alone, precision),
            format_number(parameter.vif, 1),
        ]
        rows.append(ReportRow(cells))
    return ReportTable(["Parameter", "Mean", "95% HDI", "Simultaneous 95%", "Slope on its own", "VIF"], rows)


def build_diagnostics_table(fits: list[RegressionFit]) -> ReportTable:
    """Return a row for each diagnostic, and a column for each of `fits`."""
    columns = [_format_diagnostics(fit) for fit in fits]
    rows = [ReportRow([label, *(column[label] for column in columns)]) for label in columns[0]]
    return ReportTable(["Check", *(f"{capitalise_first(fit.model)} model" for fit in fits)], rows)


def _format_diagnostics(fit: RegressionFit) -> dict[str, str]:
    chain_count, draw_count = fit.diverging.shape
    diagnostics = {
        "Converged": "Yes" if fit.converged else "No",
        "Chains × draws": f"{chain_count} × {draw_count:,}",
        "Largest R-hat": f"{fit.summary['r_hat'].max():.3f}",
        "Smallest effective sample size": f"{fit.summary['ess'].min():,.0f}",
        "Divergences": f"{fit.divergence_count:,}",
    }
    for name, statistic in fit.predictive_check.statistics.iterrows():
        observed = format_number(statistic.observed, 0.1)
        diagnostics[PREDICTIVE_STATISTIC_LABELS[name]] = f"{observed} ({_format_p_value(statistic.p)})"
    return diagnostics


def _format_p_value(p: float) -> str:
    """A share of 0 or 1 among the predictive check's data sets only bounds the probability."""
    resolution = 1 / REPLICATE_COUNT
    if p < resolution:
        return f"p < {resolution:.3f}"
    return f"p > {1 - resolution:.3f}" if p > 1 - resolution else f"p = {p:.3f}"
