"""The handler of the `import_images` job."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from django.core.files.storage import default_storage

from faceaudit.images.models import ImageImport
from faceaudit.images.services.imports import ImageImporter, finish_import
from faceaudit.images.services.staging import commit_staging_set, get_or_create_staging_set
from faceaudit.images.services.uploads import delete_upload_parts
from faceaudit.images.source_files import SourceFile, list_zip_files, open_source_files
from faceaudit.jobs.models import Job
from faceaudit.lib.progress import Progress


def run_import_job(job: Job) -> Iterator[Progress]:
    image_import = job.image_import
    image_set = image_import.image_set
    assert image_set is not None
    staging_set = get_or_create_staging_set(image_import)
    if image_import.folder:
        with open_source_files(Path(image_import.folder), in_place=image_import.in_place) as files:
            yield from ImageImporter(image_set, len(files), staging_set).import_files([files])
    else:
        importer = ImageImporter(image_set, image_import.file_count, staging_set)
        yield from importer.import_files(_iter_part_files(image_import))
    commit_staging_set(staging_set, image_set, job)
    finish_import(image_set)
    delete_upload_parts(image_import)
    # A cancellation after the commit had no effect, so the job must not be shown as cancelled.
    Job.objects.filter(pk=job.pk, state=Job.State.CANCELLED).update(state=Job.State.DONE)


def _iter_part_files(upload: ImageImport) -> Iterator[list[SourceFile]]:
    """Yield the files of each part. A part's archive stays open until the next is requested."""
    for part in upload.parts:
        # With several parts, each archive's name becomes a directory, since two may contain the same paths.
        directory = part["name"][: -len(".zip")] if len(upload.parts) > 1 else ""
        with default_storage.open(part["stored"]) as archive_file:
            files = list_zip_files(archive_file, part["name"], part["stored"])
            yield [file._replace(path=str(PurePosixPath(directory, file.path))) for file in files]
