"""Image sets, their imports and images, and per-image face detections and crop overrides."""

from typing import Any

from django.db import models
from django.utils import timezone

from faceaudit.jobs.models import Job
from faceaudit.projects.models import Project, ProjectOwned, get_project_directory


class ImageSet(ProjectOwned):
    project = models.ForeignKey(Project, models.CASCADE, related_name="image_sets")
    name = models.TextField()
    # A digest of the paths and contents of all source files, including skipped ones. Cleared when images are added.
    fingerprint = models.CharField(max_length=64, blank=True)
    # False for a set that was created from the image names in a table.
    has_files = models.BooleanField(default=True)
    simulated = models.BooleanField(default=False)
    # Whether the first import has finished. Later imports may add images, but never replace one.
    complete = models.BooleanField(default=False)
    # When an image of the complete set was last added, replaced or deleted, or a crop override changed.
    changed = models.DateTimeField(null=True, blank=True)
    # Set on the hidden set that collects this import's files, whose rows move to the target set in one transaction.
    staging_for = models.OneToOneField(
        "ImageImport", models.SET_NULL, null=True, blank=True, related_name="staging_set"
    )
    # The `faces` option of the newest report, which is the default of the next.
    reports_show_faces = models.BooleanField(default=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "fingerprint"], condition=~models.Q(fingerprint=""), name="one_set_per_content"
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} (simulated)" if self.simulated else self.name

    def get_absolute_url(self) -> str:
        return f"{self.project.get_absolute_url()}?set={self.pk}"

    @property
    def newest_table(self) -> Any:
        """The latest `ImageTable`, or None."""
        return self.tables.filter(is_placeholder=False).order_by("pk").last()

    @property
    def job(self) -> Job | None:
        """The job of the latest `ImageImport`. None for a set that a command imported directly."""
        return Job.objects.filter(image_import__image_set=self).order_by("pk").last()

    def mark_changed(self) -> None:
        self.changed = timezone.now()
        self.save(update_fields=["changed"])


class ImageImport(ProjectOwned):
    """An import into a set, from a directory on the server or from an upload in one or more requests."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="image_imports")
    image_set = models.ForeignKey(ImageSet, models.CASCADE, null=True, blank=True, related_name="imports")
    # The absolute path of a directory or ZIP archive on the server. Blank for an upload.
    folder = models.TextField(blank=True)
    in_place = models.BooleanField(default=False)
    # A stored ZIP archive each: {"stored": storage name, "name": uploaded name, "files": file count}.
    # Individually uploaded images are packed into an archive whose "name" is "".
    parts = models.JSONField(default=list)
    # False if release 0.1.0 started the import, in which case it wrote directly to `image_set`.
    is_staged = models.BooleanField(default=True)
    # Null until the import is started.
    job = models.OneToOneField(Job, models.CASCADE, null=True, blank=True, related_name="image_import")

    def __str__(self) -> str:
        return f"Import {self.pk}"

    @property
    def file_count(self) -> int:
        """The number of files in the uploaded parts."""
        return sum(part["files"] for part in self.parts)


def get_storage_name(project_id: int, sha256: str, kind: str = "images") -> str:
    """Return a content-addressed name, so that a project stores each file once for all of its sets.

    `kind` is "images" for an original, "links" for the paths of an in-place import, or "jpeg-N" for a rendition.
    """
    return f"{get_project_directory(project_id)}/{kind}/{sha256[:2]}/{sha256}"


class Image(ProjectOwned):
    project_lookup = "image_set__project"

    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="images")
    path = models.TextField()
    # Blank, with a width and height of 0, in a set without files.
    sha256 = models.CharField(max_length=64, blank=True)
    width = models.PositiveIntegerField(default=0)
    height = models.PositiveIntegerField(default=0)
    # `SourceFile.stat_digest`, which identifies an unchanged file without reading it.
    stamp = models.CharField(max_length=32, blank=True)
    # The perceptual hash, in hex.
    signature = models.CharField(max_length=64, blank=True)
    # Equal for exact and near duplicates within the set. Null for an image that has none.
    duplicate_group = models.PositiveIntegerField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["image_set", "path"], name="one_image_per_path")]

    def __str__(self) -> str:
        return self.path


class SkippedFile(models.Model):
    """A file that an import did not accept."""

    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="skipped_files")
    path = models.TextField()
    reason = models.TextField()
    stamp = models.CharField(max_length=32, blank=True)

    class Meta:
        ordering = ["path"]
        constraints = [models.UniqueConstraint(fields=["image_set", "path"], name="one_reason_per_path")]

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class Face(models.Model):
    """The face detection result for one file in a project. The landmarks and crops are of the largest face."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    sha256 = models.CharField(max_length=64)
    count = models.PositiveSmallIntegerField(default=0)
    # dlib's 68 landmarks, as [x, y].
    points = models.JSONField(default=list)
    # The crops are `Crop` values as text, and are blank if `count` is 0.
    face_crop = models.CharField(max_length=100, blank=True)
    ffhq_crop = models.CharField(max_length=100, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "sha256"], name="searched_once")]

    def __str__(self) -> str:
        return f"{self.sha256[:12]}: {self.count}"


class CropOverride(models.Model):
    """A manually set crop, which replaces the automatic one for a file in a set under one framing."""

    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="crop_overrides", db_index=False)
    sha256 = models.CharField(max_length=64)
    framing = models.CharField(max_length=10)
    crop = models.CharField(max_length=100)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["image_set", "sha256", "framing"], name="one_correction")]

    def __str__(self) -> str:
        return f"{self.sha256[:12]}: {self.crop}"
