"""The local copy of a study's state on Prolific, and the orders that change that state."""

from collections import Counter
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotation.models import Study
from annotation.prolific.client import STABLE_STUDY_STATUSES
from annotation.prolific.money import format_money
from faceaudit.jobs.models import Job
from faceaudit.projects.models import ProjectOwned


class Recruitment(models.Model):
    """A study's state on Prolific as of the last sync. Amounts are in cents."""

    # Prolific's study statuses.
    DRAFT = "UNPUBLISHED"
    SCHEDULED = "SCHEDULED"
    PUBLISHING = "PUBLISHING"
    ACTIVE = "ACTIVE"
    PAUSED = "PAUSED"
    AWAITING = "AWAITING REVIEW"
    COMPLETED = "COMPLETED"

    # With any other status, including an undocumented one, Prolific may send participants without further action.
    IDLE_STATUSES = ("", DRAFT, PAUSED, AWAITING, COMPLETED)

    study = models.OneToOneField(Study, models.CASCADE, related_name="recruitment")
    # Empty until the study's details have been fetched once.
    status = models.CharField(max_length=30, blank=True)
    workspace = models.CharField(max_length=64, blank=True)
    currency = models.CharField(max_length=10, blank=True)
    link = models.TextField(blank=True)
    places = models.PositiveIntegerField(default=0)
    minutes = models.PositiveIntegerField(default=0)
    reward = models.PositiveIntegerField(default=0)
    # The cost of all places, including fees and VAT.
    cost = models.PositiveBigIntegerField(default=0)
    # The limit up to which an order may raise `cost`.
    budget = models.PositiveBigIntegerField(default=0)
    # The start time of the latest sync whose result was stored.
    synced = models.DateTimeField(null=True, blank=True)
    # The error message of the latest sync. Empty if it succeeded.
    problem = models.TextField(blank=True)
    next_sync = models.DateTimeField(default=timezone.now)
    # One job row is reused for every sync. Otherwise syncs would flood the job list.
    job = models.OneToOneField(Job, models.SET_NULL, null=True, blank=True, related_name="recruitment")
    # Prolific's verdict on the pay at the median duration. Null if it has given none.
    is_underpaying = models.BooleanField(null=True, blank=True)
    # True for a quota or representative study, whose links may carry the ID of a child study.
    has_child_studies = models.BooleanField(default=False)
    # The limit on simultaneous raters. Null for no limit.
    max_concurrent = models.PositiveIntegerField(null=True, blank=True)
    unread_message_count = models.PositiveIntegerField(default=0)
    excludes_earlier_raters = models.BooleanField(default=True)
    # Keyed hashes of the blocklist entries that were added to exclude earlier raters. A researcher set the others.
    exclusion_digests = models.JSONField(default=list, blank=True)
    # The result of `snapshot_design` when the draft's places and time were last set from here.
    design = models.JSONField(default=dict, blank=True)
    # {"id": ..., "url": ...} for each test study of the draft, oldest first.
    test_studies = models.JSONField(default=list, blank=True)
    # True if the study last closed because every slot was finished, and not because a researcher closed it.
    closed_as_complete = models.BooleanField(default=False)
    # When recruiting was paused because no more raters were needed. Only such a pause ends automatically.
    auto_paused = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.study} on Prolific"

    @property
    def status_label(self) -> str:
        if self.status == self.DRAFT:
            return "Draft"
        return self.status.capitalize() or "Not synced yet"

    @property
    def is_unpublished(self) -> bool:
        return self.status in (self.DRAFT, self.SCHEDULED)

    @property
    def has_stable_status(self) -> bool:
        return self.status in STABLE_STUDY_STATUSES

    @property
    def open_places(self) -> int:
        occupied_count = self.submissions.filter(status__in=Submission.PLACE_HOLDING_STATUSES).count()
        return max(0, self.places - occupied_count)

    def format_amount(self, cents: int) -> str:
        return format_money(cents, self.currency)


class Submission(models.Model):
    """A submission on Prolific as of the last sync."""

    # Prolific's submission statuses.
    RESERVED = "RESERVED"
    ACTIVE = "ACTIVE"
    AWAITING = "AWAITING REVIEW"
    APPROVED = "APPROVED"
    PARTIALLY_APPROVED = "PARTIALLY APPROVED"
    RETURNED = "RETURNED"
    TIMED_OUT = "TIMED-OUT"
    REJECTED = "REJECTED"
    SCREENED_OUT = "SCREENED OUT"

    IN_PROGRESS_STATUSES = (RESERVED, ACTIVE)
    PAID_STATUSES = (APPROVED, PARTIALLY_APPROVED)
    # No payment is due for a submission with one of these.
    SETTLED_STATUSES = (*PAID_STATUSES, REJECTED, RETURNED, SCREENED_OUT)
    # A submission with one of these occupies a place on Prolific.
    PLACE_HOLDING_STATUSES = (*IN_PROGRESS_STATUSES, AWAITING, *PAID_STATUSES)
    # The field values after a withdrawal. `status` is kept, because places are counted by it.
    ERASED_VALUES: dict[str, Any] = {
        "prolific_id": "",
        "participant_id": "",
        "code": "",
        "started": None,
        "completed": None,
    }

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="submissions", db_index=False)
    # A keyed hash of `prolific_id`. It still identifies the row after a withdrawal has erased that field.
    digest = models.CharField(max_length=64)
    prolific_id = models.CharField(max_length=64, blank=True, db_index=True)
    participant_id = models.CharField(max_length=64, blank=True)
    status = models.CharField(max_length=30)
    started = models.DateTimeField(null=True, blank=True)
    completed = models.DateTimeField(null=True, blank=True)
    code = models.TextField(blank=True)
    return_requested = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["recruitment", "digest"], name="submission_once")]

    def __str__(self) -> str:
        return self.participant_id or "Withdrawn"

    @property
    def is_withdrawn(self) -> bool:
        return not self.prolific_id

    @property
    def duration_seconds(self) -> float | None:
        if self.started is None or self.completed is None:
            return None
        return (self.completed - self.started).total_seconds()


class Order(ProjectOwned):
    """An operation on Prolific: proposed, confirmed once, and executed by a job. Confirmed orders form the log."""

    project_lookup = "study__image_set__project"

    class Kind(models.TextChoices):
        DRAFT = "draft", "Create the draft"
        DISCARD = "discard", "Discard the draft"
        PUBLISH = "publish", "Publish"
        RECRUIT = "recruit", "Recruit again"
        STOP = "stop", "Stop"
        APPROVE = "approve", "Approve"
        RETURN = "return", "Request a return"
        REJECT = "reject", "Reject"
        BONUS = "bonus", "Pay the bonus"
        # A log entry for an operation that needs no confirmation, because it is free and reversible.
        NOTE = "note", "Note"

    class State(models.TextChoices):
        PROPOSED = "proposed"
        RUNNING = "running"
        ENDED = "ended"

    class Outcome(models.TextChoices):
        """Derived from the states of the order and its items, and not stored. The API returns the label."""

        PROPOSED = "proposed", "Proposed"
        RUNNING = "running", "Running"
        SENT = "sent", "Sent"
        DONE = "done", "Done"
        PARTLY_FAILED = "partly_failed", "Partly failed"
        FAILED = "failed", "Failed"
        UNKNOWN = "unknown", "Outcome unknown"

    # The kinds that have an `OrderItem` for each submission. The others apply to the study as a whole.
    SUBMISSION_KINDS = (Kind.APPROVE, Kind.RETURN, Kind.REJECT, Kind.BONUS)

    study = models.ForeignKey(Study, models.CASCADE, related_name="orders")
    kind = models.CharField(max_length=10, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.PROPOSED)
    # The text of the confirmation page, with `figures` as [label, value] pairs. It contains no participant IDs.
    summary = models.TextField()
    figures = models.JSONField(default=list)
    caution = models.TextField(blank=True)
    # The job's parameters, by kind. They contain no participant IDs either.
    terms = models.JSONField(default=dict)
    # The user who confirmed the order. Null for an automatic operation.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    confirmed = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)
    job = models.OneToOneField(Job, models.SET_NULL, null=True, blank=True, related_name="order")

    def __str__(self) -> str:
        return self.summary

    def get_absolute_url(self) -> str:
        return f"{reverse('prolific_order', args=[self.study_id])}?id={self.pk}"

    @classmethod
    def create_note(cls, study: Study, summary: str, user: Any) -> Order:
        """Log an operation that has already been executed. `user` is None for an automatic one."""
        return cls.objects.create(
            study=study,
            kind=cls.Kind.NOTE,
            state=cls.State.ENDED,
            summary=summary,
            user=user,
            confirmed=timezone.now(),
        )

    def get_outcome(self) -> Outcome:
        if self.state == self.State.PROPOSED:
            return self.Outcome.PROPOSED
        if self.state == self.State.RUNNING:
            return self.Outcome.RUNNING
        state_counts = Counter(item.state for item in self.items.all())
        if not state_counts:
            return self.Outcome.FAILED if self.error else self.Outcome.DONE
        if state_counts[OrderItem.State.UNKNOWN]:
            return self.Outcome.UNKNOWN
        if state_counts[OrderItem.State.FAILED] == state_counts.total():
            return self.Outcome.FAILED
        if state_counts[OrderItem.State.FAILED]:
            return self.Outcome.PARTLY_FAILED
        if state_counts[OrderItem.State.SENT]:
            return self.Outcome.SENT
        return self.Outcome.DONE

    @property
    def outcome(self) -> str:
        """The label of `get_outcome()`, for display."""
        return self.get_outcome().label


class OrderItem(models.Model):
    """The part of an order that applies to one submission."""

    class State(models.TextChoices):
        PROPOSED = "proposed"
        WAITING = "waiting"
        # Committed before the request is sent, so that a crash cannot hide the attempt.
        SENT = "sent"
        DONE = "done"
        FAILED = "failed"
        UNKNOWN = "unknown", "Outcome unknown"

    # A submission has at most one item in these states.
    OPEN_STATES = (State.WAITING, State.SENT, State.UNKNOWN)

    order = models.ForeignKey(Order, models.CASCADE, related_name="items")
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="items")
    state = models.CharField(max_length=10, choices=State, default=State.PROPOSED)
    # The submission's status when the order was proposed.
    status = models.CharField(max_length=30)
    # Whether a return had been requested when the order was proposed.
    return_requested = models.BooleanField(default=False)
    # The message to the participant, for a return request or a rejection.
    message = models.TextField(blank=True)
    # Prolific's rejection category.
    category = models.CharField(max_length=30, blank=True)
    # Prolific's ID of the bulk bonus that includes this item.
    batch = models.CharField(max_length=64, blank=True)
    sent = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["submission"],
                condition=models.Q(state__in=["waiting", "sent", "unknown"]),
                name="one_open_item_per_submission",
            )
        ]

    def __str__(self) -> str:
        return f"{self.submission}: {self.state}"

    @property
    def is_applied_on_prolific(self) -> bool:
        """Whether the synced submission reflects this item. Never true of a bonus: the submission list omits those."""
        submission = self.submission
        match self.order.kind:
            case Order.Kind.APPROVE:
                return submission.status in Submission.PAID_STATUSES
            case Order.Kind.REJECT:
                return submission.status == Submission.REJECTED
            case Order.Kind.RETURN:
                return submission.status == Submission.RETURNED or submission.return_requested
            case _:
                return False


class Webhook(models.Model):
    """The secret with which Prolific signs a workspace's webhook events."""

    workspace = models.CharField(max_length=64, unique=True)
    secret = models.TextField()
    last_event = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Webhook of workspace {self.workspace}"
