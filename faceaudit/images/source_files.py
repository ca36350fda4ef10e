"""Lists the files in a directory or a ZIP archive, under normalized relative paths."""

import hashlib
import os
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from faceaudit.exceptions import InputError
from faceaudit.images.generated_files import find_report_files, is_generated_export
from faceaudit.lib.archives import CORRUPT_ZIP_ERRORS, read_zip_entry
from faceaudit.lib.text import format_truncated_list

MAX_FILE_BYTES = 200 * 10**6
MAX_FILES = 500_000
MAX_UNPACKED_BYTES = 200 * 10**9
MAX_CENTRAL_DIRECTORY_BYTES = 300 * MAX_FILES
SYSTEM_NAME_PATTERN = re.compile(r"\.[^.].*|__macosx|thumbs\.db|desktop\.ini", re.IGNORECASE)
# General-purpose flags of a ZIP entry.
ENCRYPTED_FLAG = 0x1
UTF8_NAME_FLAG = 0x800
# Indices in a ZIP's end-of-central-directory record.
ENTRY_COUNT_INDEX = 4
CENTRAL_DIRECTORY_SIZE_INDEX = 5


class SourceFile(NamedTuple):
    path: str
    size: int
    # Reads the content without the checks of `read`.
    load: Callable[[], bytes]
    # A digest of the file's location, size and timestamps, so it changes whenever the file does.
    stat_digest: str
    # The absolute path of a file that is imported in place. None for a file that is copied.
    link_target: Path | None = None

    def read(self) -> bytes:
        """Return the content. Raises `InputError` if the file is too large or unreadable."""
        if self.size > MAX_FILE_BYTES:
            raise InputError(f"larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        try:
            return self.load()
        except CORRUPT_ZIP_ERRORS as error:
            raise InputError(f"cannot be read: {str(error) or type(error).__name__}") from None


@contextmanager
def open_source_files(path: Path, *, in_place: bool = False, skip_exports: bool = True) -> Iterator[list[SourceFile]]:
    """Yield the files of the directory or ZIP archive at `path`, sorted. They are readable inside the context.

    `skip_exports` omits the tables that a command wrote to the directory. It reads the records in FACEAUDIT_HOME.
    """
    validate_source_path(path, in_place=in_place)
    if path.is_dir():
        yield _normalize_files(_walk_directory(path, in_place, skip_exports), str(path))
    else:
        with path.open("rb") as archive_file:
            yield list_zip_files(archive_file, str(path), _compute_stat_digest(path.resolve(), path.stat()))


def validate_source_path(path: Path, *, in_place: bool) -> None:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise InputError(f"{path} does not exist. Give a directory or a ZIP file of images.")
    if in_place and not path.is_dir():
        raise InputError(f"Only a directory can be imported in place, and {path} is a file.")


def is_system_file(path: PurePosixPath) -> bool:
    """Return whether any component of `path` is hidden or is operating-system metadata, such as Thumbs.db."""
    return any(SYSTEM_NAME_PATTERN.fullmatch(part) for part in path.parts)


def list_zip_files(archive_file: IO[bytes], archive_name: str, archive_digest: str = "") -> list[SourceFile]:
    """Return the archive's files, sorted. Entry names are only labels: nothing is extracted to those paths.

    `archive_name` is for error messages. `archive_digest` identifies the archive in each file's `stat_digest`.
    """
    archive = _open_zip(archive_file, archive_name)
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & ENCRYPTED_FLAG for entry in entries):
        raise InputError(f"{archive_name} has a password. Create the ZIP file again without one.")
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise InputError(f"{archive_name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB.")
    files = (
        SourceFile(
            path=_decode_entry_name(entry),
            size=entry.file_size,
            load=partial(read_zip_entry, archive, entry),
            stat_digest=_compute_digest(archive_digest, entry.filename),
        )
        for entry in entries
    )
    return _normalize_files(files, archive_name)


def _open_zip(archive_file: IO[bytes], archive_name: str) -> zipfile.ZipFile:
    try:
        # Parsing the central directory takes time and memory per entry, so check its declared size first.
        end_record = zipfile._EndRecData(archive_file)  # type: ignore[attr-defined]
        if end_record and (
            end_record[ENTRY_COUNT_INDEX] > MAX_FILES
            or end_record[CENTRAL_DIRECTORY_SIZE_INDEX] > MAX_CENTRAL_DIRECTORY_BYTES
        ):
            raise InputError(f"{archive_name} contains more than the limit of {MAX_FILES:,} files.")
        return zipfile.ZipFile(archive_file)
    except CORRUPT_ZIP_ERRORS:
        raise InputError(f"{archive_name} is not a ZIP file, or is truncated or damaged.") from None


def _decode_entry_name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not name.isascii() and not entry.flag_bits & UTF8_NAME_FLAG:
        # macOS writes UTF-8 without setting the flag. Any other name stays as `zipfile` decoded it.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _walk_directory(root: Path, in_place: bool, skip_exports: bool) -> Iterator[SourceFile]:
    def raise_error(error: OSError) -> None:
        raise error

    for parent, directory_names, file_names in os.walk(root, onerror=raise_error, followlinks=True):
        resolved_parent = Path(parent).resolve()
        # Skip hidden directories, and symbolic links to an ancestor, which would make the walk infinite.
        directory_names[:] = [
            name
            for name in directory_names
            if not name.startswith(".") and not resolved_parent.is_relative_to((resolved_parent / name).resolve())
        ]
        for name in file_names:
            path = Path(parent, name)
            if not path.is_file() or (skip_exports and is_generated_export(path)):
                continue
            stat_result = path.stat()
            absolute_path = resolved_parent / name
            yield SourceFile(
                path=os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace"),
                size=stat_result.st_size,
                load=path.read_bytes,
                # Includes `in_place`, so that a file imported in place is read again when it is to be copied.
                stat_digest=_compute_digest(_compute_stat_digest(absolute_path, stat_result), in_place),
                link_target=absolute_path if in_place else None,
            )


def _normalize_files(files: Iterable[SourceFile], source_name: str) -> list[SourceFile]:
    """Drop system files and reports, normalize paths and sort. Raises `InputError` for an invalid set of files."""
    normalized_files = []
    for file in files:
        path = PurePosixPath(unicodedata.normalize("NFC", file.path))
        if not is_system_file(path):
            normalized_files.append(file._replace(path=str(path).lstrip("/")))
        if len(normalized_files) > MAX_FILES:
            raise InputError(f"{source_name} contains more than the limit of {MAX_FILES:,} files.")
    report_paths = find_report_files(file.path for file in normalized_files)
    normalized_files = [file for file in normalized_files if file.path not in report_paths]
    if not normalized_files:
        raise InputError(f"{source_name} contains no files.")
    path_counts = Counter(file.path for file in normalized_files)
    duplicate_paths = [path for path, count in path_counts.items() if count > 1]
    if duplicate_paths:
        raise InputError(f"{source_name} contains more than one file named {format_truncated_list(duplicate_paths)}.")
    return sorted(normalized_files, key=lambda file: file.path)


def _compute_stat_digest(path: Path, stat_result: os.stat_result) -> str:
    return _compute_digest(str(path), stat_result.st_size, stat_result.st_mtime_ns, stat_result.st_ctime_ns)


def _compute_digest(*values: object) -> str:
    return hashlib.blake2b(repr(values).encode(), digest_size=16).hexdigest()
