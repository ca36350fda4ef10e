"""The `audit` command: parses its flags and files, calls `run_audit`, and writes the report's files."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.management.base import add_report_arguments, parse_report_options
from analysis.report.file_names import list_possible_report_paths, sort_for_writing
from annotation.management.base import RatingsCommand
from faceaudit.exceptions import InputError
from faceaudit.management.base import add_column_argument, add_output_arguments
from faceaudit.tables.models import LabelSource
from scoring.management.base import ScoringCommand, list_model_files
from scoring.prepared_model import PreparedModel
from workflow.management.audit_read_arguments import (
    FILES_ARGUMENT,
    add_audit_read_arguments,
    check_read_flags,
    split_read_options,
)
from workflow.management.other_set_arguments import add_other_set_arguments, build_other_set_options

if TYPE_CHECKING:
    from workflow.services.audit import AuditRequest, SetRequest


class Command(ScoringCommand, RatingsCommand):
    help = "Generate a report from images and a model, or from a table of scores. Ratings are optional."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--images", type=Path, help="a directory or a ZIP file")
        self.add_scoring_arguments(parser, required=False)
        parser.add_argument(
            "--compare-model",
            action="append",
            default=[],
            metavar="MODEL",
            help="another model to score the images with, for comparison; repeatable",
        )
        parser.add_argument(
            "--table", **FILES_ARGUMENT, help="one row per image or person, with groups, scales and scores"
        )
        add_column_argument(parser, "--column", "the table")
        parser.add_argument(
            "--folders", metavar="PATTERN", help="fields in the images' directory names, as in race/gender"
        )
        parser.add_argument(
            "--file-pattern", metavar="PATTERN", help="fields in the images' file names, as in '{person}_*'"
        )
        parser.add_argument(
            "--label-source",
            choices=LabelSource.values,
            help="the origin of the groups in the table, directory names or file names (default: unspecified)",
        )
        parser.add_argument("--score-name", default="", metavar="TEXT", help="what the table's scores measure")
        parser.add_argument("--higher-means", default="", metavar="TEXT", help="what a higher score in the table means")
        parser.add_argument("--ratings", **FILES_ARGUMENT, help="individual ratings, in any layout in the manual")
        add_column_argument(parser, "--ratings-column", "the ratings")
        add_audit_read_arguments(parser)
        self.add_filter_arguments(parser)
        add_output_arguments(parser, "the directory for the report's files", metavar="DIRECTORY")
        add_other_set_arguments(parser)
        add_report_arguments(parser)

    def run_command(self, options: Namespace) -> None:
        from analysis.selectors import read_report_file
        from faceaudit.outputs.writer import OutputWriter
        from workflow.management.audit_output import ConsoleAuditObserver
        from workflow.services.audit import run_audit

        # All inexpensive validation precedes loading the model and scoring.
        _check_flag_combinations(options)
        request = self._parse_request(options)
        model_names = filter(None, [options.model, *options.compare_model])
        model_paths = [path for name in model_names for path in list_model_files(name)]
        input_paths = [*options.table, *options.ratings, options.faces, *model_paths]
        input_paths += [*options.other_table, *options.other_ratings, options.other_images, options.other_faces]
        writer = OutputWriter(force=options.force, input_paths=input_paths, images_path=options.images)
        writer.check_paths(*list_possible_report_paths(options.out))

        observer = ConsoleAuditObserver(self, has_named_groups=bool(request.analysis_options.groups))
        for set_request in (request, request.other_set):
            if set_request and set_request.table_file:
                observer.write_table_mapping(set_request.table_file)
        project = self.get_project(options)

        def load_model(name: str, framing: str) -> PreparedModel:
            return self.prepare_model(project, name, options, framing)

        report = run_audit(project, request, load_model, observer)
        writer.write_directory(options.out, sort_for_writing(report.files), partial(read_report_file, report))
        observer.write_findings(report)
        self.write_line(f"Wrote {options.out / 'report.html'}")

    def _parse_request(self, options: Namespace) -> AuditRequest:
        from workflow.services.audit import AuditRequest

        analysis_options = parse_report_options(options)
        other_options = build_other_set_options(options)
        set_request = self._parse_set_request(options)
        if set_request.table_file:
            analysis_options = set_request.table_file.resolve_column_names(
                analysis_options, has_model=bool(options.model)
            )
        return AuditRequest(
            **vars(set_request),
            model_name=options.model,
            comparison_model_names=options.compare_model,
            framing=options.framing,
            other_set=self._parse_set_request(other_options, "--other-") if other_options else None,
            analysis_options=analysis_options,
        )

    def _parse_set_request(self, options: Namespace, flag_prefix: str = "--") -> SetRequest:
        from analysis.services.path_fields import parse_patterns
        from analysis.services.table_draft import TableDescription
        from analysis.services.table_reading import read_image_table
        from annotation.recoding import parse_scale_ranges, parse_value_map
        from faceaudit.tables.reader import parse_column_mapping
        from workflow.services.audit import SetRequest

        path_patterns = parse_patterns(options.folders, options.file_pattern)
        label_settings = self.parse_label_settings(options)
        table_options, ratings_options = split_read_options(options)
        scale_ranges = parse_scale_ranges(options.scale)
        table_file = None
        if options.table:
            _reject_output_inside(options.table, options.out)
            column_mapping = parse_column_mapping(options.column)
            table_file = read_image_table(
                options.table, column_mapping, label_settings.merges, scale_ranges, table_options
            )
        ratings_file = None
        if options.ratings:
            column_flag = f"{flag_prefix}ratings-column"
            ratings_file = self.read_ratings_file(options, options.ratings_column, column_flag, ratings_options)
        return SetRequest(
            images_path=options.images,
            in_place=options.in_place,
            table_file=table_file,
            path_patterns=path_patterns,
            table_description=TableDescription(options.label_source or "", options.score_name, options.higher_means),
            ratings_file=ratings_file,
            threshold=options.threshold,
            min_answers=options.min_answers,
            value_map=parse_value_map(options.value),
            filter_question=options.filter_question,
            # A second set may have its groups from a table instead.
            group_rules=label_settings.group_rules if options.ratings or flag_prefix == "--" else (),
            missing_values=table_options.missing_values,
        )


def _reject_output_inside(paths: list[Path], output_directory: Path) -> None:
    for path in paths:
        if path.is_dir() and output_directory.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--out is inside {path}, so a later run would read it as a table. Choose another.")


def _check_flag_combinations(options: Namespace) -> None:
    """Reject flags that would be silently ignored. `AuditRequest` validates the other combinations."""
    check_read_flags(options)
    if options.file_pattern is not None and not options.file_pattern.strip():
        raise InputError("--file-pattern is empty. Write it as in '{person}_*'.")
    if options.file_pattern and not options.images:
        raise InputError("--file-pattern parses the names of image files, so it needs --images.")
    if options.label_source and not (options.table or options.folders or options.file_pattern):
        raise InputError("--label-source describes the groups of --table, --folders or --file-pattern. Give one.")
    if (options.prompt or options.reference_prompt or options.label) and not options.model:
        raise InputError("--prompt, --reference-prompt and --label need a --model.")
    if options.column and not options.table:
        raise InputError("--column needs --table. For the ratings, use --ratings-column.")
    if options.ratings_column and not options.ratings:
        raise InputError("--ratings-column needs --ratings.")
    for name in ("slider", "votes", "rater_attribute"):
        if getattr(options, name) and not (options.ratings or options.other_ratings):
            raise InputError(f"--{name.replace('_', '-')} needs --ratings.")
