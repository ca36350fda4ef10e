"""Loads the files of a table: one or several, a directory, or a ZIP archive, each of which may be gzipped."""

import gzip
import hashlib
import io
import posixpath
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from faceaudit.exceptions import InputError
from faceaudit.lib.archives import CORRUPT_ZIP_ERRORS, read_zip_entry
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.conversion import ZIP_SIGNATURE
from faceaudit.tables.converters.limits import MAX_BYTES

MAX_FILES = 10_000
GZIP_SIGNATURE = b"\x1f\x8b"
GZIP_CHUNK_BYTES = 2**22
# In a directory or an archive, only these are read.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".sav", ".zsav", ".dta")
DOCUMENTATION_PREFIXES = ("readme", "license", "licence")
# A ZIP archive with one of these members is a workbook.
WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}

type FileSource = Path | IO[bytes]
type TableSource = FileSource | Sequence[FileSource]


class InputFile(NamedTuple):
    name: str
    # Decompressed.
    data: bytes


@dataclass
class InputFiles:
    name: str = ""
    # Of a single file, the SHA-256 of its bytes as given.
    sha256: str = ""
    files: list[InputFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    byte_count: int = 0

    def add_file(self, name: str, data: bytes) -> None:
        if data.startswith(GZIP_SIGNATURE):
            data = self._decompress(name, data)
        self.validate_size(len(data))
        if len(self.files) == MAX_FILES:
            raise InputError(f"{self.name} has more than the limit of {MAX_FILES:,} files.")
        self.byte_count += len(data)
        self.files.append(InputFile(name, data))

    def validate_size(self, added_byte_count: int) -> None:
        if self.byte_count + added_byte_count > MAX_BYTES:
            raise InputError(f"{self.name} unpacks to more than the limit of {MAX_BYTES // 10**6} MB.")

    def _decompress(self, name: str, data: bytes) -> bytes:
        try:
            # The first pass only measures, so that a file over the limit allocates nothing.
            with gzip.open(io.BytesIO(data)) as file:
                while file.read(GZIP_CHUNK_BYTES):
                    self.validate_size(file.tell())
                byte_count = file.tell()
                file.seek(0)
                return file.read(byte_count)
        except gzip.BadGzipFile, EOFError, zlib.error:
            raise InputError(f"{name} is a damaged or truncated gzip file.") from None


def validate_file_size(file: IO[bytes], file_name: str) -> None:
    """Raise `InputError` if `file` exceeds `MAX_BYTES`, and otherwise rewind it."""
    if file.seek(0, io.SEEK_END) > MAX_BYTES:
        raise InputError(f"{file_name} is larger than the limit of {MAX_BYTES // 10**6} MB.")
    file.seek(0)


def load_input_files(source: TableSource) -> InputFiles:
    """Read every table file of `source`. Together they may unpack to `MAX_BYTES`."""
    sources = list(source) if isinstance(source, Sequence) else [source]
    if not sources:
        raise InputError("Choose a file.")
    paths = [item.resolve() for item in sources if isinstance(item, Path)]
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count).name} is given twice.")
    names = [_get_source_name(item) for item in sources]
    if len(set(names)) < len(names):
        names = [str(item) if isinstance(item, Path) else name for item, name in zip(sources, names, strict=True)]
    inputs = InputFiles(format_truncated_list(names, 3))
    digests = []
    for item, name in zip(sources, names, strict=True):
        if isinstance(item, Path) and item.is_dir():
            digests += _add_directory(inputs, item, name)
            continue
        data = _read_bytes(item, name)
        digests.append(hashlib.sha256(data).hexdigest())
        if _is_table_archive(data):
            _add_archive(inputs, data, name)
        else:
            inputs.add_file(name, data)
    # A file's name can identify its rater, so the digest of several files covers their names.
    manifest = "\n".join([*digests, *(file.name for file in inputs.files)]).encode(errors="replace")
    inputs.sha256 = digests[0] if len(digests) == 1 else hashlib.sha256(manifest).hexdigest()
    return inputs


def _get_source_name(source: FileSource) -> str:
    if isinstance(source, Path) and source.is_dir():
        return source.resolve().name
    return Path(source.name).name


def _read_bytes(source: FileSource, name: str) -> bytes:
    if isinstance(source, Path):
        with source.open("rb") as file:
            return _read_bytes(file, name)
    validate_file_size(source, name)
    return source.read()


def _is_table_archive(data: bytes) -> bool:
    """Return whether `data` is a ZIP archive other than a workbook. A corrupt one is reported as a workbook."""
    if not data.startswith(ZIP_SIGNATURE):
        return False
    try:
        return WORKBOOK_MEMBERS.isdisjoint(zipfile.ZipFile(io.BytesIO(data)).namelist())
    except CORRUPT_ZIP_ERRORS:
        return False


def _add_directory(inputs: InputFiles, directory: Path, name: str) -> list[str]:
    """Add the table files under `directory`, and return their digests."""
    paths = [path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()]
    digests = []
    for path in _select_table_paths(inputs, paths, name):
        data = _read_bytes(directory / path, path)
        digests.append(hashlib.sha256(data).hexdigest())
        inputs.add_file(path, data)
    return digests


def _add_archive(inputs: InputFiles, data: bytes, name: str) -> None:
    archive = zipfile.ZipFile(io.BytesIO(data))
    entries = {entry.filename: entry for entry in archive.infolist() if not entry.filename.endswith("/")}
    paths = _select_table_paths(inputs, list(entries), name)
    inputs.validate_size(sum(entries[path].file_size for path in paths))
    for path in paths:
        try:
            member_data = read_zip_entry(archive, entries[path])
        except CORRUPT_ZIP_ERRORS:
            raise InputError(f"{path} in {name} cannot be unpacked: it is damaged, or has a password.") from None
        inputs.add_file(path, member_data)


def _select_table_paths(inputs: InputFiles, paths: list[str], container_name: str) -> list[str]:
    """Return those of `paths` that are tables, sorted, and add a note that lists the other visible files."""
    table_paths: list[str] = []
    other_paths: list[str] = []
    for path in sorted(paths):
        if any(part.startswith((".", "__MACOSX", "~$")) and part.strip(".") for part in path.split("/")):
            continue
        file_name = posixpath.basename(path).lower().removesuffix(".gz")
        is_table = file_name.endswith(TABLE_SUFFIXES) and not file_name.startswith(DOCUMENTATION_PREFIXES)
        (table_paths if is_table else other_paths).append(path)
    if not table_paths:
        raise InputError(f"{container_name} contains no table file ({', '.join(TABLE_SUFFIXES)}).")
    if len(table_paths) > MAX_FILES:
        raise InputError(f"{container_name} has more than the limit of {MAX_FILES:,} files.")
    if other_paths:
        inputs.notes.append(f"Not read in {container_name}: {format_truncated_list(other_paths)}.")
    return table_paths
