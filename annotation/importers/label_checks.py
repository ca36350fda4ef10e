"""Checks that a parsed ratings file suits the settings with which its labels are computed."""

from collections.abc import Sequence

import pandas as pd

from annotation.agreement.rule import NO_FILTER_QUESTION, resolve_filter_key
from annotation.aliases import get_question_key
from annotation.group_rules import GroupRule, validate_group_rules
from annotation.importers.base import NON_RATING_KEYS
from annotation.importers.parser import RatingsFile
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from annotation.recoding import ValueMap
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list


def validate_label_settings(
    file: RatingsFile, min_answers: int, filter_question: str, group_rules: Sequence[GroupRule]
) -> None:
    """Raise `InputError` if the filter could keep no image of `file`, or if a rule needs a scale that it lacks."""
    requested_key = get_question_key(filter_question)
    if requested_key not in ("", NO_FILTER_QUESTION, *file.answered_keys):
        raise InputError(
            f"The filter's question is {requested_key}, but no column of {file.name} is read as that question. The "
            f"questions are {format_truncated_list(file.answered_keys, 20)}. Name its column, as in "
            f"--column {requested_key}=HEADER."
        )
    validate_group_rules(group_rules, [question for question in file.questions if question.key in file.answered_keys])
    _validate_answer_counts(file.name, file.answers, resolve_filter_key(filter_question, file.questions), min_answers)


def validate_value_map_keys(file: RatingsFile, value_map: ValueMap, group_rules: Sequence[GroupRule]) -> None:
    """Raise `InputError` for a rule about a custom question that `file` lacks. Not for rules that a table shares."""
    known_keys = {"question", *PAPER_QUESTIONS_BY_KEY, *file.answered_keys, *(rule["key"] for rule in group_rules)}
    if unknown_keys := [key for key in value_map if key not in known_keys]:
        raise InputError(
            f"--value maps values of {format_truncated_list(unknown_keys)}, but the questions of {file.name} are "
            f"{format_truncated_list(file.answered_keys, 20)}."
        )


def _validate_answer_counts(file_name: str, answers: pd.DataFrame, filter_key: str | None, min_answers: int) -> None:
    """Some image needs `min_answers` counted answers to `filter_key` or, without it, to any question."""
    is_relevant = answers["question"] == filter_key if filter_key else ~answers["question"].isin(NON_RATING_KEYS)
    counted = answers[is_relevant & answers["included"] & answers["value"].notna()]
    counted = counted[(counted["rater"] == "") | ~counted.duplicated(["image", "rater", "question"])]
    max_count = int(counted.groupby(["image", "question"], sort=False).size().max()) if len(counted) else 0
    if max_count >= min_answers:
        return
    message = (
        f"The agreement filter needs {format_count(min_answers, 'answer')} an image, but no image in {file_name} has "
        f"more than {max_count}{f' to {filter_key}' if filter_key else ''}, so none would be kept."
    )
    if max_count:
        message += f" Add the other raters' answers, or lower the minimum with --min-answers {max_count}."
    if max_count == 1:
        message += " A file of final labels or means is not ratings: import it as a table, with audit --table."
    raise InputError(message)
