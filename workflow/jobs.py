"""The handler of the `cleanup` job, which deletes what no row of a project references, or all of a deleted project.

It deletes a file only while it holds the project's lock, and after checking under that lock that no row references
the file. A writer that stores a file before its row takes the same lock: see `ensure_originals_stored`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import timedelta
from itertools import batched
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from analysis.models import Report
from annotation.models import Decision, StudyImage, Trial
from faceaudit.images.models import Face, Image
from faceaudit.images.originals import STORAGE_THREAD_COUNT
from faceaudit.jobs.models import Job
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.db import lock_row
from faceaudit.lib.progress import Progress
from faceaudit.lib.storage import PARTIAL_FILE_SUFFIX, delete_directory, list_directory
from faceaudit.projects.models import Project, get_project_directory
from faceaudit.tables.models import TableRow
from scoring.models import Checkpoint, ColourMeasurement, Embedding, Score, Scoring, SkinMeasurement

# Transactions are short, because raters in other projects wait for SQLite's write lock.
ROWS_PER_COMMIT = 900
HASHES_PER_COMMIT = 100
# The subdirectories of content-addressed files.
HASH_PREFIXES = [f"{number:02x}" for number in range(256)]
# A newer file may belong to a write in progress. This is less than `DEFERRED_CLEANUP_DELAY`.
WRITE_GRACE_PERIOD = timedelta(minutes=5)


def run_cleanup_job(job: Job) -> Iterator[Progress]:
    project = job.project
    if project.deleted:
        yield from _purge_project(project)
        return
    _delete_unused_report_files(project)
    _delete_unused_uploads_and_weights(project)
    yield from _delete_unused_image_data(project, start_index=job.done)


def _purge_project(project: Project) -> Iterator[Progress]:
    """Delete the project's large tables in batches, then its files, and last its row, which cascades to this job."""
    # A row comes before those whose deletion it restricts.
    querysets: list[QuerySet[Any]] = [
        Report.objects.filter(scoring__image_set__project=project),
        Trial.objects.filter(source__image_set__project=project),
        Decision.objects.filter(source__image_set__project=project),
        StudyImage.objects.filter(study__image_set__project=project),
        TableRow.objects.filter(table__image_set__project=project),
        Image.objects.filter(image_set__project=project),
        *(rows for rows, _ in _list_derived_rows(project)),
    ]
    for index, rows in enumerate(querysets):
        for batch in batched(list(rows.values_list("pk", flat=True)), ROWS_PER_COMMIT):
            rows.model.objects.filter(pk__in=batch).delete()
            yield Progress(index, len(querysets), "Deleting the project")
    directory = get_project_directory(project.pk)
    delete_directory(directory)
    # `delete` collects the dependent rows before it opens its own transaction, and a cancelled job may insert more.
    with transaction.atomic():
        projects = Project.objects.filter(pk=project.pk)
        for parent_rows in (projects, project.image_sets.all(), project.scorers.all()):
            list(parent_rows.select_for_update().order_by("pk").values_list("pk"))
        # A request or sweep that began before the project was marked may have inserted a restricting row since.
        for rows in querysets:
            rows.delete()
        projects.delete()
    # A cancelled job may have written more files meanwhile. One that exits after this point deletes its own.
    delete_directory(directory)


def _list_derived_rows(project: Project) -> list[tuple[QuerySet[Any], str]]:
    """Return (rows, name of the field with the image's SHA-256) for each model that stores results by content."""
    return [
        (Face.objects.filter(project=project), "sha256"),
        (ColourMeasurement.objects.filter(project=project), "sha256"),
        (SkinMeasurement.objects.filter(project=project), "sha256"),
        (Embedding.objects.filter(project=project), "image_sha256"),
        (Score.objects.filter(scorer__project=project), "image_sha256"),
    ]


def _delete_unused_report_files(project: Project) -> None:
    # No lock is needed: a report's row is committed before its files are written, and its ID is never reused.
    directory = f"{get_project_directory(project.pk)}/reports"
    subdirectories, _ = list_directory(directory)
    report_ids = Report.objects.filter(scoring__image_set__project=project).values_list("pk", flat=True)
    for name in set(subdirectories) - set(map(str, report_ids)):
        delete_directory(f"{directory}/{name}")


def _delete_unused_uploads_and_weights(project: Project) -> None:
    directories = [f"{get_project_directory(project.pk)}/{name}" for name in ("uploads", "models")]
    names = {f"{directory}/{name}" for directory in directories for name in list_directory(directory)[1]}
    if not names:
        return
    with transaction.atomic():
        lock_row(project)
        # An upload's part and a checkpoint's converted weights are stored before their rows are updated. These two
        # queries precede those for references, so that a write that finishes in between is seen by one or the other.
        is_uploading = project.image_imports.filter(job=None).exists()
        is_converting = Scoring.objects.filter(
            checkpoint__project=project, checkpoint__weights_sha256="", job__state__in=Job.ACTIVE_STATES
        ).exists()
        for image_import in project.image_imports.all():
            names -= {part["stored"] for part in image_import.parts}
        for checkpoint in project.checkpoints.filter(kind=Checkpoint.Kind.FILE):
            names.discard(checkpoint.weights_name if checkpoint.weights_sha256 else checkpoint.upload_name)
        in_progress_suffixes = (
            PARTIAL_FILE_SUFFIX,
            *([".zip"] if is_uploading else []),
            *([".safetensors"] if is_converting else []),
        )
        _delete_files([name for name in names if not (name.endswith(in_progress_suffixes) and _is_recent(name))])


def _delete_unused_image_data(project: Project, start_index: int) -> Iterator[Progress]:
    """Delete the files and derived rows of each hash that no image has, from `HASH_PREFIXES[start_index]` onwards."""
    images = Image.objects.filter(image_set__project=project)
    used_hashes = set(images.values_list("sha256", flat=True))
    hashes_by_prefix = defaultdict(set)
    for rows, field_name in _list_derived_rows(project):
        for sha256 in set(rows.values_list(field_name, flat=True).distinct()) - used_hashes:
            hashes_by_prefix[sha256[:2]].add(sha256)
    directories_by_prefix = _list_image_directories(project)
    for index, prefix in enumerate(HASH_PREFIXES[start_index:], start_index):
        names_by_hash: dict[str, list[str]] = {sha256: [] for sha256 in hashes_by_prefix[prefix]}
        for directory in directories_by_prefix[prefix]:
            for name in set(list_directory(directory)[1]) - used_hashes:
                if not (name.endswith(PARTIAL_FILE_SUFFIX) and _is_recent(f"{directory}/{name}")):
                    names_by_hash.setdefault(name, []).append(f"{directory}/{name}")
        for batch in batched(names_by_hash, HASHES_PER_COMMIT):
            with transaction.atomic():
                lock_row(project)
                unused_hashes = set(batch) - set(images.filter(sha256__in=batch).values_list("sha256", flat=True))
                for rows, field_name in _list_derived_rows(project):
                    rows.filter(**{f"{field_name}__in": unused_hashes}).delete()
                _delete_files([name for sha256 in unused_hashes for name in names_by_hash[sha256]])
        yield Progress(index + 1, len(HASH_PREFIXES), "Checking directories")


def _list_image_directories(project: Project) -> dict[str, list[str]]:
    """Return the storage directories of originals, links and renditions, by hash prefix."""
    root = get_project_directory(project.pk)
    directories_by_prefix = defaultdict(list)
    for kind in list_directory(root)[0]:
        if kind in ("images", "links") or kind.startswith("jpeg-"):
            for prefix in list_directory(f"{root}/{kind}")[0]:
                directories_by_prefix[prefix].append(f"{root}/{kind}/{prefix}")
    return directories_by_prefix


def _is_recent(name: str) -> bool:
    """Return whether the file was modified within `WRITE_GRACE_PERIOD`, or has been renamed since it was listed."""
    try:
        return default_storage.get_modified_time(name) > timezone.now() - WRITE_GRACE_PERIOD
    except FileNotFoundError:
        return True


def _delete_files(names: Collection[str]) -> None:
    list(map_concurrently(default_storage.delete, names, STORAGE_THREAD_COUNT, STORAGE_THREAD_COUNT))
