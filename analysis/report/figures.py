"""Selecting and rendering the figures that a report's results allow."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from analysis.figures import extremes, gaps, groups, regression, scores
from analysis.figures.overview import draw_overview
from analysis.figures.style import FigureSpec, FigureWithData, RenderedFigure, join_notes, render_figure
from analysis.figures.trees import draw_tree, draw_tree_splits
from analysis.formatting import (
    format_contrast,
    format_outcome_meaning,
    format_rate_name,
    format_score_label,
    label_contrasts,
    prefix_outcome_name,
)
from analysis.report.inputs import ReportInputs
from analysis.report.summary import OutcomeAnalysis
from analysis.report.tables import compute_group_statistics
from analysis.stats.extremes import Extremes
from analysis.stats.insufficient_data import InsufficientData
from analysis.stats.linear_fit import LinearFit
from analysis.stats.pipeline import AuditResults
from analysis.stats.score_types import ScoreType
from analysis.stats.trees import RegressionTrees
from faceaudit.lib.forking import call_in_two_processes
from scoring.measures.colour import CHANNELS

# The histogram of the column that scores are plotted against. It shows no score.
DISTRIBUTION_FIGURE = "distribution"
# The figures that are also drawn for one column of a page. The others have panels that need the full width.
COLUMN_FIGURES = ("line", "rates", "colour_model", "ratings_model")
MAX_COLUMN_OUTCOMES = 2
SCORELESS_FIGURES = (DISTRIBUTION_FIGURE, "set_make_up")

# A figure's name, followed by what distinguishes it between outcomes. The overview's is empty.
type FigureKey = tuple[object, ...]
# {figure name: function that draws it}
type DrawFunctions = dict[str, Callable[[], FigureWithData]]


def render_figures(
    inputs: ReportInputs, analyses: list[OutcomeAnalysis], watermark: str
) -> tuple[RenderedFigure | None, list[dict[str, RenderedFigure]]]:
    """Return the overview figure, and {figure name: figure} for each of `analyses`."""
    # A check's figure may read image files, through connections that a child process must not use.
    check_specs: dict[FigureKey, FigureSpec] = {}
    other_specs: dict[FigureKey, FigureSpec] = {}
    if overview_spec := select_overview_figure([analysis.results for analysis in analyses], watermark):
        other_specs[()] = overview_spec
    all_keys = []
    for index, analysis in enumerate(analyses):
        check_figure_names = {plot.name for check in analysis.checks.values() for plot in check.plots}
        keys: dict[str, FigureKey] = {}
        for name, spec in select_outcome_figures(inputs, analysis, watermark).items():
            # Outcomes that scored the same images share each of SCORELESS_FIGURES.
            keys[name] = (name, *analysis.results.scored.index) if name in SCORELESS_FIGURES else (name, index)
            (check_specs if name in check_figure_names else other_specs).setdefault(keys[name], spec)
        all_keys.append(keys)
    calls = ([partial(render_figure, spec) for spec in specs.values()] for specs in (check_specs, other_specs))
    figures = dict(zip([*check_specs, *other_specs], call_in_two_processes(*calls), strict=True))
    return figures.get(()), [{name: figures[key] for name, key in keys.items()} for keys in all_keys]


def select_outcome_figures(inputs: ReportInputs, analysis: OutcomeAnalysis, watermark: str) -> dict[str, FigureSpec]:
    meaning = _format_meaning(analysis.results)
    warnings = {f"{fit.model}_model": "Not converged" for fit in analysis.results.fits if not fit.converged}
    specs = {}
    for name, draw in _select_figures(inputs, analysis).items():
        notes = join_notes(watermark, warnings.get(name, ""))
        specs[name] = FigureSpec(draw, notes, "" if name in SCORELESS_FIGURES else meaning, name in COLUMN_FIGURES)
    return specs


def select_overview_figure(all_results: list[AuditResults], watermark: str) -> FigureSpec | None:
    """Return the figure of the tested gaps of all outcomes, or None if there are none."""
    are_rates = all(results.score_type is ScoreType.BINARY for results in all_results)
    frames = []
    for results in all_results:
        contrasts = results.tested_contrasts
        if contrasts.empty:
            continue
        scale = 100 if are_rates else 1 / results.labelled["score"].std()
        columns = {
            "outcome": results.outcome.name,
            "comparison": contrasts["contrast"].map(format_contrast),
            "finding": contrasts["contrast"].isin(results.finding_contrasts),
            "gap": scale * contrasts["mean"],
            "low": scale * contrasts["simultaneous_low"],
            "high": scale * contrasts["simultaneous_high"],
        }
        frames.append(pd.DataFrame(columns))
    if not frames:
        return None
    unit = "percentage points" if are_rates else "SDs of the score"
    meaning = _format_meaning(all_results[0]) if len(all_results) == 1 else ""
    draw = partial(draw_overview, pd.concat(frames, ignore_index=True), unit)
    return FigureSpec(draw, watermark, meaning, include_column=len(all_results) <= MAX_COLUMN_OUTCOMES)


def _format_meaning(results: AuditResults) -> str:
    return prefix_outcome_name(format_outcome_meaning(results.outcome), results.outcome).removesuffix(": ")


def _select_figures(inputs: ReportInputs, analysis: OutcomeAnalysis) -> DrawFunctions:
    results = analysis.results
    score_label = format_score_label(results.outcome)
    return {
        **_select_extremes_figures(inputs, results),
        **_select_score_figures(results, score_label),
        **_select_group_figures(results, score_label),
        **_select_model_figures(results, score_label),
        **{plot.name: plot.draw for check in analysis.checks.values() for plot in check.plots},
    }


def _select_extremes_figures(inputs: ReportInputs, results: AuditResults) -> DrawFunctions:
    if not isinstance(results.extremes, Extremes):
        return {}
    figures: DrawFunctions = {}
    # Identifiable people are ranked by a named outcome only on request.
    may_rank_faces = inputs.options.ranked_faces or not results.outcome.is_named
    if inputs.options.faces and inputs.has_files and may_rank_faces:
        thumbnails = inputs.load_thumbnails(extremes.list_displayed_paths(results.extremes))
        figures["extreme_faces"] = partial(extremes.draw_extreme_faces, results.extremes, thumbnails)
    if results.extremes.race_counts is not None:
        figures["extreme_make_up"] = partial(extremes.draw_extreme_race_counts, results.extremes)
    return figures


def _select_score_figures(results: AuditResults, score_label: str) -> DrawFunctions:
    if not isinstance(results.line, LinearFit):
        return {}
    scored, x_column = results.scored, results.line.against
    figures: DrawFunctions = {
        "line": partial(scores.draw_score_scatter, scored, results.line, score_label),
        DISTRIBUTION_FIGURE: partial(scores.draw_distribution, scored, x_column),
    }
    if set(CHANNELS) <= set(scored) and results.score_type is not ScoreType.BINARY:
        with_colour = scored.dropna(subset=[x_column, *CHANNELS])
        if with_colour[x_column].nunique() > 1 and with_colour["score"].nunique() > 1:
            figures["colour_points"] = partial(scores.draw_colour_scatter, scored, x_column, score_label)
            figures["colour_histogram"] = partial(scores.draw_colour_histogram, scored, score_label)
    return figures


def _select_group_figures(results: AuditResults, score_label: str) -> DrawFunctions:
    figures: DrawFunctions = {}
    if results.factors and results.score_type is ScoreType.BINARY:
        statistics = compute_group_statistics(results)
        figures["rates"] = partial(
            groups.draw_group_rates, statistics, results.factors, format_rate_name(results.outcome)
        )
    elif results.factors and (groupings := groups.select_density_groups(results.labelled, results.factors)):
        figures["densities"] = partial(groups.draw_densities, groupings, score_label)
    if not results.contrasts.empty:
        figures["gaps"] = partial(gaps.draw_gap_intervals, label_contrasts(results.contrasts), score_label)
    if not isinstance(results.tone_and_redness, InsufficientData):
        figures["tone_and_redness"] = partial(groups.draw_tone_and_redness, results.tone_and_redness, score_label)
    return figures


def _select_model_figures(results: AuditResults, score_label: str) -> DrawFunctions:
    figures: DrawFunctions = {
        f"{fit.model}_model": partial(regression.draw_posteriors, fit, score_label) for fit in results.fits
    }
    if isinstance(results.trees, RegressionTrees):
        figures["tree"] = partial(draw_tree, results.trees)
        figures["trees"] = partial(draw_tree_splits, results.trees)
    if results.fits:
        figures["predictive_check"] = partial(regression.draw_predictive_checks, results.fits)
    return figures
