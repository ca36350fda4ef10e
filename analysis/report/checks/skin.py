"""Check whether the score depends on measured skin lightness, controlling for the whole image's luminance."""

import math
from functools import partial

import pandas as pd

from analysis.figures.skin import draw_skin_scatter
from analysis.formatting import (
    capitalise_first,
    format_column_name,
    format_level_label,
    format_number,
    format_score_label,
    format_standardised_estimate,
)
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, Plot, skip_check
from analysis.report.checks.face_detection import describe_event_disparity
from analysis.report.inputs import ReportInputs
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.design import get_nonempty_columns
from analysis.stats.linear_fit import estimate_correlation
from analysis.stats.people import PERSON_INDEX, average_within_people
from analysis.stats.pipeline import AuditResults
from analysis.stats.proportions import estimate_proportions, find_rate_disparities
from analysis.stats.robust_regression import MIN_ROW_COUNT, estimate_standardised_slopes
from faceaudit.lib.text import format_count
from scoring.measures.skin import SKIN_KEYS

TITLE = "Skin apart from lighting"
# The columns that each measure is correlated with.
TARGET_HEADERS = {"score": "Score", "skin_tone": "Rated skin tone", "luminance": "Luminance"}


def check_skin(context: CheckContext) -> CheckResult:
    inputs, results = context.inputs, context.results
    other_measures = get_nonempty_columns(results.scored, ["luminance", "skin_tone"])
    keys = get_nonempty_columns(results.scored, ["score", *other_measures, PERSON_INDEX])
    image_rows = results.scored[keys].join(inputs.audit.skin, how="inner")
    rows = average_within_people(image_rows)
    if len(rows) < MIN_ROW_COUNT:
        return skip_check(TITLE, _describe_skin_requirement(inputs))
    if rows["score"].nunique() < 2:
        return skip_check(TITLE, "scores that vary")
    if results.join_error:
        summary = "Nothing is concluded until the scores are checked."
        is_notable = False
    else:
        predictors = ["skin_lightness", "luminance"] if "luminance" in rows else ["skin_lightness"]
        summary, is_notable = _describe_slopes(estimate_standardised_slopes(rows, predictors, results.slope_confidence))
    detection_bias = _describe_detection_bias(context)
    if detection_bias:
        summary += f" {detection_bias}"

    measures = [*SKIN_KEYS, *other_measures]
    targets = [key for key in TARGET_HEADERS if key in rows]
    correlations = {
        (measure, target): estimate_correlation(rows[measure], rows[target])
        for measure in measures
        for target in targets
        if measure != target
    }
    point = "a person" if len(rows) < len(image_rows) else "an image"
    parts: list[CheckPart] = [
        f"The mean CIELAB colour of the facial skin, for {len(image_rows):,} of "
        f"{format_count(len(results.scored), 'image')}. L* is lightness, the hue angle runs from red (0°) to yellow "
        "(90°), and the individual typology angle (ITA) is higher for lighter skin. This is skin as photographed: the "
        "light on the face is in it too, and holding the image's luminance fixed removes only part of that.",
        Plot(
            "skin",
            partial(draw_skin_scatter, rows, format_score_label(results.outcome)),
            alt="Scatter plots of score and other measures against measured skin lightness.",
            caption=f"Each point is {point}. The table gives each correlation with its 95% interval.",
        ),
        _build_correlation_table(correlations, measures, targets),
        *_build_group_mean_tables(results, rows, measures),
    ]
    records = [(*pair, *estimate) for pair, estimate in correlations.items()]
    method = (
        f"Skin colour was measured in {format_count(len(image_rows), 'image')} as the mean CIELAB value within dlib's "
        "68 landmarks and the forehead, without the eyes, the mouth and pixels far from the cheeks' colour."
    )
    return CheckResult(
        TITLE,
        summary,
        is_notable=is_notable,
        parts=parts,
        tables={"skin": pd.DataFrame(records, columns=["measure", "with", "r", "low", "high"])},
        method=method,
    )


def _describe_skin_requirement(inputs: ReportInputs) -> str:
    if not inputs.has_files:
        return "the image files"
    if not inputs.options.skin_images:
        return "skin to be measured, which was turned off"
    if not inputs.has_landmark_model:
        return "dlib's landmark model, which scoring with face or ffhq framing fetches"
    return f"at least {MIN_ROW_COUNT} images in which a face is found"


def _describe_slopes(slopes: pd.DataFrame | None) -> tuple[str, bool]:
    """Return a sentence on a result of `estimate_standardised_slopes`, and whether skin lightness is significant."""
    if slopes is None:
        return "These images cannot tell skin lightness from the whole image's luminance.", False
    mean, low, high = slopes.loc["skin_lightness"]
    is_significant = bool(low * high > 0)
    if is_significant:
        claim = f"faces with lighter skin scored {'higher' if mean > 0 else 'lower'}"
    else:
        claim = "a link between measured skin lightness and score is not established"
    text = f"{claim}: {format_standardised_estimate(mean, low, high)} SD for each SD of skin L*"
    if "luminance" in slopes.index:
        luminance_slope = format_standardised_estimate(*slopes.loc["luminance"])
        text = f"with the image's luminance held fixed, {text}, against {luminance_slope} for luminance"
    return capitalise_first(f"{text}."), is_significant


def _describe_detection_bias(context: CheckContext) -> str:
    """Skin is measured only where a face is detected. Return a sentence if that fails more in one group, or else ""."""
    results = context.results
    if not results.factors:
        return ""
    face_counts = context.inputs.face_counts.reindex(results.scored.index).dropna()
    groupings = {key: results.labelled[key] for key in results.factors}
    disparities = find_rate_disparities(
        estimate_proportions(face_counts == 0, groupings, results.scored.get(PERSON_INDEX))
    )
    if not disparities:
        return ""
    clause = describe_event_disparity("no_face", disparities[0], results.label_sources)
    return f"The measured images are an uneven sample: {clause}."


def _build_correlation_table(
    correlations: dict[tuple[str, str], tuple[float, float, float]], measures: list[str], targets: list[str]
) -> ReportTable:
    cells = {
        pair: format_standardised_estimate(r, low, high)
        for pair, (r, low, high) in correlations.items()
        if not math.isnan(r)
    }
    rows = []
    for measure in measures:
        name = capitalise_first(format_column_name(measure))
        rows.append(ReportRow([name, *(cells.get((measure, target), "–") for target in targets)]))
    return ReportTable(["Correlation of", *(TARGET_HEADERS[target] for target in targets)], rows)


def _build_group_mean_tables(results: AuditResults, rows: pd.DataFrame, measures: list[str]) -> list[ReportTable]:
    """Return a table of the means of `measures` by the first factor, or no table if no group is large enough."""
    if not results.factors:
        return []
    factor = results.factors[0]
    table_rows = []
    for level, group in rows.groupby(results.labelled[factor]):
        if len(group) >= MIN_GROUP_SIZE:
            means = [format_number(group[measure].mean(), rows[measure].std()) for measure in measures]
            name = capitalise_first(format_level_label(factor, level))
            table_rows.append(ReportRow([name, f"{len(group):,}", *means]))
    headers = ["Mean of", "n", *(capitalise_first(format_column_name(measure)) for measure in measures)]
    return [ReportTable(headers, table_rows)] if table_rows else []
