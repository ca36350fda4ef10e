"""A source of ratings: a study, an imported file, or several of those pooled."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.crypto import salted_hmac

from annotation.agreement.rule import AgreementRule, parse_threshold, resolve_filter_key
from annotation.questions import Question, paper_questions
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.projects.models import ProjectOwned

# The `Decision.action` of an image's removal.
REMOVED_ACTION = "removed"


def validate_threshold(text: str) -> None:
    try:
        parse_threshold(text)
    except InputError as error:
        raise ValidationError(str(error)) from None


def build_range_validators(minimum: int, maximum: int) -> list[Any]:
    return [MinValueValidator(minimum), MaxValueValidator(maximum)]


class RatingSource(ProjectOwned):
    """Ratings of an image set, from a study, a file or other sources, with the agreement filter's settings."""

    project_lookup = "image_set__project"

    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="rating_sources")
    name = models.CharField(max_length=255)
    questions = models.JSONField(default=paper_questions)
    filter_question = models.CharField(
        max_length=255,
        blank=True,
        help_text="The key of the choice question on which raters must agree, or none. Default: race, if it is asked.",
    )
    threshold = models.CharField(
        "agreement needed",
        max_length=20,
        default="2/3",
        validators=[validate_threshold],
        help_text="The share of an image's answers that must agree on the filter question.",
    )
    min_answers = models.PositiveSmallIntegerField(
        "answers needed", default=3, validators=build_range_validators(1, 1000)
    )
    # The value map applied before votes are counted: {question key: {option code: replacement code}}.
    merges = models.JSONField(default=dict, blank=True)
    # The rules that derive groups from scales, as annotation/group_rules.py reads them.
    group_rules = models.JSONField(default=list, blank=True)
    simulated = models.BooleanField(default=False)
    # Incremented whenever the labels may have changed. A report of an earlier revision is out of date.
    revision = models.PositiveIntegerField(default=0)
    # For an import: the file's hash, the fingerprint of its parse options, and its names that matched no image.
    sha256 = models.CharField(max_length=64, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    unmatched = models.JSONField(default=list, blank=True)
    # For an import: the choices in the mapping editor. The next upload starts from them.
    mapping_choices = models.JSONField(default=dict, blank=True)
    # True until the last of an import's transactions commits. The source is not used before then.
    importing = models.BooleanField(default=False)
    # True if the imported file had no rater column, so that identifiers are row numbers, valid only in that file.
    raters_are_row_numbers = models.BooleanField(default=False)
    # The IDs of the rated images, if they were selected by score. Group comparisons within such a sample would have
    # selection bias, so a report uses it only for the group composition of the extremes.
    extremes = models.JSONField(null=True, blank=True)
    # For a simulation, the study that it copies. No report is generated automatically from a simulation.
    rehearsal_of = models.ForeignKey("Study", models.CASCADE, null=True, blank=True, related_name="rehearsals")
    # A pooled source has no participants or trials of its own: it reads those of its `members`.
    pooled = models.BooleanField(default=False)
    members = models.ManyToManyField("self", symmetrical=False, blank=True, related_name="pooled_sources")
    # For a pooled source: whether a name such as "R1" in two imported files is one person.
    match_rater_names = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.name} (simulated raters)" if self.simulated else self.name

    def get_absolute_url(self) -> str:
        if hasattr(self, "study"):
            return self.study.get_absolute_url()
        return f"{self.image_set.project.get_absolute_url()}?set={self.image_set_id}"

    def clean(self) -> None:
        try:
            resolve_filter_key(self.filter_question, self.question_list)
        except InputError as error:
            raise ValidationError(str(error)) from None

    @property
    def question_list(self) -> list[Question]:
        return [Question(**fields) for fields in self.questions]

    @property
    def asks_race(self) -> bool:
        return any(question["key"] == "race" for question in self.questions)

    @property
    def filter_key(self) -> str | None:
        """The key of the question that the agreement filter uses, or None if the filter only counts answers."""
        return resolve_filter_key(self.filter_question, self.question_list)

    @property
    def agreement_rule(self) -> AgreementRule:
        return AgreementRule(parse_threshold(self.threshold), self.min_answers)

    @property
    def complete(self) -> bool:
        """Whether the study is closed, the import has finished, or every member is complete."""
        if self.pooled:
            return all(member.complete for member in self.list_members())
        return self.study.state == self.study.State.CLOSED if hasattr(self, "study") else not self.importing

    def list_members(self) -> list[RatingSource]:
        """Return the sources that hold this source's trials, oldest first: itself, unless it is pooled."""
        return list(self.members.select_related("study").order_by("pk")) if self.pooled else [self]

    def get_image_paths(self) -> dict[int, str]:
        """Return {image ID: path} for the images that this source rates."""
        paths = dict(self.image_set.images.values_list("pk", "path"))
        return paths if self.extremes is None else {image_id: paths[image_id] for image_id in self.extremes}

    def get_removal_reasons(self) -> dict[str, str]:
        """Return {path: reason} for the images whose latest decision is a removal.

        A pooled source inherits the removals of its members, except where it has a decision of its own.
        """
        latest_by_path: dict[str, tuple[str, str]] = {}
        for member in self.list_members() if self.pooled else []:
            latest_by_path |= {path: (REMOVED_ACTION, reason) for path, reason in member.get_removal_reasons().items()}
        rows = self.decisions.filter(image__isnull=False).order_by("pk").values_list("image__path", "action", "reason")
        latest_by_path |= {path: (action, reason) for path, action, reason in rows}
        return {path: reason for path, (action, reason) in latest_by_path.items() if action == REMOVED_ACTION}

    def compute_digest(self, identifier: str) -> str:
        """Return an HMAC of `identifier`, salted per source and keyed by SECRET_KEY, which is not in the database."""
        return salted_hmac(f"source:{self.pk}", identifier, algorithm="sha256").hexdigest()

    def has_withdrawn(self, identifier: str) -> bool:
        return self.withdrawals.filter(digest=self.compute_digest(identifier)).exists()

    def increment_revision(self) -> None:
        """Increment `revision` in the database, also of the sources that pool this one. This instance is unchanged."""
        sources = RatingSource.objects.filter(models.Q(pk=self.pk) | models.Q(members=self.pk))
        sources.update(revision=models.F("revision") + 1)
