"""Garbage collector settings for a process that imports the numerical libraries."""

import gc


def tune_garbage_collector() -> None:
    # At the default threshold, collections take a twelfth of a report's time, scanning the imported libraries.
    gc.set_threshold(50_000)
