"""The figure of scores against measured skin lightness."""

import numpy as np
import pandas as pd

from analysis.figures.style import BLUE, FigureWithData, create_figure, format_axis_label

MAX_POINT_COUNT = 2000
COVARIATE_LABELS = {"luminance": "Luminance of the image", "skin_tone": "Rated skin tone (higher is darker)"}


def draw_skin_scatter(table: pd.DataFrame, score_label: str) -> FigureWithData:
    """Plot `score`, and each column of `COVARIATE_LABELS` that `table` has, against its `skin_lightness`."""
    points = table.sample(min(len(table), MAX_POINT_COUNT), random_state=0)
    labels = {"score": format_axis_label(score_label, 30), **COVARIATE_LABELS}
    y_columns = [column for column in labels if column in table]
    figure = create_figure(2.6)
    marker_size = np.clip(200 / np.sqrt(len(points)), 3, 16)
    for axes, column in zip(figure.subplots(1, len(y_columns), squeeze=False)[0], y_columns, strict=True):
        axes.scatter(points["skin_lightness"], points[column], s=marker_size, c=BLUE, alpha=0.6, linewidths=0)
        axes.set(xlabel="Skin L* (0 black, 100 white)", ylabel=labels[column])
    return FigureWithData(figure, points.sort_index().reset_index())
