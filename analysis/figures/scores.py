"""Figures of scores against luminance and colour."""

from typing import Any

import arviz
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import interpolate, ndimage

from analysis.drilldown import build_drilldown_query
from analysis.figures.style import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    FigureWithData,
    add_legend,
    create_figure,
    format_axis_label,
)
from analysis.formatting import capitalise_first, format_column_name, format_interval, format_number
from analysis.stats.binning import compute_histogram
from analysis.stats.column_names import escape_column_name
from analysis.stats.linear_fit import LinearFit
from scoring.measures.colour import CHANNELS

# {fraction of the points that a contour encloses: line style}
CONTOUR_STYLES = {0.5: "solid", 0.8: "dashed", 0.95: "dotted"}
MIN_POINTS_FOR_CONTOURS = 50
CONTOUR_BIN_COUNT = 160
# Around this many points, markers lose their edges and are rasterised in the PDF.
DENSE_POINT_COUNT = 2000


def draw_score_scatter(table: pd.DataFrame, line: LinearFit, score_label: str) -> FigureWithData:
    """Plot the score against the column `line.against`, with the fitted line and density contours."""
    points = table[[line.against, "score"]].dropna()
    x, y = points.to_numpy(float).T
    figure = create_figure(4.2)
    axes = figure.subplots()
    opacity = np.clip(25 / np.sqrt(len(x)), 0.2, 0.7)
    _draw_points(axes, points, line.against, score_label, color=BLUE, alpha=opacity)
    if len(x) >= MIN_POINTS_FOR_CONTOURS and points["score"].nunique() > 2:
        _draw_density_contours(axes, x, y)
    x_range = np.array([x.min(), x.max()])
    label = f"Least squares, r = {format_number(line.r, 0.1)}"
    axes.plot(x_range, line.intercept + line.slope * x_range, color=ORANGE, linewidth=2, label=label)
    add_legend(figure, 4)
    data = points.rename(columns=escape_column_name).assign(fitted=line.intercept + line.slope * x)
    return FigureWithData(figure, data.reset_index())


def draw_distribution(table: pd.DataFrame, column: str) -> FigureWithData:
    """Draw the histogram of `column`, with its 95% HDI."""
    figure = create_figure(2.6)
    axes = figure.subplots()
    bins = compute_histogram(table, column)
    _draw_bars(axes, bins, column, color=BLUE, alpha=0.55)
    low, high = arviz.hdi(table[column].dropna().to_numpy(), prob=0.95)
    interval_y = 1.07 * bins["images"].max()
    axes.plot([low, high], [interval_y, interval_y], "|-", color=BLACK, linewidth=2, markersize=8, markeredgewidth=2)
    label = f"95% HDI: {format_interval(low, high)}"
    axes.annotate(label, ((low + high) / 2, interval_y), (0, 5), textcoords="offset points", ha="center")
    axes.set(xlabel=_format_column_label(column), ylim=(0, 1.15 * interval_y))
    return FigureWithData(figure, bins[["low", "high", "images"]].assign(hdi_low=low, hdi_high=high))


def draw_colour_scatter(table: pd.DataFrame, x_column: str, score_label: str) -> FigureWithData:
    """Plot the score against `x_column`, with each point in its image's mean colour."""
    columns = list(dict.fromkeys([x_column, "score", *CHANNELS]))
    # Shuffled, so that the points of the last directory do not cover all the others.
    points = table[columns].dropna().sample(frac=1, random_state=0)
    figure = create_figure(4.0)
    style: dict[str, Any] = {"c": points[CHANNELS].to_numpy() / 255, "marker": "s"}
    if len(points) < DENSE_POINT_COUNT:
        style |= {"edgecolors": GREY, "linewidths": 0.3}
    _draw_points(figure.subplots(), points, x_column, score_label, size_factor=2, **style)
    return FigureWithData(figure, points.rename(columns=escape_column_name).sort_index().reset_index())


def draw_colour_histogram(table: pd.DataFrame, score_label: str) -> FigureWithData:
    """Draw the histogram of the scores, with each bar in the mean colour of its images."""
    bins = compute_histogram(table.dropna(subset=CHANNELS), "score")
    colours = bins[CHANNELS].to_numpy() / 255
    figure = create_figure(3.0)
    histogram_axes, strip_axes = figure.subplots(2, sharex=True, height_ratios=[8, 1])
    _draw_bars(histogram_axes, bins, "score", color=colours, edgecolor=BLACK, linewidth=0.3)
    # The bars of the tails are too low to show their colour, so a strip repeats all bars at one height.
    _draw_bars(strip_axes, bins.assign(images=1), "score", color=colours)
    strip_axes.set(xlabel=format_axis_label(score_label), ylabel="", yticks=[], ylim=(0, 1))
    strip_axes.spines["left"].set_visible(False)
    return FigureWithData(figure, bins)


def _format_column_label(column: str) -> str:
    return "Luminance (0 black, 1 white)" if column == "luminance" else capitalise_first(format_column_name(column))


def _compute_axis_limits(values: np.ndarray, margin: float) -> tuple[float, float]:
    return values.min() - margin, values.max() + margin


def _draw_points(
    axes: Axes, points: pd.DataFrame, x_column: str, score_label: str, size_factor: float = 1, **style: Any
) -> None:
    x, y = points[x_column].to_numpy(), points["score"].to_numpy()
    marker_size = size_factor * np.clip(400 / np.sqrt(len(x)), 2, 22)
    style.setdefault("linewidths", 0)
    axes.scatter(x, y, s=marker_size, rasterized=len(x) > DENSE_POINT_COUNT, **style)
    axes.set(
        xlabel=_format_column_label(x_column),
        ylabel=format_axis_label(score_label, 50),
        xlim=_compute_axis_limits(x, 0.06 * np.ptp(x)),
        ylim=_compute_axis_limits(y, 0.06 * np.ptp(y)),
    )


def _draw_bars(axes: Axes, bins: pd.DataFrame, column: str, **style: Any) -> None:
    """Draw `bins`, the histogram of `column`. Each bar links to its images."""
    bars = axes.bar(bins["low"], bins["images"], bins["high"] - bins["low"], align="edge", **style)
    for bar, low, high in zip(bars, bins["low"], bins["high"], strict=True):
        bar.set_gid(build_drilldown_query(ranges={column: (low, high)}))
    axes.set_ylabel("Images")
    axes.locator_params("y", integer=True)


def _draw_density_contours(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Draw highest-density regions of a binned kernel estimate, whose cost does not grow with the point count."""
    # Scott's rule in two dimensions.
    x_bandwidth = x.std() * len(x) ** (-1 / 6)
    y_bandwidth = y.std() * len(y) ** (-1 / 6)
    extent = [_compute_axis_limits(x, 3 * x_bandwidth), _compute_axis_limits(y, 3 * y_bandwidth)]
    counts, x_edges, y_edges = np.histogram2d(x, y, CONTOUR_BIN_COUNT, extent)
    bandwidths_in_bins = [x_bandwidth / (x_edges[1] - x_edges[0]), y_bandwidth / (y_edges[1] - y_edges[0])]
    density = ndimage.gaussian_filter(counts, bandwidths_in_bins)
    centres = [(edges[1:] + edges[:-1]) / 2 for edges in (x_edges, y_edges)]
    point_densities = interpolate.interpn(centres, density, np.column_stack([x, y]), bounds_error=False, fill_value=0)
    for fraction, line_style in CONTOUR_STYLES.items():
        # The contour is at the density that this fraction of the points exceed.
        level = np.quantile(point_densities, 1 - fraction)
        axes.contour(*centres, density.T, [level], colors=BLACK, linewidths=0.9, linestyles=line_style)
        # An empty line, for the legend.
        axes.plot([], [], color=BLACK, linewidth=0.9, linestyle=line_style, label=f"Densest {fraction:.0%}")
