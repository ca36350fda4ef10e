"""Figures, tables and sentences that several checks use."""

from functools import partial

import pandas as pd

from analysis.figures.gaps import draw_forest_plot
from analysis.formatting import format_contrast, format_number, format_signed, join_with_and, label_contrasts
from analysis.report.checks.base import Plot
from analysis.report.inputs import ReportInputs
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.comparisons import Contrast
from analysis.stats.pipeline import AuditResults
from scoring.probes.perturbations import AS_SCORED

AS_SCORED_LABEL = "As scored"
MAX_DESCRIBED_CHANGES = 2


def build_forest_plots(name: str, contrasts: pd.DataFrame, row_column: str, caption: str) -> list[Plot]:
    """Return a forest plot with a row per value of `contrasts[row_column]`, or no plot if `contrasts` is empty."""
    if contrasts.empty:
        return []
    alt = f"A forest plot of the main gaps. Its numbers are in figures/{name}.csv."
    return [Plot(name, partial(draw_forest_plot, label_contrasts(contrasts), row_column), alt, caption)]


def build_correlation_table(heading: str, correlations: pd.DataFrame) -> ReportTable:
    """`correlations` is from `compute_score_correlations`, and `heading` is the header of its index."""
    rows = [ReportRow([row.Index, f"{row.images:,}", format_number(row.r, 0.1)]) for row in correlations.itertuples()]
    return ReportTable([heading, "Images", "Correlation with the audited scores"], rows)


def describe_contrast_changes(contrasts: pd.DataFrame, finding_contrasts: set[Contrast]) -> tuple[str, bool]:
    """Return clauses on the largest changes in a `compare_contrasts` table (or ""), and whether they are of findings.

    If any of `finding_contrasts` changed, only those are described.
    """
    changes = contrasts[contrasts["changed"].astype(bool)].sort_values("change", key=abs, ascending=False)
    finding_changes = changes[changes["contrast"].isin(finding_contrasts)]
    candidates = changes if finding_changes.empty else finding_changes
    largest_changes = candidates.drop_duplicates("scores").head(MAX_DESCRIBED_CHANGES)
    reference_sizes = {row.contrast: row.in_sd for row in contrasts.itertuples() if row.reference}
    clauses = []
    for contrast, rows in largest_changes.groupby("contrast", sort=False):
        targets = join_with_and([f"to {format_signed(row.in_sd)} under “{row.scores}”" for row in rows.itertuples()])
        clauses.append(f"{format_contrast(contrast)} goes from {format_signed(reference_sizes[contrast])} SD {targets}")
    return "; ".join(clauses), not finding_changes.empty


def describe_probe_requirement(inputs: ReportInputs) -> str:
    """Return the completion of "This needs ..." for a report without a probe run."""
    if inputs.framing is None:
        return "the images and the model, to score them again"
    return "the images scored again: “Run probes” in the admin, or audit --probes"


def select_probed_rows(results: AuditResults, probe_scores: pd.DataFrame) -> pd.DataFrame:
    """Return the labelled rows in the probe sample, with the unperturbed score of the probe run as `score`."""
    return results.labelled.drop(columns="score").join(probe_scores[AS_SCORED].rename("score"), how="inner")
