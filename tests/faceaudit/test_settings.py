"""The settings module, loaded again with another home directory and environment."""

import importlib.util
import os
import runpy
import sqlite3
from contextlib import closing

import pytest
from storages.backends.s3 import S3Storage

from faceaudit.lib.storage import write_bytes


@pytest.fixture
def load_settings(tmp_path, monkeypatch):
    """Return a function that runs the settings with `tmp_path` as the home. Its environment changes are undone."""
    original_environment = dict(os.environ)

    def run_settings(**variables):
        os.environ.update(FACEAUDIT_HOME=str(tmp_path), **variables)
        return runpy.run_path(importlib.util.find_spec("faceaudit.settings").origin)

    original_umask = os.umask(0o022)
    tmp_path.chmod(0o755)
    yield run_settings
    os.umask(original_umask)
    os.environ.clear()
    os.environ.update(original_environment)


def list_shared_names(directory):
    return [path.name for path in directory.iterdir() if path.stat().st_mode & 0o077]


def test_settings_with_existing_empty_home_create_only_private_files(load_settings, tmp_path):
    new_settings = load_settings()
    write_bytes("projects/1/file", b"data")
    with closing(sqlite3.connect(new_settings["DATABASES"]["default"]["NAME"])) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE test (value)")
        assert {"faceaudit.sqlite3-wal", "broker.sqlite3", "stored"} <= {path.name for path in tmp_path.iterdir()}
        assert list_shared_names(tmp_path) == []


def test_settings_with_world_readable_home_restrict_only_own_files(load_settings, tmp_path):
    for name in ("faceaudit.sqlite3", "faceaudit.sqlite3-wal", "broker.sqlite3", "secret_key", "notes.txt"):
        (tmp_path / name).write_text("data")
    (tmp_path / "files").mkdir()
    load_settings()
    assert list_shared_names(tmp_path) == ["notes.txt"]
    assert (tmp_path / "faceaudit.sqlite3").read_text() == "data"


@pytest.mark.parametrize(
    ("variables", "expected_mode"),
    [({}, "when_supported"), ({"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}, "when_required")],
)
def test_settings_with_s3_endpoint_use_checksums_only_when_required(load_settings, variables, expected_mode):
    credentials = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "us-east-1"}
    options = load_settings(FACEAUDIT_S3_BUCKET="faces", **credentials, **variables)["STORAGES"]["default"]["OPTIONS"]
    # Creating the client sends no request.
    config = S3Storage(**options).connection.meta.client.meta.config
    assert (config.request_checksum_calculation, config.response_checksum_validation) == (expected_mode, expected_mode)
