"""The installation's secret key, which is stored in FACEAUDIT_HOME."""

import secrets
from pathlib import Path

from filelock import FileLock

SECRET_KEY_FILE_NAME = "secret_key"


def get_or_create_secret_key(home_directory: Path) -> str:
    """Return the key in `home_directory`. On first use, create both with owner-only permissions."""
    home_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    key_path = home_directory / SECRET_KEY_FILE_NAME
    with FileLock(key_path.with_suffix(".lock"), mode=0o600):
        key_path.touch(mode=0o600)
        if key_path.stat().st_size == 0:
            key_path.write_text(secrets.token_urlsafe(50))
        return key_path.read_text()
