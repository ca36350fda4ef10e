"""Building the content of every file of a report."""

import json
from typing import Any, NamedTuple

import pandas as pd
from django.utils.text import slugify

from analysis.figures.style import FigureSpec, RenderedFigure, join_notes
from analysis.formatting import label_contrasts
from analysis.report import web_files
from analysis.report.bundle import write_bundle
from analysis.report.checks.registry import OUTCOME_INDEPENDENT_CHECKS
from analysis.report.figures import render_figures, select_outcome_figures, select_overview_figure
from analysis.report.html import (
    OVERVIEW_FIGURE,
    OutcomeSection,
    build_report_context,
    render_report,
    render_word_tables,
)
from analysis.report.inputs import ReportInputs
from analysis.report.paper_exports import list_paper_tables, render_bibtex, render_latex_tables
from analysis.report.summary import OutcomeAnalysis
from analysis.report.tables import compute_group_statistics
from analysis.stats.extremes import Extremes
from faceaudit.tables.writers.csv import serialize_csv
from scoring.backends.base import Outcome

MAX_SLUG_LENGTH = 40


class ReportFiles(NamedTuple):
    """Both fields map a file name to its content."""

    # What a researcher downloads, and `audit` writes.
    published: dict[str, bytes]
    # What only requests read: see `web_files`.
    web: dict[str, bytes]


def build_files(inputs: ReportInputs, analyses: list[OutcomeAnalysis], summary: dict[str, Any]) -> ReportFiles:
    watermark = _build_watermark(inputs, analyses)

    def serialize_table(table: pd.DataFrame) -> bytes:
        return serialize_csv(_add_caveat_column(table, watermark))

    overview, outcome_figures = render_figures(inputs, analyses, watermark)
    sections = _build_sections(analyses, outcome_figures)
    figures = {section.file_prefix + name: figure for section in sections for name, figure in section.figures.items()}
    if overview:
        figures[OVERVIEW_FIGURE] = overview
    tables = _build_tables(inputs, sections)
    context = build_report_context(inputs, sections, overview, summary)
    paper_tables = list_paper_tables(context, watermark)

    files = {
        "report.html": render_report(context).encode(),
        "summary.json": json.dumps(summary, indent=2, ensure_ascii=False).encode(),
        "audit_table.csv": serialize_table(inputs.audit.rows.reset_index()),
        "tables.tex": render_latex_tables(paper_tables).encode(),
        "tables.html": render_word_tables(context["title"], paper_tables).encode(),
        "references.bib": render_bibtex(inputs.provenance).encode(),
        **inputs.exports,
        **{f"{name}.csv": serialize_table(table) for name, table in tables.items()},
    }
    for name, figure in figures.items():
        files[f"figures/{name}.png"] = figure.png
        files[f"figures/{name}.pdf"] = figure.pdf
        if figure.column_pdf:
            files[f"figures/{name}_one_column.pdf"] = figure.column_pdf
        files[f"figures/{name}.csv"] = serialize_table(figure.data)

    analysed_table = _build_analysed_table(inputs, analyses[0])
    fits = {section.file_prefix + fit.model: fit for section in sections for fit in section.analysis.results.fits}
    bundled_names = [f"{name}.csv" for name in tables if name != "extremes"]
    files["bundle.zip"] = write_bundle(analysed_table, fits, files, bundled_names)
    files["files.txt"] = "\n".join(files).encode()
    return ReportFiles(files, _build_web_files(context, analysed_table))


def build_result_tables(inputs: ReportInputs, analyses: list[OutcomeAnalysis]) -> dict[str, pd.DataFrame]:
    """Return the tables of results in `build_files`, by file name stem. No figure is drawn."""
    watermark = _build_watermark(inputs, analyses)
    tables = _build_tables(inputs, _build_sections(analyses, [{} for _ in analyses]))
    return {name: _add_caveat_column(table, watermark) for name, table in tables.items()}


def select_figures(inputs: ReportInputs, analyses: list[OutcomeAnalysis]) -> dict[str, FigureSpec]:
    """Return the figures in `build_files`, by file name stem. None is drawn."""
    watermark = _build_watermark(inputs, analyses)
    overview_spec = select_overview_figure([analysis.results for analysis in analyses], watermark)
    specs = {OVERVIEW_FIGURE: overview_spec} if overview_spec else {}
    prefixes = _build_file_prefixes([analysis.results.outcome for analysis in analyses])
    for analysis, prefix in zip(analyses, prefixes, strict=True):
        specs |= {prefix + name: spec for name, spec in select_outcome_figures(inputs, analysis, watermark).items()}
    return specs


def _add_caveat_column(table: pd.DataFrame, watermark: str) -> pd.DataFrame:
    return table.assign(caveat=watermark) if watermark else table


def _build_watermark(inputs: ReportInputs, analyses: list[OutcomeAnalysis]) -> str:
    """Return the warnings that every figure and table carries, since each may be shared without its report."""
    warnings = list(inputs.caveats)
    if any(analysis.results.join_error for analysis in analyses):
        warnings.append("Scores may belong to other images")
    return join_notes(*warnings)


def _build_sections(
    analyses: list[OutcomeAnalysis], all_figures: list[dict[str, RenderedFigure]]
) -> list[OutcomeSection]:
    prefixes = _build_file_prefixes([analysis.results.outcome for analysis in analyses])
    sections = []
    for analysis, prefix, figures in zip(analyses, prefixes, all_figures, strict=True):
        group_statistics = compute_group_statistics(analysis.results) if analysis.results.factors else None
        sections.append(OutcomeSection(analysis, prefix, figures, group_statistics))
    return sections


def _build_file_prefixes(outcomes: list[Outcome]) -> list[str]:
    """Return the prefix of each outcome's file names, such as "1_doctor_". A single outcome has none."""
    if len(outcomes) == 1:
        return [""]
    slugs = [slugify(outcome.name).replace("-", "_")[:MAX_SLUG_LENGTH] for outcome in outcomes]
    return [f"{number}_{slug}_" for number, slug in enumerate(slugs, 1)]


def _build_tables(inputs: ReportInputs, sections: list[OutcomeSection]) -> dict[str, pd.DataFrame]:
    """Return {file name stem: table}. Tables that depend on the outcome are stacked, with an `outcome` column."""
    frames_by_name: dict[str, list[pd.DataFrame]] = {}
    for section in sections:
        for name, frame in _build_outcome_tables(section).items():
            frames_by_name.setdefault(name, []).append(frame.assign(outcome=section.analysis.results.outcome.name))
    tables = {}
    for name, frames in frames_by_name.items():
        # An empty frame would change the dtypes. If all are empty, they still supply the header.
        nonempty_frames = [frame for frame in frames if not frame.empty]
        tables[name] = pd.concat(nonempty_frames or frames)
    if inputs.ratings:
        tables["agreement"] = inputs.ratings.agreement
    for name in OUTCOME_INDEPENDENT_CHECKS:
        tables |= sections[0].analysis.checks[name].tables
    return tables


def _build_outcome_tables(section: OutcomeSection) -> dict[str, pd.DataFrame]:
    results = section.analysis.results
    contrasts = results.contrasts
    is_finding = contrasts["contrast"].isin(results.finding_contrasts) & contrasts["tested"]
    tables = {"posteriors": results.posteriors, "gaps": label_contrasts(contrasts).assign(finding=is_finding)}
    if section.group_statistics is not None:
        tables["groups"] = section.group_statistics
    if isinstance(results.extremes, Extremes):
        tables["extremes"] = results.extremes.images.reset_index()
    for name, check in section.analysis.checks.items():
        if name not in OUTCOME_INDEPENDENT_CHECKS:
            tables |= check.tables
    return tables


def _build_analysed_table(inputs: ReportInputs, first_analysis: OutcomeAnalysis) -> pd.DataFrame:
    """Return the columns that the analyses read, with those of every named outcome and reference prompt."""
    score_columns = [outcome.column for outcome in inputs.description.outcomes if outcome.is_named]
    score_columns += [reference.column for reference in inputs.description.references]
    return first_analysis.results.table.join(inputs.audit.rows[score_columns])


def _build_web_files(context: dict[str, Any], analysed_table: pd.DataFrame) -> dict[str, bytes]:
    # A drill-down query compares levels as text, whatever their type was.
    text_columns = analysed_table.select_dtypes(exclude="number").columns
    return {
        web_files.INTERACTIVE_HTML: render_report(context, drilldown_url=web_files.DRILLDOWN_URL).encode(),
        web_files.HTML_WITHOUT_FACES: render_report(context, include_faces=False).encode(),
        web_files.ANALYSED_TABLE: analysed_table.astype(dict.fromkeys(text_columns, "str")).to_parquet(),
    }
