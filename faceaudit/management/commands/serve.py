"""The `serve` command."""

from argparse import ArgumentParser, Namespace

from faceaudit.jobs.models import get_background_components
from faceaudit.management.base import FaceauditCommand, add_address_arguments


class Command(FaceauditCommand):
    help = "Start the admin, the rater pages and the workers. Ctrl-C stops them all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)
        parser.add_argument(
            "--only",
            nargs="+",
            default=[],
            choices=["web", *get_background_components()],
            help="start only these components; a queue's name selects its worker",
        )

    def run_command(self, options: Namespace) -> None:
        from faceaudit.server.supervisor import Supervisor

        start_path = "/admin/"
        if options.project:
            start_path = self.get_project(options, require_trusted_slug=False).get_absolute_url()
        with Supervisor(options.host, options.port, options.only) as supervisor:
            if supervisor.url:
                self.write_line(f"Serving {supervisor.url}{start_path}  (Ctrl-C stops)")
            else:
                self.write_line(f"Running {', '.join(options.only)}  (Ctrl-C stops)")
            supervisor.serve_until_stopped()
        self.write_line("Stopped.")
