"""Proposing approvals, return requests, rejections and bonuses. A proposal has no effect until it is confirmed."""

from collections import Counter
from collections.abc import Collection
from itertools import batched
from typing import Any

from django.db import transaction

from annotation.models import Participant, Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Order, OrderItem, Submission
from annotation.prolific.selectors.reconciliation import ReconciledSubmission, reconcile_submissions
from annotation.prolific.selectors.recruitment import count_unrecruited_raters
from annotation.prolific.services.recruitment import fetch_cost_per_place
from annotation.prolific.services.sync import sync_or_raise
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list

BONUS_BATCH_SIZE = 200
# Guards against an amount in pence that was entered as pounds.
MAX_BONUS_CENTS = 10_000
MAX_NOTE_LENGTH = 1000
# A submission with one of these has released its place, so approving it buys an extra one.
EXTRA_PLACE_STATUSES = (Submission.TIMED_OUT, Submission.RETURNED)

type Selection = dict[Submission, ReconciledSubmission]


def propose_approval(study: Study, submission_ids: Collection[str] | None = None) -> Order:
    """`submission_ids` are Prolific's IDs. None selects every submission for which approval is recommended."""
    client = ProlificClient.create_for_web_request()
    recruitment = sync_or_raise(study, client)
    if submission_ids is None:
        rows = reconcile_submissions(study)
        submission_ids = [row.submission.prolific_id for row in rows if row.submission and row.is_approval_recommended]
    selection = _select_submissions(study, submission_ids)
    _validate_statuses(selection, (Submission.AWAITING, *EXTRA_PLACE_STATUSES), "approved")
    submission_counts = Counter(submission.participant_id for submission in selection)
    _raise_if_any(
        [
            submission
            for submission, row in selection.items()
            if row.has_paid_sibling or submission_counts[submission.participant_id] > 1
        ],
        "A participant is paid once for a study, and more only as a bonus. This would be a second payment to",
    )

    cautions = ["An approval cannot be undone."]
    extra_place_count = sum(submission.status in EXTRA_PLACE_STATUSES for submission in selection)
    if extra_place_count:
        places_text = format_count(extra_place_count, "extra place")
        cost_text = recruitment.format_amount(round(fetch_cost_per_place(recruitment, client) * extra_place_count))
        cautions.append(f"Returned or timed-out submissions take {places_text}, at {cost_text} with fees.")
    if any(submission.status == Submission.RETURNED for submission in selection):
        cautions.append("A return revokes consent, so those answers count only if you include the rater again.")
    not_recommended_count = sum(not row.is_approval_recommended for row in selection.values())
    if not_recommended_count:
        cautions.append(f"Approval is not the recommended action for {not_recommended_count:,} of them.")
    total_text = recruitment.format_amount(recruitment.reward * len(selection))
    return _create_order(
        study,
        Order.Kind.APPROVE,
        [OrderItem(submission=submission) for submission in selection],
        summary=f"Approve {format_count(len(selection), 'submission')}, paying {total_text}.",
        figures=[["Each", recruitment.format_amount(recruitment.reward)], ["Total, before fees", total_text]],
        caution=" ".join(cautions),
    )


def propose_return(study: Study, submission_ids: Collection[str], note: str = "") -> Order:
    """`note` is appended to each message, and is required if no reason can be derived from a participant's answers."""
    sync_or_raise(study, ProlificClient.create_for_web_request())
    selection = _select_submissions(study, submission_ids)
    _validate_statuses(selection, (Submission.ACTIVE, Submission.AWAITING), "asked to return")
    already_requested = [submission for submission in selection if submission.return_requested]
    _raise_if_any(already_requested, "A return has already been requested from")
    _validate_note(note)
    items = [
        OrderItem(submission=submission, message=_join_sentences(_describe_return_reason(row), note.strip()))
        for submission, row in selection.items()
    ]
    _raise_if_any([item.submission for item in items if not item.message], "Write a note that gives the reason for")

    payable_count = sum(row.is_payable for row in selection.values())
    caution = ""
    if payable_count:
        caution = f"{payable_count:,} of them answered everything, and Prolific expects such work to be paid."
    return _create_order(
        study,
        Order.Kind.RETURN,
        items,
        summary=f"Request the return of {format_count(len(items), 'submission')}. A returned submission is not paid.",
        caution=caution,
    )


def propose_rejection(study: Study, submission_ids: Collection[str], note: str = "") -> Order:
    """Every submission needs a `RejectionReason`. `note` is inserted into each message after that reason."""
    recruitment = sync_or_raise(study, ProlificClient.create_for_web_request())
    selection = _select_submissions(study, submission_ids)
    _validate_statuses(selection, (Submission.AWAITING,), "rejected")
    reasons = {submission: row.rejection_reason for submission, row in selection.items() if row.rejection_reason}
    _raise_if_any(
        [submission for submission in selection if submission not in reasons],
        "A rejection needs two failed attention checks, or a time three standard deviations below the mean. "
        "Neither holds for",
    )
    _validate_note(note)
    items = []
    for submission, reason in reasons.items():
        message = _join_sentences(
            "Thank you for your time.",
            f"We cannot accept your submission to “{study.name}”, because {reason.explanation}.",
            note.strip(),
            "If you think that this is a mistake, please message us on Prolific.",
        )
        items.append(OrderItem(submission=submission, category=reason.category.value, message=message))
    withheld_text = recruitment.format_amount(recruitment.reward * len(items))
    cautions = ["A rejection stays on a participant's record and can cost them future work. A return does not."]
    replaced_count = sum(
        row.participant is not None and row.participant.inclusion == Participant.Inclusion.EXCLUDED
        for row in selection.values()
    )
    if replaced_count and recruitment.open_places + replaced_count > count_unrecruited_raters(recruitment):
        cautions.append(
            "This frees more places than the images need, so recruiting pauses once they have their raters."
        )
    return _create_order(
        study,
        Order.Kind.REJECT,
        items,
        summary=f"Reject {format_count(len(items), 'submission')}, withholding {withheld_text}.",
        caution=" ".join(cautions),
    )


def propose_bonus(study: Study, submission_ids: Collection[str], cents_each: int) -> Order:
    """Create unpaid bulk bonuses on Prolific, which gives their total with fees, and an order to pay them."""
    client = ProlificClient.create_for_web_request()
    recruitment = sync_or_raise(study, client)
    if not 1 <= cents_each <= MAX_BONUS_CENTS:
        raise InputError(
            f"A bonus must be from {recruitment.format_amount(1)} to {recruitment.format_amount(MAX_BONUS_CENTS)} "
            "per submission."
        )
    selection = _select_submissions(study, submission_ids)
    items = []
    total_cents = 0
    for submissions in batched(selection, BONUS_BATCH_SIZE):
        prolific_ids = [submission.prolific_id for submission in submissions]
        bonus_batch = client.create_bonus_batch(study.prolific_study_id, prolific_ids, cents_each)
        total_cents += round(bonus_batch["total_amount"])
        items += [OrderItem(submission=submission, batch=bonus_batch["id"]) for submission in submissions]

    cautions = ["A bonus cannot be undone."]
    repeat_count = sum(row.bonus_cents > 0 for row in selection.values())
    if repeat_count:
        cautions.append(f"{repeat_count:,} of them already had a bonus, and this one is in addition.")
    if cents_each > recruitment.reward:
        cautions.append(f"It is more than the reward of {recruitment.format_amount(recruitment.reward)}.")
    each_text = recruitment.format_amount(cents_each)
    total_text = recruitment.format_amount(total_cents)
    submissions_text = format_count(len(items), "submission")
    return _create_order(
        study,
        Order.Kind.BONUS,
        items,
        summary=f"Pay a bonus of {each_text} on {submissions_text}: {total_text} with fees and VAT.",
        figures=[["Each", each_text], ["Total, with fees and VAT", total_text]],
        caution=" ".join(cautions),
        terms={"each": cents_each},
    )


def _select_submissions(study: Study, submission_ids: Collection[str]) -> Selection:
    """Raise `InputError` if `submission_ids` is empty, or one of them is unknown or has an open order item."""
    # The empty ID would match every withdrawn submission.
    requested_ids = set(submission_ids) - {""}
    if not requested_ids:
        raise InputError("Select at least one submission.")
    selection = {
        row.submission: row
        for row in reconcile_submissions(study)
        if row.submission and row.submission.prolific_id in requested_ids
    }
    unknown_ids = requested_ids - {submission.prolific_id for submission in selection}
    if unknown_ids:
        raise InputError(f"This study has no submission {format_truncated_list(sorted(unknown_ids))}.")
    blocked = [submission for submission, row in selection.items() if row.open_item is not None]
    _raise_if_any(blocked, "An order is in progress, or its outcome is unknown, for")
    return selection


def _validate_statuses(selection: Selection, allowed_statuses: Collection[str], past_participle: str) -> None:
    invalid = [submission for submission in selection if submission.status not in allowed_statuses]
    _raise_if_any(invalid, f"These cannot be {past_participle} in their current status:")


def _validate_note(note: str) -> None:
    if len(note) > MAX_NOTE_LENGTH:
        raise InputError(f"A note can have at most {MAX_NOTE_LENGTH:,} characters, not {len(note):,}.")


def _raise_if_any(submissions: list[Submission], message_prefix: str) -> None:
    """Raise an `InputError` that lists `submissions` after `message_prefix`, unless the list is empty."""
    if submissions:
        labels = [f"{submission} ({submission.status.lower()})" for submission in submissions]
        raise InputError(f"{message_prefix} {format_truncated_list(labels)}.")


def _describe_return_reason(row: ReconciledSubmission) -> str:
    """Return a sentence for the participant, or "" if their answers give no reason for a return."""
    if row.participant and row.participant.progress == Participant.Progress.DECLINED:
        return "You did not consent to take part."
    if row.has_paid_sibling:
        return "Your answers are paid through another submission to this study."
    if not row.trial_count:
        return "We received no answers from you."
    if not row.is_complete or row.has_skipped_most:
        return f"We received your answers for {row.answered_count} of {row.trial_count} faces."
    if row.rejection_reason:
        return f"We cannot use your answers, because {row.rejection_reason.explanation}."
    return ""


def _join_sentences(*sentences: str) -> str:
    return " ".join(sentence for sentence in sentences if sentence)


@transaction.atomic
def _create_order(study: Study, kind: Order.Kind, items: list[OrderItem], **order_fields: Any) -> Order:
    """Store a proposed order with its unsaved `items`, recording each submission's current status."""
    order = study.orders.create(kind=kind, **order_fields)
    for item in items:
        item.order = order
        item.status = item.submission.status
        item.return_requested = item.submission.return_requested
    OrderItem.objects.bulk_create(items)
    return order
