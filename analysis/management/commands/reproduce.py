"""The `reproduce` command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from analysis.options import AnalysisOptions
from analysis.report.stored_summary import read_outcomes
from faceaudit.exceptions import InputError
from faceaudit.lib.progress import Progress
from faceaudit.lib.text import format_count
from faceaudit.management.base import FaceauditCommand


class Command(FaceauditCommand):
    help = "Recompute a report's results from its replication bundle, and check that they agree with the stored ones."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="a report's bundle.zip")

    def run_command(self, options: Namespace) -> None:
        from analysis.report.bundle import read_bundle

        bundle = read_bundle(options.bundle)

        # These are slow to import, so an invalid bundle is rejected first.
        from analysis.formatting import join_with_and, prefix_outcome_name
        from analysis.report.bundle_comparison import describe_unchecked_results, has_same_units, list_differences
        from analysis.report.checks.set_comparison_bundle import list_set_differences
        from analysis.report.summary import OutcomeAnalysis
        from analysis.stats.pipeline import analyse_outcome

        provenance = bundle.summary["provenance"]
        for label, text in bundle.summary["caveats"].items():
            self.write_line(f"{label}. {text}")
        self._write_version_changes(provenance["versions"])
        outcomes = read_outcomes(bundle.summary)
        analysis_options = AnalysisOptions(**provenance["options"])
        differences = list_set_differences(bundle.optional_members)
        unchecked_notes = []
        gap_count = posterior_count = 0
        with self.show_progress_bar("Analysing") as on_progress:
            for index, outcome in enumerate(outcomes):
                on_progress(Progress(index, len(outcomes), "Analysing"))
                results = analyse_outcome(bundle.table, analysis_options, outcome, outcomes, {})
                differences += [prefix_outcome_name(text, outcome) for text in list_differences(bundle, results)]
                if note := describe_unchecked_results(bundle, results):
                    findings = [f"- {sentence}" for sentence in OutcomeAnalysis(results, {}).list_main_findings()]
                    unchecked_notes += [f"{prefix_outcome_name(note, outcome)} It finds:", *findings]
                gap_count += len(results.contrasts)
                posterior_count += len(results.posteriors)
        for line in unchecked_notes:
            self.write_line(line)
        if differences:
            lines = "\n".join(f"- {difference}" for difference in differences)
            raise InputError(f"The results do not agree with the bundle:\n{lines}")
        if not has_same_units(bundle, results):
            self.write_line("The bundle's checksums are correct. None of its results could be compared.")
            return
        checked = [format_count(len(results.scored), "image")]
        if bundle.has_current_gaps:
            checked.append(format_count(gap_count, "gap"))
        checked.append(format_count(posterior_count, "posterior"))
        self.write_line(f"The results agree with the bundle: {join_with_and(checked)}.")
        if bundle.optional_members:
            self.write_line("So does the comparison of the two sets.")

    def _write_version_changes(self, stored_versions: dict[str, str]) -> None:
        from analysis.provenance_format import get_library_versions

        for name, installed_version in get_library_versions().items():
            stored_version = stored_versions.get(name, installed_version)
            if stored_version != installed_version:
                self.write_line(f"{name} was {stored_version} and is {installed_version} here.")
