"""The bounds of an answer's revision: a counter, or the Unix time in milliseconds, which the rater's page sends."""

import time

# How far a client's clock may be ahead of the server's.
MAX_CLOCK_SKEW_MS = 24 * 3600 * 1000


def get_server_time_ms() -> int:
    return time.time_ns() // 1_000_000


def get_max_revision() -> int:
    """The limit rises with time, so that every accepted revision can be superseded."""
    return get_server_time_ms() + MAX_CLOCK_SKEW_MS


def normalize_revision(stored_revision: int | None) -> int | None:
    """Return 0 for a revision above the limit, which release 0.1.0 could store, and any other as it is."""
    return 0 if stored_revision is not None and stored_revision > get_max_revision() else stored_revision
