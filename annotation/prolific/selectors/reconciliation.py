"""Matching Prolific's submissions to the study's participants, with a recommended action for each."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from statistics import mean, median, stdev
from typing import NamedTuple

from django.db.models import Count, Q, TextChoices

from annotation.models import FAILED_CHECKS_TO_REJECT, Participant, Study
from annotation.prolific.models import Order, OrderItem, Recruitment, Submission
from annotation.prolific.money import compute_hourly_rate, compute_minimum_reward
from faceaudit.lib.text import format_count

# Prolific allows a rejection for a duration this many standard deviations below the mean.
REJECTION_SD_THRESHOLD = 3


class Action(TextChoices):
    """The recommended actions, in the sort order of the submissions table. The values appear in exports."""

    INVESTIGATE = "look", "Investigate"
    REJECT = "reject", "Reject"
    REQUEST_RETURN = "request_return", "Request a return"
    APPROVE = "approve", "Approve"
    WAIT = "wait", "Wait"
    NONE = "none", "No action"


class Recommendation(NamedTuple):
    action: Action
    reason: str = ""
    # Whether Prolific's record and the local one disagree.
    is_mismatch: bool = False


NO_ACTION = Recommendation(Action.NONE)


class RejectionCategory(StrEnum):
    """The values of Prolific's `rejection_category` that this app can justify."""

    FAILED_CHECK = "FAILED_CHECK"
    TOO_QUICKLY = "TOO_QUICKLY"


class RejectionReason(NamedTuple):
    category: RejectionCategory
    # A clause that follows "because" in the message to the participant.
    explanation: str


class DurationStatistics(NamedTuple):
    mean_seconds: float
    sd_seconds: float


@dataclass
class ReconciledSubmission:
    """A submission and its participant, either of which may be missing."""

    submission: Submission | None
    participant: Participant | None
    # Without the skipped trials.
    answered_count: int = 0
    skipped_count: int = 0
    trial_count: int = 0
    # The total of the bonuses that were paid through orders.
    bonus_cents: int = 0
    open_item: OrderItem | None = None
    # Whether another submission by the same participant is paid, or being approved.
    has_paid_sibling: bool = False
    # Whether another submission by the same participant is in progress, or awaits review with no return requested.
    has_pending_sibling: bool = False
    rejection_reason: RejectionReason | None = None
    recommendation: Recommendation = NO_ACTION

    @property
    def is_complete(self) -> bool:
        """Whether every trial was answered or skipped."""
        return self.trial_count > 0 and self.answered_count + self.skipped_count == self.trial_count

    @property
    def has_skipped_most(self) -> bool:
        return 2 * self.skipped_count > self.trial_count

    @property
    def is_payable(self) -> bool:
        """Whether the participant did work that Prolific expects to be paid."""
        return self.is_complete and not self.has_skipped_most and self.rejection_reason is None

    @property
    def is_approval_recommended(self) -> bool:
        return self.recommendation.action == Action.APPROVE

    @property
    def failed_checks(self) -> int | None:
        return self.participant.quality.get("failed_checks") if self.participant else None

    @property
    def duration_seconds(self) -> float | None:
        return self.submission.duration_seconds if self.submission else None

    @property
    def duration_minutes(self) -> float | None:
        seconds = self.duration_seconds
        return None if seconds is None else seconds / 60


def match_submissions_to_participants(
    submissions: list[Submission], participants: list[Participant]
) -> dict[int, Participant]:
    """Return the participants by the primary key of their submission.

    A participant matches one submission only: the one whose ID was in their link, or else their latest.
    """
    submissions_by_identifier = defaultdict(list)
    for submission in submissions:
        submissions_by_identifier[submission.participant_id].append(submission)
    participants_by_submission = {}
    for participant in participants:
        if candidates := submissions_by_identifier.get(participant.identifier):
            best_match = max(candidates, key=lambda row: (row.prolific_id == participant.submission_id, row.pk))
            participants_by_submission[best_match.pk] = participant
    return participants_by_submission


def reconcile_submissions(study: Study) -> list[ReconciledSubmission]:
    """Return a row for each submission as of the last sync, and for each consenting participant without one.

    Mismatches come first, and then the rows are in the order of `Action`.
    """
    submissions = list(Submission.objects.filter(recruitment__study=study).order_by("pk"))
    participants = list(study.participants.order_by("pk"))
    rows = _build_rows(study, submissions, participants)
    items_by_submission = _group_confirmed_items(study)
    durations = _compute_duration_statistics(submissions)
    participant_identifiers = {participant.identifier for participant in participants}
    synced = Recruitment.objects.filter(study=study).values_list("synced", flat=True).first()
    paid_submission_ids = _group_paid_submissions(submissions, items_by_submission)
    pending_submission_ids = _group_pending_submissions(submissions)
    for row in rows:
        if row.submission:
            row.has_pending_sibling = bool(pending_submission_ids[row.submission.participant_id] - {row.submission.pk})
            row.has_paid_sibling = bool(paid_submission_ids[row.submission.participant_id] - {row.submission.pk})
            items = items_by_submission[row.submission.pk]
            row.open_item = next((item for item in items if item.state in OrderItem.OPEN_STATES), None)
            done_items = [item for item in items if item.state == OrderItem.State.DONE]
            row.bonus_cents = sum(item.order.terms.get("each", 0) for item in done_items)
            row.rejection_reason = _find_rejection_reason(study, row, durations)
            is_duplicate = row.participant is None and row.submission.participant_id in participant_identifiers
            row.recommendation = _get_recommendation(study, row, row.submission, is_duplicate=is_duplicate)
        elif row.participant:
            row.recommendation = _get_recommendation_without_submission(row.participant, synced)
    actions = list(Action)
    return sorted(rows, key=lambda row: (not row.recommendation.is_mismatch, actions.index(row.recommendation.action)))


def describe_underpayment(recruitment: Recruitment) -> str:
    """Return a warning if Prolific reports underpayment or, until it gives a verdict, if the median implies it."""
    if recruitment.is_underpaying is False or not recruitment.status:
        return ""
    durations = _get_submitted_durations(recruitment.submissions.all())
    median_seconds = round(median(durations)) if durations else 0
    deficit = compute_minimum_reward(median_seconds, recruitment.currency) - recruitment.reward
    if deficit <= 0 and not recruitment.is_underpaying:
        return ""
    sentences = ["Prolific reports that this study is underpaying."] if recruitment.is_underpaying else []
    if deficit > 0:
        hourly_rate = recruitment.format_amount(compute_hourly_rate(recruitment.reward, median_seconds))
        sentences.append(
            f"The median rater took {median_seconds / 60:.1f} min, so the reward is {hourly_rate} an hour, "
            f"{recruitment.format_amount(deficit)} each under Prolific's minimum."
        )
    sentences.append(
        "Prolific asks for an adjustment payment to everyone who completed the study, which is made on its "
        "submissions page there. A bonus may not count as one."
    )
    return " ".join(sentences)


def describe_releasable_places(study: Study) -> str:
    """Return a sentence about the places that a review would free at no cost, or "" if there are none."""
    releasable_count = sum(
        row.recommendation.action in (Action.REJECT, Action.REQUEST_RETURN) or row.submission.return_requested
        for row in reconcile_submissions(study)
        if row.submission and row.submission.status == Submission.AWAITING
    )
    if not releasable_count:
        return ""
    return (
        f"{format_count(releasable_count, 'submission')} may yet be rejected or returned, which frees a place at no "
        "cost. Review first, so as not to buy a spare place."
    )


def _group_paid_submissions(
    submissions: list[Submission], items_by_submission: defaultdict[int, list[OrderItem]]
) -> defaultdict[str, set[int]]:
    """Return the primary keys of the submissions that are paid or being approved, by participant ID."""
    submission_ids = defaultdict(set)
    for submission in submissions:
        is_being_approved = any(
            item.order.kind == Order.Kind.APPROVE and item.state in OrderItem.OPEN_STATES
            for item in items_by_submission[submission.pk]
        )
        if submission.participant_id and (is_being_approved or submission.status in Submission.PAID_STATUSES):
            submission_ids[submission.participant_id].add(submission.pk)
    return submission_ids


def _group_pending_submissions(submissions: list[Submission]) -> defaultdict[str, set[int]]:
    """Return the primary keys of the submissions that Prolific may yet pay by itself, by participant ID."""
    pending_statuses = (*Submission.IN_PROGRESS_STATUSES, Submission.AWAITING)
    submission_ids = defaultdict(set)
    for submission in submissions:
        if submission.participant_id and submission.status in pending_statuses and not submission.return_requested:
            submission_ids[submission.participant_id].add(submission.pk)
    return submission_ids


def _build_rows(
    study: Study, submissions: list[Submission], participants: list[Participant]
) -> list[ReconciledSubmission]:
    """Return the rows with only their submission, participant and trial counts set."""
    participants_by_submission = match_submissions_to_participants(submissions, participants)
    rows = [
        ReconciledSubmission(submission, participants_by_submission.get(submission.pk)) for submission in submissions
    ]
    submitter_identifiers = {submission.participant_id for submission in submissions}
    rows += [
        ReconciledSubmission(None, participant)
        for participant in participants
        if participant.consented and participant.identifier not in submitter_identifiers
    ]
    # `revision` is null until a trial is answered or skipped.
    counts = study.trials.values_list("participant").annotate(
        answered_count=Count("revision", filter=Q(skip="")),
        skipped_count=Count("revision", filter=~Q(skip="")),
        trial_count=Count("pk"),
    )
    counts_by_participant = {pk: trial_counts for pk, *trial_counts in counts}
    for row in rows:
        if row.participant and row.participant.pk in counts_by_participant:
            row.answered_count, row.skipped_count, row.trial_count = counts_by_participant[row.participant.pk]
    return rows


def _group_confirmed_items(study: Study) -> defaultdict[int, list[OrderItem]]:
    items = OrderItem.objects.filter(order__study=study).exclude(state=OrderItem.State.PROPOSED)
    items_by_submission = defaultdict(list)
    for item in items.select_related("order"):
        items_by_submission[item.submission_id].append(item)
    return items_by_submission


def _get_submitted_durations(submissions: Iterable[Submission]) -> list[float]:
    """Return the durations, in seconds, of the submissions that were completed on Prolific."""
    submitted_statuses = (Submission.AWAITING, Submission.REJECTED, *Submission.PAID_STATUSES)
    durations = [submission.duration_seconds for submission in submissions if submission.status in submitted_statuses]
    return [seconds for seconds in durations if seconds is not None]


def _compute_duration_statistics(submissions: list[Submission]) -> DurationStatistics:
    """With fewer than two durations the SD is infinite, so that no submission counts as too fast."""
    durations = _get_submitted_durations(submissions)
    if len(durations) < 2:
        return DurationStatistics(0, math.inf)
    return DurationStatistics(mean(durations), stdev(durations))


def _find_rejection_reason(
    study: Study, row: ReconciledSubmission, durations: DurationStatistics
) -> RejectionReason | None:
    """Quality flags and disagreement with other raters never justify a rejection."""
    if (row.failed_checks or 0) >= FAILED_CHECKS_TO_REJECT:
        return RejectionReason(
            RejectionCategory.FAILED_CHECK,
            f"you failed {row.failed_checks} of its {study.attention_checks} attention checks, "
            "each of which said in the question which answer to choose",
        )
    seconds = row.duration_seconds
    min_seconds = durations.mean_seconds - REJECTION_SD_THRESHOLD * durations.sd_seconds
    if row.is_complete and seconds is not None and seconds < min_seconds:
        return RejectionReason(
            RejectionCategory.TOO_QUICKLY,
            f"you took {seconds:.0f} seconds, which is over three standard deviations below "
            f"the mean of {durations.mean_seconds:.0f} seconds",
        )
    return None


def _get_recommendation_without_submission(participant: Participant, synced: datetime | None) -> Recommendation:
    if synced is None or participant.created >= synced:
        return Recommendation(Action.WAIT, "Arrived after the last sync.")
    if participant.inclusion == Participant.Inclusion.EXCLUDED:
        return Recommendation(Action.NONE, "Not on Prolific, and excluded.")
    reason = "Prolific lists no submission by this rater. Exclude them unless you know why."
    return Recommendation(Action.INVESTIGATE, reason, is_mismatch=True)


def _get_recommendation(
    study: Study, row: ReconciledSubmission, submission: Submission, *, is_duplicate: bool
) -> Recommendation:
    """`is_duplicate` means that the participant's answers are matched to another of their submissions."""
    status = submission.status
    if row.open_item:
        if row.open_item.state == OrderItem.State.UNKNOWN:
            reason = "A bonus may or may not have been paid. Record its outcome."
            return Recommendation(Action.INVESTIGATE, reason, is_mismatch=True)
        return Recommendation(Action.WAIT, f"“{row.open_item.order.get_kind_display()}” is in progress.")
    if submission.is_withdrawn:
        if status == Submission.AWAITING:
            return Recommendation(Action.INVESTIGATE, "Withdrew before review, so can be paid only on Prolific.")
        return Recommendation(Action.NONE, "Withdrew.")
    if status in Submission.IN_PROGRESS_STATUSES:
        return Recommendation(Action.WAIT, "Has finished here, but not yet on Prolific." if row.is_complete else "")
    if row.has_paid_sibling and status in (Submission.AWAITING, Submission.TIMED_OUT, Submission.RETURNED):
        if status == Submission.AWAITING and not submission.return_requested:
            reason = "This participant has been paid for another of their submissions."
            return Recommendation(Action.INVESTIGATE, reason, is_mismatch=True)
        return NO_ACTION
    if row.has_pending_sibling and status == Submission.TIMED_OUT:
        return Recommendation(Action.WAIT, "This participant has another submission, which needs no extra place.")
    if status == Submission.AWAITING:
        if is_duplicate:
            reason = "This participant's answers belong to another of their submissions."
            return Recommendation(Action.INVESTIGATE, reason, is_mismatch=True)
        return _get_review_recommendation(study, row, submission)
    return _get_ended_recommendation(row, submission)


def _get_review_recommendation(study: Study, row: ReconciledSubmission, submission: Submission) -> Recommendation:
    """Return the recommendation for a submission that is awaiting review."""
    participant = row.participant
    if submission.return_requested:
        return Recommendation(Action.WAIT, "Unless they return it, Prolific approves it after 21 days.")
    if participant is None:
        return Recommendation(Action.REQUEST_RETURN, "Submitted, but never started here.", is_mismatch=True)
    if participant.progress == Participant.Progress.DECLINED:
        has_wrong_code = submission.code != study.no_consent_code
        return Recommendation(Action.REQUEST_RETURN, "Did not consent.", is_mismatch=has_wrong_code)
    if not row.is_complete:
        return Recommendation(Action.REQUEST_RETURN, "Submitted with answers missing.", is_mismatch=True)

    mismatches = _describe_mismatches(study, participant, submission)
    skip_sentences = [f"Skipped {row.skipped_count} of {row.trial_count} faces."] if row.skipped_count else []
    if row.rejection_reason is None and row.has_skipped_most:
        action = Action.INVESTIGATE
        sentences = [*skip_sentences, "Approve if the images failed to load, or else request a return.", *mismatches]
    elif row.rejection_reason is None:
        action = Action.APPROVE
        sentences = [*skip_sentences, *mismatches]
        if participant.inclusion == Participant.Inclusion.EXCLUDED:
            sentences.append("Excluded here, which is no reason to withhold pay.")
    elif row.rejection_reason.category == RejectionCategory.FAILED_CHECK:
        action = Action.REJECT
        sentences = [f"Failed {row.failed_checks} checks. You may request a return instead.", *mismatches]
    else:
        action = Action.INVESTIGATE
        sentences = ["So fast that Prolific allows a rejection.", *mismatches]
    return Recommendation(action, " ".join(sentences), is_mismatch=bool(mismatches))


def _describe_mismatches(study: Study, participant: Participant, submission: Submission) -> list[str]:
    """Return a sentence for each disagreement between a submission and a participant who answered every trial."""
    mismatches = []
    if submission.code.strip().upper() != study.get_completion_code(participant).upper():
        mismatches.append("The completion code is wrong or missing, but they reached the last face.")
    if participant.progress != Participant.Progress.FINISHED and participant.inclusion == Participant.Inclusion.PENDING:
        mismatches.append("Left before the last page, so the answers count only if you include them.")
    if participant.submission_id not in ("", submission.prolific_id):
        mismatches.append("Their link had another submission ID.")
    return mismatches


def _get_ended_recommendation(row: ReconciledSubmission, submission: Submission) -> Recommendation:
    """Return the recommendation for a submission that is neither in progress nor awaiting review."""
    status = submission.status
    is_payable = row.is_payable
    if status in Submission.PAID_STATUSES:
        if not row.is_complete:
            return Recommendation(Action.NONE, "Paid, though answers are missing.", is_mismatch=True)
    elif status == Submission.REJECTED:
        if is_payable:
            reason = "Rejected, though neither rejection criterion is met."
            return Recommendation(Action.INVESTIGATE, reason, is_mismatch=True)
    elif status == Submission.TIMED_OUT:
        if is_payable and not submission.return_requested:
            reason = "Timed out, but answered everything. Approving costs an extra place."
            return Recommendation(Action.APPROVE, reason, is_mismatch=True)
    elif status == Submission.RETURNED:
        if is_payable and not submission.return_requested:
            reason = "Returned after answering everything. Ask them whether they meant to."
            return Recommendation(Action.INVESTIGATE, reason, is_mismatch=True)
    elif status != Submission.SCREENED_OUT:
        return Recommendation(Action.INVESTIGATE, "Prolific reports an unrecognised status.", is_mismatch=True)
    return NO_ACTION
