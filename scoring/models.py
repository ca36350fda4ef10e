from collections.abc import Sequence

from django.db import models

from faceaudit.images.models import ImageSet
from faceaudit.images.processing.cropping import SHARP_PADDING
from faceaudit.jobs.models import Job
from faceaudit.projects.models import Project, ProjectOwned, get_project_directory
from faceaudit.tables.models import ImageTable
from scoring.backends.base import DEFAULT_OUTCOME, Outcome, ScorerDescription, Task, Variant
from scoring.backends.options import ScoringOptions
from scoring.scorer_names import format_model_scorer_name, format_table_scorer_name


class Checkpoint(ProjectOwned):
    """One version of a model, as the user named or gave it."""

    class Kind(models.TextChoices):
        # StyleGAN discriminators, whose weights are stored as safetensors once they have been read.
        OFFICIAL = "official"
        CONTROL = "control"
        FILE = "file"
        # Models in Hugging Face's format, which stay in the hub's cache or in the user's directory.
        HUB = "hub"
        DIRECTORY = "directory"
        # Python functions: from the user's shell, or an installed entry point.
        FUNCTION = "function"
        PLUGIN = "plugin"

    project = models.ForeignKey(Project, models.CASCADE, related_name="checkpoints")
    name = models.TextField()
    kind = models.CharField(max_length=10, choices=Kind)
    file_sha256 = models.CharField(max_length=64, blank=True)
    # For a function, the digest of its code.
    weights_sha256 = models.CharField(max_length=64, blank=True)
    note = models.TextField(blank=True)
    licence_accepted = models.DateTimeField(null=True, blank=True)
    # `task`, and by kind `repo_id`, `revision`, `licence` and `file_sizes`, or `directory` and `settings_sha256`.
    details = models.JSONField(default=dict, blank=True)

    def __str__(self) -> str:
        if self.task == Task.FUNCTION:
            return f"{self.name} (code {self.weights_sha256[:7]})"
        if self.kind == self.Kind.HUB:
            return f"{self.name}@{self.details['revision'][:7]}"
        if self.kind == self.Kind.DIRECTORY:
            return f"{self.name} (weights {self.weights_sha256[:7]})"
        return f"{self.name} (untrained control)" if self.kind == self.Kind.CONTROL else self.name

    @property
    def task(self) -> Task:
        return Task(self.details.get("task", Task.DISCRIMINATOR))

    @property
    def runs_on_workers(self) -> bool:
        return self.kind != self.Kind.FUNCTION

    @property
    def download_summary(self) -> str:
        """The size, licence and revision of a model from the hub. Empty for any other."""
        if self.kind != self.Kind.HUB:
            return ""
        megabytes = sum(self.details["file_sizes"].values()) // 10**6
        licence = self.details["licence"] or "not stated"
        return f"{megabytes:,} MB, licence {licence}, revision {self.details['revision'][:7]}"

    @property
    def upload_name(self) -> str:
        return f"{get_project_directory(self.project_id)}/uploads/{self.file_sha256}"

    @property
    def weights_name(self) -> str:
        directory = f"{get_project_directory(self.project_id)}/models" if self.kind == self.Kind.FILE else "models"
        return f"{directory}/{self.weights_sha256}.safetensors"


class Scorer(ProjectOwned):
    """All that a score depends on besides the image. Scores of different scorers are never mixed."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="scorers")
    # `ScorerBackend.identity`, which covers the weights, the input range and the precision.
    identity = models.CharField(max_length=64)
    framing = models.CharField(max_length=10)
    padding = models.CharField(max_length=10, default=SHARP_PADDING)
    # Rises when a function's code is unchanged but its results are not, as when it reads retrained weights.
    generation = models.PositiveIntegerField(default=0)
    weights_sha256 = models.CharField(max_length=64)
    input_range = models.CharField(max_length=10, blank=True)
    precision = models.CharField(max_length=10, default="float32")
    # `ScorerBackend.input_size`.
    resolution = models.PositiveIntegerField(null=True, blank=True)
    # A `ScorerDescription`.
    description = models.JSONField()
    # `ScorerBackend.runtime`, of the newest scores.
    runtime = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "identity", "framing", "padding", "generation"], name="one_scorer"
            )
        ]

    def __str__(self) -> str:
        return f"{self.identity[:12]}, {self.framing}"


class MeanColour(models.Model):
    """The colour measures of `scoring.measures.colour`."""

    red = models.FloatField()
    green = models.FloatField()
    blue = models.FloatField()
    luminance = models.FloatField()

    class Meta:
        abstract = True


class Score(MeanColour):
    scorer = models.ForeignKey(Scorer, models.CASCADE, related_name="scores", db_index=False)
    image_sha256 = models.CharField(max_length=64)
    crop = models.CharField(max_length=100)
    # The values of `ScorerDescription.keys`: the first, and the rest.
    score = models.FloatField()
    other_scores = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scorer", "image_sha256", "crop"], name="scored_once")]

    def __str__(self) -> str:
        return f"{self.image_sha256[:12]}: {self.score}"


class Embedding(MeanColour):
    """What an `EmbeddingBackend` made of one crop. With it, another prompt reads no image."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    # A digest of the backend's `encoder_identity` and the padding.
    encoder = models.CharField(max_length=64)
    image_sha256 = models.CharField(max_length=64)
    crop = models.CharField(max_length=100)
    # Little-endian float32.
    vector = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "encoder", "image_sha256", "crop"], name="embedded_once")
        ]

    def __str__(self) -> str:
        return f"{self.image_sha256[:12]}: {self.encoder[:12]}"


class Scoring(ProjectOwned):
    """An image set's scores: asked of a model, or taken from a table's score column."""

    project_lookup = "image_set__project"

    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="scorings")
    checkpoint = models.ForeignKey(Checkpoint, models.CASCADE, null=True, blank=True, related_name="+")
    input_range = models.CharField(max_length=10, blank=True)
    framing = models.CharField(max_length=10, blank=True)
    padding = models.CharField(max_length=10, default=SHARP_PADDING)
    # `ScoringOptions.to_json`, and its digest, which is empty where there are none.
    options = models.JSONField(default=dict, blank=True)
    options_digest = models.CharField(max_length=64, blank=True)
    # Known only once the job has loaded the model.
    scorer = models.ForeignKey(Scorer, models.CASCADE, null=True, blank=True, related_name="+")
    job = models.OneToOneField(Job, models.RESTRICT, null=True, blank=True, related_name="scoring")
    # The set's `changed` as the job last saw it.
    set_changed = models.DateTimeField(null=True, blank=True)
    table = models.OneToOneField(ImageTable, models.CASCADE, null=True, blank=True, related_name="scoring")
    # The `_build_report_key` of each report that a user deleted while it was up to date.
    deleted_reports = models.JSONField(default=list, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["image_set", "checkpoint", "input_range", "framing", "padding", "options_digest"],
                name="one_scoring",
            ),
            models.CheckConstraint(
                condition=models.Q(checkpoint__isnull=False, job__isnull=False, table__isnull=True)
                | models.Q(checkpoint__isnull=True, table__isnull=False),
                name="scores_from_model_or_table",
            ),
        ]

    def __str__(self) -> str:
        if self.checkpoint is None:
            return format_table_scorer_name(str(self.table), bool(self.table and self.table.has_scores))
        return format_model_scorer_name(str(self.checkpoint), self.get_options(), self.framing, self.padding)

    @property
    def complete(self) -> bool:
        return self.job is None or (self.job.state == Job.State.DONE and self.set_changed == self.image_set.changed)

    @property
    def untrained(self) -> bool:
        return self.checkpoint is not None and self.checkpoint.kind == Checkpoint.Kind.CONTROL

    @property
    def description(self) -> ScorerDescription:
        """It has no outcomes until the job has loaded the model."""
        if self.table:
            return ScorerDescription([Outcome(self.table.score_name or DEFAULT_OUTCOME, "", self.table.higher_means)])
        return ScorerDescription.from_json(self.scorer.description) if self.scorer else ScorerDescription([])

    def get_options(self) -> ScoringOptions:
        return ScoringOptions.from_json(self.options, self.input_range)

    def record_deleted_report(self, *inputs: models.Model | int | None) -> None:
        """Store that a user deleted the report of `inputs`: its table, source, extremes source and source revision."""
        self.deleted_reports.append(self._build_report_key(inputs))
        self.save(update_fields=["deleted_reports"])

    def has_deleted_report(self, *inputs: models.Model | int | None) -> bool:
        """Return whether `record_deleted_report` was called with `inputs` since the image set last changed."""
        return self._build_report_key(inputs) in self.deleted_reports

    def _build_report_key(self, inputs: Sequence[models.Model | int | None]) -> list[float | None]:
        changed = self.image_set.changed
        values = [value.pk if isinstance(value, models.Model) else value for value in inputs]
        return [*values, changed.timestamp() if changed else None]


class ColourMeasurement(MeanColour):
    """The mean colour of a whole image, for scores that were imported without one."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    sha256 = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "sha256"], name="colour_measured_once")]

    def __str__(self) -> str:
        return f"{self.sha256[:12]}: {self.luminance}"


class SkinMeasurement(models.Model):
    """The skin colour of an image's largest face. No scorer or framing changes it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    sha256 = models.CharField(max_length=64)
    skin_lightness = models.FloatField()
    skin_hue = models.FloatField()
    skin_ita = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "sha256"], name="skin_measured_once")]

    def __str__(self) -> str:
        return f"{self.sha256[:12]}: {self.skin_lightness}"


class ProbeRun(ProjectOwned):
    """A sample of a scoring's images, scored again under one perturbation or variant at a time."""

    project_lookup = "scoring__image_set__project"

    scoring = models.ForeignKey(Scoring, models.CASCADE, related_name="probe_runs")
    # The scoring's scorer when the probes were requested. A function's scoring can move on to another.
    scorer = models.ForeignKey(Scorer, models.CASCADE, related_name="+")
    # {path: [sha256, crop]}
    images = models.JSONField()
    # The set's mean, which one probe brings every image to.
    luminance = models.FloatField()
    seed = models.PositiveIntegerField()
    # The factors over which `images` were sampled evenly. Null if they were not recorded, as in release 0.1.0.
    strata = models.JSONField(null=True, blank=True)
    # Of `images`, `luminance`, `seed`, and the regions that could be probed.
    fingerprint = models.CharField(max_length=64)
    # The backend's `Variant`s, and {variant key: `ScorerDescription.note`}.
    variants = models.JSONField(default=list)
    notes = models.JSONField(default=dict)
    finished = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["scoring", "scorer", "fingerprint"], name="one_probe_run")]

    def __str__(self) -> str:
        return f"Probes of {len(self.images):,} images"

    def get_variant_labels(self, *, controls: bool) -> dict[str, str]:
        """Return {condition: label} for the untrained controls, or for the other variants."""
        variants = [Variant(*values) for values in self.variants]
        return {variant.key: variant.label for variant in variants if variant.is_control == controls}


class ProbeScores(models.Model):
    """What one backend made of one image: {condition: a score for each outcome}."""

    probe_run = models.ForeignKey(ProbeRun, models.CASCADE, related_name="scores", db_index=False)
    stage = models.CharField(max_length=30)
    image_sha256 = models.CharField(max_length=64)
    scores = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["probe_run", "stage", "image_sha256"], name="probed_once")]

    def __str__(self) -> str:
        return f"{self.image_sha256[:12]}: {self.stage}"


class ScoringShard(models.Model):
    """A part of a scoring, for another worker. Whatever it leaves undone, the scoring's own job does."""

    scoring = models.ForeignKey(Scoring, models.CASCADE, related_name="shards")
    job = models.OneToOneField(Job, models.CASCADE, related_name="shard")
    # Its index, from 0, and the number of shards.
    number = models.PositiveSmallIntegerField()
    parts = models.PositiveSmallIntegerField()

    def __str__(self) -> str:
        return f"Part {self.number + 1} of {self.parts}"
