"""The agreement filter's settings and statuses."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from annotation.aliases import get_question_key
from annotation.questions import Question
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list

LABEL_STATUSES = {
    "kept": "Kept",
    "too_few_ratings": "Too few ratings",
    "low_agreement": "Low agreement",
    "label_mismatch": "Raters contradict the table",
    "removed": "Removed by a researcher",
}
# The value of `filter_question` with which the filter only counts answers.
NO_FILTER_QUESTION = "none"
# Vote counts are multiplied by the denominator as 64-bit integers.
MAX_THRESHOLD_DENOMINATOR = 10**9


@dataclass(frozen=True)
class AgreementRule:
    """An image has a consensus if it has `min_answers` answers, and at least `threshold` of them agree."""

    threshold: Fraction = Fraction(2, 3)
    min_answers: int = 3


def resolve_filter_key(filter_question: str, questions: Sequence[Question]) -> str | None:
    """Return the key of the choice question that `filter_question` names, or None for "none".

    An empty `filter_question` selects race if that is asked. Raises `InputError` if there is no such choice question.
    """
    choice_keys = [question.key for question in questions if question.kind == "choice"]
    if not filter_question:
        return "race" if "race" in choice_keys else None
    requested_key = get_question_key(filter_question)
    if requested_key == NO_FILTER_QUESTION:
        return None
    for key in choice_keys:
        if get_question_key(key) == requested_key:
            return key
    raise InputError(
        f"The agreement filter's question, “{filter_question}”, is not one of the choice questions. Set the filter "
        f"question to one of: {format_truncated_list([NO_FILTER_QUESTION, *choice_keys])}."
    )


def parse_threshold(text: str) -> Fraction:
    """Parse a fraction or a decimal in (0, 1]. Reject values such as 0.67 that are probably meant as 2/3."""
    try:
        # Exponent notation is made invalid, since it could request a number with millions of digits.
        threshold = Fraction(text.replace(",", ".").replace(" ", "").lower().replace("e", "?"))
    except ValueError, ZeroDivisionError:
        raise InputError(f"The threshold should be a fraction such as 2/3, not “{text}”.") from None
    if not 0 < threshold <= 1 or threshold.denominator > MAX_THRESHOLD_DENOMINATOR:
        raise InputError(f"The threshold should be a fraction above 0 and at most 1, such as 2/3, not {text}.")
    if Fraction(2, 3) < threshold <= Fraction(67, 100):
        raise InputError(f"{text} is a little above 2/3, so 2 votes of 3 would fail. Write 2/3.")
    return threshold
