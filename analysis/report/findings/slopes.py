"""Sentences about the line and the regressions' slopes."""

from typing import Any

from analysis.formatting import capitalise_first, format_column_name, format_interval, format_number
from analysis.report.findings.phrases import append_unit, format_change, format_sample_size
from analysis.stats.linear_fit import LinearFit
from analysis.stats.pipeline import AuditResults
from analysis.stats.regression import RegressionFit
from analysis.stats.score_types import ScoreType
from annotation.questions import SCALE_KEYS
from scoring.measures.colour import CHANNELS

HIGH_VIF = 10
# The increment of a predictor for which its slope is stated, where 1 would be too small or too large to interpret.
SLOPE_STEPS: dict[str, float] = {"luminance": 0.1, "lightness": 10, **dict.fromkeys(CHANNELS, 10)}
# Each completes "for each ...".
SLOPE_STEP_PHRASES = {
    **{key: f"point of rated {format_column_name(key)}" for key in SCALE_KEYS},
    **{key: f"rise of 10 in mean {key}, out of 255" for key in CHANNELS},
    "skin_tone": "point of darker rated skin",
    "hair_length": "point of longer rated hair",
}


def list_slope_findings(results: AuditResults) -> list[str]:
    sentences = []
    if isinstance(results.line, LinearFit):
        sentences.append(_describe_line(results.line, results))
    for fit in results.fits:
        sentences += _describe_regression(fit, results)
    return sentences


def describe_slope_estimate(results: AuditResults, key: str, mean: float, low: float, high: float) -> tuple[str, str]:
    """Return a clause such as "images scored 3.1 lower for each rise of 0.1 in luminance", and its interval."""
    step = SLOPE_STEPS.get(key, 1)
    step_phrase = SLOPE_STEP_PHRASES.get(key, f"rise of {step} in {format_column_name(key)}")
    change, interval = format_change(results, step, mean, low, high)
    subject = "the rate was" if results.score_type is ScoreType.BINARY else "images scored"
    return f"{subject} {append_unit(change, results)} for each {step_phrase}", f"simultaneous 95% interval {interval}"


def _describe_line(line: LinearFit, results: AuditResults) -> str:
    statistics = f"r = {format_number(line.r, 0.1)}; {format_sample_size(results, line.rows)}"
    if line.excludes_zero:
        claim, interval = describe_slope_estimate(results, line.against, line.slope, line.low, line.high)
        return capitalise_first(f"{claim} ({interval}; {statistics}).")
    step = SLOPE_STEPS.get(line.against, 1)
    return (
        f"A link between {format_column_name(line.against)} and score is not established (simultaneous 95% interval "
        f"{format_interval(step * line.low, step * line.high)} for each rise of {step}; {statistics})."
    )


def _describe_regression(fit: RegressionFit, results: AuditResults) -> list[str]:
    if not fit.converged:
        return [f"The {fit.model} model did not converge, so nothing is concluded from it."]
    slopes = results.slopes[fit.model]
    sentences = [_describe_slope(fit, slope, results) for slope in slopes.itertuples() if slope.excludes_zero]
    sample_size = format_sample_size(results, fit.row_count)
    return sentences or [f"No single predictor of the {fit.model} model has an established slope ({sample_size})."]


def _describe_slope(fit: RegressionFit, slope: Any, results: AuditResults) -> str:
    predictor_noun = "channels" if fit.model == "colour" else "predictors"
    condition = f"with the other {predictor_noun} held fixed, " if len(fit.predictors) > 1 else ""
    claim, interval = describe_slope_estimate(results, slope.Index, slope.mean, slope.low, slope.high)
    sentence = capitalise_first(f"{condition}{claim} ({interval}; {format_sample_size(results, fit.row_count)}).")
    if slope.vif > HIGH_VIF:
        sentence += f" It is highly collinear with the other {predictor_noun} (VIF {slope.vif:,.0f})."
    return sentence
