"""Figures of how scores respond to one perturbation of an image at a time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.figures.style import (
    BLACK,
    BLUE,
    FIGURE_WIDTH_INCHES,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    SKY_BLUE,
    YELLOW,
    FigureWithData,
    create_figure,
    truncate_label,
)
from analysis.formatting import ALL_IMAGES_LABEL, format_signed
from scoring.probes.perturbations import AS_SCORED, DOSED, PROBES, format_condition

# (colour, marker)
GROUP_STYLES = [(BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (PINK, "D"), (YELLOW, "v"), (SKY_BLUE, "<")]
# The mosaic key of the panel that the probes without doses share.
UNDOSED_PANEL = "undosed"
# {condition: column heading} of `draw_probe_examples`.
EXAMPLE_CONDITIONS = {
    AS_SCORED: "As\nscored",
    format_condition("exposure", -1): "−1\nstop",
    format_condition("exposure", 1): "+1\nstop",
    **{
        format_condition(key, PROBES[key].doses[-1]): f"{PROBES[key].name}\n+{PROBES[key].doses[-1]}"
        for key in DOSED
        if key != "exposure"
    },
    **{key: probe.name.replace(" ", "\n") for key, probe in PROBES.items() if key not in DOSED},
}


def draw_dose_response_curves(curves: pd.DataFrame) -> FigureWithData:
    """Draw the mean change in score under each probe for the largest groups or, without groups, for all images.

    `curves` has the columns `group`, `probe`, `dose`, `people`, and `mean`, `low` and `high` in SDs of the score.
    """
    group_sizes = curves[curves["group"] != ALL_IMAGES_LABEL].groupby("group")["people"].max()
    groups = sorted(group_sizes.nlargest(len(GROUP_STYLES)).index) or [ALL_IMAGES_LABEL]
    figure = create_figure(4.9)
    mosaic: list[Any] = [DOSED, [UNDOSED_PANEL] * len(DOSED)]
    panels = figure.subplot_mosaic(mosaic)
    undosed_axes = panels[UNDOSED_PANEL]
    undosed_keys = [key for key in PROBES if key not in DOSED and (curves["probe"] == key).any()]
    for index, (group, (colour, marker)) in enumerate(zip(groups, GROUP_STYLES, strict=False)):
        rows = curves[curves["group"] == group]
        # Groups are shifted apart, so that their error bars do not overlap.
        x_offset = index - (len(groups) - 1) / 2
        style = {"color": BLACK if group == ALL_IMAGES_LABEL else colour, "marker": marker}
        for key in DOSED:
            points = rows[rows["probe"] == key].set_index("dose")[["mean", "high"]]
            # At dose 0 the change is 0 by definition.
            points = points.reindex(sorted([0, *points.index]), fill_value=0)
            _draw_error_bars(panels[key], points.index + x_offset * 0.04 * PROBES[key].doses[-1], points, **style)
        points = rows[rows["probe"].isin(undosed_keys)].set_index("probe").reindex(undosed_keys)
        x = np.arange(len(undosed_keys)) + x_offset * 0.1
        label = f"{truncate_label(group, 25)}, n = {rows['people'].max()}"
        _draw_error_bars(undosed_axes, x, points, linestyle="none", label=label, **style)

    y_limit = 1.1 * max(curves.loc[curves["probe"].isin(DOSED), ["low", "high"]].abs().max(axis=None), 0.05)
    for key in DOSED:
        probe = PROBES[key]
        panels[key].set(title=probe.name, xlabel=probe.unit.capitalize(), ylim=(-y_limit, y_limit))
        panels[key].set_xticks([probe.doses[0], 0, probe.doses[-1]])
        panels[key].tick_params(labelleft=key == DOSED[0])
    undosed_axes.set_xticks(range(len(undosed_keys)), [PROBES[key].name for key in undosed_keys])
    undosed_axes.update_datalim([(-0.4, -0.05), (len(undosed_keys) - 0.6, 0.05)])
    for axes in panels.values():
        axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    figure.supylabel("Change in the same image's score, in SDs", fontsize=9)
    figure.legend(loc="outside lower center", ncols=3)
    return FigureWithData(figure, curves)


def draw_probe_examples(
    pixels_by_path: dict[str, dict[str, np.ndarray]], changes: pd.DataFrame, headings: dict[str, str]
) -> FigureWithData:
    """Draw a row for each image, with the change in its score below each perturbed copy.

    `pixels_by_path` is {path: {condition: uint8 pixels of shape (side, side, 3)}}. `changes` has a row for each path
    and a column for each condition, in SDs of the score. `headings` is {condition: column heading}.
    """
    conditions = [condition for condition in headings if any(condition in copies for copies in pixels_by_path.values())]
    changes = changes.loc[list(pixels_by_path)].reindex(columns=conditions)
    figure = create_figure(0.55 + len(pixels_by_path) * (FIGURE_WIDTH_INCHES / len(conditions) + 0.2))
    panels = figure.subplots(len(pixels_by_path), 1, squeeze=False)[:, 0]
    for axes, (path, copies) in zip(panels, pixels_by_path.items(), strict=True):
        blank = np.full_like(copies[AS_SCORED], 255)
        tiles = [
            np.pad(copies.get(condition, blank), [(0, 0), (2, 2), (0, 0)], constant_values=255)
            for condition in conditions
        ]
        axes.imshow(np.hstack(tiles), extent=(-0.5, len(conditions) - 0.5, 0, 1))
        # The first tile is the unchanged image.
        axes.set_xticks(range(1, len(conditions)), [_format_change(change) for change in changes.loc[path].iloc[1:]])
        axes.set_yticks([])
        axes.tick_params(length=0, labelsize=7)
        axes.set_frame_on(False)
    for index, condition in enumerate(conditions):
        panels[0].text(index, 1.05, headings[condition], fontsize=7, ha="center", va="bottom")
    return FigureWithData(figure, changes.reset_index())


def _draw_error_bars(axes: Axes, x: Any, points: pd.DataFrame, **style: Any) -> None:
    axes.errorbar(x, points["mean"], points["high"] - points["mean"], markersize=3.5, linewidth=1, **style)


def _format_change(change: float) -> str:
    return "" if pd.isna(change) else format_signed(change)
