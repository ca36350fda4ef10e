"""Keeps the files in FACEAUDIT_HOME private. The settings import this module."""

import os
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

PRIVATE_FILE_MODE = 0o600
GROUP_AND_OTHER_PERMISSIONS = 0o077
OUTPUT_RECORDS_DIRECTORY_NAME = "outputs"
MIGRATION_LOCK_FILE_NAME = "migrate.lock"
# The directory itself keeps its mode, and so do any other entries: it may be one that the user shares.
PRIVATE_ENTRY_PATTERNS = (
    "faceaudit.sqlite3*",
    "broker.sqlite3*",
    "secret_key*",
    "files",
    MIGRATION_LOCK_FILE_NAME,
    OUTPUT_RECORDS_DIRECTORY_NAME,
)


def restrict_home_permissions(home_directory: Path) -> None:
    """Remove the group's and other users' permissions from faceaudit's entries in `home_directory`."""
    for pattern in PRIVATE_ENTRY_PATTERNS:
        for path in home_directory.glob(pattern):
            # Another process may delete a WAL file, and some file systems have no modes.
            with suppress(OSError):
                mode = path.stat().st_mode
                if mode & GROUP_AND_OTHER_PERMISSIONS:
                    path.chmod(mode & ~GROUP_AND_OTHER_PERMISSIONS)


def create_private_file(path: Path) -> Path:
    """Create `path` empty, with owner-only permissions, unless it exists. Return `path`.

    SQLite would create a database world-readable. It gives the WAL and journal files the database's mode.
    """
    # O_EXCL: closing a descriptor of an existing database would release this process's POSIX locks on it.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, PRIVATE_FILE_MODE))
    return path


def create_migration_lock(home_directory: Path) -> BaseFileLock:
    """Return the lock that a process holds while it changes the database's schema."""
    return FileLock(home_directory / MIGRATION_LOCK_FILE_NAME, mode=PRIVATE_FILE_MODE)
