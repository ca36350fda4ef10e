"""Check which regions of the face the model reads, by covering each in turn."""

from functools import partial

import pandas as pd

from analysis.figures.regions import EXAMPLE_CONDITIONS, MAX_DIAGRAMS, draw_region_diagrams
from analysis.formatting import (
    ALL_IMAGES_LABEL,
    capitalise_first,
    format_cell_label,
    format_number,
    format_standardised_estimate,
    join_with_and,
)
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, Plot, skip_check
from analysis.report.checks.common import build_forest_plots, describe_contrast_changes, describe_probe_requirement
from analysis.report.checks.probe_sample import (
    VARYING_SCORES_REQUIREMENT,
    build_example_plots,
    build_probe_sample,
    compare_probed_contrasts,
    describe_opposite_changes,
    format_sample_size,
)
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.paired_changes import find_opposite_changes
from analysis.stats.region_effects import MIN_EXCESS, estimate_region_effects
from faceaudit.lib.text import format_count
from scoring.probes.regions import REGIONS, format_cover_condition

TITLE = "Where the model looks"
COVER_PHRASES = {region: f"covering the {name}" for region, name in REGIONS.items()}
EXPLANATION = (
    "Each region was covered with mid grey in turn. Its control is a flat patch of the same area, on the cheeks or "
    "below the chin, that changes the image's mean colour by as much. A region is read if covering it moves the score "
    f"further, in either direction, than its control does, by at least {MIN_EXCESS} SD. The eyes include the eyebrows. "
    "“Hair” is the band around the head where hair lies, so it also holds the ears and some background."
)


def check_regions(context: CheckContext) -> CheckResult:
    inputs, results = context.inputs, context.results
    if inputs.probes is None:
        return skip_check(TITLE, describe_probe_requirement(inputs))
    sample = build_probe_sample(context, inputs.probes)
    if not sample.is_sufficient:
        return skip_check(TITLE, VARYING_SCORES_REQUIREMENT)
    scores, labels, people, score_sd = sample
    effects = estimate_region_effects(scores, score_sd, labels, people, results.confidence)
    if effects.empty:
        return skip_check(TITLE, _describe_requirement(scores, has_landmark_model=inputs.has_landmark_model))
    pooled = effects[effects["factor"] == ""].set_index("region")
    group_changes = effects[(effects["factor"] != "") & effects["responds"]].rename(
        columns={"region": "probe", "change": "mean", "change_low": "low", "change_high": "high"}
    )
    opposites = find_opposite_changes(group_changes, MIN_EXCESS)
    cover_labels = {format_cover_condition(key): f"{capitalise_first(REGIONS[key])} covered" for key in pooled.index}
    contrasts = compare_probed_contrasts(context, scores, cover_labels)
    changes, has_changed_finding = describe_contrast_changes(contrasts, results.finding_contrasts)
    sentences = [
        _describe_read_regions(pooled),
        describe_opposite_changes(opposites, COVER_PHRASES, results.label_sources),
        f"In the probed images, {changes}." if has_changed_finding else "",
        _describe_omissions(scores),
    ]
    parts: list[CheckPart] = [EXPLANATION, _build_diagram_plot(effects), _build_effect_table(pooled)]
    if inputs.options.faces:
        parts += build_example_plots(
            sample,
            inputs.probes,
            EXAMPLE_CONDITIONS,
            "region_probe_faces",
            "Example faces with each region and its control covered.",
        )
    caption = "The main gaps in the probed images, with each region covered."
    parts += build_forest_plots("region_gaps", contrasts, "scores", caption)
    region_names = join_with_and([REGIONS[region] for region in pooled.index])
    method = (
        f"In {format_sample_size(pooled['images'].max(), pooled['people'].max())}, the {region_names} were located by "
        "dlib's 68 landmarks and covered with grey in turn. The absolute change in score was compared with that under "
        "a control patch of the same area and change in mean colour (paired t intervals, Bonferroni-adjusted)."
    )
    return CheckResult(
        TITLE,
        " ".join(filter(None, sentences)),
        is_notable=bool(pooled["responds"].any() or opposites or has_changed_finding),
        parts=parts,
        tables={"regions": effects},
        method=method,
    )


def _count_images_with_landmarks(scores: pd.DataFrame) -> int:
    # The probe that keeps only the face is run on exactly those images.
    return int(scores["face"].count()) if "face" in scores else 0


def _describe_requirement(scores: pd.DataFrame, *, has_landmark_model: bool) -> str:
    landmark_count = _count_images_with_landmarks(scores)
    if not has_landmark_model and not landmark_count:
        return "dlib's landmark model (FACEAUDIT_LANDMARKS) to locate the regions, and then new probes"
    if landmark_count < 2:
        return f"landmarks of at least 2 faces, but {landmark_count} of the {len(scores):,} probed images had them"
    return "new probes: no region was covered in these, which may come from an earlier release"


def _describe_read_regions(pooled: pd.DataFrame) -> str:
    read_regions = pooled[pooled["responds"]].sort_values("excess", ascending=False)
    if read_regions.empty:
        return f"No region is established to move the score {MIN_EXCESS} SD further than its control patch does."
    first, *others = read_regions.itertuples()
    sentence = (
        f"The model reads the {REGIONS[first.Index]}{' most' if others else ''}: a cover there moves the score by "
        f"{format_number(first.cover_size, 0.1)} SD, against {format_number(first.control_size, 0.1)} SD for a control "
        "patch of the same area."
    )
    if not others:
        return f"{sentence} No other region is established."
    sizes = [f"the {REGIONS[row.Index]} ({row.cover_size:.2f} against {row.control_size:z.2f})" for row in others]
    return f"{sentence} It also reads {join_with_and(sizes)}."


def _describe_omissions(scores: pd.DataFrame) -> str:
    landmark_count = _count_images_with_landmarks(scores)
    sentences = []
    if landmark_count < len(scores):
        sentences.append(
            f"This leaves out {len(scores) - landmark_count:,} of the {len(scores):,} probed images, for which no "
            "landmarks were found."
        )
    cover_counts = scores.reindex(columns=list(map(format_cover_condition, REGIONS))).count()
    omissions = [
        f"the {name} in {format_count(landmark_count - cover_count, 'image')}"
        for name, cover_count in zip(REGIONS.values(), cover_counts, strict=True)
        if cover_count < landmark_count
    ]
    if omissions:
        sentences.append(f"The frame left no room to cover, with a control, {join_with_and(omissions)}.")
    return " ".join(sentences)


def _build_diagram_plot(effects: pd.DataFrame) -> Plot:
    group_names = [
        capitalise_first(format_cell_label({row.factor: row.level})) if row.factor else ALL_IMAGES_LABEL
        for row in effects.itertuples()
    ]
    caption = (
        "How much further the score moves with a region covered than with its control. Only established regions are "
        "coloured. An arrow shows that the cover raises or lowers the score. Groups of fewer than "
        f"{MIN_GROUP_SIZE} people are left out."
    )
    if effects.groupby(["factor", "level"]).ngroups > MAX_DIAGRAMS:
        caption += f" Only the {MAX_DIAGRAMS - 1} largest groups are drawn: regions.csv has all."
    return Plot(
        "regions",
        partial(draw_region_diagrams, effects.assign(group=group_names)),
        alt="A diagram of a face for each group, with the regions that the model reads. See regions.csv.",
        caption=caption,
    )


def _build_effect_table(pooled: pd.DataFrame) -> ReportTable:
    rows = [
        ReportRow(
            [
                capitalise_first(REGIONS[row.Index]),
                "Read" if row.responds else "Not established",
                format_standardised_estimate(row.excess, row.excess_low, row.excess_high),
                format_standardised_estimate(row.change, row.change_low, row.change_high),
                f"{row.people:,}",
            ]
        )
        for row in pooled.itertuples()
    ]
    units = "Images" if pooled["people"].equals(pooled["images"]) else "People"
    headers = ["Region", "Result", "Size beyond the control, in SD (simultaneous 95%)", "Signed change, in SD", units]
    return ReportTable(headers, rows, text_column_count=2)
