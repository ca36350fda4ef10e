"""The base class of faceaudit's commands, and the arguments that several of them share."""

import getpass
import secrets
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, call_command

from faceaudit.backups.restore_journal import check_no_incomplete_restore
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_inline
from faceaudit.lib.error_messages import describe_infrastructure_error, format_validation_error
from faceaudit.lib.home import create_migration_lock
from faceaudit.lib.progress import Progress, ProgressCallback
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.projects.audit_log import log_action
from faceaudit.projects.models import Project
from faceaudit.selectors import count_unapplied_migrations

ADMIN_USERNAME = "admin"
OUTPUT_FILE_HELP = "the output file: .csv, .xlsx or .parquet"
SIGINT_EXIT_CODE = 130


def initialize_installation() -> str | None:
    """Apply migrations. If no user exists, create the administrator and return the password; otherwise None."""
    # Checked before waiting for a running restore's lock, because this process has loaded the previous secret key.
    check_no_incomplete_restore()
    with create_migration_lock(settings.FACEAUDIT_HOME):
        check_no_incomplete_restore()
        if count_unapplied_migrations():
            call_command("migrate", verbosity=0, skip_checks=True)
        if User.objects.exists():
            return None
        password = secrets.token_urlsafe(12)
        User.objects.create_superuser(ADMIN_USERNAME, password=password)
        return password


def add_output_arguments(
    parser: ArgumentParser, help_text: str, *, required: bool = True, metavar: str | None = None
) -> None:
    """Add `--out` and `--force`. The command must write through an `OutputWriter`."""
    parser.add_argument("--out", type=Path, required=required, metavar=metavar, help=help_text)
    parser.add_argument(
        "--force",
        action="store_true",
        help="let --out replace files that faceaudit did not write, or that changed since",
    )


def add_column_argument(parser: ArgumentParser, option: str, file_description: str) -> None:
    parser.add_argument(
        option,
        action="append",
        default=[],
        metavar="KEY=HEADER",
        help=f"read KEY from the column HEADER of {file_description}; repeatable",
    )


def add_in_place_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--in-place", action="store_true", help="read a directory's images without copying them")


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    parser.add_argument(
        "--port", type=int, default=8000, help="port to listen on; 0 selects a free port (default: %(default)s)"
    )


class FaceauditCommand(BaseCommand):
    """Adds `--project`, initialises the installation on first use, and prints expected errors without a traceback.

    A subclass implements `run_command`, and imports heavy modules inside it so that `--help` stays fast.
    """

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }
    default_project = "default"
    # False for a command that must not migrate the database.
    initializes_installation = True
    # Set if this invocation created the administrator.
    new_admin_password: str | None = None

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> Any:
        parser: ArgumentParser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.add_argument("--project", help=f"the project's name, or id:NUMBER (default: {self.default_project})")
        return parser

    def run_command(self, options: Namespace) -> None:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            if self.initializes_installation:
                self.new_admin_password = initialize_installation()
            if self.new_admin_password:
                self.write_line(f"First use: data is stored in {settings.FACEAUDIT_HOME}")
                self.write_line(f"Admin login: {ADMIN_USERNAME}  password: {self.new_admin_password}  (shown only now)")
            self.run_command(Namespace(**options))
        except KeyboardInterrupt:
            raise CommandError("Stopped. Run the same command again to resume.", returncode=SIGINT_EXIT_CODE) from None
        except Exception as error:
            message = _describe_expected_error(error)
            if message is None:
                raise
            raise CommandError(message) from error

    def write_line(self, text: str) -> None:
        """Write `text` to standard output and flush, so that it also appears at once through a pipe."""
        self.stdout.write(text)
        self.stdout.flush()

    def get_project(self, options: Namespace, *, require_trusted_slug: bool = True) -> Project:
        """Return the project that `--project` names, creating it if necessary.

        A command that stores no data in the project may set `require_trusted_slug` to False.
        """
        name = options.project or self.default_project
        return Project.get_or_create_by_name(name, require_trusted_slug=require_trusted_slug)

    def get_actor(self) -> str:
        """Return the operating system's user name, as the audit log shows it."""
        return f"{getpass.getuser()} (command line)"

    def log_export(self, project: Project, description: str, path: Path) -> None:
        log_action(project, self.get_actor(), f"Exported {description} to {path}")

    @contextmanager
    def show_progress_bar(self, title: str) -> Iterator[ProgressCallback]:
        """Yield a callback that updates a bar on standard error or, without a terminal, prints a line per 25%."""
        import rich.progress
        from rich.console import Console

        console = Console(stderr=True)
        display = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        with display:
            task_id = display.add_task(title, total=None)
            printed_milestones: set[tuple[str, int]] = set()

            def update_display(progress: Progress) -> None:
                display.update(task_id, description=progress.text, completed=progress.done, total=progress.total)
                completed_quarters = 4 * progress.done // max(progress.total, 1)
                milestone = progress.text, completed_quarters
                if not console.is_terminal and milestone not in printed_milestones:
                    printed_milestones.add(milestone)
                    console.out(f"{progress.text}: {progress.done:,}/{progress.total:,}", highlight=False)

            yield update_display

    def run_job(self, job: Job) -> None:
        """Run `job` to completion in this process, with a progress bar."""
        with self.show_progress_bar(job.title) as on_progress:
            run_job_inline(job, on_progress)

    def import_images(self, project: Project, path: Path, *, in_place: bool = False) -> ImageSet:
        """Import the images at `path` with a progress bar, and print a summary."""
        from faceaudit.images.services.imports import import_images_from_path

        with self.show_progress_bar("Reading images") as on_progress:
            image_set = import_images_from_path(project, path, on_progress, in_place=in_place)
        self.write_image_set_summary(image_set, path)
        return image_set

    def write_image_set_summary(self, image_set: ImageSet, source_path: Path | None = None) -> None:
        """Print the image count of `image_set`, its duplicates and its skipped files."""
        if source_path and source_path.name in ("", ".."):
            source_path = source_path.resolve()
        location = source_path or image_set.name
        self.write_line(f"{format_count(image_set.images.count(), 'image')} in {location}")
        duplicates = image_set.images.filter(duplicate_group__isnull=False).order_by("duplicate_group", "path")
        if duplicates:
            self.write_line(
                f"{len(duplicates):,} are exact or near duplicates of each other: {format_truncated_list(duplicates)}"
            )
        skipped_files = [f"{file.path} ({file.reason})" for file in image_set.skipped_files.all()]
        if skipped_files:
            self.write_line(
                f"Skipped {format_count(len(skipped_files), 'file')}: {format_truncated_list(skipped_files)}"
            )


def _describe_expected_error(error: Exception) -> str | None:
    """Return the message for an error in the user's input or environment, or None if `error` indicates a bug."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ValidationError):
        return format_validation_error(error)
    message = describe_infrastructure_error(error)
    if message is None and isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return message
