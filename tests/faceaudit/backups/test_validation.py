import zipfile

import pytest

from faceaudit.backups.archive_format import MANIFEST_NAME
from faceaudit.backups.validation import open_validated_archive
from faceaudit.exceptions import InputError
from tests.support.backups import build_small_backup

ROWS_NAME = "tables/django_content_type.jsonl"
HEADER = b'["id", "app_label", "model"]\n'


@pytest.mark.parametrize(
    ("member_changes", "manifest_changes", "expected_message"),
    [
        ({ROWS_NAME: HEADER}, {}, "content_type.jsonl has 0 rows, and its manifest has 1"),
        ({ROWS_NAME: b""}, {}, "column names"),
        ({ROWS_NAME: b'["id", "model"]\n[1, "a"]\n'}, {}, "column names"),
        ({ROWS_NAME: None}, {}, "lacks tables/django_content_type"),
        ({ROWS_NAME: None}, {"rows": {"other": 0}}, "lacks tables/django_content_type"),
        ({}, {"rows": {ROWS_NAME: 1, "other": 0}}, "do not create other"),
        ({"files/projects/1/a": None}, {}, "0 files do not match"),
        ({"files/projects/1/a/b": b""}, {"files": 2}, "not a valid storage name"),
        ({MANIFEST_NAME: b"{"}, {}, "not a JSON object"),
        ({MANIFEST_NAME: b"[1]"}, {}, "not a JSON object"),
        ({}, {"secret_key": ""}, "no valid “secret_key”"),
        ({}, {"in_place": None}, "no valid “in_place”"),
        ({}, {"migrations": [1]}, "corrupt"),
    ],
)
def test_open_validated_archive_with_damaged_member_names_cause(
    tmp_path, member_changes, manifest_changes, expected_message
):
    path = tmp_path / "backup.zip"
    path.write_bytes(build_small_backup(member_changes, **manifest_changes))
    with pytest.raises(InputError, match=expected_message), open_validated_archive(path):
        pass


def test_open_validated_archive_with_unknown_compression_method_raises_input_error(tmp_path):
    data = bytearray(build_small_backup())
    data[data.index(zipfile.stringCentralDir) + 10] = 77
    (tmp_path / "backup.zip").write_bytes(data)
    with pytest.raises(InputError, match=r"corrupt.*compression"), open_validated_archive(tmp_path / "backup.zip"):
        pass


def test_open_validated_archive_with_directory_entries_accepts_it(tmp_path):
    path = tmp_path / "backup.zip"
    path.write_bytes(build_small_backup({"files/": b"", "files/projects/": b""}))
    with open_validated_archive(path) as (_, manifest):
        assert manifest["rows"] == {ROWS_NAME: 1}
