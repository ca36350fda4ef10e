"""The `close_study` command."""

from argparse import ArgumentParser, Namespace

from annotation.management.base import RatingsCommand
from annotation.models import Participant, Study
from faceaudit.lib.text import format_count


class Command(RatingsCommand):
    help = "Stop admitting raters to a study. Raters who have started may still finish."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's short name")

    def run_command(self, options: Namespace) -> None:
        from annotation.services.studies import set_study_state

        study = self.get_study(options)
        set_study_state(study, Study.State.CLOSED, actor=self.get_actor())
        self.write_line(f"Study {study.slug} is closed.")
        active_count = study.participants.filter(progress=Participant.Progress.RATING).count()
        if active_count:
            self.write_line(
                f"{format_count(active_count, 'rater')} may still finish; their answers count once they do."
            )
