"""The stored report."""

from typing import NamedTuple

from django.db import models
from django.urls import reverse

from analysis.report.stored_summary import format_report_title, read_outcomes
from analysis.report.web_files import is_face_figure
from annotation.models import RatingSource
from faceaudit.images.models import ImageSet
from faceaudit.jobs.models import Job
from faceaudit.projects.models import ProjectOwned, get_project_directory
from faceaudit.tables.models import ImageTable
from scoring.backends.base import Outcome
from scoring.models import ProbeRun, Scoring


def sum_revisions(*sources: RatingSource | None) -> int:
    """Return a number that changes whenever any of `sources` does, since revisions only increase."""
    return sum(source.revision for source in sources if source)


class SetSources(NamedTuple):
    """An image set, and where its labels come from."""

    image_set: ImageSet
    table: ImageTable | None
    source: RatingSource | None

    @property
    def version(self) -> str:
        """A text that changes whenever the images or the ratings do."""
        changed = self.image_set.changed
        return f"{changed.timestamp() if changed else ''}:{sum_revisions(self.source)}"


class Report(ProjectOwned):
    """The inputs, options and results of one audit. Its files never change once its job has finished."""

    project_lookup = "scoring__image_set__project"

    scoring = models.ForeignKey(Scoring, models.RESTRICT, related_name="reports")
    table = models.ForeignKey(ImageTable, models.RESTRICT, null=True, blank=True, related_name="+")
    source = models.ForeignKey(RatingSource, models.RESTRICT, null=True, blank=True, related_name="+")
    # A study of the top and bottom images alone.
    extremes_source = models.ForeignKey(RatingSource, models.RESTRICT, null=True, blank=True, related_name="+")
    # A second set, whose make-up is compared with the audited set's. It needs no scores.
    other_set = models.ForeignKey(ImageSet, models.RESTRICT, null=True, blank=True, related_name="+")
    other_table = models.ForeignKey(ImageTable, models.RESTRICT, null=True, blank=True, related_name="+")
    other_source = models.ForeignKey(RatingSource, models.RESTRICT, null=True, blank=True, related_name="+")
    # `SetSources.version` of those three when the report was requested.
    other_version = models.CharField(max_length=64, blank=True)
    # Chosen by the job: the probes that were asked for, or else the scoring's newest.
    probe_run = models.ForeignKey(ProbeRun, models.RESTRICT, null=True, blank=True, related_name="+")
    # `sum_revisions` of the two sources when the report was requested.
    source_revision = models.PositiveIntegerField(default=0)
    # The image set's `changed` when the report was requested and, once it is finished, when it read its inputs.
    set_changed = models.DateTimeField(null=True, blank=True)
    label_settings = models.JSONField(default=dict)
    options = models.JSONField(default=dict)
    job = models.OneToOneField(Job, models.RESTRICT, related_name="report")
    # Written last, once every file is stored.
    summary = models.JSONField(null=True, blank=True)
    # The names of the published files, relative to the report's directory.
    files = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Report {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("report", args=[self.pk])

    @property
    def title(self) -> str:
        """The report's number and, once it is finished, its subject."""
        provenance = (self.summary or {}).get("provenance")
        return f"{self}. {format_report_title(provenance)}" if provenance else str(self)

    @property
    def is_finished(self) -> bool:
        return self.summary is not None

    @property
    def other_sources(self) -> SetSources | None:
        return SetSources(self.other_set, self.other_table, self.other_source) if self.other_set else None

    @property
    def outdated(self) -> bool:
        """Whether the images, crops or ratings have changed since the report was requested."""
        if self.set_changed != self.scoring.image_set.changed:
            return True
        if self.other_sources and self.other_sources.version != self.other_version:
            return True
        return self.source_revision != sum_revisions(self.source, self.extremes_source)

    @property
    def has_faces(self) -> bool:
        return any(map(is_face_figure, self.files))

    @property
    def storage_directory(self) -> str:
        return f"{get_project_directory(self.job.project_id)}/reports/{self.pk}"

    def get_outcomes(self) -> list[Outcome]:
        """Return the outcomes as they were when the report was computed."""
        return read_outcomes(self.summary or {})

    def get_storage_name(self, name: str) -> str:
        """Return the name in the file storage of the report's file `name`."""
        return f"{self.storage_directory}/{name}"
