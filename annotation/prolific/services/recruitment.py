"""The life cycle of a study on Prolific: publishing, adding places and stopping, and its limits."""

import contextlib
from collections.abc import Iterator
from typing import Any

from annotation.models import Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Order, Recruitment, Submission
from annotation.prolific.money import validate_reward
from annotation.prolific.selectors.design import (
    describe_design_changes,
    describe_outdated_draft,
    describe_rater_need,
    get_design,
)
from annotation.prolific.selectors.reconciliation import describe_releasable_places
from annotation.prolific.selectors.recruitment import (
    build_recruitment_figures,
    compute_shortfall,
    count_unrecruited_raters,
    get_synced_recruitment,
)
from annotation.prolific.services import screeners
from annotation.prolific.services.drafts import MAX_CENTS, MAX_PLACES, validate_max_concurrent
from annotation.prolific.services.sync import get_or_create_recruitment, sync_or_raise, sync_until_stable
from annotation.prolific.services.transitions import TRANSITIONS, transition_study, validate_transition
from annotation.prolific.transport import ProlificError
from annotation.services import slots
from annotation.services.studies import set_study_state
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count


def propose_publish(study: Study) -> Order:
    client = ProlificClient.create_for_web_request()
    recruitment = sync_until_stable(study, client)
    validate_transition(recruitment.status, "PUBLISH")
    if outdated_reason := describe_outdated_draft(recruitment):
        raise InputError(outdated_reason)
    validate_reward(recruitment.reward, recruitment.minutes, recruitment.currency)
    cost_text = recruitment.format_amount(recruitment.cost)
    if recruitment.cost < recruitment.reward * recruitment.places:
        raise InputError(f"Prolific reports a cost of {cost_text}, less than the rewards. Publish it on Prolific.")
    _validate_funds(recruitment, client, total_cost=recruitment.cost, amount_due=recruitment.cost)
    figures = build_recruitment_figures(recruitment, places=recruitment.places, cost=recruitment.cost)
    cautions = [describe_design_changes(recruitment), _describe_surplus(recruitment, recruitment.places)]
    # These figures only inform: publishing does not depend on them.
    with contextlib.suppress(InputError):
        audience = screeners.fetch_audience(study, client)
        eligible_count = screeners.count_eligible_participants(audience)
        figures.append(["Eligible people", screeners.format_eligible_count(eligible_count)])
        figures.append([screeners.EXCLUDED_COUNT_LABEL, f"{screeners.count_excluded_raters(audience):,}"])
        if eligible_count < recruitment.places:
            cautions.append("The screeners may leave too few people to fill the places.")
    return study.orders.create(
        kind=Order.Kind.PUBLISH,
        summary=f"Publish {format_count(recruitment.places, 'place')} for {cost_text}, and open the study to raters.",
        figures=figures,
        caution=" ".join(filter(None, cautions)),
        terms=_get_publish_terms(recruitment) | {"design": get_design(study)},
    )


def propose_recruiting(study: Study, more_places: int | None = None) -> Order:
    """Propose to resume recruiting with `more_places` new places: 0 only resumes, and None covers the shortfall."""
    client = ProlificClient.create_for_web_request()
    recruitment = sync_until_stable(study, client)
    if more_places is None:
        more_places = compute_shortfall(recruitment).places
    if recruitment.is_unpublished:
        raise InputError("The study has not been published yet. Use “Change the draft” to set a draft's places.")
    if not 0 <= more_places <= MAX_PLACES:
        raise InputError(f"The number of new places must be from 0 to {MAX_PLACES:,}.")
    can_resume = recruitment.status in TRANSITIONS["START"].source_statuses and recruitment.open_places > 0
    if not more_places and not can_resume:
        raise InputError("Without a new place, this would recruit no more raters.")

    total_places = recruitment.places + more_places
    unfilled_places = recruitment.open_places + more_places
    cost_per_place = fetch_cost_per_place(recruitment, client)
    total_cost = round(cost_per_place * total_places)
    recruits_text = f"{format_count(unfilled_places, 'more rater')} at {recruitment.format_amount(recruitment.reward)}"
    if more_places:
        amount_due = round(cost_per_place * more_places)
        _validate_funds(recruitment, client, total_cost=total_cost, amount_due=amount_due)
        purchase_text = f"{format_count(more_places, 'place')} for {recruitment.format_amount(amount_due)}"
        summary = f"Add {purchase_text}, and recruit {recruits_text} each."
    else:
        summary = f"Recruit {recruits_text} each."
    cautions = [
        _describe_surplus(recruitment, unfilled_places),
        describe_releasable_places(study) if more_places else "",
    ]
    return study.orders.create(
        kind=Order.Kind.RECRUIT,
        summary=summary,
        figures=[
            *build_recruitment_figures(recruitment, places=total_places, cost=total_cost),
            ["Budget cap", recruitment.format_amount(recruitment.budget)],
        ],
        caution=" ".join(filter(None, cautions)),
        # A cost of 0 exempts an order that only resumes from the budget check.
        terms={"places": total_places, "reward": recruitment.reward, "cost": total_cost if more_places else 0},
    )


def propose_stop(study: Study) -> Order:
    recruitment = sync_until_stable(study, ProlificClient.create_for_web_request())
    validate_transition(recruitment.status, "STOP")
    consenting_identifiers = study.participants.filter(consented__isnull=False).values("identifier")
    in_progress = recruitment.submissions.filter(status__in=Submission.IN_PROGRESS_STATUSES)
    arriving_count = in_progress.exclude(participant_id__in=consenting_identifiers).count()
    caution = ""
    if arriving_count:
        raters_text = format_count(arriving_count, "rater")
        caution = f"It would turn away {raters_text} now at the consent page. Pausing would not."
    return study.orders.create(
        kind=Order.Kind.STOP,
        summary="Stop recruiting and close the study. Raters who have started may finish.",
        caution=caution,
    )


def fetch_cost_per_place(recruitment: Recruitment, client: ProlificClient) -> float:
    """Return the cost of one place in cents, at the study's own fees and VAT."""
    projected_cost = client.get_projected_cost(recruitment.study.prolific_study_id)
    if not projected_cost.rewards or projected_cost.currency != recruitment.currency:
        raise ProlificError(f"Prolific reports no projected cost in {recruitment.currency}, so the fees are unknown.")
    return recruitment.reward * projected_cost.total / projected_cost.rewards


def set_max_concurrent(study: Study, max_concurrent: int | None, user: Any) -> None:
    """Limit how many participants may hold an unfinished place at once. None removes the limit."""
    validate_max_concurrent(max_concurrent)
    get_synced_recruitment(study)
    client = ProlificClient.create_for_web_request()
    config = client.get_study(study.prolific_study_id).get("submissions_config") or {}
    limit = max_concurrent or -1
    if (config.get("max_concurrent_submissions") or -1) != limit:
        fields = {"submissions_config": config | {"max_concurrent_submissions": limit}}
        client.update_study(study.prolific_study_id, fields)
        limit_text = f"at most {format_count(limit, 'rater')}" if max_concurrent else "any number of raters"
        Order.create_note(study, f"Admit {limit_text} at a time.", user)
    sync_or_raise(study, client)


def set_budget(study: Study, cents: int, user: Any) -> None:
    with slots.lock_study(study.pk):
        recruitment = get_or_create_recruitment(study)
        if not recruitment.cost <= cents <= MAX_CENTS:
            raise InputError(
                f"The budget cap must be from {recruitment.format_amount(recruitment.cost)}, which the places already "
                f"cost, to {recruitment.format_amount(MAX_CENTS)}."
            )
        if cents != recruitment.budget:
            Recruitment.objects.filter(study=study).update(budget=cents)
            Order.create_note(study, f"Set the budget cap to {recruitment.format_amount(cents)}.", user)


def execute_publish_order(order: Order, client: ProlificClient) -> None:
    """Publish the draft, provided that its figures and the design are those that were confirmed. Idempotent."""
    study = order.study
    recruitment = sync_until_stable(study, client)
    # An order that release 0.1.0 stored has only "places" and "reward".
    if any(order.terms.get(key, value) != value for key, value in _get_publish_terms(recruitment).items()):
        raise InputError("The places, time or cost have changed on Prolific. Start again to review the new figures.")
    if recruitment.status in TRANSITIONS["PUBLISH"].target_statuses:
        return
    validate_transition(recruitment.status, "PUBLISH")
    if order.terms.get("design") not in (None, get_design(study)):
        raise InputError("The study's design has changed since this order was proposed. Start again to review it.")
    _validate_budget(recruitment, recruitment.cost)
    screeners.refresh_exclusions(study, client)
    with _open_study_unless_refused(order):
        transition_study(study, "PUBLISH", client)


def execute_recruit_order(order: Order, client: ProlificClient) -> None:
    """Add the places and resume, provided that this spends no more than was confirmed.

    Idempotent, because `terms["places"]` is the new total and not the increment.
    """
    study = order.study
    total_places = order.terms["places"]
    recruitment = sync_until_stable(study, client)
    # An order that release 0.1.0 stored has no "reward".
    if recruitment.reward != order.terms.get("reward", recruitment.reward) or recruitment.places > total_places:
        raise InputError("The places or the reward have changed on Prolific. Start again to review the new cost.")
    if order.terms["cost"] and round(fetch_cost_per_place(recruitment, client) * total_places) > recruitment.budget:
        budget_text = recruitment.format_amount(recruitment.budget)
        raise InputError(f"The budget cap is now {budget_text}, which this order would exceed.")
    needs_places = recruitment.places < total_places
    with _open_study_unless_refused(order):
        if needs_places:
            _buy_places(study, total_places, client)
        else:
            transition_study(study, "START", client)
    # Once places are bought, the study stays open even if this fails: the purchase may have reactivated it.
    if needs_places:
        try:
            transition_study(study, "START", client)
        except ProlificError as error:
            raise ProlificError(f"The places were added. {error}") from None


def execute_stop_order(order: Order, client: ProlificClient) -> None:
    # Even if the request fails, an automatic pause must no longer end by itself.
    Recruitment.objects.filter(study=order.study).update(auto_paused=None)
    transition_study(order.study, "STOP", client)
    with slots.lock_study(order.study_id) as study:
        set_study_state(study, Study.State.CLOSED, actor=order.user, notify_platform=False)
        Recruitment.objects.filter(study=study).update(closed_as_complete=False, auto_paused=None)


def _get_publish_terms(recruitment: Recruitment) -> dict[str, int]:
    return {name: getattr(recruitment, name) for name in ("places", "reward", "minutes", "cost")}


@contextlib.contextmanager
def _open_study_unless_refused(order: Order) -> Iterator[None]:
    """Open the study before the request, since participants arrive within seconds. Undo that if it had no effect."""
    study = order.study
    # Stored, because the study is already open if the job runs again after a crash.
    previous_state = order.terms.setdefault("previous_state", study.state)
    order.save(update_fields=["terms"])
    set_study_state(study, Study.State.OPEN, actor=order.user, notify_platform=False)
    try:
        yield
    except ProlificError as error:
        if not error.may_have_succeeded:
            with slots.lock_study(study.pk) as locked_study:
                if locked_study.state == Study.State.OPEN:
                    set_study_state(locked_study, previous_state, notify_platform=False)
        raise


def _buy_places(study: Study, total_places: int, client: ProlificClient) -> None:
    try:
        client.set_total_places(study.prolific_study_id, total_places)
    except ProlificError as error:
        if not error.may_have_succeeded:
            raise
        # The response was lost, so the total shows whether the places were added.
        try:
            has_places = client.get_study(study.prolific_study_id)["total_available_places"] >= total_places
        except ProlificError:
            message = f"{error} The places may have been added: sync the study to see."
            raise ProlificError(message, may_have_succeeded=True) from None
        if not has_places:
            raise ProlificError(f"{error} No places were added.") from None


def _validate_budget(recruitment: Recruitment, total_cost: int) -> None:
    if total_cost > recruitment.budget:
        raise InputError(
            f"The places would cost {recruitment.format_amount(total_cost)} in total, "
            f"over the budget cap of {recruitment.format_amount(recruitment.budget)}."
        )


def _validate_funds(recruitment: Recruitment, client: ProlificClient, *, total_cost: int, amount_due: int) -> None:
    """Raise `InputError` if `total_cost` exceeds the budget cap, or `amount_due` the workspace's balance."""
    _validate_budget(recruitment, total_cost)
    if recruitment.workspace:
        funds = client.get_balance(recruitment.workspace)
        balance = funds["available_balance"]
        # Amounts in two currencies cannot be compared. Prolific itself refuses what the balance does not cover.
        if funds["currency_code"] == recruitment.currency and amount_due > balance:
            raise InputError(
                f"This costs {recruitment.format_amount(amount_due)} and the workspace has "
                f"{recruitment.format_amount(balance)}. Add funds on Prolific."
            )


def _describe_surplus(recruitment: Recruitment, unfilled_places: int) -> str:
    required_raters = count_unrecruited_raters(recruitment)
    if unfilled_places <= required_raters:
        return ""
    return (
        f"{describe_rater_need(recruitment.study, required_raters, 'more rater')} Recruiting pauses whenever it has "
        "enough, and anyone who has taken a place by then rates and is paid."
    )
