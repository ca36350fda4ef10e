"""Job handlers for syncing a study with Prolific and for executing an order."""

import contextlib
from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Order, OrderItem, Recruitment, Submission
from annotation.prolific.services.drafts import execute_discard_order, execute_draft_order
from annotation.prolific.services.messages import sync_study_and_messages
from annotation.prolific.services.orders import end_order
from annotation.prolific.services.pausing import regulate_recruitment
from annotation.prolific.services.payments import execute_bonus_order, execute_review_order
from annotation.prolific.services.recruitment import (
    execute_publish_order,
    execute_recruit_order,
    execute_stop_order,
)
from annotation.prolific.services.sync import sync_study
from annotation.selectors.redaction import redact_identifiers
from faceaudit.exceptions import InputError
from faceaudit.jobs.models import Job
from faceaudit.lib.progress import Progress

PAYING_POLL_INTERVAL = timedelta(seconds=10)
RECRUITING_POLL_INTERVAL = timedelta(minutes=1)
IDLE_POLL_INTERVAL = timedelta(minutes=10)
COMPLETED_POLL_INTERVAL = timedelta(days=1)


def run_sync_job(job: Job) -> Iterator[Progress]:
    """Sync the study, pause or resume it on Prolific as it needs raters, and schedule the next sync."""
    recruitment_query = Recruitment.objects.filter(job=job)
    # This time stays in effect if the sync raises.
    retry_time = timezone.now() + RECRUITING_POLL_INTERVAL
    if not recruitment_query.update(next_sync=retry_time):
        return
    study = recruitment_query.get().study
    try:
        client = ProlificClient()
        recruitment = regulate_recruitment(sync_study_and_messages(study, client), client)
    except InputError as error:
        # Viewers can read a job's error, and Prolific's messages may quote IDs.
        raise InputError(redact_identifiers(str(error))) from None
    # A concurrent `request_sync` has changed `next_sync`, and must not be overwritten.
    recruitment_query.filter(next_sync=retry_time).update(next_sync=timezone.now() + _get_poll_interval(recruitment))
    yield Progress(1, 1, "Synced")


def run_order_job(job: Job) -> Iterator[Progress]:
    """Execute a running order and end it. An `InputError` becomes the order's `error`, and does not fail the job."""
    order = job.order
    if order.state != Order.State.RUNNING:
        return
    error_message = ""
    try:
        yield from _execute_order(order, ProlificClient())
    except InputError as error:
        error_message = str(error)
    # This sync only shows the result sooner. If it fails, polling repeats it.
    with contextlib.suppress(InputError):
        order.study.refresh_from_db()
        sync_study(order.study, ProlificClient.create_for_web_request())
    end_order(order, error_message)
    yield Progress(1, 1, "Done")


def _execute_order(order: Order, client: ProlificClient) -> Iterator[Progress]:
    match order.kind:
        case Order.Kind.DRAFT:
            execute_draft_order(order, client)
        case Order.Kind.DISCARD:
            execute_discard_order(order, client)
        case Order.Kind.PUBLISH:
            execute_publish_order(order, client)
        case Order.Kind.RECRUIT:
            execute_recruit_order(order, client)
        case Order.Kind.STOP:
            execute_stop_order(order, client)
        case Order.Kind.APPROVE | Order.Kind.RETURN | Order.Kind.REJECT:
            yield from execute_review_order(order, client)
        case Order.Kind.BONUS:
            yield from execute_bonus_order(order, client)
        case _:
            raise ValueError(f"Order kind {order.kind!r} cannot be executed.")


def _get_poll_interval(recruitment: Recruitment) -> timedelta:
    submissions = recruitment.submissions
    if submissions.filter(items__state=OrderItem.State.SENT).exists():
        return PAYING_POLL_INTERVAL
    is_recruiting = recruitment.status not in Recruitment.IDLE_STATUSES
    if is_recruiting or recruitment.problem or submissions.filter(status__in=Submission.IN_PROGRESS_STATUSES).exists():
        return RECRUITING_POLL_INTERVAL
    if recruitment.status == Recruitment.COMPLETED and not submissions.filter(status=Submission.AWAITING).exists():
        return COMPLETED_POLL_INTERVAL
    return IDLE_POLL_INTERVAL
