"""The `prolific` command: sync a study's submissions, compare its raters with an export, or check the API."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from annotation.management.base import RatingsCommand
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count
from faceaudit.management.base import OUTPUT_FILE_HELP, add_output_arguments
from faceaudit.projects.audit_log import log_action

if TYPE_CHECKING:
    from annotation.prolific.selectors.reconciliation import ReconciledSubmission

OPTIONS_BY_ACTION = {"sync": ("out", "force"), "compare": ("export", "exclude", "undo"), "check": ()}


class Command(RatingsCommand):
    help = (
        "sync: fetch a study's submissions and reconcile them with its raters. compare: compare its raters with "
        "Prolific's export, without a token. check: compare the API's responses with what faceaudit assumes. "
        "Nothing changes on Prolific."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=list(OPTIONS_BY_ACTION))
        parser.add_argument("slug", metavar="SLUG", nargs="?", help="the study; optional for check")
        add_output_arguments(parser, f"{OUTPUT_FILE_HELP}, with a row per submission", required=False, metavar="FILE")
        parser.add_argument("--export", type=Path, metavar="FILE", help="for compare: Prolific's demographic export")
        parser.add_argument(
            "--exclude", action="store_true", help="for compare: exclude the raters for whom that is recommended"
        )
        parser.add_argument("--undo", action="store_true", help="for compare: undo the exclusions of --exclude")

    def run_command(self, options: Namespace) -> None:
        for action, option_names in OPTIONS_BY_ACTION.items():
            for name in option_names:
                if action != options.action and getattr(options, name):
                    raise InputError(f"--{name} is an option of “prolific {action}”.")
        if options.action == "check":
            self._check_api(options)
        elif not options.slug:
            raise InputError(f"Name the study, as in “prolific {options.action} pilot”.")
        elif options.action == "compare":
            self._compare_with_export(options)
        else:
            self._sync_study(options)

    def _check_api(self, options: Namespace) -> None:
        from annotation.prolific.client import ProlificClient
        from annotation.prolific.diagnostics import Verdict, run_checks

        prolific_study_id = self.get_study(options).prolific_study_id if options.slug else ""
        if options.slug and not prolific_study_id:
            raise InputError(f"{options.slug} has no Prolific study. Omit its name to check the account.")
        mismatch_count = 0
        for result in run_checks(ProlificClient(max_attempts=3), prolific_study_id):
            self.write_line(f"{result.verdict:<12} {result.name}{': ' if result.detail else ''}{result.detail}")
            mismatch_count += result.verdict == Verdict.MISMATCH
        if mismatch_count:
            raise InputError(f"{format_count(mismatch_count, 'check')} failed. Resolve that before you publish.")
        self.write_line("No mismatch. Requests that publish or pay cannot be checked this way.")

    def _compare_with_export(self, options: Namespace) -> None:
        from annotation.prolific.services import export_comparison

        study = self.get_study(options)
        if options.undo == bool(options.export) or (options.undo and options.exclude):
            raise InputError("Give either --export FILE, optionally with --exclude, or --undo.")
        project = study.image_set.project
        if options.undo:
            count_text = format_count(export_comparison.undo_exclusions(study, None), "exclusion")
            log_action(project, self.get_actor(), f"Undid {count_text} in {study}")
            self.write_line(f"Undid {count_text}.")
            return
        comparison = export_comparison.compare_with_export(study, options.export)
        log_action(project, self.get_actor(), f"Compared the raters of {study} with Prolific's export, with real IDs")
        self.write_line(f"Raters who match the export: {comparison.matched_count:,}")
        for rater in comparison.unmatched_raters:
            self.write_line(f"Rater {rater.participant.identifier}: {rater.reason}")
        for row in comparison.submissions_without_rater:
            self.write_line(f"Submission by {row.participant_id} ({row.status.lower() or 'no status'}): No rater.")
        if options.exclude:
            rater_ids = [
                rater.participant.pk for rater in comparison.unmatched_raters if rater.is_exclusion_recommended
            ]
            excluded_count = export_comparison.exclude_raters(study, rater_ids, None)
            self.write_line(f"Excluded {format_count(excluded_count, 'rater')}. --undo reverses that.")

    def _sync_study(self, options: Namespace) -> None:
        from annotation.prolific.exports import build_submissions_export
        from annotation.prolific.selectors.reconciliation import reconcile_submissions
        from annotation.prolific.services.sync import sync_study
        from faceaudit.outputs.writer import OutputWriter
        from faceaudit.tables.exports import get_export_format

        study = self.get_study(options)
        writer = OutputWriter(force=options.force)
        if options.out:
            writer.check_paths(options.out)
            export_format = get_export_format(options.out)
        recruitment = sync_study(study, verify_study_url=False)
        rows = reconcile_submissions(study)
        self._write_summary(rows)
        if recruitment.problem:
            self.write_line(f"The study's details could not be fetched. {recruitment.problem}")
        if options.out:
            writer.write_file(options.out, export_format.stream(build_submissions_export(rows)), private=True)
            self.log_export(study.image_set.project, f"the submissions to {study}, with real IDs", options.out)
            self.write_line(f"Wrote {options.out}")

    def _write_summary(self, rows: list[ReconciledSubmission]) -> None:
        status_counts = Counter(row.submission.status.lower() for row in rows if row.submission)
        summary = format_count(status_counts.total(), "submission")
        if status_counts:
            summary += ": " + ", ".join(f"{count:,} {status}" for status, count in status_counts.most_common())
        self.write_line(summary)
        mismatch_count = sum(row.recommendation.is_mismatch for row in rows if row.submission)
        if mismatch_count:
            self.write_line(f"Submissions that do not match the stored ratings: {mismatch_count:,}")
        unmatched_count = sum(row.submission is None for row in rows)
        if unmatched_count:
            self.write_line(f"Raters with no submission: {unmatched_count:,}")
