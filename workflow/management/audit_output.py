"""Prints the steps of the `audit` command. It imports pandas, so the command imports it only when it runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.services.table_parsing import TableFile
from annotation.importers.parser import RatingsFile
from annotation.models import RatingSource, Study
from faceaudit.images.models import ImageSet
from faceaudit.lib.progress import Progress
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.tables.import_preview import ImportPreview
from faceaudit.tables.models import ImageTable
from scoring.models import Scoring
from scoring.probes.services import MAX_PASS_COUNT
from workflow.services.audit import AuditObserver

if TYPE_CHECKING:
    from workflow.management.commands.audit import Command

MAX_LISTED_GROUPS = 50


class ConsoleAuditObserver(AuditObserver):
    def __init__(self, command: Command, *, has_named_groups: bool = False) -> None:
        self.command = command
        # Whether --group is given, in which case a table needs no group column.
        self.has_named_groups = has_named_groups

    def track_progress(self, title: str) -> AbstractContextManager[Callable[[Progress], None]]:
        return self.command.show_progress_bar(title)

    def handle_images_imported(self, image_set: ImageSet, images_path: Path) -> None:
        self.command.write_image_set_summary(image_set, images_path)

    def handle_ratings_imported(self, ratings_file: RatingsFile, source: RatingSource) -> None:
        self.command.write_ratings_summary(ratings_file, source)

    def handle_study_found(self, study: Study, *, is_used: bool) -> None:
        if is_used:
            self.command.write_line(f"Using the ratings of study {study.slug}, which was run on these images.")
        else:
            self.command.write_line(f"Study {study.slug} is not closed, so its ratings are not used.")

    def handle_table_imported(self, table: ImageTable, preview: ImportPreview) -> None:
        for column in dict.fromkeys(group.column for group in preview.groups):
            counts = [f"{group.name} ({group.image_count:,})" for group in preview.groups if group.column == column]
            self.command.write_line(f"Images by {column}: {format_truncated_list(counts, MAX_LISTED_GROUPS)}")
        for note in [*preview.notes, *([] if self.has_named_groups else preview.warnings)]:
            self.command.write_line(note)
        self.command.write_unmatched_names(table.name, table.unmatched)

    def handle_images_scored(self, scoring: Scoring) -> None:
        self.command.write_scoring_summary(scoring)

    def handle_report_started(self, image_set: ImageSet, options: AnalysisOptions) -> None:
        if options.probes:
            sample_size = format_count(min(options.probes, image_set.images.count()), "image")
            self.command.write_line(f"Probes: up to {sample_size}, each scored up to {MAX_PASS_COUNT} times.")

    def write_table_mapping(self, table_file: TableFile) -> None:
        for line in table_file.mapping.format_lines():
            self.command.write_line(line)

    def write_findings(self, report: Report) -> None:
        assert report.summary is not None
        for label, text in report.summary["caveats"].items():
            self.command.write_line(f"{label}. {text}")
        for finding in report.summary["findings"]:
            self.command.write_line(f"- {finding}")
