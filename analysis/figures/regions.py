"""Face diagrams of the regions that a model reads."""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize

from analysis.figures.style import BLACK, GREY, FigureWithData, create_figure, truncate_label
from analysis.stats.region_effects import MIN_EXCESS
from scoring.probes.face_template import build_template_landmarks
from scoring.probes.perturbations import AS_SCORED
from scoring.probes.regions import REGIONS, build_region_masks, format_control_condition, format_cover_condition

MAX_DIAGRAMS = 12
MAX_DIAGRAMS_PER_ROW = 4
# In pixels of the masks that are traced.
TEMPLATE_SIDE_LENGTH = 300
# The height of each region's label, as a fraction of the side from the top.
LABEL_HEIGHTS = {"hair": 0.19, "eyes": 0.43, "nose": 0.57, "mouth": 0.71, "jaw": 0.85}
UNREAD_COLOUR = "#F2F2F2"
# {condition: column heading} of `draw_probe_examples`.
EXAMPLE_CONDITIONS = {AS_SCORED: "As\nscored"} | {
    condition: f"{name.capitalize()}\n{role}"
    for region, name in REGIONS.items()
    for condition, role in ((format_cover_condition(region), "covered"), (format_control_condition(region), "control"))
}


def draw_region_diagrams(effects: pd.DataFrame) -> FigureWithData:
    """Draw a face for each of the largest groups. `effects` is from `estimate_region_effects`, with a `group` name."""
    grouped = effects.groupby(["factor", "level"], sort=False)
    largest_keys = grouped["people"].max().nlargest(MAX_DIAGRAMS).index
    groups = [rows.set_index("region") for key, rows in grouped if key in largest_keys]
    row_count = math.ceil(len(groups) / MAX_DIAGRAMS_PER_ROW)
    column_count = math.ceil(len(groups) / row_count)
    figure = create_figure(0.8 + 1.75 * row_count)
    panels = figure.subplots(row_count, column_count, squeeze=False).ravel()
    max_excess = effects["excess"].where(effects["responds"], MIN_EXCESS).max()
    # Without its lightest part, which would look like an unread region.
    colour_map = ListedColormap(colormaps["YlOrRd"](np.linspace(0.12, 0.9, 256)))
    colour_scale = ScalarMappable(Normalize(0, max_excess), colour_map)
    points = build_template_landmarks(TEMPLATE_SIDE_LENGTH)
    masks = build_region_masks(points, (TEMPLATE_SIDE_LENGTH, TEMPLATE_SIDE_LENGTH))
    for axes in panels:
        axes.set_axis_off()
    for axes, rows in zip(panels, groups, strict=False):
        for row in rows.itertuples():
            colour = colour_scale.to_rgba(row.excess) if row.responds else UNREAD_COLOUR
            axes.contourf(masks[row.Index], [0.5, 1.5], colors=[colour])
            y = LABEL_HEIGHTS[row.Index] * TEMPLATE_SIDE_LENGTH
            label_colour = BLACK if row.responds else "#6B6B6B"
            axes.text(0.9 * TEMPLATE_SIDE_LENGTH, y, _format_label(row), color=label_colour, fontsize=7, va="center")
        _draw_face_outline(axes, points)
        title = textwrap.fill(f"{truncate_label(rows['group'].iloc[0], 36)}, n\xa0=\xa0{rows['people'].max():,}", 24)
        axes.set_title(title, fontsize=8)
        axes.set(xlim=np.array([0.1, 1.4]) * TEMPLATE_SIDE_LENGTH, ylim=(0.92 * TEMPLATE_SIDE_LENGTH, 0), aspect=1)
    label = "Absolute change in score beyond the control patch's, in SDs"
    figure.colorbar(colour_scale, ax=panels, location="bottom", shrink=0.5, aspect=35, label=label)
    return FigureWithData(figure, effects)


def _draw_face_outline(axes: Axes, points: np.ndarray) -> None:
    """Draw the jaw, the eyebrows, the nose, the eyes and the lips."""
    open_lines = [range(17), range(17, 22), range(22, 27), range(27, 31), range(31, 36)]
    closed_lines = [[*indices, indices[0]] for indices in (range(36, 42), range(42, 48), range(48, 60))]
    for indices in [*open_lines, *closed_lines]:
        axes.plot(*points[list(indices)].T, color=GREY, linewidth=0.6)


def _format_label(effect: Any) -> str:
    """Format a row of `estimate_region_effects`, as in "Eyes 0.42 ↓"."""
    arrow = ""
    if effect.responds and effect.change_low * effect.change_high > 0:
        arrow = " ↑" if effect.change > 0 else " ↓"
    return f"{effect.Index.capitalize()} {effect.excess:z.2f}{arrow}".replace("-", "−")
