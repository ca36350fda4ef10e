"""A study, its consent texts and its pool of images."""

import hashlib
import re
from typing import TYPE_CHECKING

from django.core.exceptions import ValidationError
from django.db import models
from django.urls import reverse

from annotation import default_texts
from annotation.languages import LANGUAGE_NAMES
from annotation.models.sources import RatingSource, build_range_validators
from faceaudit.images.models import Image
from faceaudit.jobs.models import Job

if TYPE_CHECKING:
    from annotation.models.participants import Participant

COMPLETION_CODE_FIELDS = ["completion_code", "no_consent_code", "failed_checks_code"]
# The minimum for which Prolific allows a submission to be rejected.
FAILED_CHECKS_TO_REJECT = 2


class Study(RatingSource):
    """A rating source whose ratings are collected through the rater's page."""

    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    class Design(models.TextChoices):
        PER_FACE = "per_face", "All questions for each face"
        BLOCKED = "blocked", "One question at a time, in blocks of random order"
        BETWEEN = "between", "One question for each rater"

    slug = models.SlugField("short name", unique=True, help_text="Part of the link that raters see.")
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    consent = models.TextField(
        help_text="As your ethics board approved it. Prolific asks that it name any sensitive data (race), "
        "and say how answers are used, kept, shared and withdrawn."
    )
    instructions = models.TextField(default=default_texts.INSTRUCTIONS)
    debrief = models.TextField(default=default_texts.DEBRIEF, blank=True)
    language = models.CharField(
        max_length=10,
        default="en",
        choices=LANGUAGE_NAMES,
        help_text="Of the pages that raters see. The translations are model-made: have a speaker check them under "
        "Wording. Write the title and the consent text in this language.",
    )
    # The researcher's rewordings of the rater's page, by text key.
    texts = models.JSONField(default=dict, blank=True)
    design = models.CharField(
        max_length=10,
        choices=Design,
        default=Design.PER_FACE,
        help_text="With one question for each rater, every question gets its own raters per image.",
    )
    exposure_ms = models.PositiveIntegerField(
        "exposure time (ms)",
        null=True,
        blank=True,
        validators=build_range_validators(50, 60_000),
        help_text="Each face is hidden after this many milliseconds. Leave it empty for no limit.",
    )
    early_stopping = models.BooleanField(
        "Stop rating an image once its labels are decided",
        default=False,
        help_text="For a study with only choice questions. Raters per image becomes a maximum.",
    )
    raters_per_image = models.PositiveSmallIntegerField(
        default=6,
        validators=build_range_validators(1, 1000),
        help_text="With 3 or 6 the rule is exactly 2/3. With 4 or 5 it is stricter: 3 of 4, or 4 of 5.",
    )
    images_per_rater = models.PositiveSmallIntegerField(default=30, validators=build_range_validators(1, 1000))
    attention_checks = models.PositiveSmallIntegerField(
        default=0,
        help_text="Questions that say which answer to give. Failing two (or the only one) excludes a rater's answers, "
        "and their images are reassigned; they still get the completion code.",
    )
    repeated_faces = models.PositiveSmallIntegerField(
        default=0, help_text="Faces shown twice, to measure a rater's consistency. Only the first rating counts."
    )
    balance_by = models.CharField(
        max_length=255, blank=True, help_text="Each rater's images are sampled proportionally from each group."
    )
    ask_about_raters = models.BooleanField(
        "Ask raters their own age, gender and race",
        default=False,
        help_text="At the end, and optional for them. Your consent text must mention it.",
    )
    completion_code = models.CharField(
        max_length=100, blank=True, help_text="From your study on Prolific. Leave it empty to use a direct link."
    )
    no_consent_code = models.CharField(
        "no-consent code", max_length=100, blank=True, help_text="Prolific's code for people who decline."
    )
    failed_checks_code = models.CharField(
        "failed-checks code",
        max_length=100,
        blank=True,
        help_text="Prolific's code for people who fail the attention checks. Defaults to the completion code.",
    )
    signed_links = models.BooleanField(
        "Admit only links that Prolific has signed",
        default=False,
        help_text="For a study that has Prolific's secure external URL turned on.",
    )
    prolific_study_id = models.CharField(
        "Prolific study ID", max_length=64, blank=True, help_text="If given, links from other studies are refused."
    )
    # The longest side of the images that raters see, in pixels. It never changes after creation.
    image_side = models.PositiveSmallIntegerField(default=768)
    # The image set's `changed` when the pool was last built.
    set_changed = models.DateTimeField(null=True, blank=True)
    job = models.OneToOneField(Job, models.SET_NULL, null=True, blank=True, related_name="study")

    class Meta:
        verbose_name_plural = "studies"

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.pk])

    def clean(self) -> None:
        super().clean()
        for field_name in COMPLETION_CODE_FIELDS:
            # Researchers often paste the whole completion URL, whose `cc` parameter is the code.
            code = getattr(self, field_name).rpartition("cc=")[2].strip()
            if not re.fullmatch(r"[\w-]*", code):
                raise ValidationError({field_name: "Give the code alone, such as C1AB2CD3."})
            setattr(self, field_name, code)

    @property
    def seed(self) -> str:
        """The random seed for assignment. A simulation uses the original study's, so that it is reproducible."""
        return (self.rehearsal_of or self).slug

    @property
    def page_path(self) -> str:
        """The URL path of the rater's page, without a recruitment platform's parameters."""
        return reverse("rater:page", args=[self.slug])

    @property
    def consent_version(self) -> str:
        return hashlib.sha256(self.consent.encode()).hexdigest()[:16]

    @property
    def slot_question_keys(self) -> list[str]:
        """The values of `StudyImage.question_key`: every question's key in a between-raters design, else only ""."""
        return [question["key"] for question in self.questions] if self.design == self.Design.BETWEEN else [""]

    @property
    def trials_per_rater(self) -> int:
        """The number of presentations of an image to one rater, including repeats."""
        block_count = len(self.questions) if self.design == self.Design.BLOCKED else 1
        return block_count * (self.images_per_rater + self.repeated_faces)

    @property
    def answers_per_rater(self) -> int:
        """The number of answers that one rater gives, including attention checks."""
        questions_per_trial = len(self.questions) if self.design == self.Design.PER_FACE else 1
        return self.trials_per_rater * questions_per_trial + self.attention_checks

    def has_too_many_failed_checks(self, failed_count: int) -> bool:
        """Return whether `failed_count` excludes a participant. In a study with one check, one failure does."""
        return failed_count >= max(1, min(FAILED_CHECKS_TO_REJECT, self.attention_checks))

    def get_completion_code(self, participant: Participant) -> str:
        """Return the code of a finished `participant`, which depends on their inclusion and attention checks."""
        if participant.inclusion == participant.Inclusion.INCLUDED:
            return self.completion_code
        if self.failed_checks_code and self.has_too_many_failed_checks(participant.quality.get("failed_checks", 0)):
            return self.failed_checks_code
        return self.completion_code


class Consent(models.Model):
    """One version of a study's consent text."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="consents")
    version = models.CharField(max_length=16)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="one_text_per_version")]

    def __str__(self) -> str:
        return self.version


class StudyImage(models.Model):
    """An image in a study's pool, with its assignment state. A between-raters design has a row per question."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="pool", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    # The question that the slots are for. Empty if each slot is for every question.
    question_key = models.CharField(max_length=255, blank=True)
    # The number of slots that are not open: those that participants hold, plus `waived`.
    held = models.PositiveIntegerField(default=0)
    # The number of slots that early stopping does not need, given the answers so far.
    waived = models.PositiveIntegerField(default=0)
    # The index of the image's group under `Study.balance_by`.
    stratum = models.PositiveIntegerField(default=0)
    # A random sort key that breaks ties between images with equal `held` and `stratum`.
    lot = models.BigIntegerField(default=0)
    # Removed by a researcher, so it needs no more ratings.
    removed = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "image", "question_key"], name="image_once_per_block")]
        indexes = [
            models.Index(
                fields=["study", "question_key", "removed", "held", "stratum", "lot"], name="least_held_in_block"
            )
        ]

    def __str__(self) -> str:
        return f"Image {self.image_id}, held by {self.held}"
