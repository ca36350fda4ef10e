"""The `restore` command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from faceaudit.exceptions import InputError
from faceaudit.management.base import FaceauditCommand


class Command(FaceauditCommand):
    help = "Restore a backup into a new installation, which may use a different database and file storage."
    initializes_installation = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("archive", type=Path, help="a file written by `faceaudit backup`")

    def run_command(self, options: Namespace) -> None:
        from faceaudit.backups.archive_format import describe_contents
        from faceaudit.backups.restore import restore_backup

        if options.project:
            raise InputError("A restore includes every project. Omit --project.")
        with self.show_progress_bar("Restoring") as on_progress:
            manifest = restore_backup(options.archive, on_progress)
        self.write_line(f"Restored the backup of {manifest['created']}: {describe_contents(manifest)}")
        self.write_line("Start faceaudit, and sign in with an account from the backup.")
