import os
import stat
from pathlib import Path

import pytest

from faceaudit.exceptions import InputError
from faceaudit.images.services.imports import import_images_from_path
from faceaudit.outputs.writer import OutputWriter
from tests.support.helpers import write_seeded_images

pytestmark = pytest.mark.django_db


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_write_file_with_own_unchanged_or_empty_file_replaces_it(tmp_path):
    path = tmp_path / "out.csv"
    path.touch()
    for content in (b"first", b"second"):
        OutputWriter().write_file(path, [content])
        assert path.read_bytes() == content


@pytest.mark.parametrize("was_written", [False, True])
def test_write_file_with_foreign_or_changed_file_requires_force(tmp_path, was_written):
    path = tmp_path / "out.csv"
    if was_written:
        OutputWriter().write_file(path, [b"ours"])
    path.write_bytes(b"user")
    with pytest.raises(InputError, match=r"would replace .*out\.csv.*--force"):
        OutputWriter().write_file(path, [b"new"])
    assert path.read_bytes() == b"user"
    OutputWriter(force=True).write_file(path, [b"new"])
    assert path.read_bytes() == b"new"


def test_check_paths_with_file_as_parent_raises_error_naming_that_file(tmp_path):
    (tmp_path / "info.xlsx").write_bytes(b"user")
    with pytest.raises(InputError, match=r"info\.xlsx is a file, not a directory\. Choose another --out"):
        OutputWriter(force=True).check_paths(tmp_path / "info.xlsx" / "figures" / "gaps.png")


def test_write_file_with_file_created_after_check_raises(tmp_path):
    writer, path = OutputWriter(), tmp_path / "out.csv"
    writer.check_paths(path)
    path.write_bytes(b"user")
    with pytest.raises(InputError, match="--force"):
        writer.write_file(path, [b"new"])


@pytest.mark.parametrize("is_renamed", [False, True])
def test_write_file_interrupted_at_rename_can_be_repeated(output_directory, monkeypatch, is_renamed):
    def replace_and_interrupt(source, target):
        if is_renamed:
            source.rename(target)
        raise KeyboardInterrupt

    path = output_directory / "out.csv"
    OutputWriter().write_file(path, [b"first"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_and_interrupt)
        OutputWriter().write_file(path, [b"second"])
    assert read_files(output_directory) == {"out.csv": b"second" if is_renamed else b"first"}
    OutputWriter().write_file(path, [b"third"])


def test_write_file_uses_default_mode_and_never_adds_permissions(tmp_path):
    reference_path, path = tmp_path / "reference", tmp_path / "out.csv"
    reference_path.touch()
    modes = []
    for private in (False, True, False):
        OutputWriter().write_file(path, [b"data"], private=private)
        modes.append(get_mode(path))
    assert modes == [get_mode(reference_path), 0o600, 0o600]


def test_write_file_with_pipe_writes_directly(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        OutputWriter().write_file(tmp_path / "pipe", [b"data"])
        assert reader.read() == b"data"


@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
def test_check_paths_with_link_to_input_raises_despite_force(tmp_path, create_link):
    (tmp_path / "in.csv").write_text("input")
    create_link(tmp_path / "link.csv", tmp_path / "in.csv")
    for input_name, output_name in (("in.csv", "link.csv"), ("link.csv", "in.csv")):
        with pytest.raises(InputError, match="also an input"):
            OutputWriter(force=True, input_paths=[tmp_path / input_name]).check_paths(tmp_path / output_name)


def test_check_paths_with_image_directory_protects_only_its_images(tmp_path):
    images = write_seeded_images(tmp_path / "faces", ["a/1.png"])
    (images / "linked").symlink_to(write_seeded_images(tmp_path / "other", ["2.png"]))
    (images / "scores.csv").write_text("user")
    writer = OutputWriter(force=True, images_path=images)
    writer.check_paths(images / "scores.csv")
    for path in (images / "a/1.png", tmp_path / "other/2.png"):
        with pytest.raises(InputError, match="also an input"):
            writer.check_paths(path)


def test_check_paths_with_image_imported_in_place_raises_despite_force(project, tmp_path):
    images = write_seeded_images(tmp_path / "faces", ["1.png"])
    import_images_from_path(project, images, lambda progress: None, in_place=True)
    OutputWriter(force=True).check_paths((images / "1.png").copy(tmp_path / "copy.png"))
    with pytest.raises(InputError, match="imported in place"):
        OutputWriter(force=True).check_paths(images / "1.png")


def test_check_paths_in_installation_raises_despite_force(settings, tmp_path):
    (tmp_path / "link").symlink_to(settings.FACEAUDIT_HOME)
    settings.MEDIA_ROOT.mkdir()
    for path in (settings.FACEAUDIT_HOME / "secret_key", tmp_path / "link/new/out.csv", settings.MEDIA_ROOT / "a.csv"):
        with pytest.raises(InputError, match="must be outside FACEAUDIT_HOME"):
            OutputWriter(force=True).check_paths(path)


def test_write_directory_deletes_only_unchanged_files_of_previous_call(output_directory):
    OutputWriter().write_directory(output_directory, ["files.txt", "figures/a.png", "edited", "input"], str.encode)
    for name, content in {"edited": "user", "notes.txt": "user", "files.txt": "notes.txt"}.items():
        (output_directory / name).write_text(content)
    writer = OutputWriter(force=True, input_paths=[output_directory / "input"])
    writer.write_directory(output_directory, ["files.txt"], str.encode)
    assert read_files(output_directory).keys() == {"files.txt", "edited", "notes.txt", "input"}


def test_write_directory_with_one_conflict_changes_nothing(output_directory):
    OutputWriter().write_directory(output_directory, ["old"], str.encode)
    (output_directory / "second").write_text("user")
    with pytest.raises(InputError, match="--force"):
        OutputWriter().write_directory(output_directory, ["first", "second"], str.encode)
    assert read_files(output_directory) == {"old": b"old", "second": b"user"}
