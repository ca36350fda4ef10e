"""A backup of one table, which takes much less time to validate and restore than a complete one."""

import json

from faceaudit.backups.archive_format import MANIFEST_NAME
from tests.support.helpers import build_zip


def build_small_backup(member_changes=None, **manifest_changes):
    """Return the archive's bytes. A value of None in `member_changes` removes that member."""
    manifest = {
        "format": 1,
        "version": "0.1.0",
        "created": "2027-01-01T00:00:00+00:00",
        "migrations": [["contenttypes", "0002_remove_content_type_name"]],
        "rows": {"tables/django_content_type.jsonl": 1},
        "files": 1,
        "in_place": 0,
        "secret_key": "the small backup's key",
    }
    members = {
        MANIFEST_NAME: json.dumps(manifest | manifest_changes),
        "tables/django_content_type.jsonl": b'["id", "app_label", "model"]\n[1, "auth", "user"]\n',
        "files/projects/1/a": b"content",
    }
    return build_zip({name: data for name, data in (members | (member_changes or {})).items() if data is not None})
