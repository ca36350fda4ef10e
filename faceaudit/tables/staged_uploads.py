"""Stores an uploaded table temporarily, between its preview and its import."""

import contextlib
import secrets
from datetime import timedelta
from typing import IO

from django.core import signing
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from faceaudit.exceptions import InputError
from faceaudit.lib.storage import read_bytes
from faceaudit.projects.models import Project, get_project_directory
from faceaudit.tables.input_files import validate_file_size

STAGED_UPLOAD_LIFETIME = timedelta(hours=2)


def stage_upload(project_id: int, file: File) -> str:
    """Store `file` and return a signed token for it, which is valid only in this project."""
    validate_file_size(file, file.name or "")
    directory = _get_staging_directory(project_id)
    key = secrets.token_hex()
    default_storage.save(f"{directory}/{key}", file)
    return signing.dumps([key, file.name], salt=directory)


def open_staged_upload(project_id: int, token: str) -> IO[bytes]:
    """Return the file under its uploaded name. Raises `InputError` if `token` is invalid or the file is deleted."""
    try:
        storage_name, file_name = _decode_token(project_id, token)
        return ContentFile(read_bytes(storage_name), file_name)
    except signing.BadSignature, FileNotFoundError:
        raise InputError(
            "The file is no longer here: it was imported, or its upload expired. Choose it again."
        ) from None


def delete_staged_upload(project_id: int, token: str) -> None:
    """Delete the file of `token`. An invalid token is ignored."""
    with contextlib.suppress(signing.BadSignature):
        storage_name, _ = _decode_token(project_id, token)
        default_storage.delete(storage_name)


def delete_expired_uploads() -> None:
    """Delete files older than `STAGED_UPLOAD_LIFETIME` in all projects. A survey's export identifies respondents."""
    cutoff = timezone.now() - STAGED_UPLOAD_LIFETIME
    for project_id in Project.objects.values_list("pk", flat=True):
        directory = _get_staging_directory(project_id)
        with contextlib.suppress(FileNotFoundError):
            _, keys = default_storage.listdir(directory)
            for key in keys:
                if default_storage.get_modified_time(f"{directory}/{key}") < cutoff:
                    default_storage.delete(f"{directory}/{key}")


def _get_staging_directory(project_id: int) -> str:
    return f"{get_project_directory(project_id)}/staged"


def _decode_token(project_id: int, token: str) -> tuple[str, str]:
    """Return the storage name and the uploaded file name."""
    directory = _get_staging_directory(project_id)
    key, file_name = signing.loads(token, salt=directory)
    return f"{directory}/{key}", file_name
