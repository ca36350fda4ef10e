"""The `token` command: creates a user's API token."""

from argparse import ArgumentParser, Namespace

from django.contrib.auth.models import User

from faceaudit.exceptions import InputError
from faceaudit.management.base import ADMIN_USERNAME, FaceauditCommand


class Command(FaceauditCommand):
    help = "Print a new token for the REST API, and revoke the user's previous token."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", nargs="?", default=ADMIN_USERNAME, metavar="USER", help="default: %(default)s")

    def run_command(self, options: Namespace) -> None:
        from workflow.services.api_tokens import create_api_token

        user = User.objects.filter(username=options.user).first()
        if user is None:
            raise InputError(f"There is no user called {options.user}.")
        self.write_line(create_api_token(user))
