"""Database operations whose implementation differs between SQLite and PostgreSQL."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection, models, transaction

# NUL and unpaired surrogates, which PostgreSQL rejects.
INVALID_CHARACTER_PATTERN = re.compile("[\0\ud800-\udfff]")


def insert_rows(
    model: type[models.Model], field_names: Sequence[str], rows: Iterable[Sequence[Any]], **constants: Any
) -> None:
    """Insert tens of thousands of rows, for which `bulk_create` would hold SQLite's write lock for seconds.

    Each row has a number, a string or a JSON value for each of `field_names`. Every other field takes its value from
    `constants`, or else its default.
    """
    prototype = model(**constants)
    varying_fields: list[Any] = [model._meta.get_field(name) for name in field_names]
    constant_fields: list[Any] = [
        field for field in model._meta.concrete_fields if not field.primary_key and field not in varying_fields
    ]
    constant_values = [field.get_db_prep_save(field.pre_save(prototype, True), connection) for field in constant_fields]
    json_flags = [isinstance(field, models.JSONField) for field in varying_fields]
    # A list, so that no row is computed while the write lock is held.
    prepared_rows = [
        [json.dumps(value) if is_json else value for value, is_json in zip(row, json_flags, strict=True)]
        + constant_values
        for row in rows
    ]
    insert_prepared_rows(model, varying_fields + constant_fields, prepared_rows)


def insert_prepared_rows(model: type[models.Model], fields: Sequence[Any], rows: Any) -> None:
    """Insert `rows`, an iterable of sequences with a value for each of `fields` in the database driver's types."""
    quote_name = connection.ops.quote_name
    column_list = ", ".join(quote_name(field.column) for field in fields)
    target = f"{quote_name(model._meta.db_table)} ({column_list})"
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            placeholders = ", ".join("%s" for _ in fields)
            cursor.executemany(f"INSERT INTO {target} VALUES ({placeholders})", rows)


def lock_row(row: models.Model) -> None:
    """Lock `row` until the transaction ends, to serialise a check-then-create sequence.

    The lock is FOR NO KEY UPDATE, so rows that reference `row` can still be written. On SQLite, transactions are
    already serialised.
    """
    row._meta.model._default_manager.select_for_update(no_key=True).values("pk").get(pk=row.pk)


@contextmanager
def open_read_snapshot() -> Iterator[None]:
    """Read from one consistent snapshot without blocking writers. `atomic` would take SQLite's write lock.

    The block must not write. Inside `atomic`, it uses the enclosing transaction and that transaction's isolation level.
    """
    if connection.in_atomic_block:
        yield
        return
    is_postgresql = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY" if is_postgresql else "BEGIN")
        try:
            # Both databases take the snapshot at the first read, not at BEGIN.
            cursor.execute("SELECT count(*) FROM django_migrations")
            yield
        finally:
            cursor.execute("ROLLBACK")


def sanitize_text(value: Any) -> Any:
    """Replace each character that PostgreSQL rejects with U+FFFD, in a string or throughout a JSON value."""
    if isinstance(value, str):
        return INVALID_CHARACTER_PATTERN.sub("\ufffd", value)
    if isinstance(value, list):
        return [sanitize_text(item) for item in value]
    if isinstance(value, dict):
        return {sanitize_text(key): sanitize_text(item) for key, item in value.items()}
    return value
