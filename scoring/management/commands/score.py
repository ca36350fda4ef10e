from argparse import ArgumentParser, Namespace
from pathlib import Path

from faceaudit.management.base import OUTPUT_FILE_HELP, add_output_arguments
from scoring.management.base import ScoringCommand, list_model_files


class Command(ScoringCommand):
    help = "Score images with a model. Images scored before are not scored again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("images", type=Path, metavar="IMAGES", help="a directory or a ZIP file")
        self.add_scoring_arguments(parser, required=True)
        add_output_arguments(parser, OUTPUT_FILE_HELP)

    def run_command(self, options: Namespace) -> None:
        from faceaudit.outputs.writer import OutputWriter
        from faceaudit.tables.exports import get_export_format
        from scoring.exports import build_scores_export

        writer = OutputWriter(
            force=options.force, input_paths=list_model_files(options.model), images_path=options.images
        )
        writer.check_paths(options.out)
        export_format = get_export_format(options.out)
        project = self.get_project(options)
        model = self.prepare_model(project, options.model, options, options.framing)
        image_set = self.import_images(project, options.images, in_place=options.in_place)
        export = build_scores_export(self.score_image_set(image_set, model))
        writer.write_file(options.out, export_format.stream(export))
        self.write_line(f"Wrote {options.out}")
