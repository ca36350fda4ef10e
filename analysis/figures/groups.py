"""Figures of scores by group."""

import math
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from analysis.drilldown import build_drilldown_query
from analysis.figures.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    SKY_BLUE,
    YELLOW,
    FigureWithData,
    create_figure,
    format_axis_label,
    truncate_label,
)
from analysis.formatting import capitalise_first, format_cell_label, format_number
from analysis.stats.binning import SKIN_TONE_EDGES
from analysis.stats.column_names import escape_column_name
from analysis.stats.descriptive import estimate_density, is_comparable

# (colour, line style)
CURVE_STYLES = [(ORANGE, "dashed"), (BLUE, "solid"), (GREEN, "dotted"), (PINK, "dashdot")]
SEPARATE_CURVE_STYLES = [*CURVE_STYLES, (BLACK, "solid"), (YELLOW, "dashed"), (SKY_BLUE, "dashdot"), (GREY, "dotted")]
MAX_DENSITY_FACTORS = 3
MAX_DENSITY_GROUPS = 30
MIN_IMAGES_PER_COLOURED_CELL = 3
SPARSE_CELL_COLOUR = "#F2F2F2"


class Panel(NamedTuple):
    axes: Axes
    # {factor: level}
    levels: dict[str, str]
    rows: pd.DataFrame


def select_density_groups(table: pd.DataFrame, factors: list[str]) -> list[tuple[list[str], pd.DataFrame]]:
    """Return (factors, the rows of their groups that are large enough to draw) for each grouping that is drawn.

    The factors are crossed in one grouping if that hides none of their levels. Otherwise each has its own, with its
    largest levels.
    """

    def select_rows(keys: list[str]) -> pd.DataFrame:
        return table.groupby(keys).filter(lambda group: is_comparable(group["score"]))

    rows_by_factor = {factor: select_rows([factor]) for factor in factors}
    if len(factors) <= MAX_DENSITY_FACTORS:
        rows = select_rows(factors)
        has_every_level = all(rows[key].nunique() == rows_by_factor[key][key].nunique() for key in factors)
        if len(rows) and has_every_level and rows.groupby(factors).ngroups <= MAX_DENSITY_GROUPS:
            return [(factors, rows)]
    return [
        ([factor], rows[rows[factor].isin(rows[factor].value_counts().index[: len(SEPARATE_CURVE_STYLES)])])
        for factor, rows in rows_by_factor.items()
        if len(rows)
    ]


def draw_densities(groupings: list[tuple[list[str], pd.DataFrame]], score_label: str) -> FigureWithData:
    """Draw a result of `select_density_groups`. Several groupings get a panel each."""
    if len(groupings) == 1:
        factors, rows = groupings[0]
        return _draw_crossed_densities(rows, factors, score_label)
    figure = create_figure(0.5 + 1.5 * len(groupings))
    curves = []
    for axes, ((factor,), rows) in zip(figure.subplots(len(groupings), sharex=True), groupings, strict=True):
        for (level, scores), style in zip(rows.groupby(factor)["score"], SEPARATE_CURVE_STYLES, strict=False):
            curves.append(_draw_density(Panel(axes, {}, rows), scores, {factor: level}, *style))
        axes.set(yticks=[], ylim=0, ylabel="Density")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7)
    axes.set_xlabel(format_axis_label(score_label, 70))
    return FigureWithData(figure, pd.concat(curves))


def _draw_crossed_densities(rows: pd.DataFrame, factors: list[str], score_label: str) -> FigureWithData:
    """Draw the score density of each group.

    If the last of `factors` has few enough levels, they are the curves within a panel. The other factors are panels.
    """
    curve_factor = factors[-1]
    curve_levels = sorted(rows[curve_factor].unique())
    has_curve_per_level = len(curve_levels) <= len(CURVE_STYLES)
    panel_factors = factors[:-1] if has_curve_per_level else factors
    figure, panels = _create_panels(rows, panel_factors, 1.8 if panel_factors else 2.4)
    curves = []
    for panel in panels:
        if has_curve_per_level:
            for level, scores in panel.rows.groupby(curve_factor)["score"]:
                style = CURVE_STYLES[curve_levels.index(level)]
                curves.append(_draw_density(panel, scores, {curve_factor: level}, *style))
        else:
            curves.append(_draw_density(panel, panel.rows["score"], {}, BLUE, "solid"))
        panel.axes.set(yticks=[], gid=build_drilldown_query(panel.levels, kept=1))
        panel.axes.legend(loc="upper left", fontsize=7, borderaxespad=0.1)
    data = pd.concat(curves)
    # Leave room for the legends above the highest curve.
    legend_line_count = len(curve_levels) if has_curve_per_level else 1
    panels[0].axes.set_ylim(0, data["density"].max() * (1.1 + 0.12 * legend_line_count))
    figure.supxlabel(format_axis_label(score_label), fontsize=9)
    figure.supylabel("Density", fontsize=9)
    return FigureWithData(figure, data)


def draw_group_rates(statistics: pd.DataFrame, factors: list[str], rate_name: str) -> FigureWithData:
    """Draw the largest groups' rates. `statistics` is a result of `compute_group_statistics`."""
    groups = statistics.reset_index(drop=True).nlargest(MAX_DENSITY_GROUPS, "people").sort_index()
    labels = []
    for _, group in groups.iterrows():
        levels = {factor: group[escape_column_name(factor)] for factor in factors}
        label = format_cell_label({factor: level for factor, level in levels.items() if pd.notna(level)})
        labels.append(f"{truncate_label(capitalise_first(label))} (n = {group['people']:,})")
    figure = create_figure(0.9 + 0.2 * len(groups))
    axes = figure.subplots()
    y = np.arange(len(groups))
    axes.hlines(y, 100 * groups["rate_low"], 100 * groups["rate_high"], color=BLUE, linewidth=1.4)
    axes.plot(100 * groups["mean"], y, "o", color=BLUE, markersize=4)
    axes.set_yticks(y, labels)
    axes.set(xlabel=format_axis_label(f"{rate_name}, in %", 70), ylim=(len(groups) - 0.4, -0.6))
    axes.grid(axis="x", color="#E4E4E4")
    return FigureWithData(figure, groups)


def draw_tone_and_redness(cells: pd.DataFrame, score_label: str) -> FigureWithData:
    """Draw the result of `bin_by_tone_and_redness` as a heat map for each race and gender."""
    figure, panels = _create_panels(cells, [factor for factor in ("race", "gender") if factor in cells], 1.9)
    tone_edges = sorted({*cells["tone_low"], *cells["tone_high"]})
    if set(tone_edges) <= set(SKIN_TONE_EDGES):
        tone_edges = list(SKIN_TONE_EDGES)
    red_edges = sorted({*cells["red_low"], *cells["red_high"]})
    red_precision = min(10, 10 * np.diff(red_edges).min())
    min_image_count = min(MIN_IMAGES_PER_COLOURED_CELL, cells["images"].max())
    coloured_means = cells.loc[cells["images"] >= min_image_count, "mean"]
    # The colour scale spans at least one SD of the scores, or it would make noise look like a pattern.
    span = np.nanmax([np.ptp(coloured_means), cells["sd"].median(), 1e-9])
    scale_minimum = (coloured_means.min() + coloured_means.max() - span) / 2
    colour_scale = ScalarMappable(Normalize(scale_minimum, scale_minimum + span), matplotlib.colormaps["viridis"])
    for axes, levels, rows in panels:
        for cell in rows.itertuples():
            x, y = tone_edges.index(cell.tone_low), red_edges.index(cell.red_low)
            is_sparse = cell.images < min_image_count
            ranges = {"skin_tone": (cell.tone_low, cell.tone_high), "red": (cell.red_low, cell.red_high)}
            query = build_drilldown_query(levels, ranges, kept=1)
            fill_colour = SPARSE_CELL_COLOUR if is_sparse else colour_scale.to_rgba(cell.mean)
            axes.add_patch(Rectangle((x, y), 1, 1, facecolor=fill_colour, edgecolor="white", gid=query))
            has_light_fill = is_sparse or cell.mean > scale_minimum + 0.65 * span
            text_colour = BLACK if has_light_fill else "white"
            mean_text = "" if is_sparse else format_number(cell.mean, span)
            axes.text(x + 0.5, y + 0.62, mean_text, color=text_colour, fontsize=7, ha="center", va="center")
            axes.text(x + 0.5, y + 0.27, f"n={cell.images}", color=text_colour, fontsize=5.5, ha="center", va="center")
        axes.set_xticks(range(len(tone_edges)), [f"{edge:g}" for edge in tone_edges])
        axes.set_yticks(range(len(red_edges)), [format_number(edge, red_precision) for edge in red_edges])
    colour_bar_label = format_axis_label(f"mean {score_label}", 35)
    figure.colorbar(colour_scale, ax=[panel.axes for panel in panels], label=colour_bar_label, aspect=30)
    figure.supxlabel("Rated skin tone (higher is darker)", fontsize=9)
    figure.supylabel("Mean red, in quartiles", fontsize=9)
    return FigureWithData(figure, cells)


def _create_panels(rows: pd.DataFrame, factors: list[str], panel_height_inches: float) -> tuple[Figure, list[Panel]]:
    """Create a panel for each group. The first factor varies fastest, as race does beside gender in the paper."""
    groups = sorted(rows.groupby(factors), key=lambda group: group[0][::-1]) if factors else [((), rows)]
    column_count = 2 if len(groups) == 4 else min(3, len(groups))
    row_count = math.ceil(len(groups) / column_count)
    figure = create_figure(0.8 + panel_height_inches * row_count)
    all_axes = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False).ravel()
    for axes in all_axes[len(groups) :]:
        axes.remove()
    panels = []
    for axes, (group_key, group_rows) in zip(all_axes, groups, strict=False):
        levels = dict(zip(factors, group_key, strict=True))
        axes.set_title(capitalise_first(format_cell_label(levels)))
        axes.tick_params(labelbottom=True)
        panels.append(Panel(axes, levels, group_rows))
    return figure, panels


def _draw_density(
    panel: Panel, scores: pd.Series, curve_levels: dict[str, str], colour: str, line_style: str
) -> pd.DataFrame:
    """Draw one curve, and return its points. `curve_levels` tells it from the panel's other curves, if any."""
    score_grid, density = estimate_density(scores)
    label = f"n = {len(scores):,}"
    if curve_levels:
        label = f"{capitalise_first(format_cell_label(curve_levels))}, {label}"
    panel.axes.plot(score_grid, density, color=colour, linestyle=line_style, label=label)
    panel.axes.fill_between(score_grid, density, color=colour, alpha=0.12, linewidth=0)
    levels = {escape_column_name(factor): level for factor, level in (panel.levels | curve_levels).items()}
    return pd.DataFrame({**levels, "score": score_grid, "density": density})
