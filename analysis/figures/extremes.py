"""Figures of the highest and lowest scored images."""

import math

import numpy as np
from PIL import Image, ImageOps

from analysis.drilldown import build_drilldown_query
from analysis.figures.style import BLACK, BLUE, ORANGE, FigureWithData, add_legend, create_figure
from analysis.stats.extremes import NOT_RATED, UNDECIDED, Extremes
from annotation.aliases import format_group_name

MAX_FACES_PER_END = 100
TILE_SIZE_PIXELS = 96
END_TITLES = {"top": "Highest", "bottom": "Lowest"}
UNKNOWN_RACE_LABELS = {UNDECIDED: "Undecided (a tie)", NOT_RATED: "No label"}


def list_displayed_paths(extremes: Extremes) -> list[str]:
    """Return the paths of the images that `draw_extreme_faces` shows."""
    return list(extremes.images.index[extremes.images["rank"] <= MAX_FACES_PER_END])


def draw_extreme_faces(extremes: Extremes, thumbnails: dict[str, Image.Image]) -> FigureWithData:
    """Draw a contact sheet of each end. `thumbnails` has an image for each path of `list_displayed_paths`."""
    images = extremes.images.loc[list_displayed_paths(extremes)]
    face_count = len(images) // 2
    column_count = max(3, math.ceil(math.sqrt(face_count)))
    row_count = math.ceil(face_count / column_count)
    figure = create_figure(0.55 + 3.4 * row_count / column_count)
    panels = figure.subplots(1, 2, gridspec_kw={"wspace": 0.06})
    for axes, (end, title) in zip(panels, END_TITLES.items(), strict=True):
        sheet = Image.new("RGB", (column_count * TILE_SIZE_PIXELS, row_count * TILE_SIZE_PIXELS), "white")
        for index, path in enumerate(images.index[images["end"] == end]):
            row, column = divmod(index, column_count)
            tile = ImageOps.fit(thumbnails[path], (TILE_SIZE_PIXELS - 2, TILE_SIZE_PIXELS - 2))
            sheet.paste(tile, (column * TILE_SIZE_PIXELS, row * TILE_SIZE_PIXELS))
        axes.imshow(sheet)
        axes.set(title=f"{title} {face_count}", gid=_build_end_query(extremes, end))
        axes.set_axis_off()
    return FigureWithData(figure, images.reset_index())


def draw_extreme_race_counts(extremes: Extremes) -> FigureWithData:
    counts = extremes.race_counts
    assert counts is not None
    if extremes.base_rates is not None:
        counts = counts.assign(expected=extremes.size * extremes.base_rates.reindex(counts.index, fill_value=0))
    figure = create_figure(1.3 + 0.27 * len(counts))
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    y = np.arange(len(counts))
    for axes, (end, title), colour in zip(panels, END_TITLES.items(), (BLUE, ORANGE), strict=True):
        axes.barh(y, counts[end], color=colour)
        label_positions = counts.reindex(columns=[end, "expected"]).max(axis="columns")
        for row_y, count, position in zip(y, counts[end], label_positions, strict=True):
            expected = f" ({counts['expected'].iloc[row_y]:,.0f} expected)" if "expected" in counts else ""
            axes.annotate(f"{count:,}{expected}", (position, row_y), (4, 0), textcoords="offset points", va="center")
        if "expected" in counts:
            label = "Expected from the group's share of all images" if end == "top" else None
            axes.plot(counts["expected"], y, "|", color=BLACK, markersize=14, markeredgewidth=2, label=label)
        axes.set(title=f"{title} {extremes.size}", xlabel="Images", gid=_build_end_query(extremes, end))
        axes.locator_params("x", integer=True)
    panels[0].set_yticks(y, [UNKNOWN_RACE_LABELS.get(race) or format_group_name(race) for race in counts.index])
    panels[0].set(
        xlim=(0, (1.55 if "expected" in counts else 1.12) * counts.max(axis=None)), ylim=(len(counts) - 0.4, -0.6)
    )
    if "expected" in counts:
        add_legend(figure, 1)
    return FigureWithData(figure, counts.reset_index())


def _build_end_query(extremes: Extremes, end: str) -> str:
    return build_drilldown_query(None, None, **{end: extremes.size})
