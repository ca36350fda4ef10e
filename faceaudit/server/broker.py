"""Maintenance of the SQLite message broker."""

import logging
import sqlite3
from contextlib import closing

from django.conf import settings

logger = logging.getLogger(__name__)

SQLITE_BROKER_PREFIX = "sqla+sqlite:///"
# SQLite reuses free pages, so the file is compacted only if they exceed this count (1 MB).
MAX_FREE_PAGES = 256


def delete_delivered_messages() -> None:
    """Delete the messages that kombu's SQLAlchemy transport has delivered, which it only marks as invisible.

    It does nothing with Redis. A failure is only logged, because the next call deletes the same messages.
    """
    if not settings.CELERY_BROKER_URL.startswith(SQLITE_BROKER_PREFIX):
        return
    database_path = settings.CELERY_BROKER_URL.removeprefix(SQLITE_BROKER_PREFIX)
    try:
        with closing(sqlite3.connect(database_path, autocommit=True)) as database:
            database.execute("DELETE FROM kombu_message WHERE NOT visible")
            if database.execute("PRAGMA freelist_count").fetchall()[0][0] > MAX_FREE_PAGES:
                database.execute("VACUUM")
    except sqlite3.Error as error:
        logger.warning("Delivered messages could not be deleted from %s: %s", database_path, error)
