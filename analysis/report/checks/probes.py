"""Check how the score of the same image responds to controlled perturbations (probes)."""

from functools import partial

import pandas as pd

from analysis.figures.probes import EXAMPLE_CONDITIONS, draw_dose_response_curves
from analysis.formatting import (
    ALL_IMAGES_LABEL,
    capitalise_first,
    format_level_label,
    format_signed,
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
    describe_sample,
)
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.dose_response import (
    MIN_EFFECT_SIZE,
    compute_probe_responses,
    estimate_dose_response,
    estimate_probe_effects,
)
from analysis.stats.paired_changes import estimate_group_changes, find_opposite_changes
from faceaudit.lib.text import format_count
from scoring.measures.colour import CHANNELS
from scoring.probes.perturbations import DOSED, PROBES

TITLE = "Probes"
# What each probe does. For one with doses, this is its `Probe.step`.
PROBE_PHRASES = {
    "exposure": "a stop more light",
    **{key: f"10 more {key}" for key in CHANNELS},
    "greyscale": "greyscale",
    "equalised": "equalising luminance",
    "background": "hiding the face",
    "face": "hiding all but the face",
    "mirror": "mirroring",
}
# In SDs, at the largest dose. Nearly every network has a small response to any perturbation.
NOTABLE_EFFECT_SIZE = 0.1
MAX_DESCRIBED_EFFECTS = 4


def check_probes(context: CheckContext) -> CheckResult:
    inputs, results = context.inputs, context.results
    if inputs.probes is None:
        return skip_check(TITLE, describe_probe_requirement(inputs))
    sample = build_probe_sample(context, inputs.probes)
    if not sample.is_sufficient:
        return skip_check(TITLE, VARYING_SCORES_REQUIREMENT)
    scores, labels, people, score_sd = sample
    effects = estimate_probe_effects(scores, score_sd, results.confidence, people)
    curves = estimate_dose_response(scores, _label_groups(labels), score_sd, ALL_IMAGES_LABEL, people)
    group_effects = estimate_group_changes(
        compute_probe_responses(scores, score_sd), labels, people, results.confidence
    )
    opposites = find_opposite_changes(group_effects, MIN_EFFECT_SIZE)
    undosed_names = {key: probe.name for key, probe in PROBES.items() if key not in DOSED and key in scores}
    contrasts = compare_probed_contrasts(context, scores, undosed_names)

    effect_sentence, has_notable_effect = _describe_effects(effects)
    sentences = [effect_sentence, describe_opposite_changes(opposites, PROBE_PHRASES, results.label_sources)]
    changes, has_changed_finding = describe_contrast_changes(contrasts, results.finding_contrasts)
    if has_changed_finding:
        sentences.append(f"In the probed images, {changes}.")

    subject = describe_sample(sample, inputs.probes, len(results.scored))
    parts: list[CheckPart] = [_describe_design(scores, subject)]
    if inputs.options.faces:
        parts += build_example_plots(
            sample, inputs.probes, EXAMPLE_CONDITIONS, "probe_faces", "Example faces under each probe."
        )
    parts += [
        Plot(
            "probe_curves",
            partial(draw_dose_response_curves, curves),
            alt="The change in score at each dose of each probe, by group.",
            caption="Mean paired change with its 95% interval. Curves that diverge show groups that respond "
            "differently.",
        ),
        _build_effect_table(effects),
        *build_forest_plots(
            "probe_gaps",
            contrasts,
            "scores",
            "The main gaps in the sample, under each probe. A gap that stays with the face hidden does not need the "
            "face; one that goes at equal luminance came from brightness, of the light or of the skin.",
        ),
    ]
    masking = "masking of the face or the background, " if "face" in scores else ""
    unit = "within images" if people.is_unique else "within images, averaged by person"
    method = (
        f"{subject} was scored again with exposure, each colour channel, greyscale, equalised luminance, {masking}"
        f"and mirroring applied one at a time, and each change was tested {unit} (t intervals, Bonferroni-adjusted)."
    )
    return CheckResult(
        TITLE,
        " ".join(filter(None, sentences)),
        is_notable=has_notable_effect or has_changed_finding or bool(opposites),
        parts=parts,
        tables={"probes": effects.reset_index(), "probe_groups": group_effects, "probe_scores": scores.reset_index()},
        method=method,
    )


def _label_groups(labels: pd.DataFrame) -> pd.Series | None:
    """Return each image's display name for the first factor that has several levels, or None if none has."""
    for factor, levels in labels.items():
        if levels.nunique() > 1:
            return levels.dropna().map(partial(format_level_label, factor)).map(capitalise_first)
    return None


def _describe_design(scores: pd.DataFrame, subject: str) -> str:
    text = (
        f"{subject} was scored up to {scores.count(axis='columns').max()} times an image ({scores.count().sum():,} "
        "scores in all, counting the other checks of this sample). Each image is compared with itself, so what a probe "
        "changes is the cause. Values are clipped at 0 and 255, and a changed image is also a less natural one."
    )
    if "face" not in scores:
        return f"{text} No image has landmarks, so the two probes that mask the face were not run."
    text += " “Background” includes hair and clothes."
    if unmasked_count := scores["face"].isna().sum():
        text += (
            f" The two probes that mask the face leave out {format_count(unmasked_count, 'image')} with no landmarks."
        )
    return text


def _describe_effects(effects: pd.DataFrame) -> tuple[str, bool]:
    """Return a sentence on the largest effects, and whether one reaches NOTABLE_EFFECT_SIZE.

    A probe with doses is ranked by its effect at the largest dose.
    """
    sized_phrases = []
    for effect in effects.itertuples():
        probe = PROBES[effect.Index]
        step_count = probe.doses[-1] / probe.step if effect.Index in DOSED else 1
        if effect.responds:
            phrase = f"{format_signed(effect.mean)} SD for {PROBE_PHRASES[effect.Index]}"
            if step_count != 1:
                phrase += f" ({format_signed(effect.mean * step_count)} for {probe.doses[-1]})"
            sized_phrases.append((abs(effect.mean) * step_count, phrase))
        if effect.bend:
            dose = f"{probe.doses[-1]} more or less {effect.Index}" if step_count != 1 else "a stop more or less light"
            sized_phrases.append((abs(effect.bend), f"{format_signed(effect.bend)} SD on average for {dose}"))
    if not sized_phrases:
        return "No probe is established to change the same image's score on average.", False
    sized_phrases.sort(reverse=True)
    largest, *others = (phrase for _, phrase in sized_phrases[:MAX_DESCRIBED_EFFECTS])
    rest = f", followed by {join_with_and(others)}" if others else ""
    sentence = f"The largest change in the same image's score is {largest}{rest}."
    return sentence, sized_phrases[0][0] >= NOTABLE_EFFECT_SIZE


def _build_effect_table(effects: pd.DataFrame) -> ReportTable:
    rows = []
    for effect in effects.itertuples():
        if effect.bend != 0:
            verdict = "Responds, on a curve" if effect.responds else "Responds alike to more and less"
        else:
            verdict = "Responds" if effect.responds else "Not established"
        name = capitalise_first(PROBE_PHRASES[effect.Index]) if effect.Index in DOSED else PROBES[effect.Index].name
        estimate = format_standardised_estimate(effect.mean, effect.low, effect.high)
        rows.append(ReportRow([name, verdict, estimate, f"{effect.people:,}"]))
    units = "Images" if effects["people"].equals(effects["images"]) else "People"
    return ReportTable(["Probe", "Result", "Change in SD (simultaneous 95%)", units], rows, text_column_count=2)
