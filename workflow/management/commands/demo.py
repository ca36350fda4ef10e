"""The `demo` command: runs a complete simulated audit, and then serves it."""

from argparse import ArgumentParser, Namespace

from analysis.models import Report
from faceaudit.lib.storage import get_storage_location
from faceaudit.management.base import ADMIN_USERNAME, FaceauditCommand, add_address_arguments


class Command(FaceauditCommand):
    help = "Audit an untrained model on drawn portraits with simulated raters, offline, and then serve the result."
    default_project = "demo"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-serve", action="store_true", help="exit once the report is generated")
        add_address_arguments(parser)

    def run_command(self, options: Namespace) -> None:
        from faceaudit.server.supervisor import Supervisor
        from workflow.demo.runner import find_demo_report, run_demo

        project = self.get_project(options)
        # With --no-serve, only the simulated raters connect, so any free port will do.
        with Supervisor(options.host, 0 if options.no_serve else options.port) as server:
            with self.show_progress_bar("Starting") as on_progress:
                report = find_demo_report(project) or run_demo(project, server, on_progress)
            if options.no_serve:
                self._write_links(report, f"http://{options.host}:{options.port}")
                self.write_line("The links work once you run: faceaudit serve")
            else:
                self._write_links(report, server.url)
                self.write_line("Serving. Ctrl-C stops.")
                server.serve_until_stopped()

    def _write_links(self, report: Report, base_url: str) -> None:
        from annotation.recruitment import build_entry_path
        from workflow.demo.runner import get_or_create_visitor_study

        image_set = report.scoring.image_set
        password_hint = f"as shown at first use (faceaudit changepassword {ADMIN_USERNAME} resets it)"
        self.write_line("\nThe demo is ready. Its portraits and raters are simulated, and its model is untrained.\n")
        self.write_line(f"  Report file  {get_storage_location(report.get_storage_name('report.html'))}")
        self.write_line(f"  Project      {base_url}{image_set.project.get_absolute_url()}")
        self.write_line(f"  Admin login  {ADMIN_USERNAME}  password: {self.new_admin_password or password_hint}")
        self.write_line(f"  Try rating   {base_url}{build_entry_path(get_or_create_visitor_study(image_set))}\n")
