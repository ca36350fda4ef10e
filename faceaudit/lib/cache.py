"""Versioned caching for pages that poll. The cache is per process, so correctness must not depend on it."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from django.core.cache import cache
from django.db import connection

CACHE_TIMEOUT_SECONDS = 3600
# Lets the response that triggered a refresh be sent before the refresh competes for the GIL.
REFRESH_DELAY_SECONDS = 0.3
REFRESH_LOCK_SECONDS = 120


class _CacheEntry(NamedTuple):
    version: object
    value: Any


def get_or_compute[Value](key: str, version: object, compute: Callable[[], Value]) -> Value:
    """Return the value cached under `key` if it was stored with an equal `version`, or else call `compute`."""
    entry = cache.get(key)
    if entry is None or entry.version != version:
        entry = _CacheEntry(version, compute())
        cache.set(key, entry, CACHE_TIMEOUT_SECONDS)
    return entry.value


def get_stale_while_revalidate[Value](
    key: str, version: object, compute: Callable[[], Value]
) -> tuple[Value | None, bool]:
    """Return the value cached under `key` (None on a miss) and whether it has `version`, without blocking.

    If the value is missing or stale, one background thread per `key` calls `compute` and caches the result.
    """
    lock_key = f"refreshing:{key}"

    def refresh_entry() -> None:
        try:
            get_or_compute(key, version, compute)
        finally:
            cache.delete(lock_key)
            connection.close()

    entry = cache.get(key)
    if entry is not None and entry.version == version:
        return entry.value, True
    if cache.add(lock_key, True, REFRESH_LOCK_SECONDS):
        timer = threading.Timer(REFRESH_DELAY_SECONDS, refresh_entry)
        timer.daemon = True
        timer.start()
    stale_value = None if entry is None else entry.value
    return stale_value, False
