"""The state transitions of an order: confirming it, ending it, and settling a bonus whose outcome is unknown."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Order, OrderItem, Recruitment
from annotation.prolific.transport import ProlificError
from annotation.services import slots
from faceaudit.exceptions import InputError
from faceaudit.jobs.services import create_job
from faceaudit.lib.text import format_count

PROPOSAL_LIFETIME = timedelta(hours=1)
MAX_BONUS_LOOKUPS = 5


def confirm_order(order: Order, user: Any) -> Order:
    """Queue the job of a proposed order. Idempotent: an order that is already confirmed is returned unchanged."""
    with slots.lock_study(order.study_id) as study:
        order.refresh_from_db()
        if order.state == Order.State.PROPOSED:
            _validate_proposal(order)
            order.state = Order.State.RUNNING
            order.user = user
            order.confirmed = timezone.now()
            title = f"Prolific: {order.get_kind_display().lower()} ({study})"
            order.job = create_job(study.image_set.project, "prolific_order", title)
            order.save()
            order.items.update(state=OrderItem.State.WAITING)
    return order


@transaction.atomic
def end_order(order: Order, error: str) -> None:
    """End a running order and make a sync due. Unsent items fail, and a sent bonus gets an unknown outcome."""
    was_running = Order.objects.filter(pk=order.pk, state=Order.State.RUNNING).update(
        state=Order.State.ENDED, error=error
    )
    if not was_running:
        return
    order.items.filter(state=OrderItem.State.WAITING).update(state=OrderItem.State.FAILED, error="Not sent.")
    if order.kind == Order.Kind.BONUS:
        order.items.filter(state=OrderItem.State.SENT).update(state=OrderItem.State.UNKNOWN)
    Recruitment.objects.filter(study=order.study_id).update(next_sync=timezone.now())


def fetch_paid_bonuses(order: Order) -> dict[int, list[int]]:
    """Return the bonuses that Prolific has paid, in cents, by the primary key of an item with an unknown outcome.

    Only the first `MAX_BONUS_LOOKUPS` such items are looked up. The result is empty if a request fails.
    """
    items = order.items.filter(state=OrderItem.State.UNKNOWN).exclude(submission__prolific_id="").order_by("pk")
    client = ProlificClient(max_attempts=1, timeout=5)
    try:
        return {
            item.pk: client.get_submission(item.submission.prolific_id).bonuses for item in items[:MAX_BONUS_LOOKUPS]
        }
    except ProlificError:
        return {}


@transaction.atomic
def settle_bonus(order: Order, *, paid: bool, user: Any) -> None:
    """Record the outcome that `user` verified on Prolific. This pays nothing: an unpaid bonus needs a new order."""
    unknown_items = order.items.filter(state=OrderItem.State.UNKNOWN)
    if paid:
        settled_count = unknown_items.update(state=OrderItem.State.DONE, error="")
    else:
        settled_count = unknown_items.update(state=OrderItem.State.FAILED, error="Recorded as not paid.")
    if settled_count:
        bonus_text = (
            f"the bonus of {order.confirmed:%d %b %Y, %H:%M} UTC on {format_count(settled_count, 'submission')}"
        )
        Order.create_note(order.study, f"Record {bonus_text} as {'paid' if paid else 'not paid'}.", user)


def _validate_proposal(order: Order) -> None:
    """Raise `InputError` if what the confirmation page showed may no longer be true."""
    if order.created < timezone.now() - PROPOSAL_LIFETIME:
        raise InputError("This order was proposed over an hour ago. Start again to see the current figures.")
    if _has_conflicting_order(order):
        raise InputError("Another order has been confirmed since this one was proposed. See the log, and start again.")
    if order.items.filter(submission__prolific_id="").exists():
        raise InputError("One of these participants has withdrawn since this order was proposed. Start again.")


def _has_conflicting_order(order: Order) -> bool:
    """Return whether a running or later-confirmed order overlaps `order`, such as its duplicate from another tab."""
    concurrent_orders = order.study.orders.exclude(kind=Order.Kind.NOTE).filter(
        Q(confirmed__gt=order.created) | Q(state=Order.State.RUNNING)
    )
    if order.kind not in Order.SUBMISSION_KINDS:
        return concurrent_orders.exclude(kind__in=Order.SUBMISSION_KINDS).exists()
    # The approval of a participant's other submission would pay them twice.
    participant_ids = order.items.exclude(submission__participant_id="").values("submission__participant_id")
    sibling_approvals = concurrent_orders.filter(
        kind=Order.Kind.APPROVE, items__submission__participant_id__in=participant_ids
    )
    if order.kind == Order.Kind.APPROVE and sibling_approvals.exists():
        return True
    overlapping_items = OrderItem.objects.filter(submission__in=order.items.values("submission"))
    return overlapping_items.filter(Q(order__in=concurrent_orders) | Q(state__in=OrderItem.OPEN_STATES)).exists()
