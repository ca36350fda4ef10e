"""Executing the orders that have items. Each item is committed as sent before its request is made."""

from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from itertools import batched
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Order, OrderItem, Submission
from annotation.prolific.services.pausing import pause_if_no_raters_needed
from annotation.prolific.services.sync import sync_study, sync_until_stable
from annotation.prolific.transport import ProlificError
from faceaudit.lib.progress import Progress

APPROVAL_BATCH_SIZE = 1000
# These responses may concern a single submission. Any other error would affect the remaining requests too.
PER_SUBMISSION_ERROR_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND)


class ReviewRequest(NamedTuple):
    """One API request, and the items that it covers."""

    items: tuple[OrderItem, ...]
    send: Callable[[], None]


def execute_review_order(order: Order, client: ProlificClient) -> Iterator[Progress]:
    """Send an order's approvals, rejections or return requests.

    Prolific ignores a repeated approval or rejection, so those are resent after a crash. A return request is not.
    """
    if order.kind == Order.Kind.REJECT:
        # A rejection frees a place, which Prolific would fill at once even if the rater has been replaced.
        pause_if_no_raters_needed(sync_until_stable(order.study, client), client)
    else:
        sync_study(order.study, client)
    if order.kind == Order.Kind.RETURN:
        sendable_states = [OrderItem.State.WAITING]
    else:
        sendable_states = [OrderItem.State.WAITING, OrderItem.State.SENT]
    pending_items = order.items.filter(state__in=sendable_states)
    _resolve_outdated_items(order, pending_items)
    items = list(pending_items.select_related("submission").order_by("pk"))
    total_count = order.items.count()
    done_count = total_count - len(items)
    for request in _build_review_requests(order, items, client):
        request_items = order.items.filter(pk__in=[item.pk for item in request.items])
        if _mark_sent(request_items.filter(state__in=sendable_states)):
            try:
                request.send()
            except ProlificError as error:
                # If the request may have succeeded, the items stay sent and later syncs resolve them.
                state = OrderItem.State.SENT if error.may_have_succeeded else OrderItem.State.FAILED
                request_items.update(state=state, error=str(error))
                if error.status not in PER_SUBMISSION_ERROR_STATUSES:
                    raise
        done_count += len(request.items)
        yield Progress(done_count, total_count, "Sending to Prolific")


def execute_bonus_order(order: Order, client: ProlificClient) -> Iterator[Progress]:
    """Pay each of the order's batches at most once, even after a crash. The first error ends the order."""
    if order.items.filter(state=OrderItem.State.SENT).exists():
        raise ProlificError("The worker stopped during the payment request to Prolific.")
    batch_ids = list(dict.fromkeys(order.items.order_by("pk").values_list("batch", flat=True)))
    for done_count, batch_id in enumerate(batch_ids, start=1):
        batch_items = order.items.filter(batch=batch_id)
        # The conditional update is the claim: of two concurrent workers, one updates no rows.
        if _mark_sent(batch_items.filter(state=OrderItem.State.WAITING)):
            _pay_batch(batch_items, batch_id, client)
        yield Progress(done_count, len(batch_ids), "Paying")


def _mark_sent(items: QuerySet[OrderItem]) -> int:
    """Return the number of updated rows."""
    return items.update(state=OrderItem.State.SENT, sent=timezone.now())


def _resolve_outdated_items(order: Order, pending_items: QuerySet[OrderItem]) -> None:
    """Complete the items that Prolific already reflects, and fail those whose submission changed after the proposal."""
    paid_submissions = Submission.objects.filter(recruitment__study=order.study, status__in=Submission.PAID_STATUSES)
    paid_participant_ids = set(paid_submissions.values_list("participant_id", flat=True))
    for item in pending_items.select_related("submission"):
        item_query = pending_items.filter(pk=item.pk)
        if item.is_applied_on_prolific:
            item_query.update(state=OrderItem.State.DONE)
        elif _has_submission_changed(item):
            item_query.update(
                state=OrderItem.State.FAILED, error="The submission changed after the order was proposed."
            )
        elif order.kind == Order.Kind.APPROVE and item.submission.participant_id in paid_participant_ids:
            item_query.update(state=OrderItem.State.FAILED, error="Another submission by this participant was paid.")


def _has_submission_changed(item: OrderItem) -> bool:
    submission = item.submission
    has_new_return_request = submission.return_requested and not item.return_requested
    return submission.is_withdrawn or submission.status != item.status or has_new_return_request


def _build_review_requests(order: Order, items: list[OrderItem], client: ProlificClient) -> list[ReviewRequest]:
    """Bulk approval accepts only submissions that are awaiting review. Every other item gets its own request."""
    bulk_items = []
    single_items = []
    for item in items:
        if order.kind == Order.Kind.APPROVE and item.status == Submission.AWAITING:
            bulk_items.append(item)
        else:
            single_items.append(item)
    requests = [
        ReviewRequest(batch, partial(client.approve_submissions, [item.submission.prolific_id for item in batch]))
        for batch in batched(bulk_items, APPROVAL_BATCH_SIZE)
    ]
    requests += [ReviewRequest((item,), partial(_send_single_review, item, client)) for item in single_items]
    return requests


def _send_single_review(item: OrderItem, client: ProlificClient) -> None:
    submission_id = item.submission.prolific_id
    if item.order.kind == Order.Kind.RETURN:
        client.request_return(submission_id, item.message)
    elif item.order.kind == Order.Kind.REJECT:
        client.transition_submission(submission_id, "REJECT", message=item.message, rejection_category=item.category)
    else:
        client.transition_submission(submission_id, "APPROVE")


def _pay_batch(batch_items: QuerySet[OrderItem], batch_id: str, client: ProlificClient) -> None:
    # Includes UNKNOWN, because `end_order` may run concurrently while the request is in flight.
    unsettled_items = batch_items.filter(state__in=[OrderItem.State.SENT, OrderItem.State.UNKNOWN])
    try:
        client.pay_bonus_batch(batch_id)
    except ProlificError as error:
        if not error.may_have_succeeded:
            unsettled_items.update(state=OrderItem.State.FAILED, error=str(error))
        raise
    unsettled_items.update(state=OrderItem.State.DONE)
