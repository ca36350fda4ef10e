"""The `create_study` command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from django.conf import settings

from annotation.languages import LANGUAGE_NAMES
from annotation.models import Study
from annotation.question_templates import QUESTION_TEMPLATES
from annotation.recruitment import build_entry_path
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count
from faceaudit.management.base import FaceauditCommand, add_in_place_argument

DEFAULT_SERVER_URL = "http://127.0.0.1:8000"
# The options that set the `Study` field of the same name, if they are given.
FIELD_OPTIONS = [
    *("language", "design", "exposure_ms", "early_stopping", "filter_question"),
    *("raters_per_image", "images_per_rater", "attention_checks", "repeated_faces"),
    *("completion_code", "no_consent_code"),
]


class Command(FaceauditCommand):
    help = "Create a rating study, by default with the paper's questions, and print its link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="SLUG", help="the study's short name, used in its link")
        parser.add_argument("--images", type=Path, required=True, help="a directory or a ZIP file")
        add_in_place_argument(parser)
        parser.add_argument(
            "--design-file", type=Path, metavar="FILE", help="a study's saved design, which other options override"
        )
        parser.add_argument(
            "--consent", type=Path, metavar="FILE", help="the consent form as plain text; required without a design"
        )
        questions = parser.add_mutually_exclusive_group()
        questions.add_argument("--questions", type=Path, metavar="FILE", help="a JSON list, in the API's format")
        questions.add_argument("--template", choices=list(QUESTION_TEMPLATES), help="built-in questions")
        parser.add_argument("--language", type=str.lower, choices=list(LANGUAGE_NAMES), help="default: en")
        parser.add_argument(
            "--design",
            choices=Study.Design.values,
            help="all questions for each face (default), a block for each question, or one question for each rater",
        )
        parser.add_argument("--exposure-ms", type=int, metavar="MS", help="hide each face after this time")
        parser.add_argument(
            "--early-stopping",
            action="store_true",
            default=None,
            help="stop rating an image once its labels are decided; needs only choice questions",
        )
        parser.add_argument(
            "--filter-question",
            metavar="KEY|none",
            help="the choice question on which raters must agree (default: race, if it is asked)",
        )
        parser.add_argument("--raters-per-image", type=int, metavar="N", help="default: 6")
        parser.add_argument("--images-per-rater", type=int, metavar="N", help="required without a design")
        parser.add_argument("--attention-checks", type=int, metavar="N", help="per rater (default: 0)")
        parser.add_argument("--repeated-faces", type=int, metavar="N", help="per rater and block (default: 0)")
        parser.add_argument("--completion-code", metavar="CODE", help="from your study on Prolific")
        parser.add_argument("--no-consent-code", metavar="CODE", help="for people who decline")
        parser.add_argument(
            "--prolific-study", default="", metavar="ID", help="reject links from other Prolific studies"
        )
        parser.add_argument("--open", action="store_true", help="admit raters immediately; the default is a draft")

    def run_command(self, options: Namespace) -> None:
        from annotation.services.designs import validate_design
        from annotation.services.slots import count_max_remaining_raters, count_remaining_raters
        from annotation.services.studies import create_study, get_threshold_warning, log_study_action

        study = self.build_study(options)
        # Validated before the image import, which is slow.
        study.full_clean(exclude=["image_set"])
        validate_design(study)
        study.image_set = self.import_images(self.get_project(options), options.images, in_place=options.in_place)
        create_study(study, inline=True)
        if options.open:
            log_study_action(study, self.get_actor(), f"Opened the study {study}")
        assert study.job is not None
        self.run_job(study.job)
        min_count, max_count = count_remaining_raters(study), count_max_remaining_raters(study)
        lower_bound = f"{min_count:,} to " if min_count < max_count else ""
        self.write_line(
            f"Study {study.slug} needs {lower_bound}{format_count(max_count, 'rater')}. {get_threshold_warning(study)}"
        )
        self.write_line(f"Link: {settings.PUBLIC_URL or DEFAULT_SERVER_URL}{build_entry_path(study)}")
        if not options.open:
            self.write_line("It is a draft: open it in the admin when you are ready.")

    def build_study(self, options: Namespace) -> Study:
        """Return an unsaved study without an image set."""
        from annotation.question_format import read_questions_file
        from annotation.services.study_files import parse_design, read_design_file, set_initial_questions
        from faceaudit.tables.row_sources import decode_text

        if options.design_file:
            with options.design_file.open("rb") as file:
                study = parse_design(read_design_file(file, options.design_file.name))
        elif options.consent is None or options.images_per_rater is None:
            raise InputError("--consent and --images-per-rater are required, unless --design-file is given.")
        else:
            study = Study()
        study.slug = options.slug
        study.name = study.name or options.slug
        study.state = Study.State.OPEN if options.open else Study.State.DRAFT
        study.prolific_study_id = options.prolific_study
        for field_name in FIELD_OPTIONS:
            if getattr(options, field_name) is not None:
                setattr(study, field_name, getattr(options, field_name))
        if options.consent:
            study.consent = decode_text(options.consent.read_bytes(), options.consent.name).strip()
            if not study.consent:
                raise InputError(f"{options.consent} is empty. Raters need a consent text.")
        if options.questions:
            set_initial_questions(study, read_questions_file(options.questions))
        elif options.template:
            set_initial_questions(study, QUESTION_TEMPLATES[options.template].questions)
        return study
