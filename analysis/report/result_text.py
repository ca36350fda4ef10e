"""Text for the structured values of `analysis.stats`: unmet requirements, notes on a fit, and residual departures."""

from analysis.formatting import format_column_name
from analysis.stats.insufficient_data import InsufficientData, Requirement
from analysis.stats.posterior_predictive import Departure
from analysis.stats.regression import RegressionFit
from faceaudit.lib.text import format_count, format_truncated_list

# Each completes "This needs ...". The placeholders are fields of InsufficientData.
REQUIREMENT_TEMPLATES = {
    Requirement.VARYING_SCORES: "at least {min_count} images whose scores vary",
    Requirement.RANKED_SCORES: "scores that rank the images, which 0 and 1 do not",
    Requirement.VARYING_SCORES_AND_COLUMN: "at least {min_count} images that differ in score and in {columns}",
    Requirement.GROUP_WITH_TONE_AND_COLOUR: (
        "rated skin tone and colour measures, for a group of at least {min_count} images"
    ),
    Requirement.ANY_PREDICTOR: "at least one of {columns} for each image",
    Requirement.COMPLETE_CASES: "at least {min_count} images with every predictor, and has {actual_count}",
    Requirement.VARYING_SCORES_AND_PREDICTORS: "scores and predictors that vary from image to image",
    Requirement.NONZERO_RESIDUALS: "scores that are not an exact linear function of the predictors",
    Requirement.REPEATED_RATINGS: (
        "the single ratings behind the model's scales, two or more for each of {min_count} images"
    ),
    Requirement.GROUPS_AND_FEATURES: "race or gender, and colour measures or rating scales",
    Requirement.GROUP_WITH_VARYING_SCORES: "a group of at least {min_count} images whose scores vary",
    Requirement.VARYING_FEATURES: "features that vary from image to image",
}
# Each completes "The residuals are ...".
DEPARTURE_TEXTS = {
    Departure("skewness", is_above=False): "skewed to the left",
    Departure("skewness", is_above=True): "skewed to the right",
    Departure("kurtosis", is_above=False): "lighter-tailed than normal",
    Departure("kurtosis", is_above=True): "heavier-tailed than normal",
    Departure("spread_trend", is_above=False): "more spread out at low scores",
    Departure("spread_trend", is_above=True): "more spread out at high scores",
}


def describe_requirement(result: object) -> str:
    """Return the completion of "This needs ..." if `result` is InsufficientData, and otherwise ""."""
    if not isinstance(result, InsufficientData):
        return ""
    return REQUIREMENT_TEMPLATES[result.requirement].format(
        min_count=result.min_count,
        actual_count=result.actual_count,
        columns=format_truncated_list(map(format_column_name, result.columns)),
    )


def list_fit_notes(fit: RegressionFit) -> list[str]:
    """Return sentences on the predictors and rows that `fit` omits, and on whether it was sampled twice."""
    notes = []
    if fit.absent_predictors:
        names = format_truncated_list(map(format_column_name, fit.absent_predictors))
        notes.append(f"Not in the data, so not in the model: {names}.")
    if fit.constant_predictors:
        names = format_truncated_list(map(format_column_name, fit.constant_predictors))
        notes.append(f"The same for every image, so not in the model: {names}.")
    if fit.incomplete_row_count:
        notes.append(f"Left out for a missing value: {format_count(fit.incomplete_row_count, 'image')}.")
    if fit.was_retried:
        change = "longer and in smaller steps" if fit.was_extended else "in smaller steps"
        notes.append(f"The first run had not converged, so the model was sampled again, {change}.")
    return notes


def list_residual_departures(fit: RegressionFit) -> list[str]:
    """Return a phrase, such as "skewed to the left", for each departure in the posterior predictive check."""
    return [DEPARTURE_TEXTS[departure] for departure in fit.predictive_check.departures]
