"""The `export` command: writes one kind of a project's data to a file."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from annotation.management.base import RatingsCommand
from annotation.models import RatingSource
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.management.base import OUTPUT_FILE_HELP, add_output_arguments

if TYPE_CHECKING:
    from faceaudit.outputs.writer import OutputWriter
    from faceaudit.tables.exports import Export


class Command(RatingsCommand):
    help = "Write ratings, labels, raters, scores or the audit table, with a codebook; or the kept images as a ZIP."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "subject", choices=["ratings", "labels", "raters", "scores", "table", "images"], help="what to export"
        )
        parser.add_argument("slug", nargs="?", metavar="SLUG", help="a study (default: the project's newest image set)")
        parser.add_argument("--all", action="store_true", help="labels: every image, not only the kept ones")
        parser.add_argument("--identify", action="store_true", help="ratings and raters: real IDs, not pseudonyms")
        add_output_arguments(parser, f"{OUTPUT_FILE_HELP}; for images, .zip")

    def run_command(self, options: Namespace) -> None:
        from annotation.exports import stream_kept_images_zip
        from faceaudit.outputs.writer import OutputWriter

        writer = OutputWriter(force=options.force)
        writer.check_paths(options.out)
        image_set = self._get_image_set(options)
        if options.subject == "images":
            writer.write_file(options.out, stream_kept_images_zip(self._get_rating_source(options, image_set)))
        else:
            self._write_export_with_codebook(writer, options, image_set)
        subject = f"{options.subject} with real IDs" if options.identify else options.subject
        self.log_export(image_set.project, f"{subject} of {image_set}", options.out)
        self.write_line(f"Wrote {options.out}")

    def _write_export_with_codebook(self, writer: OutputWriter, options: Namespace, image_set: ImageSet) -> None:
        from faceaudit.outputs.writer import is_stream
        from faceaudit.tables.exports import EXPORT_FORMATS, get_export_format

        export_format = get_export_format(options.out)
        codebook_format = EXPORT_FORMATS["codebook"]
        codebook_path = options.out.with_suffix(codebook_format.suffix)
        # A workbook includes its codebook, and a stream has no directory for a second file.
        has_codebook_file = export_format.suffix != ".xlsx" and not is_stream(options.out)
        if has_codebook_file:
            writer.check_paths(codebook_path)
        export = self._build_export(options, image_set)
        writer.write_file(options.out, export_format.stream(export), private=options.identify)
        if has_codebook_file:
            writer.write_file(codebook_path, codebook_format.stream(export), private=options.identify)
            self.write_line(f"Wrote {codebook_path}")

    def _build_export(self, options: Namespace, image_set: ImageSet) -> Export:
        from annotation.exports import build_labels_export, build_raters_export, build_ratings_export
        from annotation.selectors.labels import get_current_labels

        if options.subject == "scores":
            return self._build_scores_export(image_set)
        if options.subject == "table":
            return self._build_audit_table_export(image_set)
        source = self._get_rating_source(options, image_set)
        if options.subject == "ratings":
            return build_ratings_export(source, identify=options.identify)
        if options.subject == "raters":
            return build_raters_export(source, identify=options.identify)
        labels = get_current_labels(source)
        self.write_status_counts(labels)
        return build_labels_export(source, labels, kept_only=not options.all)

    def _build_scores_export(self, image_set: ImageSet) -> Export:
        from analysis.selectors import get_current_scorings
        from scoring.exports import build_scores_export

        for scoring in get_current_scorings(image_set):
            if scoring.complete:
                self.write_line(f"Using the newest scoring: {scoring}")
                return build_scores_export(scoring)
        raise InputError(f"{image_set} has not been scored.")

    def _build_audit_table_export(self, image_set: ImageSet) -> Export:
        from analysis.exports import build_audit_table_export
        from analysis.selectors import get_headline_report

        report = get_headline_report(image_set)
        if report is None:
            raise InputError(f"{image_set} has no report, and so no audit table.")
        return build_audit_table_export(report)

    def _get_image_set(self, options: Namespace) -> ImageSet:
        if options.slug:
            return self.get_study(options).image_set
        project = self.get_project(options, require_trusted_slug=False)
        image_set = project.image_sets.filter(complete=True).order_by("pk").last()
        if image_set is None:
            raise InputError(f"Project {project} has no images. Name a study, or another --project.")
        self.write_line(f"Using the image set {image_set} (ID {image_set.pk})")
        return image_set

    def _get_rating_source(self, options: Namespace, image_set: ImageSet) -> RatingSource:
        from analysis.selectors import get_default_rating_source

        if options.slug:
            return self.get_study(options)
        source = get_default_rating_source(image_set)
        if source is None:
            raise InputError(f"{image_set} has no ratings.")
        return source
