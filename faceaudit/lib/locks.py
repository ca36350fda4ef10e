"""Named locks that span processes and need no transaction. A lock is released if its process dies."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import filelock
from django import db
from django.conf import settings
from django.db import connection

POLL_INTERVAL_SECONDS = 0.05
# Names share a fixed number of lock files, so that the directory's size is bounded.
LOCK_FILE_COUNT = 4096


class LockTimeoutError(Exception):
    """Another thread or process held the lock for the whole timeout."""


def hold_named_lock(name: str, timeout_seconds: float) -> AbstractContextManager[None]:
    """Return a context manager that holds the lock `name`. It is not reentrant, and must not be nested.

    Processes that share an SQLite database share a host, so they use a file lock. PostgreSQL has advisory locks.
    """
    key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
    hold_lock = _hold_advisory_lock if connection.vendor == "postgresql" else _hold_file_lock
    return hold_lock(key, timeout_seconds)


@contextmanager
def _hold_file_lock(key: int, timeout_seconds: float) -> Iterator[None]:
    directory = settings.FACEAUDIT_HOME / "locks"
    directory.mkdir(mode=0o700, exist_ok=True)
    lock = filelock.FileLock(directory / f"{key % LOCK_FILE_COUNT}.lock", mode=0o600)
    try:
        lock.acquire(timeout_seconds, POLL_INTERVAL_SECONDS)
    except filelock.Timeout:
        raise LockTimeoutError(f"{lock.lock_file} was not released within {timeout_seconds} s.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _hold_advisory_lock(key: int, timeout_seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + timeout_seconds
    while not _call_lock_function("pg_try_advisory_lock", key):
        if time.monotonic() >= deadline:
            raise LockTimeoutError(f"Advisory lock {key} was not released within {timeout_seconds} s.")
        time.sleep(POLL_INTERVAL_SECONDS)
    try:
        yield
    finally:
        # If the connection is lost, the server has released the lock.
        with suppress(db.Error):
            _call_lock_function("pg_advisory_unlock", key)


def _call_lock_function(function_name: str, key: int) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function_name}(%s)", [key])
        return cursor.fetchone()[0]
