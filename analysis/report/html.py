"""Rendering a report's results as one self-contained HTML page."""

import base64
from typing import Any, NamedTuple
from urllib.parse import urlencode

import pandas as pd

from analysis.figures.style import RenderedFigure
from analysis.formatting import format_cell_label, format_column_name, format_factor_name, format_number, join_with_and
from analysis.report import captions, tables
from analysis.report.checks.base import CheckResult, Plot
from analysis.report.checks.registry import OUTCOME_INDEPENDENT_CHECKS
from analysis.report.findings.gaps import describe_colour_adjustment
from analysis.report.findings.phrases import get_unit_noun
from analysis.report.inputs import ReportInputs
from analysis.report.outline import PAPER_FIGURES, follows_paper, list_sections, list_skipped_analyses
from analysis.report.paper_exports import CaptionedTable
from analysis.report.result_text import list_fit_notes
from analysis.report.stored_summary import format_report_title
from analysis.report.summary import OutcomeAnalysis, arrange_findings
from analysis.report.template_engine import render_template
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.design import LabelSources
from analysis.stats.insufficient_data import InsufficientData
from analysis.stats.linear_fit import LinearFit
from analysis.stats.pipeline import AuditResults, select_fullest_results
from analysis.stats.regression import RegressionFit
from analysis.stats.trees import MAX_IMAGES_PER_GROUP, RESAMPLE_COUNT, RegressionTrees
from annotation.agreement.summary import format_agreement_rows

OVERVIEW_FIGURE = "overview"
ORIGIN_NAMES = {"table": "the researcher's table", "raters": "the raters"}

type Context = dict[str, Any]


class OutcomeSection(NamedTuple):
    analysis: OutcomeAnalysis
    # Precedes each figure's name in its file names. Empty if the report has one outcome.
    file_prefix: str
    figures: dict[str, RenderedFigure]
    # None if the report has no factors.
    group_statistics: pd.DataFrame | None


def render_report(context: Context, *, drilldown_url: str = "", include_faces: bool = True) -> str:
    """Render the context that `build_report_context` returned.

    With a `drilldown_url`, groups, bins and extremes link to that URL with the query that selects their images.
    Without `include_faces`, the figures that show faces are left out.
    """
    context = context | {"drilldown_url": drilldown_url, "include_faces": include_faces}
    sections = [
        section | {"html": render_template("report/outcome.html", context | section)} for section in context["sections"]
    ]
    return render_template("report/report.html", context | {"sections": sections})


def render_word_tables(title: str, paper_tables: list[CaptionedTable]) -> str:
    return render_template("report/tables.html", {"title": title, "tables": paper_tables})


def build_report_context(
    inputs: ReportInputs, sections: list[OutcomeSection], overview: RenderedFigure | None, summary: dict[str, Any]
) -> Context:
    """Return the template context. It also has every key of `summary` and of its provenance."""
    fullest_results = select_fullest_results([section.analysis.results for section in sections])
    has_several_outcomes = len(sections) > 1
    common_checks = _build_common_check_contexts(sections[0])
    set_check = common_checks.pop("sets", None)
    findings = arrange_findings([section.analysis for section in sections])
    section_contexts: list[Context] = [
        _build_section_context(section) | {"main_findings": main, "further_findings": further}
        for section, main, further in zip(sections, findings.main, findings.further, strict=True)
    ]
    agreement = format_agreement_rows(inputs.ratings.agreement) if inputs.ratings else None
    has_rater_section = bool(agreement or (inputs.provenance["ratings"] or {}).get("make_up"))
    contents = [("findings", "Findings in full"), ("data", "The images")]
    if set_check:
        contents.append(("sets", "Two sets side by side"))
    if has_several_outcomes:
        contents += [
            (f"outcome-{number}", f"“{section['outcome'].name}”") for number, section in enumerate(section_contexts, 1)
        ]
    else:
        contents += [(part["key"], part["title"]) for part in section_contexts[0]["parts"]]
    if has_rater_section:
        contents.append(("agreement", "The raters"))
    skipped_by_outcome = [list_skipped_analyses(*section.analysis) for section in sections]
    return {
        **summary,
        **inputs.provenance,
        "title": format_report_title(inputs.provenance),
        "question": captions.format_question(inputs.provenance),
        "data_description": captions.describe_data(inputs.provenance, fullest_results),
        "has_join_error": any(section.analysis.results.join_error for section in sections),
        "follows_paper": follows_paper(inputs.provenance, fullest_results),
        "contents": [*contents, ("methods", "Methods")],
        "has_several_outcomes": has_several_outcomes,
        # The tags of a section's headings. With several outcomes, they are nested under the outcome's name.
        "h2": "h3" if has_several_outcomes else "h2",
        "h3": "h4" if has_several_outcomes else "h3",
        "min_group_size": MIN_GROUP_SIZE,
        "race_name": format_factor_name("race", fullest_results.label_sources),
        "sections": section_contexts,
        "overview": _build_figure_context("", OVERVIEW_FIGURE, overview) if overview else None,
        "overview_caption": captions.describe_overview(overview.data) if overview else "",
        "common_findings": findings.common,
        "common_checks": list(common_checks.values()),
        "set_check": set_check,
        "flow_table": tables.build_flow_table(fullest_results, inputs.provenance["images"]["skipped_files"]),
        "label_origins": _describe_label_origins(inputs.audit.origins, fullest_results.label_sources),
        "agreement": agreement,
        "has_rater_section": has_rater_section,
        "skipped_analyses": [
            name for name in skipped_by_outcome[0] if all(name in names for names in skipped_by_outcome)
        ],
    }


def _build_figure_contexts(section: OutcomeSection) -> dict[str, Context]:
    return {name: _build_figure_context(section.file_prefix, name, figure) for name, figure in section.figures.items()}


def _build_common_check_contexts(section: OutcomeSection) -> dict[str, Context]:
    figures = _build_figure_contexts(section)
    return {
        name: _build_check_context(check, figures)
        for name, check in section.analysis.checks.items()
        if name in OUTCOME_INDEPENDENT_CHECKS and not check.is_skipped
    }


def _build_section_context(section: OutcomeSection) -> Context:
    analysis = section.analysis
    results = analysis.results
    figures = _build_figure_contexts(section)
    checks = {name: check for name, check in analysis.checks.items() if name not in OUTCOME_INDEPENDENT_CHECKS}
    parts = [
        {
            "key": key,
            "title": title,
            "template": "" if check_names else f"report/sections/{key}.html",
            "checks": [_build_check_context(checks[name], figures) for name in check_names],
            "is_expanded": key in ("raters", "probes"),
        }
        for key, title, check_names in list_sections(results, checks, figures)
    ]
    group_table = None
    if section.group_statistics is not None:
        group_table = tables.build_group_table(results, section.group_statistics)
    return {
        "results": results,
        "outcome": results.outcome,
        "outcome_query": f"&{urlencode({'outcome': results.outcome.name})}" if section.file_prefix else "",
        "anchor_prefix": section.file_prefix,
        "parts": parts,
        "units": get_unit_noun(results),
        "figures": figures,
        "score_description": captions.describe_scores(results),
        "gaps_caption": captions.describe_gap_figure(results),
        "density_caption": captions.describe_densities(results) if "densities" in figures else "",
        "extremes_caption": captions.describe_extremes(results),
        "against": format_column_name(results.design.against),
        "equation": _format_equation(results.line) if isinstance(results.line, LinearFit) else "",
        "group_table": group_table,
        "partly_labelled_count": len(results.labelled) - len(results.labelled.dropna(subset=results.factors)),
        "gap_table": tables.build_gap_table(results),
        "has_interactions": any(contrast.crossed_with for contrast in results.contrasts["contrast"]),
        "adjusted_gap_table": tables.build_colour_adjustment_table(results),
        "colour_adjustment_summary": describe_colour_adjustment(results),
        "models": [_build_model_context(fit, results, figures) for fit in results.fits],
        "trees": _build_trees_context(results.trees),
        "has_converged": all(fit.converged for fit in results.fits),
        "diagnostics_summary": captions.describe_diagnostics(results),
        "diagnostics_table": tables.build_diagnostics_table(results.fits) if results.fits else None,
    }


def _build_figure_context(file_prefix: str, name: str, figure: RenderedFigure) -> Context:
    return {
        "name": file_prefix + name,
        "png_base64": base64.b64encode(figure.png).decode(),
        "regions": figure.regions,
        "paper_figure": PAPER_FIGURES.get(name),
    }


def _build_check_context(check: CheckResult, figures: dict[str, Context]) -> Context:
    parts: list[Context] = []
    for part in check.parts:
        if isinstance(part, Plot):
            parts.append({"plot": part, "figure": figures[part.name]})
        elif isinstance(part, str):
            parts.append({"text": part})
        else:
            parts.append({"table": part})
    return {"title": check.title, "summary": check.summary, "is_notable": check.is_notable, "parts": parts}


def _build_model_context(fit: RegressionFit, results: AuditResults, figures: dict[str, Context]) -> Context:
    return {
        "fit": fit,
        "figure": figures[f"{fit.model}_model"],
        "table": tables.build_regression_table(fit, results),
        "predictors": _join_column_names(fit.predictors),
        "notes": list_fit_notes(fit),
    }


def _build_trees_context(trees: RegressionTrees | InsufficientData) -> Context | None:
    if isinstance(trees, InsufficientData):
        return None
    root_counts = [f"{format_column_name(key)} in {count} of them" for key, count in trees.root_counts.items()]
    return {
        "fit": trees,
        "group_names": [format_cell_label(cell) for cell in trees.cells],
        "is_sample_reduced": trees.images_per_group < MAX_IMAGES_PER_GROUP,
        "balanced_by": _join_column_names(trees.balanced_by),
        "features": _join_column_names(trees.features),
        "resample_count": RESAMPLE_COUNT,
        "root_counts": join_with_and(root_counts),
    }


def _join_column_names(columns: list[str]) -> str:
    return join_with_and([format_column_name(column) for column in columns])


def _describe_label_origins(origins: dict[str, str], label_sources: LabelSources) -> list[str]:
    sentences = []
    for origin, origin_name in ORIGIN_NAMES.items():
        names = [format_factor_name(column, label_sources) for column in origins if origins[column] == origin]
        if names:
            sentences.append(f"From {origin_name}: {join_with_and(names)}.")
    return sentences


def _format_equation(line: LinearFit) -> str:
    slope = format_number(abs(line.slope), (line.high - line.low) / 2)
    intercept = format_number(line.intercept, abs(line.intercept) / 100)
    sign = "−" if line.slope < 0 else "+"
    return f"score = {intercept} {sign} {slope} × {format_column_name(line.against)}"
