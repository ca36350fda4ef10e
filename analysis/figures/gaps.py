"""Interval plots of the gaps between groups."""

import math
import textwrap
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.figures.style import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    FigureWithData,
    add_legend,
    create_figure,
    format_axis_label,
    truncate_label,
)

MAX_PANELS_PER_ROW = 4
MAX_PANELS = 12
MAX_INTERVAL_ROWS = 24


class SeriesStyle(NamedTuple):
    label: str
    colour: str
    marker: str


# By `adjusted_for`. A raw gap with no other factor to hold is drawn as "factors".
SERIES_STYLES = {
    "none": SeriesStyle("Raw difference", GREY, "D"),
    "factors": SeriesStyle("Gap", BLUE, "o"),
    "colour": SeriesStyle("Adjusted for colour", ORANGE, "s"),
}


def draw_gap_intervals(gaps: pd.DataFrame, score_label: str) -> FigureWithData:
    """Draw the mean and both intervals of each row of `gaps`, which has the columns of `label_contrasts`.

    Only the first MAX_INTERVAL_ROWS comparisons are drawn.
    """
    all_gaps = gaps
    gaps = gaps[gaps["comparison"].isin(gaps["comparison"].unique()[:MAX_INTERVAL_ROWS])]
    row_indices, comparisons = pd.factorize(gaps["comparison"])
    series_keys = gaps["adjusted_for"].mask(gaps["tested"], "factors")
    series_count = series_keys.nunique()
    row_height = 0.2 + 0.07 * series_count
    figure = create_figure(1.2 + row_height * len(comparisons))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8)
    for index, (adjusted_for, series) in enumerate(gaps.assign(row=row_indices).groupby(series_keys, sort=False)):
        label, colour, marker = SERIES_STYLES[adjusted_for]
        y = series["row"] + 0.26 * (index - (series_count - 1) / 2)
        axes.hlines(y, series["simultaneous_low"], series["simultaneous_high"], color=colour, linewidth=1)
        axes.hlines(y, series["hdi_low"], series["hdi_high"], color=colour, linewidth=3.5)
        axes.plot(series["mean"], y, marker, color=colour, markerfacecolor="white", markersize=5, label=label)
    # Empty lines, for the legend.
    axes.plot([], [], color=BLACK, linewidth=3.5, label="95% interval")
    axes.plot([], [], color=BLACK, linewidth=1, label="Simultaneous 95% interval")
    axes.set_yticks(np.arange(len(comparisons)), map(truncate_label, comparisons))
    axes.set(xlabel=format_axis_label(f"difference in mean {score_label}", 70), ylim=(len(comparisons) - 0.4, -0.6))
    add_legend(figure, 3)
    return FigureWithData(figure, all_gaps)


def draw_forest_plot(gaps: pd.DataFrame, row_column: str, interval_name: str = "95% interval") -> FigureWithData:
    """Draw a panel for each of the first `MAX_PANELS` comparisons, with a row for each value of `row_column`.

    `gaps` also has the columns `comparison`, `in_sd`, `in_sd_low`, `in_sd_high` and `reference`, which is true for
    the rows to highlight.
    """
    row_indices, row_names = pd.factorize(gaps[row_column])
    comparisons = list(gaps.assign(row=row_indices).groupby("comparison", sort=False))[:MAX_PANELS]
    grid_row_count = math.ceil(len(comparisons) / MAX_PANELS_PER_ROW)
    grid_column_count = math.ceil(len(comparisons) / grid_row_count)
    labels = [textwrap.fill(truncate_label(name, 100), 36) for name in row_names]
    row_height = 0.1 + 0.13 * max(label.count("\n") + 1 for label in labels)
    figure = create_figure(0.55 + grid_row_count * (0.6 + row_height * len(row_names)))
    panels = figure.subplots(grid_row_count, grid_column_count, sharex=True, sharey=True, squeeze=False).ravel()
    for axes in panels[len(comparisons) :]:
        axes.remove()
    for axes, (comparison, rows) in zip(panels, comparisons, strict=False):
        colours = np.where(rows["reference"], BLUE, BLACK)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.hlines(rows["row"], rows["in_sd_low"], rows["in_sd_high"], color=colours, linewidth=1.2)
        axes.scatter(rows["in_sd"], rows["row"], s=np.where(rows["reference"], 36, 12), c=colours, zorder=3)
        axes.set_title(textwrap.fill(truncate_label(comparison), 18), fontsize=8)
        axes.tick_params(labelbottom=True, labelsize=8)
    panels[0].set_yticks(range(len(row_names)), labels)
    panels[0].locator_params("x", nbins=3)
    panels[0].set_ylim(len(row_names) - 0.4, -0.6)
    figure.supxlabel(f"Gap in SDs of the score, with its {interval_name}", fontsize=9)
    return FigureWithData(figure, gaps)
