"""Locates or downloads dlib's landmark model, which is not distributed with faceaudit."""

import bz2
import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from faceaudit.exceptions import InputError
from faceaudit.lib.http_client import download_file
from faceaudit.lib.progress import Progress
from faceaudit.lib.storage import open_atomic

FILE_NAME = "shape_predictor_68_face_landmarks.dat"
URL = f"https://dlib.net/files/{FILE_NAME}.bz2"
# Of the decompressed file.
SHA256 = "fbdc2cb80eb9aa7a758672cbfdda32ba6300efe9b6e6c7a299ff7e736b11b92f"
MAX_BYTES = 200 * 10**6
# Debian's libdlib-data package installs the same file here.
SYSTEM_MODEL_PATH = Path("/usr/share/dlib", FILE_NAME)
MANUAL_INSTRUCTION = "unpack it, and name the file in FACEAUDIT_LANDMARKS"


def get_landmark_model_path() -> Path:
    """Return the model's path. The file may not exist until `fetch_landmark_model` has run."""
    if settings.LANDMARK_MODEL:
        return Path(settings.LANDMARK_MODEL).expanduser()
    return SYSTEM_MODEL_PATH if SYSTEM_MODEL_PATH.exists() else settings.FACEAUDIT_HOME / FILE_NAME


def fetch_landmark_model() -> Iterator[Progress]:
    """Download and verify the model unless it exists. A path configured by the user is never written to."""
    path = get_landmark_model_path()
    if path.is_file():
        return
    if settings.LANDMARK_MODEL:
        raise InputError(f"FACEAUDIT_LANDMARKS names {path}, which is not a file.")
    with tempfile.TemporaryFile(dir=path.parent) as compressed_file:
        yield from download_file(URL, compressed_file, "dlib's landmark model", MAX_BYTES, MANUAL_INSTRUCTION)
        try:
            data = bz2.BZ2Decompressor().decompress(compressed_file.read(), MAX_BYTES)
        except OSError:
            data = b""
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise InputError(f"{URL} did not return dlib's landmark model. Download it manually, {MANUAL_INSTRUCTION}.")
    with open_atomic(path) as model_file:
        model_file.write(data)
