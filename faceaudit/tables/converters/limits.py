"""The limits that every converter enforces."""

import contextlib
import csv
import resource
from collections.abc import Iterable, Sequence
from pathlib import Path

MAX_BYTES = 500 * 10**6
MAX_CELLS = 30_000_000
# The memory limit grows with the file's content, so that a small file cannot cause a large allocation.
BASE_MEMORY_BYTES = 512 * 10**6
MEMORY_BYTES_PER_UNPACKED_BYTE = 8
# With this exit code, standard output holds a `FileRejectedError`'s message, or is empty after a `MemoryError`.
REJECTED_EXIT_CODE = 3


class FileRejectedError(Exception):
    """The message completes a sentence that starts with the file's name."""


def limit_memory(unpacked_byte_count: int) -> None:
    """Lower the soft limit on the data segment, and disable core dumps. Only Linux enforces the limit."""
    byte_count = BASE_MEMORY_BYTES + MEMORY_BYTES_PER_UNPACKED_BYTE * unpacked_byte_count
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    if soft_limit == resource.RLIM_INFINITY or byte_count < soft_limit:
        # macOS rejects a limit below the address space that the process has already reserved.
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (byte_count, hard_limit))


def validate_unpacked_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise FileRejectedError(f"unpacks to more than the limit of {MAX_BYTES // 10**6} MB.")


def validate_cell_count(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELLS:
        raise FileRejectedError(
            f"has {row_count:,} rows of {column_count:,} columns, more than the limit of {MAX_CELLS:,} cells."
        )


def write_rows(path: Path, rows: Iterable[Sequence[str]], previous_size: int = 0) -> int:
    """Write `rows` as CSV, and return `previous_size` plus their length. The sum is limited to `MAX_BYTES`."""
    size = previous_size
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row_number, row in enumerate(rows, 1):
            if "\0" in "".join(row):
                raise FileRejectedError(
                    f"contains a NUL character in row {row_number}, which cannot be stored. Remove it."
                )
            size += writer.writerow(row)
            validate_unpacked_size(size)
    return size
