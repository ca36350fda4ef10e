"""Question keys and option codes: their aliases in imported files, and their display names."""

import re

from annotation.questions import PAPER_QUESTIONS
from faceaudit.tables.reader import normalize_header

QUESTION_ALIASES: dict[str, tuple[str, ...]] = {question.key: () for question in PAPER_QUESTIONS} | {
    "race": ("perceived_race",),
    "gender": ("perceived_gender",),
    "skin_tone": ("skintone", "skin_colour", "skin_color"),
    "afrocentricity": ("afrocentric",),
    "asiocentricity": ("asiocentric",),
    "eurocentricity": ("eurocentric",),
}
QUESTION_SPELLINGS = {key: (key, *aliases) for key, aliases in QUESTION_ALIASES.items()}
OPTION_ALIASES = {
    "white": ("caucasian", "white_or_caucasian", "white_caucasian"),
    "black": ("african_american", "black_african_american"),
    "pacific_islander": ("native_hawaiian", "native_hawaiian_or_pacific_islander", "nhpi"),
    "american_indian": ("native_american", "alaska_native", "american_indian_or_alaskan_native", "aian"),
    "not_listed": ("other",),
    "man": ("men", "male", "m"),
    "woman": ("women", "female", "f", "w"),
    "short": ("short_hair",),
    "long": ("long_hair",),
}
NUMERIC_CODE_PATTERN = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
# Separates the parts of a compound group, as in east_asian/white or 1,2.
GROUP_SEPARATOR_PATTERN = re.compile(r"[/+&|;]|(?<=\d),")
# {question key: {normalized spelling: option code}}, for the paper's choice questions.
OPTION_CODES = {
    question.key: {
        normalize_header(spelling): code
        for code, label in question.options
        for spelling in (code, label, *OPTION_ALIASES.get(code, ()))
    }
    for question in PAPER_QUESTIONS
    if question.kind == "choice"
}
# Any other code is displayed in title case.
GROUP_DISPLAY_NAMES = {
    "man": "men",
    "woman": "women",
    "other": "other or unsure",
    "short": "short hair",
    "long": "long hair",
    "not_listed": "Not listed",
}


def get_question_key(text: str) -> str:
    """Return the key of the question for which `text` is an alias, or else `text` normalized."""
    normalized = normalize_header(text)
    return next((key for key, aliases in QUESTION_ALIASES.items() if normalized in aliases), normalized)


def get_slider_key(key: str) -> str:
    """Return the key under which numeric answers to `key` are stored, so that a group's own key stays free."""
    return f"{key}_rating" if key in OPTION_CODES else key


def get_option_code(key: str, text: str) -> str:
    """Return the canonical form of `text` as an option of question `key`, in which spellings are compared."""
    number = text.strip().replace("−", "-")
    # `normalize_header` would make -1 equal to 1, and 1.0 different from it.
    if key in OPTION_CODES and NUMERIC_CODE_PATTERN.fullmatch(number):
        return number.removesuffix(".0")
    normalized = normalize_header(text)
    return OPTION_CODES.get(key, {}).get(normalized, normalized)


def get_group_code(key: str, text: str) -> str:
    """Return the stored form of a group: `get_option_code`, but with slashes between a compound group's parts."""
    code = get_option_code(key, text)
    parts = [normalize_header(part) for part in GROUP_SEPARATOR_PATTERN.split(text) if normalize_header(part)]
    if code in OPTION_CODES[key].values() or len(parts) < 2:
        return code
    return "/".join(parts)


def format_group_name(code: str) -> str:
    """Return the group's display name, for sentences and figures."""
    if code in GROUP_DISPLAY_NAMES:
        return GROUP_DISPLAY_NAMES[code]
    if all(map(NUMERIC_CODE_PATTERN.fullmatch, code.split("/"))):
        return f"Group {code}"
    return code.replace("_", " ").title().replace(" Or ", " or ")
