"""The scoring options and steps that `score` and `audit` share."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from django.core.files.storage import default_storage

from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.images.processing.cropping import FACE_FRAMINGS, SCORING_FRAMINGS
from faceaudit.management.base import FaceauditCommand, add_in_place_argument
from faceaudit.outputs.records import is_unchanged_output
from faceaudit.projects.models import Project
from scoring.backends.base import Task
from scoring.backends.options import DEFAULT_REFERENCE_PROMPT
from scoring.backends.stylegan import catalogue
from scoring.models import Checkpoint, Scoring
from scoring.prepared_model import PreparedModel


def list_model_files(reference: str) -> list[Path]:
    """Return the local paths that the `--model` value `reference` may name, without loading the model."""
    from scoring.backends.python_callable import FUNCTION_PREFIX

    if reference.startswith(FUNCTION_PREFIX):
        location = reference.removeprefix(FUNCTION_PREFIX).rpartition(":")[0]
        reference = location if location.endswith(".py") else f"{location.replace('.', '/')}.py"
    path = Path(os.path.expanduser(reference))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    # A model's directory may also hold an earlier run's output.
    return [path, *(file_path for file_path in path.glob("*") if not is_unchanged_output(file_path))]


class ScoringCommand(FaceauditCommand):
    def add_scoring_arguments(self, parser: ArgumentParser, *, required: bool) -> None:
        parser.add_argument(
            "--model",
            required=required,
            help="hf:ORG/NAME[@REVISION] or a directory in that format; python:FILE.py:FUNCTION or "
            "python:MODULE:FUNCTION; plugin:NAME; a StyleGAN checkpoint file or an official name such as "
            f"{catalogue.PAPER_MODEL}; or a control: {', '.join(catalogue.CONTROLS)}",
        )
        parser.add_argument(
            "--prompt",
            action="append",
            default=[],
            metavar="[NAME=]TEXT",
            help="an outcome of an image-text model: the similarity to TEXT; repeatable",
        )
        parser.add_argument(
            "--reference-prompt",
            default="",
            metavar="TEXT|none",
            help=f"its similarity is subtracted from each prompt's (default: {DEFAULT_REFERENCE_PROMPT})",
        )
        parser.add_argument(
            "--label",
            action="append",
            default=[],
            metavar="NAME",
            help="an outcome of a classifier or detector: its log-odds or top confidence for the class; repeatable",
        )
        parser.add_argument(
            "--input-range",
            choices=catalogue.INPUT_RANGES,
            default="",
            help=f"for StyleGAN. {'; '.join(catalogue.INPUT_RANGES.values())} (default: trained)",
        )
        parser.add_argument(
            "--framing",
            choices=SCORING_FRAMINGS,
            default="",
            help="; ".join(f"{name}: {text}" for name, text in SCORING_FRAMINGS.items())
            + " (default: whole; for StyleGAN, ffhq or ffhqu as the official model was trained, else centre)",
        )
        add_in_place_argument(parser)
        parser.add_argument("--accept-licence", action="store_true", help="accept NVIDIA's licence without being asked")

    def prepare_model(self, project: Project, reference: str, arguments: Namespace, framing: str) -> PreparedModel:
        """Register, check and download the model that `reference` names, before any image is read."""
        from scoring.services import resolve_framing, validate_options

        checkpoint = self._register_model(project, reference, accept_licence=arguments.accept_licence)
        options = validate_options(
            checkpoint,
            prompts=arguments.prompt,
            reference_prompt=arguments.reference_prompt,
            labels=arguments.label,
            input_range=arguments.input_range,
        )
        model = PreparedModel(checkpoint, options, resolve_framing(checkpoint, framing))
        if checkpoint.download_summary:
            self.write_line(f"Model: {checkpoint.name} ({checkpoint.task}, {checkpoint.download_summary})")
        self._load_model(model)
        if not checkpoint.download_summary:
            digest = f", file SHA-256 {checkpoint.file_sha256}" if checkpoint.file_sha256 else ""
            self.write_line(f"Model: {checkpoint}{digest}. {checkpoint.note}".strip())
        return model

    def score_image_set(self, image_set: ImageSet, model: PreparedModel) -> Scoring:
        from scoring.services import request_scoring

        scoring = request_scoring(image_set, model.checkpoint, model.options, model.framing, inline=True)
        assert scoring.job is not None
        self.run_job(scoring.job)
        scoring.refresh_from_db()
        self.write_scoring_summary(scoring)
        return scoring

    def write_scoring_summary(self, scoring: Scoring) -> None:
        """Print the runtime of a finished `scoring`, and the images in which the detector found no face or several."""
        if scoring.scorer and scoring.scorer.runtime:
            self.write_line(f"Scored with {scoring.scorer.runtime}.")
        if scoring.framing in FACE_FRAMINGS:
            self._write_detection_warnings(scoring)

    def _register_model(self, project: Project, reference: str, *, accept_licence: bool) -> Checkpoint:
        from scoring import services
        from scoring.backends.python_callable import FUNCTION_PREFIX

        if reference.startswith(FUNCTION_PREFIX):
            return services.register_function(project, reference)
        if services.is_model_name(reference):
            return self._register_named_model(project, reference, accept_licence=accept_licence)
        path = Path(reference).expanduser()
        if path.is_dir():
            return services.register_model_directory(project, path)
        if path.is_file():
            with path.open("rb") as file:
                return services.register_checkpoint_file(project, file, path.name)
        hint = f" For a model on Hugging Face, write hf:{reference}." if reference.count("/") == 1 else ""
        raise InputError(
            f"“{reference}” is neither a file nor a known model.{hint} The models are {services.list_model_names()}."
        )

    def _register_named_model(self, project: Project, name: str, *, accept_licence: bool) -> Checkpoint:
        from scoring.services import LicenceNotAcceptedError, register_named_model

        try:
            return register_named_model(project, name)
        except LicenceNotAcceptedError:
            self.write_line(f"{catalogue.LICENCE_NOTICE}\n{catalogue.LICENCE_URLS[catalogue.get_model_family(name)]}")
        if not accept_licence and sys.stdin.isatty():
            accept_licence = input("Do you accept it? [y/N] ").lower() in ("y", "yes")
        if not accept_licence:
            raise InputError("Nothing was downloaded. If you accept NVIDIA's licence, add --accept-licence.")
        return register_named_model(project, name, accept_licence=True)

    def _load_model(self, model: PreparedModel) -> None:
        from scoring.checkpoints import load_backend, prepare_checkpoint

        checkpoint = model.checkpoint
        try:
            with self.show_progress_bar("Reading the model") as on_progress:
                for progress in prepare_checkpoint(checkpoint):
                    on_progress(progress)
        except InputError:
            if checkpoint.kind == Checkpoint.Kind.FILE:
                default_storage.delete(checkpoint.upload_name)
            raise
        # Loading checks the prompts and labels. A discriminator has none, and its precision depends on the images.
        if checkpoint.task != Task.DISCRIMINATOR:
            for outcome in load_backend(checkpoint, model.options).description.outcomes:
                self.write_line(f"Outcome “{outcome.name}”: higher means {outcome.higher_means}.")

    def _write_detection_warnings(self, scoring: Scoring) -> None:
        from faceaudit.images.processing.automatic_crops import list_detection_warnings
        from faceaudit.images.selectors import get_cached_crops_dataframe

        face_counts = get_cached_crops_dataframe(scoring.image_set, scoring.framing)["faces"]
        for warning in list_detection_warnings(face_counts):
            self.write_line(warning)
