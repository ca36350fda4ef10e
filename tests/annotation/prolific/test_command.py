"""The `prolific sync` command."""

import pandas as pd
import pytest
from django.core.management import CommandError

from annotation.models import Study
from tests.support.helpers import read_csv, run_command
from tests.support.prolific import complete_submission, create_empty_submissions


@pytest.mark.parametrize(
    ("submission_count", "max_page_size"), [(0, 20), (20, 20), (21, 20), (100, 20), (100, 100), (101, 100)]
)
def test_sync_command_at_page_boundaries_writes_one_row_per_submission(
    prolific, live_study, tmp_path, submission_count, max_page_size
):
    prolific.max_page_size = max_page_size
    submissions = create_empty_submissions(prolific, live_study, submission_count)
    expected_ids = [submission["id"] for submission in submissions]
    output_path = tmp_path / "out.csv"
    for _ in range(2):
        assert f"{submission_count} submissions" in run_command("prolific", "sync", "faces", "--out", output_path)
        assert list(read_csv(output_path.read_bytes())["submission_id"]) == expected_ids


def test_sync_command_with_xlsx_path_writes_workbook_and_logs_export(prolific, live_study, project, tmp_path):
    submission = complete_submission(prolific, live_study)
    run_command("prolific", "sync", "faces", "--out", tmp_path / "out.xlsx")
    rows = pd.read_excel(tmp_path / "out.xlsx")[["participant_id", "answered", "recommendation"]]
    assert rows.to_numpy().tolist() == [[submission["participant"], 3, "approve"]]
    assert "with real IDs" in project.events.latest("pk").what


def test_sync_command_without_study_or_token_names_what_is_missing(prolific, study, settings):
    with pytest.raises(CommandError, match="has no Prolific study"):
        run_command("prolific", "sync", "faces")
    Study.objects.update(prolific_study_id="c" * 24)
    with pytest.raises(CommandError, match="404"):
        run_command("prolific", "sync", "faces")
    settings.PROLIFIC_TOKEN = ""
    with pytest.raises(CommandError, match="FACEAUDIT_PROLIFIC_TOKEN"):
        run_command("prolific", "sync", "faces")
