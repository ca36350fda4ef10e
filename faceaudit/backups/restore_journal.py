"""A table that exists from the first change that a restore makes until its last.

It is in the database, so that it applies to every host and to no other DATABASE_URL. It has no model, because it must
outlive the dropping and migrating of the models' tables. Its rows name the stored files that the restore adds.
"""

from collections.abc import Iterable

from django.db import connection, transaction

from faceaudit.exceptions import InputError

TABLE_NAME = "faceaudit_restore_journal"
INCOMPLETE_RESTORE_PROBLEM = (
    "`faceaudit restore` was interrupted, failed or is still running, so the data is incomplete"
)
INCOMPLETE_RESTORE_REMEDY = "Unless it is still running, run `faceaudit restore ARCHIVE` again, with any backup."


def is_restore_incomplete() -> bool:
    return TABLE_NAME in connection.introspection.table_names()


def check_no_incomplete_restore() -> None:
    if is_restore_incomplete():
        raise InputError(f"{INCOMPLETE_RESTORE_PROBLEM}. {INCOMPLETE_RESTORE_REMEDY}")


@transaction.atomic
def open_journal(added_file_names: Iterable[str]) -> set[str]:
    """Create the journal if necessary, and append `added_file_names`. Return the names that it had before."""
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {TABLE_NAME} (file_name text NOT NULL)")
        cursor.execute(f"SELECT file_name FROM {TABLE_NAME}")
        previous_names = {name for (name,) in cursor.fetchall()}
        cursor.executemany(f"INSERT INTO {TABLE_NAME} VALUES (%s)", [[name] for name in added_file_names])
    return previous_names


def delete_journal() -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE {TABLE_NAME}")
