"""Check whether the ratings model's slopes change when they are corrected for rater noise."""

from typing import Any

import pandas as pd

from analysis.formatting import (
    capitalise_first,
    format_column_name,
    format_estimate,
    format_number,
    format_value_range,
)
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, skip_check
from analysis.report.result_text import describe_requirement
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.insufficient_data import InsufficientData
from analysis.stats.measurement_error import fit_error_corrected_slopes
from analysis.stats.people import has_repeated_people
from analysis.stats.regression import RegressionFit

TITLE = "Rater noise"
# The smallest relative change of a slope that makes the check notable.
NOTABLE_RELATIVE_CHANGE = 0.2
ESTIMATE_COLUMNS = ["mean", "hdi_low", "hdi_high"]


def check_measurement_error(context: CheckContext) -> CheckResult:
    inputs, results = context.inputs, context.results
    fit = results.models["ratings"]
    if inputs.ratings is None or not isinstance(fit, RegressionFit):
        return skip_check(TITLE, "the ratings model, and the single ratings behind its scales")
    corrected = fit_error_corrected_slopes(results.labelled, fit.predictors, inputs.ratings.trials, inputs.options.seed)
    if isinstance(corrected, InsufficientData):
        return skip_check(TITLE, describe_requirement(corrected))
    slopes = corrected.summary.join(fit.summary[ESTIMATE_COLUMNS].add_prefix("plain_")).join(fit.summary["vif"])

    # The corrected estimates of the slopes that the report states as findings.
    intervals = results.slopes.get("ratings")
    findings = slopes[:0] if intervals is None or results.join_error else slopes[intervals["excludes_zero"]]
    uncorrected = corrected.uncorrected.loc[findings.index]
    has_large_change = (findings["mean"] / uncorrected["mean"] - 1).abs() >= NOTABLE_RELATIVE_CHANGE
    notable_slopes = findings[_has_significant_hdi(uncorrected) & (has_large_change | ~_has_significant_hdi(findings))]
    if notable_slopes.empty:
        conclusion = "" if findings.empty else ", and allowing for that changes little"
        summary = f"The mean ratings have a reliability of {format_value_range(slopes['reliability'])}{conclusion}."
    else:
        clauses = [_describe_corrected_slope(key, slope) for key, slope in notable_slopes.iterrows()]
        summary = f"Allowing for rater noise, {'; '.join(clauses)}."

    unit = "people" if has_repeated_people(results.labelled) else "images"
    parts: list[CheckPart] = [
        f"A mean of about {corrected.median_rater_count:g} raters has measurement error, which attenuates a slope and "
        "shifts some of it to correlated scales. Here that error is estimated from how each image's raters differ, and "
        f"corrected for, over {corrected.row_count:,} {unit}. Collinear scales get much wider intervals: it was "
        "largely noise that told them apart. The corrected model also has a weaker prior, which shrinks slopes less.",
        _build_slope_table(slopes),
    ]
    method = (
        "The ratings model was repeated with the covariance of the raters' errors, estimated within images, subtracted "
        "from that of the predictors, and a standard normal prior on each standardised slope."
    )
    return CheckResult(
        TITLE,
        summary,
        is_notable=not notable_slopes.empty,
        parts=parts,
        tables={"rater_noise": slopes.reset_index()},
        method=method,
    )


def _has_significant_hdi(slopes: pd.DataFrame | pd.Series) -> Any:
    """Return whether the HDI excludes 0: a Series for a table of slopes, or a boolean for one row."""
    return slopes["hdi_low"] * slopes["hdi_high"] > 0


def _describe_corrected_slope(key: str, slope: pd.Series) -> str:
    subject = f"the slope of {format_column_name(key)}"
    if not _has_significant_hdi(slope):
        return f"{subject} is no longer established"
    plain_mean = format_number(slope["plain_mean"], (slope["hdi_high"] - slope["hdi_low"]) / 2)
    return f"{subject} is {format_estimate(*slope[ESTIMATE_COLUMNS])} in place of {plain_mean}"


def _build_slope_table(slopes: pd.DataFrame) -> ReportTable:
    rows = [
        ReportRow(
            [
                capitalise_first(format_column_name(slope.Index)),
                format_number(slope.reliability, 0.1),
                format_estimate(slope.plain_mean, slope.plain_hdi_low, slope.plain_hdi_high),
                format_estimate(slope.mean, slope.hdi_low, slope.hdi_high),
            ]
        )
        for slope in slopes.itertuples()
    ]
    return ReportTable(["Predictor", "Reliability", "Uncorrected slope (95% HDI)", "Corrected slope (95% HDI)"], rows)
