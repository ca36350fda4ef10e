import pytest
from django.core.management import CommandError
from django.db import connection

from faceaudit.backups import restore
from faceaudit.lib.storage import list_stored_files, write_bytes
from faceaudit.server.diagnostics import DiagnosticError, check_database
from tests.support.backups import build_small_backup
from tests.support.helpers import run_command


def test_restore_after_failures_blocks_other_commands_and_can_be_repeated(
    transactional_db, settings, tmp_path, monkeypatch
):
    def raise_keyboard_interrupt(*arguments, **options):
        raise KeyboardInterrupt

    key_path, archive = settings.FACEAUDIT_HOME / "secret_key", tmp_path / "small.zip"
    try:
        archive.write_bytes(build_small_backup())
        with monkeypatch.context() as patch, pytest.raises(CommandError, match="Stopped"):
            # After the rows are committed, and before the remaining migrations.
            patch.setattr(restore, "call_command", raise_keyboard_interrupt)
            run_command("restore", archive)
        assert key_path.read_text() == "the small backup's key"
        for arguments in (["token"], ["backup", "--out", archive, "--force"]):
            with pytest.raises(CommandError, match=r"was interrupted.*`faceaudit restore ARCHIVE` again"):
                run_command(*arguments)
        with pytest.raises(DiagnosticError, match="was interrupted"):
            check_database()

        archive.write_bytes(
            build_small_backup({"tables/django_content_type.jsonl": '["id", "app_label", "model"]\n[1]\n'})
        )
        with pytest.raises(CommandError, match=r"corrupt: line 2 of tables/django_content_type\.jsonl"):
            run_command("restore", archive)

        with connection.cursor() as cursor:
            # A table of a migration that was killed before Django recorded it. A later migration renames it.
            cursor.execute("CREATE TABLE projects_event (id integer)")
    finally:
        # The other tests need the tables too.
        other_files = {"files/projects/1/a": None, "files/projects/2/b": b""}
        archive.write_bytes(build_small_backup(other_files, secret_key="another key"))
        run_command("restore", archive)
    assert (key_path.read_text(), list(list_stored_files())) == ("another key", ["projects/2/b"])
    check_database()


def test_restore_into_home_of_other_database_keeps_its_secret_key(db, settings, tmp_path):
    write_bytes("projects/1/a", b"of another database")
    (tmp_path / "small.zip").write_bytes(build_small_backup())
    original_key = (settings.FACEAUDIT_HOME / "secret_key").read_text()
    with pytest.raises(CommandError, match="secret key of another installation"):
        run_command("restore", tmp_path / "small.zip")
    assert (settings.FACEAUDIT_HOME / "secret_key").read_text() == original_key
