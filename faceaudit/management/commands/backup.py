"""The `backup` command."""

from argparse import ArgumentParser, Namespace

from faceaudit.exceptions import InputError
from faceaudit.management.base import FaceauditCommand, add_output_arguments


class Command(FaceauditCommand):
    help = "Back up every project, account and file to one archive. The server can keep running."
    initializes_installation = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_output_arguments(parser, "the ZIP file to write")

    def run_command(self, options: Namespace) -> None:
        from faceaudit.backups.archive_format import describe_contents
        from faceaudit.backups.create import create_backup

        if options.project:
            raise InputError("A backup includes every project. Omit --project.")
        with self.show_progress_bar("Backing up") as on_progress:
            manifest = create_backup(options.out, on_progress, force=options.force)
        self.write_line(f"Wrote {options.out}: {describe_contents(manifest)}")
        self.write_line("It contains raters' IDs and this installation's secrets, so keep it private.")
