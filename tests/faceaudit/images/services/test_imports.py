"""Tests of importing a directory, a ZIP archive or an upload."""

from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from faceaudit.exceptions import InputError
from faceaudit.images import source_files
from faceaudit.images.models import get_storage_name
from faceaudit.images.originals import read_original
from faceaudit.images.services import imports
from faceaudit.images.services.imports import import_images_from_path
from faceaudit.images.services.uploads import add_uploaded_files, create_upload, import_uploaded_file, start_import
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.jobs.services import retry_job
from faceaudit.lib.storage import read_bytes
from scoring.selectors import get_scores_dataframe
from scoring.services import register_named_model, request_scoring
from tests.support.helpers import (
    SHARED_DATA_DIRECTORY,
    build_zip,
    encode_image,
    make_seeded_image,
    run_command,
    write_seeded_images,
)


def import_images(project, path):
    return import_images_from_path(project, path, lambda progress: None)


def get_paths(image_set):
    return sorted(image_set.images.values_list("path", flat=True))


def add_directory(image_set, directory, *options):
    return run_command("import_images", directory, "--into", image_set.name, "--project", "test", *options)


def test_import_with_invalid_and_system_files_lists_only_invalid_as_skipped(project, tmp_path):
    directory = write_seeded_images(tmp_path / "in", ["a/1.png", "b/1.png", "Zoë.png", "__MACOSX/._1.png"])
    (directory / "notes.txt").write_text("hello")
    (directory / ".DS_Store").write_text("")
    image_set = import_images(project, directory)
    assert get_paths(image_set) == ["Zoë.png", "a/1.png", "b/1.png"]
    assert [(file.path, file.reason[:10]) for file in image_set.skipped_files.all()] == [("notes.txt", "not a JPEG")]


def test_import_with_same_files_reuses_set_until_a_file_changes(project, tmp_path):
    directory = write_seeded_images(tmp_path / "in", ["1.png", "2.png"])
    (tmp_path / "in.zip").write_bytes(build_zip({path.name: path.read_bytes() for path in directory.iterdir()}))
    first_set = import_images(project, directory)
    assert import_images(project, tmp_path / "in.zip") == first_set
    (directory / "1.png").write_bytes(encode_image(make_seeded_image(9)))
    assert import_images(project, directory) != first_set
    assert read_bytes(get_storage_name(project.pk, first_set.images.get(path="1.png").sha256)) == encode_image(
        make_seeded_image(0)
    )


def test_import_with_changed_non_image_files_reuses_set_and_updates_skipped_files(project, tmp_path):
    directory = write_seeded_images(tmp_path / "in", ["1.png", "2.png"])
    (directory / "table.csv").write_text("first")
    image_set = import_images(project, directory)
    (directory / "table.csv").write_text("second")
    assert import_images(project, directory) == image_set
    (directory / "table.csv").rename(directory / "truncated.png")
    assert import_images(project, directory) == image_set
    assert [file.path for file in image_set.skipped_files.all()] == ["truncated.png"]
    assert project.image_sets.get().changed is None


def test_import_with_added_or_deleted_image_returns_set_with_exactly_those_images(project, tmp_path):
    directory = write_seeded_images(tmp_path / "in", ["1.png", "2.png"])
    first_set = import_images(project, directory)
    (directory / "no_extension").write_bytes(encode_image(make_seeded_image(9)))
    second_set = import_images(project, directory)
    (directory / "notes.txt").write_text("hello")
    assert import_images(project, directory) == second_set != first_set
    (directory / "1.png").unlink()
    assert get_paths(import_images(project, directory)) == ["2.png", "no_extension"]
    assert get_paths(first_set) == ["1.png", "2.png"]


def test_import_of_extended_directory_reuses_extended_set(image_set, tmp_path):
    (tmp_path / "faces" / "new.png").write_bytes(encode_image(make_seeded_image(20)))
    add_directory(image_set, tmp_path / "faces")
    assert import_images(image_set.project, tmp_path / "faces") == image_set


def test_import_command_with_current_directory_prints_its_path_and_set_id(project, tmp_path, monkeypatch):
    monkeypatch.chdir(write_seeded_images(tmp_path / "in", ["1.png", "2.png"]))
    output = run_command("import_images", ".", "--project", "test")
    assert f"2 images in {Path.cwd()}\nImage set: in (ID {project.image_sets.get().pk})" in output


def test_import_after_interruption_resumes(project, tmp_path, monkeypatch):
    monkeypatch.setattr(imports, "FILES_PER_COMMIT", 2)
    directory = write_seeded_images(tmp_path / "in", [f"{index}.png" for index in range(5)])

    def interrupt_import(progress):
        if progress.text == "Importing images" and progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_images_from_path(project, directory, interrupt_import)
    assert len(get_paths(project.image_sets.get(complete=False))) == 2
    assert len(get_paths(import_images(project, directory))) == 5


def test_import_of_zip_without_utf8_flag_decodes_accented_names(project, tmp_path):
    (tmp_path / "mac.zip").write_bytes(
        build_zip({"ZoXX.png": encode_image(make_seeded_image(0))}).replace(b"XX.png", "ë.png".encode())
    )
    assert get_paths(import_images(project, tmp_path / "mac.zip")) == ["Zoë.png"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"hello", "not a ZIP"),
        (build_zip({}), "no files"),
        (build_zip({"a.txt": "x"}), "no usable image. a.txt: not a"),
    ],
    ids=["text", "empty", "no images"],
)
def test_import_of_unusable_archive_raises_error_and_stores_nothing(project, tmp_path, content, reason):
    (tmp_path / "in.zip").write_bytes(content)
    with pytest.raises(InputError, match=reason):
        import_images(project, tmp_path / "in.zip")
    assert not project.image_sets.exists()


def test_import_into_existing_set_reads_only_new_and_changed_files(image_set, tmp_path, monkeypatch):
    directory = tmp_path / "faces"
    (directory / "new.png").write_bytes(encode_image(make_seeded_image(20)))
    (directory / "0.png").write_bytes(encode_image(make_seeded_image(21)))
    read_paths = []

    def record_read(file):
        read_paths.append(file.path)
        return file.load()

    monkeypatch.setattr(source_files.SourceFile, "read", record_read)
    assert "0.png (the set already has a different image" in add_directory(image_set, directory)
    assert (sorted(read_paths), image_set.images.count()) == (["0.png", "new.png"], 7)
    assert read_original(image_set.project_id, image_set.images.get(path="0.png").sha256) == encode_image(
        make_seeded_image(0)
    )


def test_scoring_with_changed_in_place_file_fails_until_it_is_imported_again(project, tmp_path, settings):
    directory = write_seeded_images(tmp_path / "in", ["1.png", "2.png"])
    image_set = import_images_from_path(project, directory, lambda progress: None, in_place=True)
    assert not list(settings.MEDIA_ROOT.glob("projects/*/images"))
    (directory / "1.png").write_bytes(encode_image(make_seeded_image(9)))
    scoring = request_scoring(image_set, register_named_model(project, "untrained-64"))
    run_job_chunk(scoring.job_id)
    scoring.refresh_from_db()
    assert f"changed or moved afterwards: {directory / '1.png'}" in scoring.job.error
    assert (scoring.complete, list(get_scores_dataframe(scoring).index)) == (False, ["2.png"])

    add_directory(image_set, write_seeded_images(tmp_path / "moved", ["1.png", "2.png"]), "--in-place")
    retry_job(scoring.job)
    run_job_chunk(scoring.job_id)
    assert get_scores_dataframe(scoring)["score"]["1.png"] == pytest.approx(-0.6455189, abs=1e-4)


@pytest.mark.shared
def test_import_of_sample_formats_accepts_every_image(project):
    directory = SHARED_DATA_DIRECTORY / "image-formats"
    image_set = import_images(project, directory)
    assert image_set.images.count() == 201
    assert {Path(file.path).stem for file in image_set.skipped_files.all()} == {"LICENSE", "SOURCE"}
    assert set(image_set.images.filter(path__startswith="exif-").values_list("width", "height")) == {(1200, 1800)}


def test_upload_with_traversal_paths_writes_only_inside_storage(project, tmp_path):
    files = {
        "../../up.png": encode_image(make_seeded_image(0)),
        "/root.png": encode_image(make_seeded_image(1)),
        "win\\1.png": encode_image(make_seeded_image(2)),
    }
    image_set = import_uploaded_file(project, ContentFile(build_zip(files), "faces.zip"))
    run_job_chunk(image_set.job.pk)
    image_set.refresh_from_db()
    assert image_set.complete
    assert get_paths(image_set) == ["../../up.png", "root.png", "win/1.png"]
    assert default_storage.listdir(f"projects/{project.pk}/uploads") == ([], [])
    assert not list(tmp_path.parent.rglob("up.png"))


def test_upload_of_several_zips_prefixes_paths_with_archive_names(project):
    upload = create_upload(project)
    add_uploaded_files(
        upload,
        [
            ContentFile(build_zip({"1.png": encode_image(make_seeded_image(index))}), f"{name}.zip")
            for index, name in enumerate("ab")
        ],
    )
    add_uploaded_files(
        upload,
        [ContentFile(encode_image(make_seeded_image(2)), "1.png"), ContentFile(b"", "x")],
        ["c/1.png", "c/.DS_Store"],
    )
    image_set = start_import(upload)
    assert start_import(upload) == image_set
    run_job_chunk(image_set.job.pk)
    assert (get_paths(image_set), image_set.skipped_files.count()) == (["a/1.png", "b/1.png", "c/1.png"], 0)


def test_upload_above_unpacked_size_limit_raises_error(project, monkeypatch):
    monkeypatch.setattr(source_files, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        import_uploaded_file(project, ContentFile(build_zip({"a.png": bytes(2000)}), "big.zip"))


def test_upload_above_file_limit_raises_error_before_parsing_entries(project, monkeypatch):
    archive = build_zip({f"{number}.png": b"" for number in range(4)})
    monkeypatch.setattr(source_files, "MAX_FILES", 3)
    monkeypatch.delattr(source_files.zipfile.ZipFile, "_RealGetContents")
    with pytest.raises(InputError, match="limit of 3 files"):
        import_uploaded_file(project, ContentFile(archive, "many.zip"))
