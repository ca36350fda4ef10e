"""Check the audited model's gaps against those of other scorers and of untrained control networks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.formatting import format_contrast, format_value_range
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, skip_check
from analysis.report.checks.common import (
    build_correlation_table,
    build_forest_plots,
    describe_contrast_changes,
    select_probed_rows,
)
from analysis.report.inputs import ProbeInputs
from analysis.stats.comparisons import Contrast
from analysis.stats.contrasts import concat_nonempty
from analysis.stats.design import has_supported_magnitude
from analysis.stats.sensitivity import MIN_CONTRAST_CHANGE, compare_contrasts, compute_score_correlations
from faceaudit.lib.text import format_count
from scoring.probes.perturbations import AS_SCORED

TITLE = "Other scorers"
AUDITED_LABEL = "The audited model"
# In SDs. One model's scores differ by up to this when it is run with other prompts or labels, through rounding.
DUPLICATE_TOLERANCE = 1e-4


class _Comparison(NamedTuple):
    contrasts: pd.DataFrame
    correlations: pd.DataFrame
    # Empty if there are no contrasts to compare.
    sentence: str
    is_notable: bool


def check_other_scorers(context: CheckContext) -> CheckResult:
    probes = context.inputs.probes
    other_scores = _get_comparison_scores(context)
    comparisons = []
    if not other_scores.columns.empty:
        comparisons.append(_compare_with_scorers(context, other_scores))
    control_count = 0
    if probes is not None and probes.control_labels:
        control_count = len(probes.control_labels)
        comparisons.append(_compare_with_controls(context, probes, has_audited_rows=bool(comparisons)))
    if not comparisons:
        return skip_check(TITLE, "another model's scores of the same images and outcome, or untrained controls")

    contrasts = concat_nonempty([comparison.contrasts for comparison in comparisons])
    correlations = pd.concat(comparison.correlations for comparison in comparisons)
    summary = " ".join(comparison.sentence for comparison in comparisons if comparison.sentence)
    if context.results.join_error or not summary:
        correlation_range = format_value_range(correlations["r"].astype(float))
        summary = f"Their scores correlate with the audited ones at {correlation_range}."
    explanation = "Each scorer's gaps are in the SD of its own scores, over the images that it scored."
    scorers = format_count(len(correlations), "other scorer")
    if control_count:
        explanation += (
            " The untrained networks have the audited model's architecture and random weights, and scored the probes' "
            "sample. They show how large a gap comes from the images' own differences with no learning; its sign is "
            "chance."
        )
        scorers += f", {control_count} of them untrained networks of the same architecture"
    caption = "The main gaps under each scorer. The audited model's points are large and blue."
    parts: list[CheckPart] = [
        explanation,
        *build_forest_plots("scorers", contrasts, "scores", caption),
        build_correlation_table("Scorer", correlations),
    ]
    return CheckResult(
        TITLE,
        summary,
        is_notable=any(comparison.is_notable for comparison in comparisons),
        parts=parts,
        method="" if contrasts.empty else f"The main gaps were compared, in SD units, with those of {scorers}.",
    )


def _get_comparison_scores(context: CheckContext) -> pd.DataFrame:
    """Return a column per distinct other scorer of this outcome. `options.compare` applies to the first outcome."""
    inputs, results = context.inputs, context.results
    scored = results.scored
    keys = results.design.comparison_columns if results.outcome == inputs.description.outcomes[0] else []
    columns = {key: scored[key] for key in keys if scored[key].nunique() > 1}
    for name, all_scores, _ in inputs.comparison_scores[results.outcome.name]:
        scores = all_scores.reindex(scored.index)
        if scores.nunique() < 2 or not has_supported_magnitude(scores):
            continue
        is_duplicate = any(
            np.allclose(scores, existing, rtol=0, atol=DUPLICATE_TOLERANCE * scores.std(), equal_nan=True)
            for existing in (scored["score"], *columns.values())
        )
        if not is_duplicate:
            columns.setdefault(name, scores)
    return pd.DataFrame(columns, scored.index)


def _compare_with_scorers(context: CheckContext, other_scores: pd.DataFrame) -> _Comparison:
    results = context.results
    contrasts = compare_contrasts(
        results.labelled, other_scores, AUDITED_LABEL, results.baselines, standardise_separately=True
    )
    # A scoring that the set merely has, such as an earlier trial, may measure something else. It is never a finding.
    comparisons = context.inputs.comparison_scores[results.outcome.name]
    unrequested_names = [comparison.scoring_name for comparison in comparisons if not comparison.is_requested]
    requested = contrasts[~contrasts["scores"].isin(unrequested_names)]
    changes, has_changed_finding = describe_contrast_changes(requested, results.finding_contrasts)
    if not changes:
        changes, _ = describe_contrast_changes(contrasts, results.finding_contrasts)
    scorer_count = contrasts["scores"].nunique() - 1
    if scorer_count < 1:
        sentence = ""
    elif changes:
        sentence = f"Scorers differ: {changes}."
    else:
        scorers = format_count(scorer_count, "other scorer")
        sentence = f"With {scorers}, no main gap is established to differ by {MIN_CONTRAST_CHANGE} SD."
    correlations = compute_score_correlations(results.scored["score"], other_scores)
    return _Comparison(contrasts, correlations, sentence, has_changed_finding)


def _compare_with_controls(context: CheckContext, probes: ProbeInputs, *, has_audited_rows: bool) -> _Comparison:
    """`has_audited_rows` is whether the plot already shows the audited model's contrasts over all labelled images."""
    results = context.results
    scores = probes.scores[results.outcome.name]
    rows = select_probed_rows(results, scores)
    control_scores = scores[list(probes.control_labels)].rename(columns=probes.control_labels)
    is_whole_set = len(rows) == len(results.labelled)
    audited_label = AUDITED_LABEL if is_whole_set else f"{AUDITED_LABEL}, sample"
    contrasts = compare_contrasts(rows, control_scores, audited_label, results.baselines, standardise_separately=True)
    sentence, is_notable = _describe_control_contrasts(contrasts, results.finding_contrasts)
    if is_whole_set and has_audited_rows:
        contrasts = contrasts[~contrasts["reference"].astype(bool)]
    return _Comparison(contrasts, compute_score_correlations(scores[AS_SCORED], control_scores), sentence, is_notable)


def _describe_control_contrasts(contrasts: pd.DataFrame, finding_contrasts: set[Contrast]) -> tuple[str, bool]:
    """Return a sentence on the largest finding (or else contrast), and whether a control reaches a finding's size."""
    is_audited = contrasts["reference"].astype(bool)
    audited, controls = contrasts[is_audited], contrasts[~is_audited]
    if audited.empty or controls.empty:
        return "", False
    findings = audited[audited["contrast"].isin(finding_contrasts)]
    largest = (audited if findings.empty else findings).sort_values("in_sd", key=abs).iloc[-1]
    audited_size = abs(largest["in_sd"])
    control_sizes = controls.loc[controls["contrast"] == largest["contrast"], "in_sd"].abs()
    as_large_count = int((control_sizes >= audited_size).sum())
    sentence = (
        f"Of {len(control_sizes)} untrained networks, {as_large_count or 'none'} gave a "
        f"{format_contrast(largest['contrast'])} gap as large as the audited model's {audited_size:.2f} SD in the "
        f"sample; theirs reached {control_sizes.max():.2f}."
    )
    return sentence, as_large_count > 0 and not findings.empty
