"""The `labels` command: apply the agreement filter to a ratings file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from annotation.management.base import RatingsCommand
from faceaudit.management.base import OUTPUT_FILE_HELP, add_column_argument, add_output_arguments
from faceaudit.tables.arguments import add_read_arguments


class Command(RatingsCommand):
    help = "Apply the agreement filter to a file of ratings, and write a label and a status for every image."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "ratings", type=Path, nargs="+", metavar="RATINGS", help="individual ratings: files, a directory or a ZIP"
        )
        add_column_argument(parser, "--column", "the file")
        add_read_arguments(parser)
        self.add_filter_arguments(parser)
        add_output_arguments(parser, OUTPUT_FILE_HELP)

    def run_command(self, options: Namespace) -> None:
        from annotation.exports import build_labels_export
        from annotation.importers.label_checks import validate_value_map_keys
        from annotation.selectors.labels import compute_source_labels
        from annotation.services.imports import import_ratings
        from faceaudit.images.services.imports import import_image_names
        from faceaudit.outputs.writer import OutputWriter
        from faceaudit.tables.exports import get_export_format
        from faceaudit.tables.path_matching import reject_confusable_names

        writer = OutputWriter(force=options.force, input_paths=[*options.ratings, options.faces])
        writer.check_paths(options.out)
        export_format = get_export_format(options.out)
        label_settings = self.parse_label_settings(options)
        ratings_file = self.read_ratings_file(options, options.column, "--column")
        validate_value_map_keys(ratings_file, label_settings.merges, label_settings.group_rules)
        image_names = ratings_file.answers["image"].unique()
        reject_confusable_names(image_names, ratings_file.name)
        image_set = import_image_names(self.get_project(options), ratings_file.name, image_names)
        source = import_ratings(image_set, ratings_file, label_settings, inline=True)
        self.write_ratings_summary(ratings_file, source)
        labels = compute_source_labels(source, table=None)
        writer.write_file(options.out, export_format.stream(build_labels_export(source, labels)))
        self.write_status_counts(labels)
        self.write_line(f"Wrote {options.out}")
