"""Tests of downloading dlib's landmark model."""

import bz2
import hashlib

import pytest

from faceaudit.exceptions import InputError
from faceaudit.images.services import landmark_model
from tests.support.servers import serve_files


def test_fetch_landmark_model_verifies_digest_and_downloads_once(settings, tmp_path, monkeypatch):
    settings.FACEAUDIT_HOME = tmp_path
    files = {}
    monkeypatch.setattr(landmark_model, "SYSTEM_MODEL_PATH", tmp_path / "missing.dat")
    monkeypatch.setattr(landmark_model, "SHA256", hashlib.sha256(b"the model").hexdigest())
    with serve_files(files) as server:
        monkeypatch.setattr(landmark_model, "URL", f"{server.url}/model.bz2")
        for content in (b"<html>", bz2.compress(b"another model")):
            files["/model.bz2"] = content
            with pytest.raises(InputError, match="did not return dlib's landmark model"):
                list(landmark_model.fetch_landmark_model())
        files["/model.bz2"] = bz2.compress(b"the model")
        for _ in range(2):
            list(landmark_model.fetch_landmark_model())
    assert (landmark_model.get_landmark_model_path().read_bytes(), len(server.requests)) == (b"the model", 3)


@pytest.mark.landmarks
def test_landmark_model_digest_matches_debian_package():
    assert hashlib.sha256(landmark_model.SYSTEM_MODEL_PATH.read_bytes()).hexdigest() == landmark_model.SHA256
