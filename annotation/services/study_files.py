"""Copying a study, and saving and loading its design as a JSON file."""

import json
from dataclasses import asdict
from typing import IO, Any

from rest_framework import serializers

from annotation.models import Study
from annotation.question_format import MAX_FILE_BYTES, parse_questions
from annotation.questions import Question
from annotation.rater.texts import validate_texts
from annotation.services.questions import prepare_questions
from annotation.services.studies import create_study, log_study_action
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.lib.db import sanitize_text
from faceaudit.tables.row_sources import decode_text

FORMAT_KEY = "faceaudit_study_design"
FORMAT_VERSION = 1
# A study's link, codes and platform belong to one recruitment, and are neither copied nor saved.
SETTING_FIELDS = [
    *("name", "language", "consent", "instructions", "debrief", "design", "exposure_ms", "early_stopping"),
    *("raters_per_image", "images_per_rater", "attention_checks", "repeated_faces", "balance_by", "ask_about_raters"),
    *("filter_question", "threshold", "min_answers"),
]
PORTABLE_FIELDS = [*SETTING_FIELDS, "texts", "questions"]


class StudySettingsSerializer(serializers.ModelSerializer):
    class Meta:
        model = Study
        fields = SETTING_FIELDS
        # Trimming the consent text would change its version.
        extra_kwargs = {name: {"trim_whitespace": False} for name in ("consent", "instructions", "debrief")}


def copy_study(
    study: Study,
    *,
    slug: str,
    name: str = "",
    image_set: ImageSet | None = None,
    images_per_rater: int | None = None,
    actor: object = None,
) -> Study:
    """Create a draft with the design of `study`, and none of its raters. The other parameters override its values."""
    copy = Study(**{field_name: getattr(study, field_name) for field_name in PORTABLE_FIELDS})
    image_set = image_set or study.image_set
    if image_set == study.image_set:
        copy.extremes = study.extremes
    _create_draft(copy, image_set, slug, name, images_per_rater)
    log_study_action(copy, actor, f"Created the study {copy} as a copy")
    return copy


def serialize_design(study: Study) -> dict[str, Any]:
    return {FORMAT_KEY: FORMAT_VERSION} | {field_name: getattr(study, field_name) for field_name in PORTABLE_FIELDS}


def import_design(
    design: Any, *, image_set: ImageSet, slug: str, name: str = "", images_per_rater: int | None = None
) -> Study:
    """Create a draft from `design`, a result of `serialize_design`. The other parameters override its values."""
    return _create_draft(parse_design(design), image_set, slug, name, images_per_rater)


def read_design_file(file: IO[bytes], file_name: str) -> Any:
    """Return the JSON value in `file`, for `parse_design`."""
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{file_name} exceeds the limit of {MAX_FILE_BYTES // 2**20} MB for a study's design.")
    try:
        return sanitize_text(json.loads(decode_text(content, file_name)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file_name} is not valid JSON: {error}.") from None


def parse_design(design: Any) -> Study:
    """Return an unsaved study without a slug or image set. A field that `design` lacks has its default."""
    if not isinstance(design, dict) or FORMAT_KEY not in design:
        raise InputError(f"This is not a study's design, which is a JSON object with the key {FORMAT_KEY}.")
    if design[FORMAT_KEY] != FORMAT_VERSION:
        raise InputError(f"This design is not in format {FORMAT_VERSION}. It may need a newer version of faceaudit.")
    if unknown_names := design.keys() - {FORMAT_KEY, *PORTABLE_FIELDS}:
        raise InputError(f"A design has no field {min(unknown_names)}. Its fields are {', '.join(PORTABLE_FIELDS)}.")
    serializer = StudySettingsSerializer(data=design, partial=True)
    if not serializer.is_valid():
        field_name, messages = next(iter(serializer.errors.items()))
        raise InputError(f"The design's {field_name} is invalid: {messages[0]}")
    study = Study(**serializer.validated_data, texts=validate_texts(design.get("texts", {})))
    if "questions" in design:
        set_initial_questions(study, parse_questions(design["questions"]))
    return study


def set_initial_questions(study: Study, questions: list[Question]) -> None:
    """Give the unsaved `study` the normalised form of `questions`. Raises `InputError` if they are invalid."""
    study.questions = [asdict(question) for question in prepare_questions(questions)]


def _create_draft(study: Study, image_set: ImageSet, slug: str, name: str, images_per_rater: int | None) -> Study:
    study.image_set = image_set
    study.slug = slug
    study.name = name or study.name
    study.images_per_rater = images_per_rater or study.images_per_rater
    return create_study(study)
