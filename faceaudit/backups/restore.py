"""Restores a backup of this or any earlier release into a new installation."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState

from faceaudit.backups.archive_format import FILES_PREFIX, Manifest, get_historical_models
from faceaudit.backups.restore_journal import delete_journal, is_restore_incomplete, open_journal
from faceaudit.backups.validation import convert_archive_errors, list_file_names, open_validated_archive
from faceaudit.exceptions import InputError
from faceaudit.jobs.models import Job, Worker, get_background_components
from faceaudit.jobs.services import cancel_job
from faceaudit.lib.db import insert_prepared_rows, sanitize_text
from faceaudit.lib.error_messages import get_first_line
from faceaudit.lib.home import create_migration_lock
from faceaudit.lib.progress import Progress, ProgressCallback
from faceaudit.lib.secret_key import SECRET_KEY_FILE_NAME
from faceaudit.lib.storage import list_stored_files, open_atomic
from faceaudit.projects.models import Project


def restore_backup(path: Path, on_progress: ProgressCallback) -> Manifest:
    """Restore the archive at `path`, migrate the database, and return the manifest.

    Raises `InputError` without changing anything if the installation is in use or the archive fails validation. After
    any later failure the journal remains, so other commands refuse the incomplete data and a restore can be repeated.
    """
    # Also checked before the validation, which reads the whole archive.
    _check_installation_unused()
    with open_validated_archive(path) as (archive, manifest), create_migration_lock(settings.FACEAUDIT_HOME):
        _check_installation_unused()
        _check_secret_key_unused(manifest["secret_key"])
        file_names = list_file_names(archive)
        previously_added_names = open_journal(set(file_names) - set(list_stored_files()))
        _drop_tables()
        # The database has no rows now, so no data is ever paired with another installation's key.
        _replace_secret_key(manifest["secret_key"])
        for name in previously_added_names - set(file_names):
            default_storage.delete(name)
        _restore_files(archive, file_names, on_progress)
        MigrationExecutor(connection).migrate(manifest["migrations"])
        with convert_archive_errors(path):
            _restore_tables(archive, manifest, on_progress)
            ContentType.objects.clear_cache()
            call_command("migrate", verbosity=0, skip_checks=True)
            Worker.objects.all().delete()
            # The original server may have finished these after the backup, so resuming them could pay twice.
            for job in Job.objects.filter(kind__in=settings.PAYMENT_JOB_KINDS, state__in=Job.ACTIVE_STATES):
                cancel_job(job)
        delete_journal()
    return manifest


def _check_installation_unused() -> None:
    if is_restore_incomplete():
        return
    table_names = connection.introspection.table_names()
    has_projects = Project._meta.db_table in table_names and Project._base_manager.exists()
    # One user is allowed, because the first command that runs creates the administrator.
    has_users = User._meta.db_table in table_names and User.objects.count() > 1
    if has_projects or has_users:
        raise InputError(
            "This installation has projects or users, which a restore would delete. "
            "Restore into a new FACEAUDIT_HOME, and with PostgreSQL into a new database."
        )
    if Worker._meta.db_table in table_names and Worker.filter_alive(*get_background_components()).exists():
        raise InputError("faceaudit is running on this database. Stop it, restore, and start it again.")


def _check_secret_key_unused(new_secret_key: str) -> None:
    """Refuse to replace the key of a home whose data is in another database, as when DATABASE_URL is not set."""
    if new_secret_key == settings.SECRET_KEY or is_restore_incomplete():
        return
    if any(path.is_file() for path in Path(settings.MEDIA_ROOT, "projects").rglob("*")):
        raise InputError(
            f"{settings.FACEAUDIT_HOME} has the files and the secret key of another installation than the backup's. "
            "Restore into a new FACEAUDIT_HOME."
        )


def _replace_secret_key(secret_key: str) -> None:
    with open_atomic(settings.FACEAUDIT_HOME / SECRET_KEY_FILE_NAME) as file:
        file.write(secret_key.encode())
    # For the data migrations that this process runs next.
    settings.SECRET_KEY = secret_key


def _restore_files(archive: zipfile.ZipFile, file_names: list[str], on_progress: ProgressCallback) -> None:
    for restored_count, name in enumerate(file_names, 1):
        with archive.open(FILES_PREFIX + name) as file:
            default_storage.save(name, File(file))
        on_progress(Progress(restored_count, len(file_names), "Restoring files"))


def _list_all_table_names() -> set[str]:
    """Return the name of every table that any migration creates.

    The recorded migrations do not suffice: Django may record a migration after committing its tables.
    """
    graph = MigrationLoader(None).graph
    state = ProjectState()
    table_names = {"django_migrations"}
    for key in dict.fromkeys(key for leaf_key in graph.leaf_nodes() for key in graph.forwards_plan(leaf_key)):
        state = graph.nodes[key].mutate_state(state, preserve=False)
        for (app_label, model_name), model_state in state.models.items():
            table_name = model_state.options.get("db_table") or f"{app_label}_{model_name}"
            table_names.add(table_name)
            table_names.update(
                f"{table_name}_{name}" for name, field in model_state.fields.items() if field.many_to_many
            )
    return table_names


def _drop_tables() -> None:
    """Drop this project's tables, and no other tables that share the database."""
    table_names = _list_all_table_names() & set(connection.introspection.table_names())
    with connection.schema_editor() as editor:
        for table_name in sorted(table_names):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table_name)})


def _restore_tables(archive: zipfile.ZipFile, manifest: Manifest, on_progress: ProgressCallback) -> None:
    """Insert the archive's rows in one transaction. The tables must be in the archive's migration state."""
    models = get_historical_models(manifest["migrations"])
    try:
        with transaction.atomic():
            # A data migration may have inserted rows that the archive also contains.
            flush_statements = connection.ops.sql_flush(no_style(), [model._meta.db_table for model in models.values()])
            connection.ops.execute_sql_flush(flush_statements)
            for restored_count, (member_name, model) in enumerate(models.items(), 1):
                _restore_table(archive, member_name, model)
                on_progress(Progress(restored_count, len(models), "Restoring tables"))
            with connection.cursor() as cursor:
                for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
                    cursor.execute(statement)
    except (DataError, IntegrityError) as error:
        # PostgreSQL names the table and the line in the CONTEXT field of a COPY error.
        context = str(error).partition("CONTEXT:")[2].strip()
        raise InputError(
            f"The database rejected a row, so no rows were restored: {get_first_line(error)}. {context}"
        ) from None


def _restore_table(archive: zipfile.ZipFile, member_name: str, model: Any) -> None:
    with archive.open(member_name) as lines:
        fields = [model._meta.get_field(field_name) for field_name in json.loads(next(lines))]
        insert_prepared_rows(model, fields, _parse_rows(lines, fields, member_name))


def _parse_rows(lines: Iterable[bytes], fields: list[Any], member_name: str) -> Iterator[list[Any]]:
    """Yield the values of each of `lines`, which follow the header, in the database driver's types."""
    # Not the `connection` proxy, which would look up the connection for every value.
    database = connections["default"]
    for line_number, line in enumerate(lines, 2):
        try:
            row = json.loads(line)
            if database.vendor == "postgresql":
                # A backup from SQLite may contain characters that PostgreSQL rejects.
                row = sanitize_text(row)
            values = zip(fields, row, strict=True)
            yield [field.get_db_prep_save(field.to_python(value), database) for field, value in values]
        except (TypeError, ValueError, ValidationError) as error:
            raise ValueError(f"line {line_number:,} of {member_name} is not a valid row") from error
