"""Atomic file writes, and helpers for Django's default storage (a local directory or an S3 bucket)."""

import os
import posixpath
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage

from faceaudit.lib.concurrency import map_concurrently

PARTIAL_FILE_SUFFIX = ".part"


@contextmanager
def open_atomic(target: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """Open a temporary file with the permissions `mode`. If the block succeeds, fsync it and rename it to `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial_path = target.with_name(secrets.token_hex(8) + PARTIAL_FILE_SUFFIX)
    try:
        with open(partial_path, "xb", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(target)
    finally:
        partial_path.unlink(missing_ok=True)


class AtomicFileStorage(FileSystemStorage):
    """Local storage with the semantics of S3: `save` is atomic, and it overwrites a file of the same name."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_overwrite=True, **options)

    def _save(self, name: str, content: File) -> str:
        Path(self.location).mkdir(mode=0o700, parents=True, exist_ok=True)
        # Django's implementation truncates the target and writes in place, so a crash would leave a partial file.
        with open_atomic(Path(self.path(name))) as file:
            file.writelines(content.chunks())
        return name


def list_directory(directory: str) -> tuple[list[str], list[str]]:
    """Return the names of the subdirectories and of the files. Both are empty if `directory` does not exist."""
    try:
        return default_storage.listdir(directory)
    except FileNotFoundError:
        return [], []


def list_stored_files(directory: str = "") -> Iterator[str]:
    """Yield the storage name of each file under `directory`, recursively, except for partial files."""
    subdirectories, file_names = list_directory(directory)
    for name in file_names:
        if not name.endswith(PARTIAL_FILE_SUFFIX):
            yield posixpath.join(directory, name)
    for name in subdirectories:
        yield from list_stored_files(posixpath.join(directory, name))


def delete_directory(directory: str) -> None:
    """Delete `directory` from the storage recursively, including partial files."""
    with suppress(FileNotFoundError):
        subdirectories, file_names = default_storage.listdir(directory)
        for name in subdirectories:
            delete_directory(f"{directory}/{name}")
        list(map_concurrently(default_storage.delete, [f"{directory}/{name}" for name in file_names]))
    # The directory may not be empty, because a cancelled job may still be writing to it.
    with suppress(OSError):
        default_storage.delete(directory)


def get_storage_location(name: str = "") -> str:
    """Return the absolute path or the s3:// URL of the stored file `name`, for messages."""
    bucket_name = getattr(default_storage, "bucket_name", None)
    return f"s3://{bucket_name}/{name}" if bucket_name else default_storage.path(name)


def read_bytes(name: str) -> bytes:
    with default_storage.open(name) as file:
        return file.read()


def write_bytes(name: str, data: bytes) -> None:
    default_storage.save(name, ContentFile(data))
