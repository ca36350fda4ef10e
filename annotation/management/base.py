"""The base class of the commands that read ratings or name a study."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from annotation.models import RatingSource, Study
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.management.base import FaceauditCommand

if TYPE_CHECKING:
    import pandas as pd

    from annotation.importers.parser import RatingsFile
    from annotation.selectors.labels import LabelSettings
    from faceaudit.tables.read_options import ReadOptions

# {flag: (metavar, help text)}
RATINGS_FLAGS = {
    "--slider": ("KEY[=LOW:HIGH]", "keep a question's numbers in the ratings as they are (default range: 0:100)"),
    "--votes": ("KEY=HEADER", "columns of the ratings that count votes, where * is the option, as in 'race=n_*'"),
    "--rater-attribute": ("HEADER", "a column of the ratings that describes the rater"),
    "--highest": ("KEY=SCALE,SCALE[:MINIMUM]", "group each image by its highest mean, as in race=asian,black,white"),
    "--cut": ("KEY=SCALE:GROUP,POINT,GROUP", "group each image by its mean, as in gender=masculine:woman,50,man"),
}


class RatingsCommand(FaceauditCommand):
    """Methods import pandas-dependent modules lazily, so that `--help` and simple commands start quickly."""

    def add_filter_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--value",
            action="append",
            default=[],
            metavar="KEY:FROM=TO",
            help="recode an option or a scale point, as in race:pacific_islander=asian or skin_tone:II=2",
        )
        parser.add_argument(
            "--scale",
            action="append",
            default=[],
            metavar="KEY=LOW:HIGH",
            help="the range of a scale in your file, which is rescaled to 1 to 7, as in skin_tone=0:100",
        )
        parser.add_argument(
            "--faces",
            type=Path,
            metavar="FILE",
            help="a table that maps a survey's faces to images, with the columns face and image",
        )
        for flag, (metavar, help_text) in RATINGS_FLAGS.items():
            parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{help_text}; repeatable")
        parser.add_argument(
            "--filter-question",
            metavar="KEY|none",
            help="the question on which raters must agree (default: race, if it is asked)",
        )
        parser.add_argument("--threshold", help="fraction of answers that must agree (default: 2/3)")
        parser.add_argument("--min-answers", type=int, metavar="N", help="minimum answers per image (default: 3)")

    def parse_label_settings(self, options: Namespace, source: RatingSource | None = None) -> LabelSettings:
        """Return the filter options applied over the settings of `source`, or over the defaults."""
        from annotation.group_rules import parse_group_rules
        from annotation.recoding import parse_value_map
        from annotation.selectors.labels import resolve_label_settings

        return resolve_label_settings(
            source,
            threshold=options.threshold,
            min_answers=options.min_answers,
            value_map=parse_value_map(options.value),
            filter_question=options.filter_question,
            group_rules=parse_group_rules(options.highest, options.cut),
        )

    def read_ratings_file(
        self, options: Namespace, column_rules: list[str], column_flag: str, read_options: ReadOptions | None = None
    ) -> RatingsFile:
        """Parse and check `options.ratings`. `column_rules` are the KEY=HEADER values of `column_flag`.

        `read_options` defaults to those in `options`.
        """
        from annotation.importers.face_mapping import read_face_mapping
        from annotation.importers.label_checks import validate_label_settings
        from annotation.importers.options import parse_column_rules, parse_slider_ranges
        from annotation.importers.parser import read_ratings
        from annotation.recoding import parse_scale_ranges
        from faceaudit.tables.arguments import parse_read_arguments

        for path in options.ratings:
            if path.is_dir() and options.out.resolve().is_relative_to(path.resolve()):
                raise InputError(f"--out is inside {path}, so a later run would read it as ratings. Choose another.")
        settings = self.parse_label_settings(options)
        file = read_ratings(
            options.ratings,
            parse_column_rules(column_rules),
            settings.merges,
            scale_ranges=parse_scale_ranges(options.scale),
            slider_ranges=parse_slider_ranges(options.slider),
            vote_columns=parse_column_rules(options.votes),
            attribute_headers=options.rater_attribute,
            face_mapping=read_face_mapping(options.faces) if options.faces else {},
            read_options=read_options or parse_read_arguments(options),
            column_flag=column_flag,
        )
        validate_label_settings(file, settings.min_answers, settings.filter_question, settings.group_rules)
        return file

    def write_ratings_summary(self, file: RatingsFile, source: RatingSource) -> None:
        """Print how `file` was read into `source`, and what was left out."""
        from annotation.selectors.labels import LabelSettings
        from annotation.services.imports import describe_import

        for line in file.mapping.format_lines():
            self.write_line(line)
        self.write_line(f"{format_count(file.answers['value'].count(), 'answer')} in {file.name}")
        for note in describe_import(source.image_set, file, LabelSettings.from_source(source)):
            self.write_line(note)
        self.write_unmatched_names(file.name, source.unmatched)

    def write_unmatched_names(self, file_name: str, names: list[str]) -> None:
        if names:
            name_count = format_count(len(names), "name")
            self.write_line(f"{name_count} in {file_name} matched no image: {format_truncated_list(names)}")

    def write_status_counts(self, labels: pd.DataFrame) -> None:
        counts = labels["status"].value_counts()
        self.write_line("Labels: " + ", ".join(f"{count:,} {status}" for status, count in counts.items()))

    def get_study(self, options: Namespace) -> Study:
        """Return the study with `options.slug`, within `options.project` if that is given."""
        studies = Study.objects.all()
        if options.project:
            studies = studies.filter(image_set__project=self.get_project(options, require_trusted_slug=False))
        if study := studies.filter(slug=options.slug).first():
            return study
        message = f"There is no study called {options.slug}."
        if slugs := format_truncated_list(studies.values_list("slug", flat=True)):
            message += f" There is {slugs}."
        raise InputError(message)
