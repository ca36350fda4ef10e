"""Stored tables of per-image data."""

from django.db import models

from faceaudit.images.models import Image, ImageSet
from faceaudit.projects.models import ProjectOwned
from faceaudit.tables import label_sources


class LabelSource(models.TextChoices):
    PERCEIVED = label_sources.PERCEIVED, "Perceived"
    SELF_REPORTED = label_sources.SELF_REPORTED, "Self-reported"
    UNSPECIFIED = label_sources.UNSPECIFIED, "Unspecified"


class ImageTable(ProjectOwned):
    """An imported table with a row per image, such as groups, measures or another model's scores."""

    project_lookup = "image_set__project"

    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="tables")
    name = models.TextField()
    sha256 = models.CharField(max_length=64)
    # A digest of the file and its parse options. Repeating the set's latest import creates no second table.
    fingerprint = models.CharField(max_length=64)
    # The column keys, in the order of `TableRow.cells`.
    columns = models.JSONField()
    # The value map that recodes options for analysis: {question key: {old code: new code}}.
    merges = models.JSONField(default=dict)
    # The names in the file that matched no image.
    unmatched = models.JSONField(default=list)
    # The columns that came only from directory or file names. A later pattern may replace them.
    path_columns = models.JSONField(default=list)
    # The `PathPattern.target` ("folder" or "file") of each pattern that has been applied to the table.
    pattern_targets = models.JSONField(default=list)
    # Who assigned the table's groups.
    label_source = models.CharField(max_length=20, choices=LabelSource, default=LabelSource.UNSPECIFIED.value)
    # `score_name` and `higher_means` describe the `score` column.
    score_name = models.TextField(blank=True, default="")
    higher_means = models.TextField(blank=True, default="")
    # For a copy with more path columns: the table that its `score` column was imported with, which owns the scoring.
    scores_from = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="+")
    # Numbers the set's tables of one name, from 1.
    version = models.PositiveIntegerField(default=1)
    # The `MappingChoices` of an import through the mapping editor. The next upload starts from them.
    mapping_choices = models.JSONField(default=dict, blank=True)
    # True for a table with no columns or rows, which only owns the `Scoring` of a report on rated questions.
    is_placeholder = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name if self.version == 1 else f"{self.name} (version {self.version})"

    @property
    def has_scores(self) -> bool:
        return "score" in self.columns

    @property
    def score_table_id(self) -> int | None:
        """The `Scoring.table_id` of this table's scores, or None if it has none."""
        return (self.scores_from_id or self.pk) if self.has_scores else None


class TableRow(models.Model):
    table = models.ForeignKey(ImageTable, models.CASCADE, related_name="rows")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    # A value for each of `table.columns`.
    cells = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["table", "image"], name="one_row_per_image")]

    def __str__(self) -> str:
        return f"Row for image {self.image_id}"
