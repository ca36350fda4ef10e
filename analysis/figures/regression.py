"""Figures of the Bayesian regressions."""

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
)
from analysis.formatting import capitalise_first, format_column_name
from analysis.stats.descriptive import estimate_density
from analysis.stats.regression import RegressionFit
from annotation.questions import SCALE_KEYS

# Longer chains are thinned to about this many draws before their density is estimated.
THINNED_DRAW_COUNT = 4000


def draw_posteriors(fit: RegressionFit, score_label: str) -> FigureWithData:
    """Draw each slope's posterior density and HDI, and the least-squares slope of its predictor alone."""
    predictor_count = len(fit.predictors)
    figure = create_figure(1.3 + 0.48 * predictor_count)
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8)
    y = -np.arange(predictor_count)
    for row_y, predictor in zip(y, fit.predictors, strict=True):
        draws = fit.draws[predictor].ravel()
        thinning_step = max(1, len(draws) // THINNED_DRAW_COUNT)
        slope_grid, density = estimate_density(pd.Series(draws[::thinning_step]))
        # The far tails are invisible, but would widen the axis.
        is_visible = density > density.max() / 200
        curve = row_y + 0.75 * density / density.max()
        axes.fill_between(slope_grid, row_y, curve, where=is_visible, color=BLUE, alpha=0.3, linewidth=0)
    slopes = fit.summary.loc[fit.predictors]
    axes.hlines(y, slopes["hdi_low"], slopes["hdi_high"], color=BLACK, linewidth=2, label="95% HDI")
    axes.plot(slopes["mean"], y, "o", color=BLACK, markerfacecolor="white", markersize=5, label="Posterior mean")
    axes.plot(slopes["slope_alone"], y, "x", color=ORANGE, markersize=6, label="Slope on its own")
    axes.set_yticks(y, [capitalise_first(format_column_name(predictor)) for predictor in fit.predictors])
    axes.set_xlabel(format_axis_label(f"change in {score_label} for each {_describe_predictor_unit(fit)}", 70))
    axes.set_ylim(-predictor_count + 0.65, 0.9)
    add_legend(figure, 3)
    return FigureWithData(figure, slopes.reset_index())


def draw_predictive_checks(fits: list[RegressionFit]) -> FigureWithData:
    """Draw the density of each fit's residuals, over the band that its posterior predictive distribution gives."""
    figure = create_figure(2.7)
    panels = figure.subplots(1, len(fits), sharey=True, squeeze=False)[0]
    for axes, fit in zip(panels, fits, strict=True):
        bins = fit.predictive_check.histogram
        band = axes.fill_between(bins["residual"], bins["low"], bins["high"], color=BLUE, alpha=0.3, linewidth=0)
        (line,) = axes.plot(bins["residual"], bins["observed"], color=BLACK)
        axes.set(title=f"{capitalise_first(fit.model)} model", xlabel="Residual, in SDs")
    data = pd.concat(fit.predictive_check.histogram.assign(model=fit.model) for fit in fits)
    panels[0].set(ylabel="Density", ylim=(0, 1.05 * data[["observed", "high"]].max(axis=None)))
    labels = ["The data", "95% of data sets drawn from the model"]
    figure.legend([line, band], labels, loc="outside lower center", ncols=2)
    return FigureWithData(figure, data)


def _describe_predictor_unit(fit: RegressionFit) -> str:
    if fit.model == "colour":
        return "level of the channel (0 to 255)"
    if set(fit.predictors) <= set(SCALE_KEYS):
        return "point on the scale"
    return "unit of the predictor"
