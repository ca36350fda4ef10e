import pytest

from faceaudit import InputError
from workflow.python_api.report_directory import MANIFEST_NAME, write_report_directory

FIRST_REPORT = {"report.html": b"first", "scores.csv": b"1", "figures/line.png": b"line", "figures/gaps.png": b"gaps"}


def read_files(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and path.name != MANIFEST_NAME]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def test_write_report_directory_again_replaces_only_unchanged_report_files(tmp_path):
    write_report_directory(tmp_path, FIRST_REPORT, force=False)
    (tmp_path / "notes.txt").write_bytes(b"notes")
    (tmp_path / "figures/gaps.png").write_bytes(b"edited")

    write_report_directory(tmp_path, {"report.html": b"second"}, force=False)

    assert read_files(tmp_path) == {"report.html": b"second", "notes.txt": b"notes", "figures/gaps.png": b"edited"}


@pytest.mark.parametrize("has_earlier_report", [False, True])
def test_write_report_directory_over_user_file_writes_nothing_unless_forced(tmp_path, has_earlier_report):
    if has_earlier_report:
        write_report_directory(tmp_path, FIRST_REPORT, force=False)
    (tmp_path / "scores.csv").write_bytes(b"the user's")
    expected_files = read_files(tmp_path)
    files = {"report.html": b"second", "scores.csv": b"2"}

    with pytest.raises(InputError, match=r"scores\.csv.*force=True"):
        write_report_directory(tmp_path, files, force=False)
    assert read_files(tmp_path) == expected_files

    write_report_directory(tmp_path, files, force=True)
    assert read_files(tmp_path) == files


def test_write_report_directory_to_file_raises_input_error(tmp_path):
    (tmp_path / "report").touch()

    with pytest.raises(InputError, match="is a file, not a directory"):
        write_report_directory(tmp_path / "report", FIRST_REPORT, force=True)
