"""The paths that no command may write, even with `--force`: the installation's data, and inputs."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

from faceaudit.exceptions import InputError
from faceaudit.images.generated_files import NON_IMAGE_SUFFIXES
from faceaudit.images.models import Image, get_storage_name
from faceaudit.images.originals import LINK_SEPARATOR
from faceaudit.images.source_files import open_source_files
from faceaudit.lib.storage import read_bytes

# A device number and an inode number. Unlike a path, it is not affected by links or a case-insensitive file system.
type FileId = tuple[int, int]


def get_file_ids(paths: Iterable[Path]) -> set[FileId]:
    """Return the IDs of those of `paths` that exist, following symbolic links."""
    file_ids = set()
    for path in paths:
        with suppress(OSError):
            stat_result = path.stat()
            file_ids.add((stat_result.st_dev, stat_result.st_ino))
    return file_ids


def check_outside_installation(paths: Iterable[Path]) -> None:
    """Raise `InputError` if one of `paths` is in FACEAUDIT_HOME, or is data of the installation that is elsewhere."""
    home_directory = settings.FACEAUDIT_HOME
    # An entry of the home directory may be a symbolic link to another disk.
    data_paths = [home_directory, *home_directory.iterdir(), Path(settings.MEDIA_ROOT)]
    if connection.vendor == "sqlite":
        database_path = Path(connection.settings_dict["NAME"]).resolve()
        data_paths += [Path(f"{database_path}{suffix}") for suffix in ("", "-wal", "-shm")]
    data_ids = get_file_ids(data_paths)
    for path in paths:
        resolved_path = path.resolve()
        if data_ids & get_file_ids([resolved_path, *resolved_path.parents]):
            raise InputError(
                f"{path} is part of the installation. --out must be outside FACEAUDIT_HOME ({home_directory})."
            )


def check_not_inputs(paths: Iterable[Path], input_paths: Iterable[Path]) -> None:
    input_ids = get_file_ids(input_paths)
    for path in paths:
        if input_ids & get_file_ids([path]):
            raise InputError(f"{path} is also an input, and would be overwritten. Choose another --out.")


def check_not_input_images(paths: Iterable[Path], image_directory: Path) -> None:
    """Raise `InputError` if an import of `image_directory` would read one of the existing files `paths` as an image."""
    image_paths = [path for path in paths if path.resolve().suffix.lower() not in NON_IMAGE_SUFFIXES]
    if image_paths:
        sizes = {path.stat().st_size for path in image_paths}
        with open_source_files(image_directory, in_place=True) as files:
            check_not_inputs(
                image_paths, (file.link_target for file in files if file.link_target and file.size in sizes)
            )


def check_not_imported_in_place(paths_by_digest: Mapping[str, list[Path]]) -> None:
    """Raise `InputError` if a project reads an image from one of the paths, which are keyed by their SHA-256."""
    # `backup` runs on a database that may have no tables.
    if not paths_by_digest or Image._meta.db_table not in connection.introspection.table_names():
        return
    images = Image._base_manager.filter(sha256__in=paths_by_digest)
    for project_id, sha256 in images.values_list("image_set__project_id", "sha256").distinct():
        try:
            links = read_bytes(get_storage_name(project_id, sha256, "links")).split(LINK_SEPARATOR)
        except FileNotFoundError:
            continue
        linked_ids = get_file_ids(Path(os.fsdecode(link)) for link in links)
        for path in paths_by_digest[sha256]:
            if linked_ids & get_file_ids([path]):
                raise InputError(f"{path} is an image that was imported in place. Choose another --out.")
