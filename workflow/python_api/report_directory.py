"""Writing a report's files to a user's directory. With no home to keep records in, a manifest is kept beside them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from analysis.report.file_names import list_possible_report_paths, sort_for_writing
from faceaudit.exceptions import InputError
from faceaudit.lib.storage import open_atomic
from faceaudit.lib.text import format_truncated_list

# A JSON list of "SHA256  NAME" entries, one for each version of a file that `write_report_directory` wrote.
MANIFEST_NAME = ".faceaudit-files.json"
# The umask applies to it.
FILE_MODE = 0o666


def write_report_directory(directory: Path, files: Mapping[str, bytes], *, force: bool) -> None:
    """Write `files`, and delete those of an earlier report that are unchanged and that `files` does not replace."""
    _validate_paths(directory, [directory / name for name in files])
    recorded_entries = _read_manifest(directory)
    earlier_names = {path.relative_to(directory).as_posix() for path in list_possible_report_paths(directory)}
    existing_entries = {
        name: _format_entry(name, (directory / name).read_bytes())
        for name in sorted({*files, *earlier_names})
        if (directory / name).is_file()
    }
    own_names = {name for name, entry in existing_entries.items() if entry in recorded_entries}
    conflicting_paths = [directory / name for name in existing_entries if name in files and name not in own_names]
    if conflicting_paths and not force:
        raise InputError(
            f"This would replace {format_truncated_list(conflicting_paths)}, which `save` did not write or which "
            "changed since. Choose another directory, or pass force=True."
        )
    new_entries = [_format_entry(name, content) for name, content in files.items()]
    # Both versions are recorded meanwhile, so that an interrupted call can be repeated.
    _write_file(directory / MANIFEST_NAME, json.dumps([*recorded_entries, *new_entries]).encode())
    for name in own_names.difference(files):
        (directory / name).unlink()
    for name in sort_for_writing(list(files)):
        _write_file(directory / name, files[name])
    _write_file(directory / MANIFEST_NAME, json.dumps(new_entries).encode())


def _validate_paths(directory: Path, paths: list[Path]) -> None:
    for parent in {directory, *(path.parent for path in paths)}:
        if parent.exists() and not parent.is_dir():
            raise InputError(f"{parent} is a file, not a directory. Choose another directory.")
    for path in paths:
        if path.is_dir():
            raise InputError(
                f"{path} is a directory, but the report has a file of that name. Choose another directory."
            )


def _read_manifest(directory: Path) -> list[str]:
    """A missing or damaged manifest reads as empty, which protects every file."""
    try:
        return list(json.loads((directory / MANIFEST_NAME).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return []


def _format_entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _write_file(path: Path, content: bytes) -> None:
    with open_atomic(path, FILE_MODE) as file:
        file.write(content)
