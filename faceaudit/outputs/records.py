"""Records of the files that commands have written outside FACEAUDIT_HOME.

A record is a JSON list in FACEAUDIT_HOME, keyed by a resolved path: a file's SHA-256 digests, or the names of the files
written to a directory. Records describe this host's disks, so they are neither in the database nor in a backup. A
missing or truncated record reads as empty, which protects the file.
"""

import hashlib
import json
from pathlib import Path

from django.conf import settings

from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.home import OUTPUT_RECORDS_DIRECTORY_NAME, create_private_file


def read_record(path: Path) -> list[str]:
    try:
        return json.loads(_get_record_path(path).read_bytes())
    except FileNotFoundError, ValueError:
        return []


def write_record(path: Path, values: list[str]) -> None:
    """Replace the record of `path` with `values`, or delete it if `values` is empty."""
    record_path = _get_record_path(path)
    if values:
        record_path.parent.mkdir(mode=0o700, exist_ok=True)
        create_private_file(record_path).write_text(json.dumps(values))
    else:
        record_path.unlink(missing_ok=True)


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_unchanged_output(path: Path) -> bool:
    """Return whether a command wrote the file at `path`, and its content has not changed since."""
    digests = read_record(path)
    return bool(digests) and path.is_file() and compute_file_digest(path) in digests


def _get_record_path(path: Path) -> Path:
    return settings.FACEAUDIT_HOME / OUTPUT_RECORDS_DIRECTORY_NAME / compute_fingerprint(str(path.resolve()))
