"""The `doctor` command."""

from argparse import ArgumentParser, Namespace
from functools import partial

from faceaudit.exceptions import InputError
from faceaudit.jobs.models import get_background_components
from faceaudit.lib.text import format_count
from faceaudit.management.base import FaceauditCommand


class Command(FaceauditCommand):
    help = "Check the database, broker, workers, GPU, disk and public URL, and print how to fix each failure."
    initializes_installation = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--only", choices=get_background_components(), help="check only that this component is running on this host"
        )

    def run_command(self, options: Namespace) -> None:
        from faceaudit.server.diagnostics import DiagnosticError, check_component, get_checks

        checks = get_checks()
        if options.only:
            checks = {options.only: partial(check_component, options.only, on_this_host=True)}
        failure_count = 0
        for name, run_check in checks.items():
            try:
                self.write_line(f"ok    {name:<17} {run_check()}")
            except DiagnosticError as error:
                failure_count += 1
                self.write_line(f"FAIL  {name:<17} {error}\n{'':<24}{error.remedy}")
        if failure_count:
            raise InputError(f"{format_count(failure_count, 'check')} failed.")
