"""The format of a backup: a ZIP archive with a manifest, a JSON Lines file per table, and the stored files.

The manifest lists the applied migrations, so any later release can recreate those tables and then migrate them.
"""

from typing import Any

from django.db.migrations.loader import MigrationLoader

from faceaudit.lib.text import format_count

FORMAT_VERSION = 1
MANIFEST_NAME = "faceaudit-backup.json"
FILES_PREFIX = "files/"

type Manifest = dict[str, Any]
# An app label and a migration name.
type MigrationKey = tuple[str, str]


def get_applied_migrations(loader: MigrationLoader) -> list[MigrationKey]:
    """Return the applied migrations on which no other applied migration depends. Unknown migrations are ignored."""
    applied_keys = loader.applied_migrations.keys() & loader.graph.nodes.keys()
    dependency_keys = {parent.key for key in applied_keys for parent in loader.graph.node_map[key].parents}
    return sorted(applied_keys - dependency_keys)


def get_historical_models(migrations: list[MigrationKey]) -> dict[str, Any]:
    """Return each model in its state after `migrations`, keyed by the name of its table's file in the archive."""
    models = MigrationLoader(None).project_state(migrations).apps.get_models(include_auto_created=True)
    return {
        f"tables/{model._meta.db_table}.jsonl": model
        for model in models
        if model._meta.managed and not model._meta.proxy
    }


def describe_contents(manifest: Manifest) -> str:
    row_count = sum(manifest["rows"].values())
    description = f"{format_count(row_count, 'row')} and {format_count(manifest['files'], 'file')}."
    if manifest["in_place"]:
        description += (
            f" Not included: {format_count(manifest['in_place'], 'image')} imported in place, "
            "whose directories must be backed up separately."
        )
    return description
