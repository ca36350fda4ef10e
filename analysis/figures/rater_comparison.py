"""An outcome beside a rated trait."""

import textwrap

import numpy as np
import pandas as pd

from analysis.figures.style import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    FigureWithData,
    create_figure,
    format_axis_label,
    truncate_label,
)

# {column: (legend label, colour, marker, vertical offset in rows)}
SERIES_STYLES = {"model": ("Model", BLUE, "o", -0.15), "raters": ("Raters", ORANGE, "s", 0.15)}
MAX_DRAWN_GAPS = 15
# In inches.
MIN_PANEL_HEIGHT = 2.4
ROW_HEIGHT = 0.36


def draw_rater_comparison(
    means_by_trait: dict[str, pd.DataFrame], gaps: pd.DataFrame, score_label: str
) -> FigureWithData:
    """Draw a row for each trait: score against mean rating, and the gaps of the model and of the raters.

    `means_by_trait` is {trait name: `RatedPeople.means`}. `gaps` has GAP_COLUMNS, `trait` and `comparison`.
    """
    gaps_by_trait = {name: gaps[gaps["trait"] == name].head(MAX_DRAWN_GAPS) for name in means_by_trait}
    heights = [max(MIN_PANEL_HEIGHT, 0.9 + ROW_HEIGHT * len(rows)) for rows in gaps_by_trait.values()]
    figure = create_figure(0.3 + sum(heights))
    panels = figure.subplots(len(heights), 1 if gaps.empty else 2, squeeze=False, height_ratios=heights)
    for (scatter_axes, *gap_panels), (name, means) in zip(panels, means_by_trait.items(), strict=True):
        opacity = np.clip(8 / np.sqrt(len(means)), 0.05, 0.7)
        scatter_axes.scatter(means["rating"], means["score"], 9, BLACK, alpha=opacity, linewidths=0, rasterized=True)
        scatter_axes.set(xlabel=textwrap.fill(f"Mean rated {name}", 40), ylabel=format_axis_label(score_label, 32))
        rows = gaps_by_trait[name]
        for axes in gap_panels:
            axes.axvline(0, color=GREY, linewidth=0.8)
            for column, (label, colour, marker, y_offset) in SERIES_STYLES.items():
                y = np.arange(len(rows)) + y_offset
                axes.hlines(y, rows[f"{column}_low"], rows[f"{column}_high"], color=colour, linewidth=1.2)
                axes.plot(rows[column], y, marker, color=colour, markersize=4, label=label)
            labels = [textwrap.fill(truncate_label(comparison), 24) for comparison in rows["comparison"]]
            axes.set_yticks(range(len(rows)), labels)
            axes.set(xlabel="Gap, in SDs of each", ylim=(len(rows) - 0.4, -0.6))
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)
    return FigureWithData(figure, gaps)
