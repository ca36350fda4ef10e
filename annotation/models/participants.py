"""Participants, their trials, and the decisions about them and about images."""

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotation.models.sources import REMOVED_ACTION, RatingSource
from annotation.models.studies import Consent
from faceaudit.images.models import Image, ImageSet
from faceaudit.projects.models import ProjectOwned


class Participant(ProjectOwned):
    """A rater within one source. Progress, inclusion and payment are independent states."""

    project_lookup = "source__image_set__project"

    class Progress(models.TextChoices):
        DECLINED = "declined"
        RATING = "rating"
        ABANDONED = "abandoned"
        RETURNED = "returned"
        FINISHED = "finished"

    class Inclusion(models.TextChoices):
        PENDING = "pending", "Once finished"
        INCLUDED = "included"
        EXCLUDED = "excluded"

    class Payment(models.TextChoices):
        UNREVIEWED = "unreviewed", "Not reviewed"
        APPROVED = "approved"
        REJECTED = "rejected"

    class Entry(models.TextChoices):
        SIGNED = "signed", "came by a signed link"
        CONFIRMED = "confirmed", "confirmed by Prolific"
        UNCHECKED = "unchecked", "not yet checked with Prolific"
        UNKNOWN = "unknown", "unknown to Prolific"

    source = models.ForeignKey(RatingSource, models.CASCADE, related_name="participants", db_index=False)
    # The recruitment platform's ID, a random ID for a direct link, or the rater's name in an imported file.
    identifier = models.TextField()
    # Replaces `identifier` in exports.
    pseudonym = models.TextField()
    submission_id = models.CharField(max_length=64, blank=True)
    # The result of verifying the entry link. Empty if the platform cannot verify it.
    entry = models.CharField(max_length=10, choices=Entry, blank=True)
    progress = models.CharField(max_length=10, choices=Progress)
    inclusion = models.CharField(max_length=10, choices=Inclusion, default=Inclusion.PENDING)
    payment = models.CharField(max_length=10, choices=Payment, default=Payment.UNREVIEWED)
    consent = models.ForeignKey(Consent, models.RESTRICT, null=True, blank=True, related_name="+")
    consented = models.DateTimeField(null=True, blank=True)
    last_active = models.DateTimeField(default=timezone.now)
    finished = models.DateTimeField(null=True, blank=True)
    # The fields of `rater.quality.Quality`, computed when the participant finishes.
    quality = models.JSONField(default=dict, blank=True)
    # True for the participants of release 0.1.0, whose page did not ask the attention check of a skipped face.
    skips_waive_checks = models.BooleanField(default=False)
    # The answers to DEMOGRAPHIC_QUESTIONS.
    about = models.JSONField(default=dict, blank=True)
    # From the recruitment platform's demographic export.
    demographics = models.JSONField(default=dict, blank=True)
    # {column name: text} from an imported file's columns about raters.
    attributes = models.JSONField(default=dict, blank=True)

    class Meta:
        verbose_name = "rater"
        constraints = [models.UniqueConstraint(fields=["source", "identifier"], name="one_go_per_person")]

    def __str__(self) -> str:
        return self.pseudonym

    def get_absolute_url(self) -> str:
        return reverse("rater", args=[self.pk])

    @property
    def flags(self) -> list[str]:
        """The quality flags, plus one if the entry link is unverified. For display."""
        flags = list(self.quality.get("flags", []))
        if self.entry in (self.Entry.UNCHECKED, self.Entry.UNKNOWN):
            flags.append(self.get_entry_display())
        return flags


class Withdrawal(models.Model):
    """A tombstone for a withdrawn participant, which prevents a sync or their entry link from recreating them."""

    source = models.ForeignKey(RatingSource, models.CASCADE, related_name="withdrawals", db_index=False)
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "digest"], name="withdrawn_once")]

    def __str__(self) -> str:
        return f"Withdrawal {self.pk}"


class Trial(models.Model):
    """One presentation of one image to a participant, with their answers."""

    class Skip(models.TextChoices):
        NOT_LOADED = "not_loaded", "The image did not load"
        NO_FACE = "no_face", "No single face here"

    source = models.ForeignKey(RatingSource, models.CASCADE, related_name="trials")
    participant = models.ForeignKey(
        Participant, models.CASCADE, null=True, blank=True, related_name="trials", db_index=False
    )
    image = models.ForeignKey(Image, models.RESTRICT, related_name="+")
    position = models.PositiveIntegerField()
    # The only question that this trial asks. Empty if it asks every question.
    question_key = models.CharField(max_length=255, blank=True)
    # False for the repeat of an image, and for rows that an imported file marks as not included.
    counts = models.BooleanField(default=True)
    # The correct answer to this trial's attention check. Null if it has none.
    expected = models.PositiveSmallIntegerField(null=True, blank=True)
    answers = models.JSONField(default=dict, blank=True)
    skip = models.CharField(max_length=12, choices=Skip, blank=True)
    # The response time in milliseconds.
    ms = models.PositiveIntegerField(null=True, blank=True)
    # Set by the client, and higher for each later answer. Null until the trial is answered.
    revision = models.BigIntegerField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["participant", "position"], name="one_trial_per_position")]

    def __str__(self) -> str:
        return f"Trial {self.pk}"


class Decision(models.Model):
    """A log entry about an image or a participant. An image's latest entry determines whether it is removed."""

    REMOVED = REMOVED_ACTION
    RESTORED = "restored"
    WITHDREW = "withdrew"

    source = models.ForeignKey(RatingSource, models.CASCADE, related_name="decisions")
    image = models.ForeignKey(Image, models.RESTRICT, null=True, blank=True, related_name="+")
    participant = models.ForeignKey(Participant, models.CASCADE, null=True, blank=True, related_name="decisions")
    action = models.CharField(max_length=30)
    reason = models.TextField(blank=True)
    # Null for an automatic decision, and for one from an imported file.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.image or self.participant or 'A rater'}: {self.action}"


class RetainedDecision(models.Model):
    """A user's decision or a withdrawal in a rating source that was deleted, which later imports still inherit."""

    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="retained_decisions")
    # Null for a decision about a rater.
    image = models.ForeignKey(Image, models.CASCADE, null=True, blank=True, related_name="+")
    # The deleted source's primary key, and its `compute_digest` of the rater's identifier. Blank for an image.
    source_id = models.BigIntegerField()
    digest = models.CharField(max_length=64, blank=True)
    action = models.CharField(max_length=30)
    reason = models.TextField(blank=True)
    # The time of the original decision.
    created = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.image or 'A rater'}: {self.action}"
