"""Finds what depends on an object, and is therefore deleted with it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Q, QuerySet

from analysis.models import Report
from analysis.selectors import get_analysed_table
from annotation.models import RatingSource, Study, StudyImage, Trial
from faceaudit.images.models import Image, ImageSet
from faceaudit.lib.text import format_count
from faceaudit.tables.models import ImageTable, TableRow
from scoring.models import Checkpoint, Score, Scoring

type Deletable = Image | ImageSet | ImageTable | RatingSource | Checkpoint | Scoring | Report

NOUNS_BY_MODEL = {
    Image: "image",
    ImageSet: "image set",
    ImageTable: "table",
    RatingSource: "ratings",
    Checkpoint: "model",
    Scoring: "scoring",
    Report: "report",
}


@dataclass
class DeletionPlan:
    """The rows that are deleted with `target`. The querysets may include `target` itself."""

    target: Deletable
    tables: QuerySet[ImageTable] = field(default_factory=ImageTable.objects.none)
    sources: QuerySet[RatingSource] = field(default_factory=RatingSource.objects.none)
    scorings: QuerySet[Scoring] = field(default_factory=Scoring.objects.none)
    reports: QuerySet[Report] = field(default_factory=Report.objects.none)
    trials: QuerySet[Trial] = field(default_factory=Trial.objects.none)
    # The studies that are deleted or that lose an image, without simulations.
    studies: QuerySet[Study] = field(default_factory=Study.objects.none)
    # True if `target` is an image whose content is replaced, which keeps its table rows and imported scores.
    is_replacement: bool = False

    @cached_property
    def collected_rating_count(self) -> int:
        """The number of ratings that real raters gave in a study. Unlike imported ones, they have no other copy."""
        return self.trials.filter(source__in=self.studies.filter(simulated=False), revision__isnull=False).count()

    @property
    def required_confirmation(self) -> str:
        """The text that an owner must enter to delete collected ratings. Empty if the plan has none."""
        return " ".join(str(self.target).split()) if self.collected_rating_count else ""

    def describe_dependents(self) -> list[str]:
        """Return a noun phrase for each object or group of rows that is deleted besides `target`."""
        phrases = []
        image_count = self.target.images.count() if isinstance(self.target, ImageSet) else 0
        if image_count:
            phrases.append(format_count(image_count, "image"))
        if isinstance(self.target, Image):
            counts = _count_image_rows(self.target, is_replacement=self.is_replacement)
            phrases += [format_count(count, noun) for noun, count in counts.items() if count]
        if rating_count := self.trials.filter(revision__isnull=False).count():
            phrases.append(format_count(rating_count, "rating"))
        for rows in (self.tables, self.sources, self.scorings, self.reports):
            phrases += [describe_object(row) for row in rows.order_by("pk") if row != self.target]
        return phrases


def describe_object(row: Deletable) -> str:
    """Return a noun phrase that names `row`, such as: the table “groups.csv”."""
    if isinstance(row, Report):
        return str(row).lower()
    noun = "study" if hasattr(row, "study") else NOUNS_BY_MODEL[type(row)]
    return f"the {noun} “{row}”"


def plan_deletion(target: Deletable, *, is_replacement: bool = False) -> DeletionPlan:
    plan = DeletionPlan(target, is_replacement=is_replacement)
    match target:
        case Report():
            plan.reports = Report.objects.filter(pk=target.pk)
            return plan
        case Image():
            plan.reports = Report.objects.filter(pk__in=_find_report_ids(target))
            plan.trials = Trial.objects.filter(image=target)
            plan.studies = Study.objects.filter(
                pk__in=StudyImage.objects.filter(image=target).values("study"), rehearsal_of=None
            )
            return plan
        case ImageSet():
            plan.tables = target.tables.all()
            plan.sources = target.rating_sources.all()
            plan.scorings = target.scorings.all()
        case ImageTable():
            plan.tables = _get_table_with_copies(target.pk)
            plan.scorings = Scoring.objects.filter(table=target)
        case RatingSource():
            plan.target = RatingSource.objects.filter(pk=target.pk).first() or target
            plan.sources = RatingSource.objects.filter(
                Q(pk=target.pk) | Q(rehearsal_of=target.pk) | Q(pk__in=target.pooled_sources.all())
            )
        case Checkpoint():
            plan.scorings = Scoring.objects.filter(checkpoint=target)
        case Scoring():
            # Imported scores are a column of their table.
            plan.tables = _get_table_with_copies(target.table_id or 0)
            plan.scorings = Scoring.objects.filter(pk=target.pk)
    plan.trials = Trial.objects.filter(source__in=plan.sources)
    plan.studies = Study.objects.filter(pk__in=plan.sources, rehearsal_of=None)
    plan.reports = Report.objects.filter(
        Q(scoring__in=plan.scorings)
        | Q(table__in=plan.tables)
        | Q(source__in=plan.sources)
        | Q(extremes_source__in=plan.sources)
        | Q(other_set__in=[target.pk] if isinstance(target, ImageSet) else [])
        | Q(other_table__in=plan.tables)
        | Q(other_source__in=plan.sources)
    )
    return plan


def _count_image_rows(image: Image, *, is_replacement: bool) -> dict[str, int]:
    """Return {noun: count} for the table rows, scores and crop overrides that `image` loses."""
    image_set = image.image_set
    table_rows = TableRow.objects.none() if is_replacement else TableRow.objects.filter(image=image)
    scores = Score.objects.filter(scorer__in=image_set.scorings.values("scorer"), image_sha256=image.sha256)
    has_copy = image_set.images.filter(sha256=image.sha256).exclude(pk=image.pk).exists()
    return {
        "table row": table_rows.count(),
        "score": table_rows.filter(table__scoring__isnull=False).count() + scores.values("scorer").distinct().count(),
        "corrected crop": 0 if has_copy else image_set.crop_overrides.filter(sha256=image.sha256).count(),
    }


def _get_table_with_copies(table_id: int) -> QuerySet[ImageTable]:
    """Return the table, and those that extend it with path columns and share its scoring."""
    return ImageTable.objects.filter(Q(pk=table_id) | Q(scores_from=table_id))


def _find_report_ids(image: Image) -> list[int]:
    """Return the IDs of the reports whose files hold data or pixels of `image`, or will once they finish."""
    report_ids = list(Report.objects.filter(other_set=image.image_set_id).values_list("pk", flat=True))
    for report in Report.objects.filter(scoring__image_set=image.image_set_id):
        with suppress(FileNotFoundError):
            if report.is_finished and image.path not in get_analysed_table(report).index:
                continue
        report_ids.append(report.pk)
    return report_ids
