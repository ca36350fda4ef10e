"""Estimate the size and cost of a follow-up study, with this report as its pilot."""

from dataclasses import asdict, replace

import pandas as pd

from analysis.report.checks.agreement_filter import build_agreement_filter
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, skip_check
from analysis.report.inputs import ReportInputs
from analysis.report.power_analysis_text import build_plan_table, describe_assumptions, describe_plan
from analysis.stats.people import average_within_people
from analysis.stats.pipeline import AuditResults
from analysis.stats.power_analysis import Pilot, PowerTarget, choose_plan, compute_plans
from annotation.agreement.summary import ICC_NAMES

TITLE = "Planning a study"
# In SDs of the score. They include PowerTarget's default, which the summary describes.
EFFECT_SIZES = (0.2, 0.3, PowerTarget.gap, 0.8)
# Values of `statistic` in the agreement table.
SINGLE_RATER_STATISTICS = [name for variant, name in ICC_NAMES.items() if variant.unit == "single"]


def check_power(context: CheckContext) -> CheckResult:
    pilot = _estimate_group_parameters(context.results)
    if pilot is None:
        return skip_check(TITLE, "two groups that can be compared")
    pilot = _add_rater_parameters(pilot, context.inputs, context.results.design.predictors["ratings"])
    plans = {target: choose_plan(compute_plans(pilot, target)) for target in map(PowerTarget, EFFECT_SIZES)}
    default_target = PowerTarget()
    parts: list[CheckPart] = [
        build_plan_table(pilot, list(plans.items())),
        f"{describe_assumptions(pilot, default_target)} For another gap, power or pay, use “Plan a study” in the "
        "admin, or faceaudit plan.",
    ]
    return CheckResult(
        TITLE,
        describe_plan(pilot, default_target, plans[default_target]),
        parts=parts,
        tables={"plan": pd.DataFrame({"gap_in_sd": target.gap} | plan._asdict() for target, plan in plans.items())},
        summary_fields={"pilot": asdict(pilot)},
    )


def _estimate_group_parameters(results: AuditResults) -> Pilot | None:
    """Return a pilot for the first factor that has a main contrast, or None if none has or its groups are constant."""
    contrasts = list(results.tested_contrasts["contrast"])
    for factor in results.factors:
        pairs = [contrast for contrast in contrasts if contrast.factor == factor and contrast.is_main]
        if pairs:
            baseline, *levels = dict.fromkeys(level for pair in pairs for level in (pair.baseline, pair.level))
            score_sd = float(results.labelled["score"].std())
            relative_sds = average_within_people(results.labelled, [factor]).groupby(factor)["score"].std() / score_sd
            sds = [float(relative_sds[baseline]), float(relative_sds[levels].max())]
            if not any(sds):
                return None
            return Pilot(
                factor,
                groups=len(levels) + 1,
                comparisons=len(contrasts) * results.outcome_count,
                score_sd=score_sd,
                sds=sds,
                images_per_person=results.counts["kept"] / results.counts["kept_people"],
            )
    return None


def _add_rater_parameters(pilot: Pilot, inputs: ReportInputs, scale_keys: list[str]) -> Pilot:
    if inputs.ratings is None:
        return pilot
    agreement = inputs.ratings.agreement.dropna(subset="value")
    is_reliability = agreement["statistic"].isin(SINGLE_RATER_STATISTICS) & agreement["question"].isin(scale_keys)
    reliabilities = agreement[is_reliability & (agreement["value"] > 0)].set_index("question")["value"]
    pilot = replace(pilot, reliabilities=reliabilities.to_dict(), seconds_a_face=inputs.ratings.seconds_per_image)
    agreement_filter = build_agreement_filter(inputs)
    if agreement_filter is None:
        return pilot
    kappas = agreement.loc[
        (agreement["question"] == agreement_filter.key) & (agreement["statistic"] == "kappa"), "value"
    ]
    if kappas.empty:
        return pilot
    return replace(
        pilot,
        shares=list(agreement_filter.answer_shares.values()),
        kappa=float(kappas.iloc[0]),
        threshold=str(agreement_filter.rule.threshold),
        min_answers=agreement_filter.rule.min_answers,
        rated_groups=pilot.factor == agreement_filter.key and not agreement_filter.is_from_table,
        filter_question=agreement_filter.key,
        early_stopping=agreement_filter.early_stopping is not None,
    )
