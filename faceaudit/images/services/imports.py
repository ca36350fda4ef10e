"""Imports image files, or only their names, into an image set."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, Value
from django.db.models.functions import Coalesce, NullIf

from faceaudit.exceptions import InputError
from faceaudit.images.models import Image, ImageSet, SkippedFile
from faceaudit.images.originals import ensure_originals_stored, store_copy, store_link
from faceaudit.images.processing.decoding import decode_thumbnail
from faceaudit.images.processing.perceptual_hash import THUMBNAIL_SIZE, compute_perceptual_hash, group_near_duplicates
from faceaudit.images.services.staging import PATH_CONFLICT_REASON, require_staging_set
from faceaudit.images.source_files import SourceFile, open_source_files
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.db import insert_rows
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.progress import Progress, ProgressCallback
from faceaudit.lib.text import format_truncated_list
from faceaudit.projects.models import Project

FILES_PER_COMMIT = 100
FILES_PER_HASHING_TASK = 16
# Writes are I/O-bound, and concurrent fsync calls take about as long as one.
WRITER_THREAD_COUNT = 16


def import_images_from_path(
    project: Project, path: Path, on_progress: ProgressCallback, *, in_place: bool = False
) -> ImageSet:
    """Return the project's set with exactly the images in the directory or ZIP archive, importing it if necessary.

    Files that the project has imported before are not read again unless their `stat_digest` has changed.
    """
    with open_source_files(path, in_place=in_place) as files:
        sha256_by_path = _hash_files(project, files, on_progress)
        fingerprint = compute_fingerprint(list(sha256_by_path.items()))
        image_set = (
            project.image_sets.filter(fingerprint=fingerprint).first()
            or _find_set_with_same_images(project, files, sha256_by_path)
            or project.image_sets.get_or_create(fingerprint=fingerprint, defaults={"name": path.resolve().name})[0]
        )
        _delete_obsolete_skipped_files(image_set, sha256_by_path)
        try:
            for progress in ImageImporter(image_set, len(files)).import_files([files]):
                on_progress(progress)
            finish_import(image_set)
        except InputError:
            if not image_set.images.exists():
                image_set.delete()
            raise
    return image_set


def import_image_names(project: Project, name: str, paths: Iterable[str], content_digest: str = "") -> ImageSet:
    """Return the project's set without files that has exactly these `paths`, creating it if necessary.

    It is for a table or ratings that came without their images. The set takes `name`, that of the newest such file.
    If `paths` are placeholders that identify no image, `content_digest` keeps the sets of different files apart.
    """
    paths = sorted(set(paths))
    with transaction.atomic():
        image_set, created = ImageSet.objects.update_or_create(
            project=project,
            fingerprint=compute_fingerprint([paths, content_digest] if content_digest else paths),
            defaults={"name": name, "has_files": False, "complete": True},
        )
        if created:
            insert_rows(Image, ["path"], zip(paths), image_set=image_set)
    return image_set


def _hash_files(project: Project, files: list[SourceFile], on_progress: ProgressCallback) -> dict[str, str]:
    """Return the SHA-256 of each of `files` by path, in the same order. It is "" for an unreadable file."""
    sha256_by_stat_digest = dict(Image.objects.filter(image_set__project=project).values_list("stamp", "sha256"))

    def hash_file(file: SourceFile) -> str:
        try:
            return sha256_by_stat_digest.get(file.stat_digest) or hashlib.sha256(file.read()).hexdigest()
        except InputError:
            return ""

    def hash_batch(batch: Sequence[SourceFile]) -> list[tuple[str, str]]:
        return [(file.path, hash_file(file)) for file in batch]

    path_hashes = []
    for batch_hashes in map_concurrently(hash_batch, batched(files, FILES_PER_HASHING_TASK)):
        path_hashes += batch_hashes
        on_progress(Progress(len(path_hashes), len(files), "Checking files"))
    return dict(path_hashes)


def _find_set_with_same_images(
    project: Project, files: list[SourceFile], sha256_by_path: dict[str, str]
) -> ImageSet | None:
    """Return a complete set whose images are exactly the decodable ones in `files`, or None.

    A fingerprint cannot find it if other files differ: it is computed before decoding, and so covers every file.
    Of equal sets, the newest that has a fingerprint takes precedence, since a command has used that one before.
    """
    subsets = [
        image_set
        for image_set in project.image_sets.filter(complete=True, has_files=True)
        if all(sha256_by_path.get(path) == sha256 for path, sha256 in image_set.images.values_list("path", "sha256"))
    ]
    if not subsets:
        return None
    largest_set = max(subsets, key=lambda subset: (subset.images.count(), bool(subset.fingerprint), subset.pk))
    image_paths = set(largest_set.images.values_list("path", flat=True))
    if not image_paths or any(_is_decodable(file) for file in files if file.path not in image_paths):
        return None
    return largest_set


def _is_decodable(file: SourceFile) -> bool:
    try:
        decode_thumbnail(file.read(), THUMBNAIL_SIZE)
    except InputError:
        return False
    return True


def _delete_obsolete_skipped_files(image_set: ImageSet, source_paths: Container[str]) -> None:
    """Delete the set's `SkippedFile` rows whose path is not in `source_paths`."""
    obsolete_ids = [pk for pk, path in image_set.skipped_files.values_list("pk", "path") if path not in source_paths]
    for batch in batched(obsolete_ids, FILES_PER_COMMIT):
        SkippedFile.objects.filter(pk__in=batch).delete()


class ImageProperties(NamedTuple):
    """The fields of `Image` that require decoding."""

    width: int
    height: int
    signature: str


class ImportedFile(NamedTuple):
    source: SourceFile
    # The content to store. None if it is already stored, or if the file is skipped.
    data: bytes | None
    # Not yet saved.
    row: Image | SkippedFile


class ImageImporter:
    """Adds files to an image set. It commits in batches, and a new instance resumes an interrupted import.

    With a `staging_set`, new images and skipped files go there, and not to `image_set`.
    """

    def __init__(self, image_set: ImageSet, file_count: int, staging_set: ImageSet | None = None) -> None:
        self._image_set = image_set
        self._destination_set = staging_set or image_set
        self._file_count = file_count

        self._sha256_by_path: dict[str, str] = {}
        # (path, stat digest) of each file that the set has already imported or skipped.
        in_either_set = Q(image_set__in=[image_set, self._destination_set])
        self._processed_files = set(SkippedFile.objects.filter(in_either_set).values_list("path", "stamp"))
        for path, stat_digest, sha256 in Image.objects.filter(in_either_set).values_list("path", "stamp", "sha256"):
            self._sha256_by_path[path] = sha256
            self._processed_files.add((path, stat_digest))

        # From all of the project's sets, so that a file is hashed and decoded only once.
        self._sha256_by_stat_digest: dict[str, str] = {}
        self._properties_by_sha256: dict[str, ImageProperties] = {}
        decoded_images = Image.objects.filter(image_set__project=image_set.project_id).exclude(signature="")
        for stat_digest, sha256, *properties in decoded_images.values_list("stamp", "sha256", *ImageProperties._fields):
            self._sha256_by_stat_digest[stat_digest] = sha256
            self._properties_by_sha256[sha256] = ImageProperties(*properties)

    def import_files(self, file_lists: Iterable[list[SourceFile]]) -> Iterator[Progress]:
        """Store the files and their rows. The caller then calls `finish_import`.

        Each of `file_lists` is fully read before the next is requested, so the caller may close its archive then.
        """
        done_count = 0
        for files in file_lists:
            pending = [file for file in files if (file.path, file.stat_digest) not in self._processed_files]
            done_count += len(files) - len(pending)
            imported_files = map_concurrently(self._read_file, pending)
            stored_files = map_concurrently(
                self._store_file, imported_files, buffer_size=WRITER_THREAD_COUNT, max_workers=WRITER_THREAD_COUNT
            )
            for batch in batched(stored_files, FILES_PER_COMMIT):
                self._save_rows(batch)
                done_count += len(batch)
                yield Progress(done_count, self._file_count, "Importing images")

    def _read_file(self, file: SourceFile) -> ImportedFile:
        """Hash and decode `file`, unless the project already has the results. Runs on a worker thread."""
        data = None
        sha256 = self._sha256_by_stat_digest.get(file.stat_digest)
        try:
            if sha256 is None:
                data = file.read()
                sha256 = hashlib.sha256(data).hexdigest()
            if self._sha256_by_path.get(file.path, sha256) != sha256:
                raise InputError(PATH_CONFLICT_REASON)
            if data is not None and sha256 not in self._properties_by_sha256:
                thumbnail, (width, height) = decode_thumbnail(data, THUMBNAIL_SIZE)
                self._properties_by_sha256[sha256] = ImageProperties(width, height, compute_perceptual_hash(thumbnail))
        except InputError as error:
            skipped = SkippedFile(path=file.path, stamp=file.stat_digest, reason=str(error))
            return ImportedFile(file, None, skipped)
        properties = self._properties_by_sha256[sha256]._asdict()
        image = Image(path=file.path, sha256=sha256, stamp=file.stat_digest, **properties)
        return ImportedFile(file, data, image)

    def _store_file(self, imported_file: ImportedFile) -> ImportedFile:
        """Write any new content, or a link to it, to storage, and release the content. Runs on a worker thread."""
        source, data, row = imported_file
        if data is not None and isinstance(row, Image):
            if source.link_target:
                store_link(self._image_set.project_id, row.sha256, source.link_target)
            else:
                store_copy(self._image_set.project_id, row.sha256, data)
        return imported_file._replace(data=None)

    @transaction.atomic
    def _save_rows(self, files: Sequence[ImportedFile]) -> None:
        image_set, destination_set = self._image_set, self._destination_set
        ensure_originals_stored(
            image_set.project, {row.sha256: source for source, _, row in files if isinstance(row, Image)}
        )
        require_staging_set(destination_set)
        paths = [file.row.path for file in files]
        existing_keys = set(image_set.images.filter(path__in=paths).values_list("path", "sha256"))
        for _, _, row in files:
            # An image that the set already has only gets its new stat digest.
            is_existing = isinstance(row, Image) and (row.path, row.sha256) in existing_keys
            row.image_set = image_set if is_existing else destination_set
        images = [row for _, _, row in files if isinstance(row, Image)]
        Image.objects.bulk_create(
            images, update_conflicts=True, unique_fields=["image_set", "path"], update_fields=["stamp", "signature"]
        )
        destination_set.skipped_files.filter(path__in=paths).delete()
        image_set.skipped_files.filter(path__in=[row.path for row in images if row.image_set == image_set]).delete()
        SkippedFile.objects.bulk_create([row for _, _, row in files if isinstance(row, SkippedFile)])
        if destination_set.complete and any(image.path not in self._sha256_by_path for image in images):
            ImageSet.objects.filter(pk=image_set.pk).update(fingerprint="")
            image_set.mark_changed()
        self._sha256_by_path |= {image.path: image.sha256 for image in images}


def finish_import(image_set: ImageSet) -> None:
    """Group the set's duplicates and mark it complete. Raises `InputError` if it has no image."""
    if not image_set.images.exists():
        skipped_files = format_truncated_list(image_set.skipped_files.all(), 3)
        raise InputError(f"{image_set.name} contains no usable image. {skipped_files}.")
    if not image_set.complete or image_set.changed:
        update_duplicate_groups(image_set)
    ImageSet.objects.filter(pk=image_set.pk).update(complete=True)
    image_set.complete = True


def update_duplicate_groups(image_set: ImageSet) -> None:
    # An image with no perceptual hash uses its SHA-256, which still detects exact copies.
    images = image_set.images.annotate(image_hash=Coalesce(NullIf("signature", Value("")), "sha256"))
    rows = list(images.order_by("pk").values_list("pk", "image_hash", "duplicate_group"))
    groups = group_near_duplicates([image_hash for _, image_hash, _ in rows]).tolist()
    group_sizes = Counter(groups)
    changed_images = []
    for (pk, _, stored_group), group in zip(rows, groups, strict=True):
        duplicate_group = group if group_sizes[group] > 1 else None
        if duplicate_group != stored_group:
            changed_images.append(Image(pk=pk, duplicate_group=duplicate_group))
    # Not `batch_size`, which would hold one long transaction.
    for batch in batched(changed_images, FILES_PER_COMMIT):
        Image.objects.bulk_update(batch, ["duplicate_group"])
