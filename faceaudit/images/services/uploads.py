"""Creates and starts an `ImageImport`, from uploaded files or from a directory on the server."""

import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageImport, ImageSet
from faceaudit.images.source_files import MAX_FILES, is_system_file, list_zip_files, validate_source_path
from faceaudit.jobs.models import Job
from faceaudit.jobs.services import create_job
from faceaudit.projects.models import Project, get_project_directory


def create_upload(project: Project) -> ImageImport:
    """Return an empty import for `add_uploaded_files`. `discard_stopped_imports` deletes it if it never starts."""
    return project.image_imports.create()


def create_directory_import(project: Project, path: Path, *, in_place: bool) -> ImageImport:
    """Return an import of the directory or ZIP archive at `path` on the server.

    It can read any file that the server can, so a view must call `require_server_path_access` first.
    """
    validate_source_path(path, in_place=in_place)
    return project.image_imports.create(folder=str(path.resolve()), in_place=in_place)


def add_uploaded_files(upload: ImageImport, files: Sequence[File], paths: Sequence[str] = ()) -> None:
    """Store images or ZIP archives as parts of `upload`.

    Browsers send only a file's base name, so `paths` may give the relative path of each of `files`.
    """
    if paths and len(paths) != len(files):
        raise InputError(f"There are {len(paths)} paths for {len(files)} files.")
    if upload.job_id or upload.folder:
        raise InputError("This import accepts no more files: it has started, or it reads a directory on the server.")
    image_files: dict[str, File] = {}
    for path, file in zip(paths or [file.name or "" for file in files], files, strict=True):
        if is_system_file(PurePosixPath(path)):
            continue
        if path.lower().endswith(".zip"):
            _add_part(upload, file, path)
        elif path in image_files:
            raise InputError(
                f"More than one file is named {path}. Upload their directories, so that their paths differ."
            )
        else:
            image_files[path] = file
    if image_files:
        _add_files_as_part(upload, image_files)


@transaction.atomic
def start_import(
    image_import: ImageImport, image_set: ImageSet | None = None, name: str = "", *, inline: bool = False
) -> ImageSet:
    """Create the import's job and return the target set. A repeated call changes nothing.

    If `image_set` is None, a new set is created, called `name` or else after its source. With `inline` the job is not
    queued, and the caller runs it.
    """
    image_import.refresh_from_db(from_queryset=ImageImport.objects.select_for_update())
    if image_import.image_set:
        return image_import.image_set
    if not image_import.folder and not image_import.parts:
        raise InputError("There are no files to import.")
    name = name.strip() or _get_default_set_name(image_import)
    if image_set is None:
        image_set = ImageSet.objects.create(project=image_import.project, name=name)
    else:
        _validate_target_set(image_set, image_import.project_id)
    image_import.image_set = image_set
    image_import.job = create_job(image_import.project, "import_images", f"Import {name}", inline=inline)
    image_import.save()
    return image_set


def import_uploaded_file(project: Project, file: File) -> ImageSet:
    """Queue the import of one image or ZIP archive, and return its new set."""
    upload = create_upload(project)
    add_uploaded_files(upload, [file])
    return start_import(upload)


def delete_upload_parts(upload: ImageImport) -> None:
    # Update the row first, so that a retried job never opens a deleted part.
    ImageImport.objects.filter(pk=upload.pk).update(parts=[])
    for part in upload.parts:
        default_storage.delete(part["stored"])


def _add_files_as_part(upload: ImageImport, files_by_path: Mapping[str, File]) -> None:
    with tempfile.TemporaryFile() as archive_file:
        with zipfile.ZipFile(archive_file, "w") as archive:
            for path, file in files_by_path.items():
                with archive.open(path, "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member)
        _add_part(upload, File(archive_file), "")


def _add_part(upload: ImageImport, archive_file: File, archive_name: str) -> None:
    file_count = len(list_zip_files(archive_file, archive_name or "The upload"))
    if file_count + upload.file_count > MAX_FILES:
        raise InputError(f"The upload contains more than the limit of {MAX_FILES:,} files.")
    # Outside the transaction, so that a large copy does not block raters' writes.
    storage_name = default_storage.save(
        f"{get_project_directory(upload.project_id)}/uploads/{secrets.token_hex()}.zip", archive_file
    )
    with transaction.atomic():
        upload.refresh_from_db(from_queryset=ImageImport.objects.select_for_update())
        upload.parts.append({"stored": storage_name, "name": archive_name, "files": file_count})
        upload.save(update_fields=["parts"])


def _get_default_set_name(image_import: ImageImport) -> str:
    source_name = Path(image_import.folder or image_import.parts[0]["name"]).name
    return source_name or f"Upload of {timezone.now():%-d %B %Y, %H:%M}"


def _validate_target_set(image_set: ImageSet, project_id: int) -> None:
    """Raise `InputError` unless files can be added. Locks the set's row, so two imports cannot start together."""
    if image_set.project_id != project_id:
        raise InputError(f"{image_set} is in another project.")
    if not image_set.has_files:
        raise InputError(f"{image_set} was created from the names in a table, so files cannot be added to it.")
    locked_set = ImageSet.objects.select_for_update().get(pk=image_set.pk)
    if locked_set.imports.filter(job__state__in=Job.ACTIVE_STATES).exists():
        raise InputError(f"Files are still being imported into {image_set}. Add more once that has finished.")
    if locked_set.staging_for_id or (not locked_set.complete and locked_set.images.exists()):
        raise InputError(f"{image_set} has only part of its first import. Finish that import, or delete the set.")
