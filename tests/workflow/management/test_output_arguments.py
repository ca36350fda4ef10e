"""`--out` and `--force`, in every command that has them."""

import json
import os
from pathlib import Path

import pytest
from django.core.management import CommandError, get_commands, load_command_class

from analysis.report.file_names import list_possible_report_paths
from faceaudit.jobs.models import Job
from faceaudit.management.base import FaceauditCommand
from tests.support.helpers import run_command
from tests.support.raters import make_study

# {command: arguments}. Each writes scores.csv in the working directory.
COMMAND_ARGUMENTS = {
    "audit": ["--images", "faces", "--model", "untrained-64", "--out", "."],
    "backup": ["--out", "scores.csv"],
    "export": ["ratings", "faces", "--out", "scores.csv"],
    "labels": ["ratings.csv", "--out", "scores.csv"],
    "prolific": ["sync", "faces", "--out", "scores.csv"],
    "score": ["faces", "--model", "untrained-64", "--out", "scores.csv"],
}


@pytest.fixture
def working_directory(image_set, tmp_path, monkeypatch):
    """It has the images in faces/ and a file of ratings. The study "faces" exists."""
    monkeypatch.chdir(tmp_path)
    Path("ratings.csv").write_text("image,race\n" + "0.png,asian\n" * 3)
    make_study(image_set)


def test_command_arguments_list_every_command_with_out_argument():
    names = [name for name, app in get_commands().items() if not app.startswith("django")]
    commands = {name: load_command_class(get_commands()[name], name) for name in names}
    assert COMMAND_ARGUMENTS.keys() == {
        name
        for name, command in commands.items()
        if isinstance(command, FaceauditCommand) and "--out " in command.create_parser("", name).format_usage()
    }


def test_commands_with_foreign_output_file_fail_before_any_job(working_directory):
    Path("scores.csv").write_text("user")
    job_count = Job.objects.count()
    for name, arguments in COMMAND_ARGUMENTS.items():
        with pytest.raises(CommandError, match=r"would replace scores\.csv.*--force"):
            run_command(name, *arguments)
    assert (Path("scores.csv").read_text(), Job.objects.count()) == ("user", job_count)


@pytest.mark.parametrize(
    "command_line",
    [
        "score faces --model untrained-64 --out faces/0.png",
        "score faces --model model --out model/config.json",
        "score faces --model python:scorer.py:score --out scorer.py",
        "score faces --model python:scorer:score --out scorer.py",
        "audit --table scores.csv --out .",
    ],
)
def test_command_with_input_as_output_fails_despite_force(working_directory, command_line):
    Path("model").mkdir()
    for name in ("model/config.json", "scorer.py", "scores.csv"):
        Path(name).write_text("image,score\na,1\n")
    with pytest.raises(CommandError, match="also an input"):
        run_command(*command_line.split(), "--force")


def test_export_with_foreign_codebook_writes_nothing_unless_forced(working_directory):
    Path("out.codebook.csv").write_text("user")
    with pytest.raises(CommandError, match=r"would replace out\.codebook\.csv"):
        run_command("export", "raters", "faces", "--out", "out.csv")
    assert not Path("out.csv").exists()
    run_command("export", "raters", "faces", "--out", "out.csv", "--force")
    run_command("export", "raters", "faces", "--out", "out.csv", "--identify")
    assert Path("out.csv").stat().st_mode & 0o077 == 0


def test_backup_with_pipe_as_output_fails(db, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(CommandError, match="needs a regular file"):
        run_command("backup", "--out", tmp_path / "pipe")


def test_list_possible_report_paths_has_every_public_name_and_no_other(tmp_path):
    contract_path = Path(__file__).parents[2] / "public_contract/audit_report_files.json"
    report_paths = {
        tmp_path / name for name in [*json.loads(contract_path.read_text())["files"], "figures/2_a_line.png"]
    }
    (tmp_path / "figures").mkdir()
    for path in (*report_paths, tmp_path / "figures/mine.png"):
        path.touch()
    assert {path for path in list_possible_report_paths(tmp_path) if path.exists()} == report_paths
