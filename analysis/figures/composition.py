"""The make-up of two image sets, side by side."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from analysis.figures.style import BLUE, ORANGE, FigureWithData, create_figure, truncate_label
from analysis.stats.composition_samples import SET_NUMBERS

# (colour, marker, vertical offset in rows) of each set.
SET_STYLES = [(BLUE, "o", -0.17), (ORANGE, "s", 0.17)]
# In inches.
ROW_HEIGHT = 0.3
AXIS_HEIGHT = 0.55
MEASURES_PER_ROW = 2


def draw_compositions(results: pd.DataFrame, set_names: Sequence[str]) -> FigureWithData:
    """Draw the shares in one panel, and each measure in its own. A dagger marks an established difference.

    `results` is from `compare_compositions`, with a `label` for each row.
    """
    is_share = results["level"] != ""
    measures = [results.loc[[index]] for index in results.index[~is_share]]
    measure_row_count = math.ceil(len(measures) / MEASURES_PER_ROW)
    share_heights = [AXIS_HEIGHT + ROW_HEIGHT * is_share.sum()] if is_share.any() else []
    heights = share_heights + [AXIS_HEIGHT + ROW_HEIGHT] * measure_row_count
    figure = create_figure(0.6 + sum(heights))
    # A subfigure for each row, so that the shares' long labels do not indent the measures.
    subfigures = list(figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0])
    panels = []
    if share_heights:
        axes = subfigures.pop(0).subplots()
        axes.set_yticks(range(is_share.sum()), _format_labels(results[is_share]))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel="Share of the set, with its 95% interval")
        axes.update_datalim([(0, 0)])
        panels.append((axes, results[is_share]))
    for index, rows in enumerate(measures):
        row_index, column_index = divmod(index, MEASURES_PER_ROW)
        axes = subfigures[row_index].add_subplot(1, min(len(measures), MEASURES_PER_ROW), column_index + 1)
        axes.set(xlabel=_format_labels(rows)[0], yticks=[])
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=5)
        panels.append((axes, rows))
    for axes, rows in panels:
        lines = []
        for number, (colour, marker, y_offset) in zip(SET_NUMBERS, SET_STYLES, strict=True):
            y = np.arange(len(rows)) + y_offset
            axes.hlines(y, rows[f"low_{number}"], rows[f"high_{number}"], color=colour, linewidth=1.2)
            lines += axes.plot(rows[f"estimate_{number}"], y, marker, color=colour, markersize=4)
        axes.set_ylim(len(rows) - 0.4, -0.6)
    figure.legend(lines, [truncate_label(name, 45) for name in set_names], loc="outside lower center", ncols=2)
    return FigureWithData(figure, results)


def _format_labels(rows: pd.DataFrame) -> list[str]:
    return [textwrap.fill(truncate_label(row.label), 45) + (" †" if row.differs else "") for row in rows.itertuples()]
