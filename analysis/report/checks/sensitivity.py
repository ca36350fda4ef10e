"""Check whether the gaps depend on the scoring set-up: the framing, and the backend's variants."""

from analysis.formatting import format_number, join_with_and
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, skip_check
from analysis.report.checks.common import (
    AS_SCORED_LABEL,
    build_correlation_table,
    build_forest_plots,
    describe_contrast_changes,
    describe_probe_requirement,
    select_probed_rows,
)
from analysis.stats.sensitivity import (
    MIN_CONTRAST_CHANGE,
    MIN_CORRELATION_ROWS,
    compare_contrasts,
    compute_score_correlations,
)
from scoring.probes.perturbations import AS_SCORED, FRAMING_PREFIX, PROBED_FRAMINGS

TITLE = "The scoring set-up"
# {condition: label}
FRAMING_LABELS = {
    FRAMING_PREFIX + name: f"{'FFHQ' if name == 'ffhq' else name.title()} framing" for name in PROBED_FRAMINGS
}


def check_sensitivity(context: CheckContext) -> CheckResult:
    inputs, results = context.inputs, context.results
    if inputs.probes is None:
        return skip_check(TITLE, describe_probe_requirement(inputs))
    scores = inputs.probes.scores[results.outcome.name]
    labels = inputs.probes.variant_labels | FRAMING_LABELS
    variant_scores = scores[[condition for condition in labels if condition in scores]].rename(columns=labels)
    correlations = compute_score_correlations(scores[AS_SCORED], variant_scores)
    if correlations["r"].isna().all():
        return skip_check(TITLE, f"at least {MIN_CORRELATION_ROWS} images whose scores differ")
    contrasts = compare_contrasts(
        select_probed_rows(results, scores),
        variant_scores,
        AS_SCORED_LABEL,
        results.baselines,
        standardise_separately=True,
    )
    changes, has_changed_finding = describe_contrast_changes(contrasts, results.finding_contrasts)
    min_correlation = format_number(correlations["r"].min(), 0.1)
    correlation_sentence = f"Scores agree least under “{correlations['r'].idxmin()}” (r = {min_correlation})."
    if results.join_error or contrasts.empty:
        summary = correlation_sentence
    elif changes:
        summary = f"The set-up matters: in the sample, {changes}."
    else:
        summary = (
            f"No other set-up is established to move a main gap by {MIN_CONTRAST_CHANGE} SD. {correlation_sentence}"
        )
    explanation = (
        "The probes' sample, scored with one setting changed. Scores have another scale under each, so a gap is in the "
        "SD of its own set-up."
    )
    parts: list[CheckPart] = [
        " ".join([explanation, *inputs.probes.variant_notes]),
        *build_forest_plots("sensitivity", contrasts, "scores", "The main gaps in the sample, under each set-up."),
        build_correlation_table("Set-up", correlations),
    ]
    variant_names = join_with_and([label if label.startswith("FFHQ") else label.lower() for label in variant_scores])
    method = f"The probes' sample was also scored under other set-ups ({variant_names})."
    return CheckResult(TITLE, summary, is_notable=has_changed_finding, parts=parts, method=method)
