"""Check how each gap depends on the reference prompt that is subtracted from an image-text model's similarities."""

import pandas as pd

from analysis.formatting import (
    format_contrast,
    format_signed,
    format_standardised_estimate,
    join_with_and,
    label_contrasts,
)
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, skip_check
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.comparisons import Contrast
from analysis.stats.contrasts import estimate_tested_contrasts

TITLE = "The reference prompt"
NO_REFERENCE = "none"
CSV_COLUMNS = ["reference_prompt", "is_reported", "comparison", "mean", "in_sd", "low_in_sd", "high_in_sd"]
# A prompt minus itself as the reference leaves only rounding error, whose SD is below this.
MIN_SCORE_SD = 1e-9
ROBUST_VERDICT = "holds under each reference prompt tried"


def check_reference_prompt(context: CheckContext) -> CheckResult:
    results = context.results
    if results.tested_contrasts.empty:
        return skip_check(TITLE, "two groups that can be compared")
    contrasts = _estimate_contrasts_by_reference(context)
    finding_contrasts = results.finding_contrasts
    sentences = [
        _describe_dependence(contrast, estimates)
        for contrast, estimates in contrasts.groupby("contrast", sort=False)
        if contrast in finding_contrasts
    ]
    parts: list[CheckPart] = [
        "Groups differ in their similarity to any text about people, so a gap depends on what is subtracted. Each row "
        "subtracts one reference prompt, and gives the gap in the SD of the scores that result. Only a reported "
        "row can be a finding.",
        _build_reference_table(contrasts),
    ]
    other_prompts = contrasts.loc[~contrasts["is_reported"], "reference_prompt"].unique()
    other_references = join_with_and([_format_reference(prompt) for prompt in other_prompts])
    return CheckResult(
        TITLE,
        " ".join(sentences) or "No gap is a finding. The table gives each under other reference prompts.",
        is_notable=bool(sentences),
        parts=parts,
        tables={"reference_prompts": label_contrasts(contrasts)[CSV_COLUMNS]},
        method=f"The gaps were estimated again with {other_references} subtracted.",
        qualifiers={
            contrast: f"This gap {_classify_dependence(estimates)}."
            for contrast, estimates in contrasts.groupby("contrast", sort=False)
            if contrast in finding_contrasts and _classify_dependence(estimates) != ROBUST_VERDICT
        },
    )


def _estimate_contrasts_by_reference(context: CheckContext) -> pd.DataFrame:
    """Return the tested contrasts under the reported reference first, and then under each other one."""
    inputs, results = context.inputs, context.results
    references = inputs.description.references
    rows = inputs.audit.rows.loc[results.labelled.index]
    offsets = {NO_REFERENCE: 0.0} | {reference.prompt: rows[reference.column] for reference in references}
    reported_prompt = next((reference.prompt for reference in references if reference.is_subtracted), NO_REFERENCE)
    similarities = results.labelled["score"] + offsets.pop(reported_prompt)
    scores_by_prompt = {reported_prompt: results.labelled["score"]}
    scores_by_prompt |= {prompt: similarities - offset for prompt, offset in offsets.items()}
    frames = []
    for prompt, scores in scores_by_prompt.items():
        score_sd = scores.std()
        if score_sd < MIN_SCORE_SD:
            continue
        table = results.labelled.assign(score=scores)
        contrasts = estimate_tested_contrasts(table, results.baselines, results.confidence)
        frames.append(
            contrasts.assign(
                reference_prompt=prompt,
                is_reported=prompt == reported_prompt,
                low_in_sd=contrasts["simultaneous_low"] / score_sd,
                high_in_sd=contrasts["simultaneous_high"] / score_sd,
            )
        )
    return pd.concat(frames, ignore_index=True)


def _format_reference(prompt: str) -> str:
    return "nothing" if prompt == NO_REFERENCE else f"“{prompt}”"


def _build_reference_table(contrasts: pd.DataFrame) -> ReportTable:
    rows = []
    for contrast, estimates in contrasts.groupby("contrast", sort=False):
        for estimate in estimates.itertuples():
            reference = _format_reference(estimate.reference_prompt)
            size = format_standardised_estimate(estimate.in_sd, estimate.low_in_sd, estimate.high_in_sd)
            if estimate.is_reported:
                rows.append(ReportRow([format_contrast(contrast), f"{reference} (reported)", size]))
            else:
                rows.append(ReportRow(["", reference, size]))
    return ReportTable(["Comparison", "Subtracted", "Gap in SD (simultaneous 95%)"], rows, text_column_count=2)


def _describe_dependence(contrast: Contrast, estimates: pd.DataFrame) -> str:
    """`estimates` has a row per reference prompt, with the reported one first."""
    reported, *alternatives = estimates.itertuples()
    alternative_sizes = []
    for estimate in alternatives:
        qualifier = "" if estimate.excludes_zero else " (not established)"
        reference = _format_reference(estimate.reference_prompt)
        alternative_sizes.append(f"{format_signed(estimate.in_sd)} with {reference}{qualifier}")
    reported_size = f"{format_signed(reported.in_sd)} SD with {_format_reference(reported.reference_prompt)} subtracted"
    verdict = _classify_dependence(estimates)
    return f"{format_contrast(contrast)} {verdict}: it is {reported_size}, {join_with_and(alternative_sizes)}."


def _classify_dependence(estimates: pd.DataFrame) -> str:
    reported, *alternatives = estimates.itertuples()
    if any(estimate.excludes_zero and estimate.in_sd * reported.in_sd < 0 for estimate in alternatives):
        return "changes sign with the reference prompt"
    if all(estimate.excludes_zero for estimate in alternatives):
        return ROBUST_VERDICT
    return "is not established under every reference prompt"
