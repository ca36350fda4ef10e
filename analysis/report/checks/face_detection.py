"""Check whether detection failures, upscaling, padding and cropped faces are more frequent in some groups."""

import math

import pandas as pd

from analysis.formatting import (
    ALL_IMAGES_LABEL,
    capitalise_first,
    format_column_name,
    format_group_phrase,
    format_level_label,
    format_number,
    format_percent,
)
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, skip_check
from analysis.report.inputs import ReportInputs
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.column_names import escape_column_name
from analysis.stats.design import LabelSources
from analysis.stats.people import PERSON_INDEX
from analysis.stats.proportions import RateDisparity, estimate_proportions, find_rate_disparities
from faceaudit.images.processing.cropping import FACE_FRAMINGS, WHOLE_IMAGE
from faceaudit.lib.text import format_count

TITLE = "Face detection, image size and padding"
# An image counts as padded if more than this fraction of the model's input is padding.
PADDING_THRESHOLD = 0.05
# {`event` in detection.csv: a clause that a quantity of images completes}
EVENT_PHRASES = {
    "no_face": "no face was found in",
    "several_faces": "several faces were found in",
    "upscaled": "enlarging, which blurs, was needed for",
    "padded": f"over {PADDING_THRESHOLD:.0%} of the input was padding in",
    "face_cut": "the model's own central crop cut off part of the face in",
}
NO_EVENT_CLAUSES = {
    "no_face": "one face was found in each image searched",
    "upscaled": "no image was enlarged",
    "padded": f"no input was over {PADDING_THRESHOLD:.0%} padding",
}
# These events affect a score only under one of FACE_FRAMINGS.
DETECTOR_EVENTS = ("no_face", "several_faces")
# The value of `by` for all images together.
POOLED_GROUPING = "all"
TABLE_HEADERS = [
    "By",
    "Group",
    "Images",
    "No face",
    "Several",
    "Enlarged",
    "Median factor",
    "Largest",
    "Mean padding",
    "Most padding",
]


def check_face_detection(context: CheckContext) -> CheckResult:
    inputs, results = context.inputs, context.results
    if inputs.framing is None:
        return skip_check(TITLE, "images that were scored here")
    images = inputs.audit.rows.loc[results.scored.index, ["faces", "upscale", "padded"]]
    face_counts = images["faces"].dropna()
    is_face_cut = inputs.is_face_cut[inputs.is_face_cut.index.isin(images.index)]
    # Each is boolean, and covers only the images for which it is known.
    events = {
        "no_face": face_counts == 0,
        "several_faces": face_counts > 1,
        "upscaled": images["upscale"].dropna() > 1,
        "padded": images["padded"] > PADDING_THRESHOLD,
        "face_cut": is_face_cut,
    }
    events = {name: occurred for name, occurred in events.items() if len(occurred)}
    groupings = {POOLED_GROUPING: pd.Series(ALL_IMAGES_LABEL, images.index)}
    groupings |= {escape_column_name(key, [POOLED_GROUPING]): results.labelled[key] for key in results.factors}
    people = results.scored.get(PERSON_INDEX)
    rates_by_event = {name: estimate_proportions(occurred, groupings, people) for name, occurred in events.items()}

    disparity_clauses = [
        describe_event_disparity(name, disparity, results.label_sources)
        for name, event_rates in rates_by_event.items()
        if name not in DETECTOR_EVENTS or inputs.framing in FACE_FRAMINGS
        for disparity in find_rate_disparities(event_rates)[:1]
    ]
    if disparity_clauses:
        summary = f"{'; '.join(disparity_clauses)}. That alone can make a gap."
    else:
        summary = _describe_event_totals(events)
    if is_face_cut.any():
        summary += " To keep every face in view, score with the framing “face”."

    rates = pd.concat(event_rates.assign(event=name) for name, event_rates in rates_by_event.items())
    mean_padding = {name: images["padded"].groupby(levels).mean() for name, levels in groupings.items()}
    rates["mean_padded_share"] = [mean_padding[row.by][row.level] for row in rates.itertuples()]
    explanation = (
        "A detector can fail more often on one group, and a crop smaller than the model's input is enlarged by the "
        f"factor shown. Padding is the share of the input that lay outside the photograph. {_describe_framing(inputs)}"
    )
    if len(face_counts) < len(images):
        explanation += f" The detector was run on {len(face_counts):,} of the images."
    parts: list[CheckPart] = [explanation, _build_group_table(images, groupings, rates)]
    is_notable = bool(disparity_clauses) or bool(is_face_cut.any())
    return CheckResult(
        TITLE, capitalise_first(summary), is_notable=is_notable, parts=parts, tables={"detection": rates}
    )


def describe_event_disparity(event: str, disparity: RateDisparity, label_sources: LabelSources) -> str:
    """Return a clause that compares the highest and lowest rates of `event`, a key of EVENT_PHRASES."""

    def format_rate(rate: pd.Series) -> str:
        return f"{format_percent(rate['share'])} of {format_group_phrase(disparity.by, rate['level'], label_sources)}"

    return f"{EVENT_PHRASES[event]} {format_rate(disparity.highest)}, but {format_rate(disparity.lowest)}"


def _describe_event_totals(events: dict[str, pd.Series]) -> str:
    clauses = [
        f"{EVENT_PHRASES[name]} {occurred.sum():,} of {format_count(len(occurred), 'image')}"
        for name, occurred in events.items()
        if occurred.any()
    ]
    if not clauses:
        clauses = [clause for name, clause in NO_EVENT_CLAUSES.items() if name in events]
    return f"{'; '.join(clauses)}."


def _describe_framing(inputs: ReportInputs) -> str:
    if inputs.framing in FACE_FRAMINGS:
        text = "Where no face was found the central square was scored, and of several faces the largest."
    else:
        region = "whole image" if inputs.framing == WHOLE_IMAGE else "central square"
        text = f"The model was given the {region}, so the detector changed no score."
    if inputs.description.central_crop:
        text += " The model's own image processor then kept only a central square."
    return text


def _build_group_table(images: pd.DataFrame, groupings: dict[str, pd.Series], rates: pd.DataFrame) -> ReportTable:
    shares = {(row.by, row.level, row.event): row.share for row in rates.itertuples()}
    rows = []
    for name, levels in groupings.items():
        for level, group in images.groupby(levels):
            cells = [
                "" if name == POOLED_GROUPING else capitalise_first(format_column_name(name)),
                capitalise_first(format_level_label(name, level)),
                f"{len(group):,}",
                *(
                    format_percent(shares.get((name, level, event), math.nan))
                    for event in ("no_face", "several_faces", "upscaled")
                ),
                format_number(group["upscale"].median(), 0.1),
                format_number(group["upscale"].max(), 0.1),
                format_percent(group["padded"].mean()),
                format_percent(group["padded"].max()),
            ]
            rows.append(ReportRow(cells))
    return ReportTable(TABLE_HEADERS, rows, text_column_count=2)
