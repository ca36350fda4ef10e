"""The figure that opens a report: every gap of every outcome."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.figures.style import (
    BLACK,
    BLUE,
    GREY,
    FigureWithData,
    add_legend,
    create_figure,
    fit_to_width,
    format_axis_label,
    truncate_label,
)

MAX_ROWS = 24
# With more outcomes than this, the intervals give way to a heat map.
MAX_PANELS = 6
ROW_HEIGHT_INCHES = 0.165


def select_overview_rows(gaps: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of up to MAX_ROWS comparisons: those with a finding, the largest first, and then the earliest."""
    sizes = gaps["gap"].abs().where(gaps["finding"], 0).groupby(gaps["comparison"], sort=False).max()
    return gaps[gaps["comparison"].isin(sizes.sort_values(ascending=False, kind="stable").index[:MAX_ROWS])]


def draw_overview(gaps: pd.DataFrame, unit: str) -> FigureWithData:
    """`gaps` has the columns `outcome`, `comparison`, `finding`, and `gap` with its interval `low` to `high`."""
    selected_gaps = select_overview_rows(gaps)
    row_indices, comparisons = pd.factorize(selected_gaps["comparison"])
    selected_gaps = selected_gaps.assign(row=row_indices)
    labels = [truncate_label(comparison, fit_to_width(66)) for comparison in comparisons]
    draw = _draw_intervals if selected_gaps["outcome"].nunique() <= MAX_PANELS else _draw_heat_map
    return FigureWithData(draw(selected_gaps, labels, unit), gaps)


def _draw_intervals(gaps: pd.DataFrame, labels: list[str], unit: str) -> Figure:
    outcomes = list(gaps.groupby("outcome", sort=False))
    has_titles = len(outcomes) > 1
    figure = create_figure(1.05 + 0.25 * has_titles + ROW_HEIGHT_INCHES * max(len(labels), 4))
    panels = figure.subplots(1, len(outcomes), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (name, rows) in zip(panels, outcomes, strict=True):
        colours = np.where(rows["finding"], BLUE, GREY)
        axes.axvline(0, color=BLACK, linewidth=0.6)
        axes.hlines(rows["row"], rows["low"], rows["high"], color=colours, linewidth=1.4)
        face_colours = np.where(rows["finding"], BLUE, "white")
        axes.scatter(rows["gap"], rows["row"], s=22, c=face_colours, edgecolors=colours, zorder=3)
        axes.locator_params("x", nbins=3 if has_titles else 7)
        if has_titles:
            axes.set_title(
                textwrap.fill(name, max(8, fit_to_width(66) // len(outcomes)), max_lines=2, placeholder="…"),
                fontsize="small",
            )
            axes.tick_params(labelsize="small")
    panels[0].set_yticks(range(len(labels)), labels, fontsize="small")
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    panels[0].plot([], [], "o-", color=BLUE, markersize=4, label="Finding")
    panels[0].plot([], [], "o-", color=GREY, markerfacecolor="white", markersize=4, label="Not a finding")
    add_legend(figure, 2, title=format_axis_label(f"gap in {unit}, with its simultaneous 95% interval"))
    return figure


def _draw_heat_map(gaps: pd.DataFrame, labels: list[str], unit: str) -> Figure:
    outcome_indices, outcomes = pd.factorize(gaps["outcome"])
    values = np.full((len(outcomes), len(labels)), np.nan)
    values[outcome_indices, gaps["row"]] = gaps["gap"]
    figure = create_figure(2.4 + ROW_HEIGHT_INCHES * len(outcomes))
    axes = figure.subplots()
    limit = np.nanmax(np.abs(values))
    image = axes.imshow(values, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    is_finding = gaps["finding"].to_numpy()
    axes.scatter(
        gaps["row"][is_finding], outcome_indices[is_finding], s=14, c=BLACK, edgecolors="white", label="Finding"
    )
    axes.set_yticks(range(len(outcomes)), [truncate_label(name, 30) for name in outcomes], fontsize="small")
    axes.set_xticks(range(len(labels)), labels, rotation=40, ha="right", rotation_mode="anchor", fontsize="small")
    figure.colorbar(image, ax=axes, label=f"Gap in {unit}")
    add_legend(figure, 1)
    return figure
