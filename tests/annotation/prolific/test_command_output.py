from tests.support.helpers import run_command


def test_sync_command_with_out_writes_owner_only_file(prolific, live_study, tmp_path):
    run_command("prolific", "sync", "faces", "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").stat().st_mode & 0o077 == 0
