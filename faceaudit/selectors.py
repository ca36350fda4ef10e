"""Queries about the installation as a whole."""

import hashlib

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder


def get_installation_id() -> str:
    """Return an ID that is equal on all hosts that share the database, and differs between databases."""
    first_migration = MigrationRecorder.Migration.objects.earliest("pk")
    return hashlib.sha256(first_migration.applied.isoformat().encode()).hexdigest()[:16]


def count_unapplied_migrations() -> int:
    executor = MigrationExecutor(connection)
    return len(executor.migration_plan(executor.loader.graph.leaf_nodes()))
