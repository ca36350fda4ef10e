"""Checks a backup before a restore changes anything."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from django.db.migrations.loader import MigrationLoader

from faceaudit.backups.archive_format import (
    FILES_PREFIX,
    FORMAT_VERSION,
    MANIFEST_NAME,
    Manifest,
    get_historical_models,
)
from faceaudit.exceptions import InputError
from faceaudit.lib.error_messages import describe_infrastructure_error, get_first_line
from faceaudit.lib.text import format_count, format_truncated_list

MANIFEST_TYPES = {
    "format": int,
    "version": str,
    "created": str,
    "migrations": list,
    "rows": dict,
    "files": int,
    "in_place": int,
    "secret_key": str,
}
MAX_FILE_NAME_BYTES = 255
READ_SIZE = 2**20


@contextmanager
def convert_archive_errors(path: Path) -> Iterator[None]:
    """Re-raise an error from reading the archive at `path` as `InputError`. A disk or database failure propagates.

    Damaged data makes `zipfile`, its decompressors, `json` and the model fields raise many unrelated exception types.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or describe_infrastructure_error(error):
            raise
        raise InputError(f"{path} is incomplete or corrupt: {get_first_line(error)}.") from error


@contextmanager
def open_validated_archive(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Check the version, the member names, the checksums and the row counts. Yield the archive and its manifest."""
    with path.open("rb") as file:
        with convert_archive_errors(path):
            archive = zipfile.ZipFile(file)
            corrupt_member_name = MANIFEST_NAME in archive.namelist() and archive.testzip()
            if corrupt_member_name:
                raise ValueError(f"{corrupt_member_name} fails its checksum")
            manifest = _read_manifest(archive, path)
            _validate_file_names(archive, manifest, path)
            _validate_tables(archive, manifest)
        yield archive, manifest


def list_file_names(archive: zipfile.ZipFile) -> list[str]:
    """Return the storage names of the stored files in `archive`."""
    member_names = [name for name in dict.fromkeys(archive.namelist()) if not name.endswith("/")]
    return [name.removeprefix(FILES_PREFIX) for name in member_names if name.startswith(FILES_PREFIX)]


def _read_manifest(archive: zipfile.ZipFile, path: Path) -> Manifest:
    if MANIFEST_NAME not in archive.namelist():
        raise InputError(f"{path} was not created by `faceaudit backup`: it has no {MANIFEST_NAME}.")
    try:
        with archive.open(MANIFEST_NAME) as file:
            manifest = dict(json.loads(file.read(READ_SIZE)))
    except TypeError, ValueError:
        raise ValueError(f"{MANIFEST_NAME} is not a JSON object") from None
    newer_version_message = (
        f"{path} was created by a newer faceaudit ({manifest.get('version')}). Upgrade this one first."
    )
    if isinstance(manifest.get("format"), int) and manifest["format"] > FORMAT_VERSION:
        raise InputError(newer_version_message)
    for key, value_type in MANIFEST_TYPES.items():
        if not isinstance(manifest.get(key), value_type) or manifest[key] in ("", [], {}):
            raise ValueError(f"{MANIFEST_NAME} has no valid “{key}”")
    manifest["migrations"] = [tuple(key) for key in manifest["migrations"]]
    if set(manifest["migrations"]) - MigrationLoader(None).graph.nodes.keys():
        raise InputError(newer_version_message)
    # Raises for a lone surrogate, before the restore has changed anything.
    manifest["secret_key"].encode()
    return manifest


def _validate_file_names(archive: zipfile.ZipFile, manifest: Manifest, path: Path) -> None:
    file_names = list_file_names(archive)
    if any({"", ".", ".."} & set(name.split("/")) for name in file_names):
        raise InputError(f"{path} contains a file path outside the storage directory.")
    directory_names = {str(parent) for name in file_names for parent in PurePosixPath(name).parents}
    for name in file_names:
        if name in directory_names or max(map(len, name.encode().split(b"/"))) > MAX_FILE_NAME_BYTES:
            raise ValueError(f"{name[:MAX_FILE_NAME_BYTES]} is not a valid storage name")
    if len(file_names) != manifest["files"]:
        raise ValueError(f"its {len(file_names):,} files do not match its manifest, which has {manifest['files']:,}")


def _validate_tables(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    models = get_historical_models(manifest["migrations"])
    missing_names = models.keys() - (manifest["rows"].keys() & set(archive.namelist()))
    if missing_names:
        raise ValueError(f"it lacks {format_truncated_list(sorted(missing_names))}")
    unknown_names = manifest["rows"].keys() - models.keys()
    if unknown_names:
        raise ValueError(f"its migrations do not create {format_truncated_list(sorted(unknown_names))}")
    for member_name, model in models.items():
        _validate_table(archive, member_name, model, manifest["rows"][member_name])


def _validate_table(archive: zipfile.ZipFile, member_name: str, model: Any, expected_row_count: object) -> None:
    with archive.open(member_name) as file:
        header = file.readline(READ_SIZE)
        row_count = sum(chunk.count(b"\n") for chunk in iter(partial(file.read, READ_SIZE), b""))
    field_names = sorted(field.attname for field in model._meta.local_concrete_fields)
    if not header.startswith(b"[") or sorted(json.loads(header)) != field_names:
        raise ValueError(f"{member_name} does not start with its table's column names")
    if row_count != expected_row_count:
        raise ValueError(
            f"{member_name} has {format_count(row_count, 'row')}, and its manifest has {expected_row_count}"
        )
