"""Stores and reads an image's original bytes, as a copy in storage or as a link to a file imported in place."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from django.core.files.storage import default_storage

from faceaudit.exceptions import InputError
from faceaudit.images.models import get_storage_name
from faceaudit.images.source_files import MAX_FILE_BYTES, SourceFile
from faceaudit.jobs.models import CLEANUP_JOB_KIND
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.db import lock_row
from faceaudit.lib.storage import read_bytes, write_bytes
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.projects.models import Project

STORAGE_THREAD_COUNT = 16
# Separates the paths in a link file.
LINK_SEPARATOR = b"\0"


class FileChangedError(InputError):
    """The files at `paths` were imported in place, and are now missing or have different content."""

    def __init__(self, *paths: str) -> None:
        self.paths = paths
        super().__init__(
            f"{format_count(len(paths), 'file')} imported in place changed or moved afterwards: "
            f"{format_truncated_list(paths, 5)}. Restore the original files, add the directory to the set again "
            "from its new location, or import it as a new set."
        )


def store_copy(project_id: int, sha256: str, data: bytes) -> None:
    name = get_storage_name(project_id, sha256)
    if not default_storage.exists(name):
        write_bytes(name, data)


def store_link(project_id: int, sha256: str, path: Path) -> None:
    """Record `path` as the first location of this content. Previous locations remain as fallbacks."""
    name = get_storage_name(project_id, sha256, "links")
    previous_links = read_bytes(name).split(LINK_SEPARATOR) if default_storage.exists(name) else []
    write_bytes(name, LINK_SEPARATOR.join(dict.fromkeys([os.fsencode(path), *previous_links])))


def ensure_originals_stored(project: Project, files_by_sha256: Mapping[str, SourceFile]) -> None:
    """Store again each file that a cleanup job has deleted because no `Image` referenced it yet.

    Call it first in the transaction that inserts the rows. It takes the project's lock, which that job also holds
    from its check for references until it has deleted a file.
    """
    lock_row(project)
    if not project.jobs.filter(kind=CLEANUP_JOB_KIND).exists():
        return

    def store_if_missing(sha256: str) -> None:
        if any(default_storage.exists(get_storage_name(project.pk, sha256, kind)) for kind in ("images", "links")):
            return
        file = files_by_sha256[sha256]
        if file.link_target:
            store_link(project.pk, sha256, file.link_target)
            return
        data = file.read()
        if hashlib.sha256(data).hexdigest() != sha256:
            raise InputError(f"{file.path} changed during the import. Import it again.")
        store_copy(project.pk, sha256, data)

    list(map_concurrently(store_if_missing, files_by_sha256, STORAGE_THREAD_COUNT, STORAGE_THREAD_COUNT))


def read_original(project_id: int, sha256: str) -> bytes:
    """Return exactly the bytes that were imported, or raise `FileChangedError`.

    It does not query the database, so worker threads may call it.
    """
    with suppress(FileNotFoundError):
        return read_bytes(get_storage_name(project_id, sha256))
    links = read_bytes(get_storage_name(project_id, sha256, "links")).split(LINK_SEPARATOR)
    for link in links:
        path = Path(os.fsdecode(link))
        with suppress(OSError):
            if path.stat().st_size > MAX_FILE_BYTES:
                continue
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() == sha256:
                return data
    raise FileChangedError(links[0].decode(errors="backslashreplace"))
