"""Normalising, validating and saving a study's questions. Forms and serializers only parse, and leave the rest here."""

import re
from collections import Counter
from dataclasses import asdict, replace

from annotation.aliases import NUMERIC_CODE_PATTERN, get_option_code, get_question_key
from annotation.models import Study
from annotation.questions import (
    ATTENTION_KEY,
    MAX_FIELD_LENGTHS,
    MAX_OPTION_LENGTH,
    MAX_OPTIONS,
    MAX_QUESTIONS,
    MAX_SCALE_BUTTONS,
    MAX_SCALE_MAGNITUDE,
    PAPER_QUESTIONS_BY_KEY,
    RESERVED_KEYS,
    SKIP_KEY,
    WRITE_IN_CODE,
    Question,
)
from annotation.services import slots
from annotation.services.designs import apply_question_change
from annotation.services.studies import log_study_action
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list

# A key before normalisation.
KEY_PATTERN = re.compile(r"[A-Za-z][\w ]*")
COLOUR_PATTERN = re.compile(r"#[0-9a-f]{6}")
# The characters that distinguish labels such as "<= 25" and "> 25", and that `get_option_code` would remove.
COMPARISON_WORDS = {"<=": "le", "≤": "le", ">=": "ge", "≥": "ge", "<": "lt", ">": "gt", "+": "plus"}


def prepare_questions(questions: list[Question]) -> list[Question]:
    """Return the normalised form of `questions`, for a new study. Raises `InputError` if they are invalid."""
    questions = _normalize_questions(questions)
    _validate_questions(questions, [])
    return questions


def set_questions(study: Study, questions: list[Question], *, actor: object = None) -> None:
    """Replace the study's questions with the normalised form of `questions`. Raises `InputError` if they are invalid.

    Once a rater has started, only changes that preserve the meaning of stored answers are accepted.
    """
    questions = _normalize_questions(questions)
    with slots.lock_study(study.pk) as locked_study:
        # An unanswered trial is enough, because its answers may be queued in the rater's browser.
        has_started = locked_study.trials.exists()
        if has_started:
            questions = _restore_stored_spellings(locked_study.question_list, questions)
        _validate_questions(questions, locked_study.question_list)
        if has_started:
            _check_compatibility(locked_study.question_list, questions)
        if questions != locked_study.question_list:
            log_study_action(study, actor, f"Changed the questions of the study {study}")
        previous_questions = locked_study.question_list
        locked_study.questions = [asdict(question) for question in questions]
        apply_question_change(locked_study, previous_questions)
        locked_study.save(update_fields=["questions"])
        locked_study.increment_revision()


def _normalize_questions(questions: list[Question]) -> list[Question]:
    for question in questions:
        if not KEY_PATTERN.fullmatch(question.key):
            raise InputError(
                f"The key “{question.key}” must start with a letter, and contain only letters, digits, spaces and "
                "underscores."
            )
    return [_normalize_question(question) for question in questions]


def _normalize_question(question: Question) -> Question:
    """Reduce the key and option codes to the form that imported tables use, and reset the other kinds' fields."""
    key = get_question_key(question.key)
    normalized = Question(key, question.kind, question.prompt, question.help, question.required)
    colours = ["#" + colour.strip().removeprefix("#").lower() for colour in question.colours]
    if question.kind == "scale":
        return replace(
            normalized,
            low=question.low,
            high=question.high,
            low_label=question.low_label,
            high_label=question.high_label,
            slider=question.slider,
            colours=colours,
        )
    if question.kind == "choice":
        options = [_normalize_option(key, code.strip(), label.strip()) for code, label in question.options]
        has_write_in = question.write_in == WRITE_IN_CODE and WRITE_IN_CODE in dict(options)
        return replace(normalized, options=options, write_in=WRITE_IN_CODE if has_write_in else "", colours=colours)
    return normalized


def _normalize_option(key: str, code: str, label: str) -> list[str]:
    """Return [code, label], either of which defaults to the other. A number keeps its sign and its decimal point."""
    text = (code or label).replace("−", "-")
    if NUMERIC_CODE_PATTERN.fullmatch(text.removeprefix("+")):
        return [text.removeprefix("+").removesuffix(".0"), label or code]
    text = re.sub(r"^-(?=\d)", "minus ", text)
    for symbol, word in COMPARISON_WORDS.items():
        text = text.replace(symbol, f" {word} ")
    return [get_option_code(key, text), label or code]


def _restore_stored_spellings(stored_questions: list[Question], questions: list[Question]) -> list[Question]:
    """Substitute the stored form of each question that differs from it only by normalisation and `required`.

    The API of version 0.1.0 stored keys and option codes without normalising them, and stored answers use them.
    """
    stored_by_key = {get_question_key(stored.key): stored for stored in stored_questions}
    restored_questions = []
    for question in questions:
        stored = replace(stored_by_key.get(question.key, question), required=question.required)
        restored_questions.append(stored if _normalize_question(stored) == question else question)
    return restored_questions


def _validate_questions(questions: list[Question], stored_questions: list[Question]) -> None:
    if not questions:
        raise InputError("A study needs at least one question.")
    if len(questions) > MAX_QUESTIONS:
        raise InputError(f"A study can have at most {MAX_QUESTIONS} questions, not {len(questions)}.")
    key_counts = Counter(question.key for question in questions)
    key_counts.update(question.text_key for question in questions if question.write_in)
    if duplicate_keys := [key for key, count in key_counts.items() if count > 1]:
        raise InputError(
            f"Each question needs a unique key, and {format_truncated_list(duplicate_keys)} is used twice."
        )
    # A stored question is not validated again: it may exceed a newer limit, and be frozen because raters have started.
    unchanged_questions = [replace(stored, required=False) for stored in stored_questions]
    for question in questions:
        if replace(question, required=False) in unchanged_questions:
            continue
        try:
            _validate_question(question)
        except ValueError as error:
            raise InputError(f"{question.key}: {error}") from None


def _validate_question(question: Question) -> None:
    if question.key in (*RESERVED_KEYS, ATTENTION_KEY, SKIP_KEY, "race_plurality"):
        raise ValueError("this key is the name of a column in the exports. Choose another.")
    if question.key == "none":
        raise ValueError("this key means that the agreement filter uses no question. Choose another.")
    for field_name, max_length in MAX_FIELD_LENGTHS.items():
        if len(getattr(question, field_name)) > max_length:
            raise ValueError(f"{field_name} must have at most {max_length} characters.")
    paper_question = PAPER_QUESTIONS_BY_KEY.get(question.key, question)
    if (question.kind, question.low, question.high) != (paper_question.kind, paper_question.low, paper_question.high):
        expected_kind = "a scale from 1 to 7" if paper_question.kind == "scale" else "a choice"
        raise ValueError(f"the report treats this key as {expected_kind}. Use another key for this question.")
    if question.kind == "scale":
        _validate_scale(question)
    elif question.kind == "choice":
        _validate_choice(question)
    if question.colours:
        _validate_colours(question)


def _validate_scale(question: Question) -> None:
    if max(abs(question.low), abs(question.high)) > MAX_SCALE_MAGNITUDE:
        raise ValueError(f"a scale must lie between -{MAX_SCALE_MAGNITUDE} and {MAX_SCALE_MAGNITUDE}.")
    if question.high <= question.low:
        raise ValueError(f"the maximum ({question.high}) must be greater than the minimum ({question.low}).")
    if not question.slider and len(question.values) > MAX_SCALE_BUTTONS:
        raise ValueError(f"a scale of more than {MAX_SCALE_BUTTONS} points must be a slider.")
    if not (question.low_label and question.high_label):
        raise ValueError("both ends of a scale need a label.")


def _validate_choice(question: Question) -> None:
    if not 2 <= len(question.options) <= MAX_OPTIONS:
        raise ValueError(f"a choice needs 2 to {MAX_OPTIONS} options.")
    if any(len(text) > MAX_OPTION_LENGTH for option in question.options for text in option):
        raise ValueError(f"an option's code and label must each have at most {MAX_OPTION_LENGTH} characters.")
    codes = question.values
    if "" in codes or len(set(codes)) < len(codes):
        raise ValueError("each option needs a different code. Case and punctuation in codes are ignored.")


def _validate_colours(question: Question) -> None:
    if question.slider:
        raise ValueError("a slider cannot have colours.")
    if len(question.colours) != len(question.values):
        raise ValueError(f"give a colour for each of the {len(question.values)} answers, not {len(question.colours)}.")
    for colour in question.colours:
        if not COLOUR_PATTERN.fullmatch(colour):
            raise ValueError(f"the colour “{colour[:20]}” must have six hexadecimal digits, such as #a07e56.")


def _check_compatibility(stored_questions: list[Question], questions: list[Question]) -> None:
    """Raise `InputError` for any change but reordering, making a question optional, or adding an optional one."""
    stored_by_key = {question.key: question for question in stored_questions}
    new_by_key = {question.key: question for question in questions}
    for key in stored_by_key | new_by_key:
        if change := _describe_incompatible_change(stored_by_key.get(key), new_by_key.get(key)):
            raise InputError(
                f"{key} cannot be {change}: raters have started, and their answers would not mean the same as "
                "later ones. Create a new study for new questions."
            )


def _describe_incompatible_change(stored: Question | None, new: Question | None) -> str | None:
    if new is None:
        return "removed"
    if stored is None:
        return "added as a required question" if new.required else None
    return None if new in (stored, replace(stored, required=False)) else "changed"
