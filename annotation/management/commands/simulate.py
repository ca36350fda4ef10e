"""The `simulate` command."""

from argparse import ArgumentParser, Namespace

from annotation.management.base import RatingsCommand
from faceaudit.lib.text import format_count


class Command(RatingsCommand):
    help = "Run a copy of a study with simulated raters, including careless raters and dropouts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's short name")
        parser.add_argument("--raters", type=int, metavar="N", help="default: until the copy is complete")

    def run_command(self, options: Namespace) -> None:
        from annotation.selectors.labels import get_current_labels
        from annotation.selectors.progress import get_rater_summary, get_study_progress
        from annotation.simulation.services import start_simulation

        simulation = start_simulation(self.get_study(options), options.raters, inline=True)
        assert simulation.job is not None
        self.run_job(simulation.job)
        progress = get_study_progress(simulation)
        summary = get_rater_summary(simulation)
        self.write_line(
            f"Simulated in the copy {simulation.slug}. The answers are synthetic, and {options.slug} is unchanged."
        )
        self.write_line(
            f"{format_count(sum(progress.raters.values()), 'rater')} started: {summary.dropped_out} dropped out, "
            f"{summary.excluded} failed the attention checks, {summary.flagged} flagged."
        )
        self.write_line(f"Ratings: {progress.ratings:,} of {progress.ratings_wanted:,}")
        self.write_status_counts(get_current_labels(simulation))
        self.write_line(f"In the admin: {simulation.get_absolute_url()}")
