"""Creates a consistent backup while the server is running."""

import base64
import json
import shutil
import zipfile
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from faceaudit import __version__
from faceaudit.backups.archive_format import (
    FILES_PREFIX,
    FORMAT_VERSION,
    MANIFEST_NAME,
    Manifest,
    MigrationKey,
    get_applied_migrations,
    get_historical_models,
)
from faceaudit.backups.restore_journal import check_no_incomplete_restore
from faceaudit.exceptions import InputError
from faceaudit.lib.db import open_read_snapshot
from faceaudit.lib.progress import Progress, ProgressCallback
from faceaudit.lib.storage import list_stored_files
from faceaudit.outputs.writer import OutputWriter, is_stream

MAX_ATTEMPTS = 3
ROWS_PER_WRITE = 2000


class FileDeletedDuringBackupError(Exception):
    """A stored file was deleted that the rows in the database snapshot may still reference."""


def create_backup(path: Path, on_progress: ProgressCallback, *, force: bool = False) -> Manifest:
    """Write the archive to `path` atomically, with owner-only permissions, and return its manifest.

    `force` is that of `OutputWriter`.
    """
    check_no_incomplete_restore()
    if is_stream(path):
        raise InputError(f"{path} is a device or a pipe. A backup may have to restart, so it needs a regular file.")
    writer = OutputWriter(force=force)
    for _ in range(MAX_ATTEMPTS):
        with (
            suppress(FileDeletedDuringBackupError),
            writer.open_file(path, private=True) as file,
            zipfile.ZipFile(file, "w") as archive,
        ):
            return _write_archive(archive, on_progress)
    raise InputError(
        f"Stored files were deleted during each of {MAX_ATTEMPTS} attempts. Run the backup when no import is running."
    )


def _write_archive(archive: zipfile.ZipFile, on_progress: ProgressCallback) -> Manifest:
    migrations = _get_validated_migrations()
    # A file is stored before the row that references it and deleted after that row. The union of the listings before
    # and after the snapshot therefore includes every file that the snapshot references.
    file_names = set(list_stored_files())
    row_counts = _write_tables(archive, migrations, on_progress)
    file_names.update(list_stored_files())
    # No row references a staged upload, which may contain respondents' identifiers.
    file_names = {name for name in file_names if "/staged/" not in name}
    _write_files(archive, file_names, on_progress)
    manifest = {
        "format": FORMAT_VERSION,
        "version": __version__,
        "created": timezone.now().isoformat(timespec="seconds"),
        "migrations": migrations,
        "rows": row_counts,
        "files": len(file_names),
        "in_place": sum("/links/" in name for name in file_names),
        # It signs raters' cookies, which must stay valid on the server that restores the backup.
        "secret_key": settings.SECRET_KEY,
    }
    archive.writestr(MANIFEST_NAME, json.dumps(manifest, indent=2))
    return manifest


def _get_validated_migrations() -> list[MigrationKey]:
    """Return the database's migration state. It need not be current, so a backup can precede an upgrade's `migrate`."""
    loader = MigrationLoader(connection)
    if not loader.applied_migrations:
        raise InputError("The database is empty. Set FACEAUDIT_HOME and DATABASE_URL to the values that `serve` uses.")
    if loader.applied_migrations.keys() - loader.disk_migrations.keys():
        raise InputError("A newer version of faceaudit has migrated this database. Back it up with that version.")
    return get_applied_migrations(loader)


def _write_tables(
    archive: zipfile.ZipFile, migrations: list[MigrationKey], on_progress: ProgressCallback
) -> dict[str, int]:
    """Write every table from one snapshot, and return the row count of each archive member."""
    models = get_historical_models(migrations)
    row_counts = {}
    archive.compression = zipfile.ZIP_DEFLATED
    with open_read_snapshot():
        for member_name, model in models.items():
            row_counts[member_name] = _write_table(archive, member_name, model)
            on_progress(Progress(len(row_counts), len(models), "Copying tables"))
    return row_counts


def _write_table(archive: zipfile.ZipFile, member_name: str, model: Any) -> int:
    """Write a JSON array of the field names and then one per row, each on its own line. Return the row count."""
    field_names = [field.attname for field in model._meta.local_concrete_fields]
    encode_json = json.JSONEncoder(default=_serialize_value).encode
    rows = model._base_manager.order_by("pk").values_list(*field_names).iterator()
    row_count = 0
    with archive.open(member_name, "w", force_zip64=True) as file:
        file.write(f"{encode_json(field_names)}\n".encode())
        for batch in batched(rows, ROWS_PER_WRITE):
            file.write("".join(f"{encode_json(row)}\n" for row in batch).encode())
            row_count += len(batch)
    return row_count


def _serialize_value(value: object) -> str:
    """Return a string that the field's `to_python` parses. `DjangoJSONEncoder` would truncate microseconds."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _write_files(archive: zipfile.ZipFile, file_names: set[str], on_progress: ProgressCallback) -> None:
    archive.compression = zipfile.ZIP_STORED
    # Uploads are copied first, because an import job deletes each one after reading it.
    sorted_names = sorted(file_names, key=lambda name: ("/uploads/" not in name, name))
    for copied_count, name in enumerate(sorted_names, 1):
        try:
            source = default_storage.open(name)
        except FileNotFoundError:
            raise FileDeletedDuringBackupError(name) from None
        with source, archive.open(FILES_PREFIX + name, "w", force_zip64=True) as target:
            shutil.copyfileobj(source, target)
        on_progress(Progress(copied_count, len(file_names), "Copying files"))
