"""A study's power analysis as text and a table. The web process imports this, so it imports no sampler or figure."""

from typing import Any, NamedTuple

from analysis.formatting import format_column_name, format_number, format_percent, prefix_outcome_name
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.power_analysis import (
    DEFAULT_HOURLY_PAY,
    TARGET_RELIABILITY,
    Pilot,
    PowerTarget,
    SampleSizePlan,
    choose_plan,
    compute_plans,
    get_seconds_per_image,
)
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count
from scoring.backends.base import DEFAULT_OUTCOME, Outcome

PLAN_HEADERS = [
    "Gap in SD",
    "In score",
    "Raters per image",
    "Images per group",
    "Kept",
    "To collect",
    "Reliability",
    "Hours",
    "Pay",
]


class StudyPlan(NamedTuple):
    summary: str
    recommended: SampleSizePlan
    # A row per number of raters.
    table: ReportTable
    assumptions: str


def build_study_plan(summary: dict[str, Any] | None, target: PowerTarget) -> StudyPlan:
    """Plan a study with a report as the pilot. `summary` is its summary.json, or None if it is unfinished."""
    if not summary or not summary.get("pilot"):
        raise InputError("Planning needs a report that compares two groups.")
    pilot = Pilot(**summary["pilot"])
    plans = compute_plans(pilot, target)
    recommended = choose_plan(plans)
    # Without single ratings, the pilot has no information on what more raters would gain.
    if not pilot.shares and not pilot.reliabilities:
        plans = [recommended]
    outcome = Outcome(summary.get("pilot_outcome", DEFAULT_OUTCOME))
    return StudyPlan(
        summary=prefix_outcome_name(describe_plan(pilot, target, recommended), outcome),
        recommended=recommended,
        table=build_plan_table(pilot, [(target, plan) for plan in plans]),
        assumptions=describe_assumptions(pilot, target),
    )


def describe_plan(pilot: Pilot, target: PowerTarget, plan: SampleSizePlan) -> str:
    people = f" of {round(plan.collect / pilot.images_per_person):,} people" if pilot.images_per_person > 1 else ""
    return (
        f"To detect a gap of {target.gap:g} SD by {format_column_name(pilot.factor)} with {target.power:.0%} power, "
        f"collect {plan.collect:,} images{people} for each of {pilot.groups} groups. With {plan.raters} raters per "
        f"image, that is about {format_number(plan.hours, plan.hours)} hours of rating, or {plan.cost:,.0f} in pay at "
        f"{target.hourly_pay:g} an hour."
    )


def build_plan_table(pilot: Pilot, plans: list[tuple[PowerTarget, SampleSizePlan]]) -> ReportTable:
    rows = [
        ReportRow(
            [
                f"{target.gap:g}",
                format_number(target.gap * pilot.score_sd),
                f"{plan.raters}",
                f"{plan.images:,}",
                format_percent(plan.kept),
                f"{plan.collect:,}",
                format_number(plan.reliability, 0.1),
                f"{plan.hours:,.1f}",
                f"{plan.cost:,.0f}",
            ]
        )
        for target, plan in plans
    ]
    return ReportTable(PLAN_HEADERS, rows, text_column_count=0)


def describe_assumptions(pilot: Pilot, target: PowerTarget) -> str:
    sentences = [
        f"Groups are assumed to have the pilot's SDs, with {target.power:.0%} power and the 5% error rate divided "
        f"among {format_count(pilot.comparisons, 'comparison')}."
    ]
    if pilot.images_per_person > 1:
        sentences.append(f"A person has {pilot.images_per_person:.3g} images, as in the pilot, and counts once.")
    if pilot.shares:
        sentences.append(
            f"The share kept follows from the pilot's agreement on {format_column_name(pilot.filter_question)} (kappa "
            f"{format_number(pilot.kappa, 0.1)}); a group that raters agree less about needs more images."
        )
    if pilot.early_stopping:
        sentences.append(
            "As in the pilot, rating stops once an image's label is decided, so raters per image is a maximum, and "
            "hours and pay allow for that. Each further question makes it stop later."
        )
    if pilot.rated_groups:
        sentences.append("Wrong labels attenuate a gap, so fewer raters need more images.")
    if pilot.reliabilities:
        least_reliable_key = min(pilot.reliabilities, key=pilot.reliabilities.__getitem__)
        sentences.append(
            f"Reliability is that of the mean of {format_column_name(least_reliable_key)}, the least reliable scale. "
            f"The plan is the cheapest that brings it to {TARGET_RELIABILITY}, if any does."
        )
    elif not pilot.shares:
        sentences.append(
            "The pilot has no single ratings of a scale or of a filter's question, so the number of raters is only the "
            "filter's minimum."
        )
    if target.seconds_a_face:
        time_source = "as given"
    elif pilot.seconds_a_face:
        time_source = "as in the pilot"
    else:
        time_source = "a guess"
    pay_source = " (Prolific's recommendation, in US dollars)" if target.hourly_pay == DEFAULT_HOURLY_PAY else ""
    sentences.append(
        f"A face takes {get_seconds_per_image(pilot, target):.0f} s ({time_source}) at {target.hourly_pay:g} an "
        f"hour{pay_source}, before instructions and the platform's fee."
    )
    return " ".join(sentences)
