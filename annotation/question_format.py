"""The JSON format of a list of questions, which the API and files share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rest_framework import serializers

from annotation.questions import (
    MAX_FIELD_LENGTHS,
    MAX_OPTION_LENGTH,
    MAX_OPTIONS,
    MAX_QUESTIONS,
    MAX_SCALE_MAGNITUDE,
    QUESTION_KINDS,
    WRITE_IN_CODE,
    Question,
)
from faceaudit.exceptions import InputError
from faceaudit.tables.row_sources import decode_text

# Several times the size of MAX_QUESTIONS questions with every field at its limit.
MAX_FILE_BYTES = 10 * 2**20


# `set_questions` normalises and validates. The limits appear here only to publish them in the OpenAPI schema.
class QuestionSerializer(serializers.Serializer):
    key = serializers.RegexField(r"^[a-z][a-z0-9_]*$", max_length=MAX_FIELD_LENGTHS["key"])
    kind = serializers.ChoiceField(QUESTION_KINDS)
    prompt = serializers.CharField(max_length=MAX_FIELD_LENGTHS["prompt"])
    help = serializers.CharField(max_length=MAX_FIELD_LENGTHS["help"], allow_blank=True, required=False)
    required = serializers.BooleanField(required=False)
    options = serializers.ListField(
        child=serializers.ListField(
            child=serializers.CharField(max_length=MAX_OPTION_LENGTH), min_length=2, max_length=2
        ),
        required=False,
        help_text="Each as [code, label]. Codes are normalised as in imported tables: White is stored as white.",
    )
    write_in = serializers.ChoiceField([WRITE_IN_CODE], allow_blank=True, required=False)
    low = serializers.IntegerField(min_value=-MAX_SCALE_MAGNITUDE, max_value=MAX_SCALE_MAGNITUDE, required=False)
    high = serializers.IntegerField(min_value=-MAX_SCALE_MAGNITUDE, max_value=MAX_SCALE_MAGNITUDE, required=False)
    low_label = serializers.CharField(max_length=MAX_FIELD_LENGTHS["low_label"], allow_blank=True, required=False)
    high_label = serializers.CharField(max_length=MAX_FIELD_LENGTHS["high_label"], allow_blank=True, required=False)
    slider = serializers.BooleanField(required=False, help_text="Displays a scale as a slider with no initial value.")
    colours = serializers.ListField(
        child=serializers.CharField(),
        max_length=MAX_OPTIONS,
        required=False,
        help_text="A swatch as #rrggbb for each point of a scale, or each option of a choice.",
    )

    def to_internal_value(self, data: Any) -> Any:
        # A misspelt field, such as `colors`, would otherwise be dropped and change what raters see.
        if isinstance(data, Mapping) and (unknown_names := [name for name in data if name not in self.fields]):
            raise serializers.ValidationError({unknown_names[0]: [f"Not one of the fields {', '.join(self.fields)}."]})
        return super().to_internal_value(data)


def parse_questions(data: Any) -> list[Question]:
    """Return the JSON value `data` as questions that are not yet normalised. Raises `InputError` if it is malformed."""
    if not isinstance(data, list):
        raise InputError("The questions must be a JSON list, with an object for each question.")
    if len(data) > MAX_QUESTIONS:
        raise InputError(f"A study can have at most {MAX_QUESTIONS} questions, not {len(data)}.")
    questions = []
    for number, fields in enumerate(data, start=1):
        if not isinstance(fields, dict):
            raise InputError(f"Question {number} must be a JSON object.")
        serializer = QuestionSerializer(data=fields)
        if not serializer.is_valid():
            raise InputError(f"Question {number}, {_format_first_error(serializer.errors)}")
        questions.append(Question(**serializer.validated_data))
    return questions


def _format_first_error(errors: Any) -> str:
    """Return the path and message of the first of a serializer's nested `errors`. List indices become 1-based."""
    if not isinstance(errors, dict):
        return str(errors[0])
    name, nested_errors = next(iter(errors.items()))
    return f"{f'item {name + 1}' if isinstance(name, int) else name}: {_format_first_error(nested_errors)}"


def read_questions_file(path: Path) -> list[Question]:
    """Return `parse_questions` of a JSON file: the list itself, or an object with it under `questions`."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path.name} exceeds the limit of {MAX_FILE_BYTES // 2**20} MB for a file of questions.")
    try:
        data = json.loads(decode_text(content, path.name))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from None
    return parse_questions(data.get("questions") if isinstance(data, dict) else data)
