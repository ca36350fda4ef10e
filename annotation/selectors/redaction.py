"""Hides raters' identifiers in free text, such as a decision's reason, from users who may not see them."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from annotation.models import Participant
from annotation.recruitment import get_platforms
from faceaudit.projects.models import Project, Role

REDACTION_TEXT = "[ID hidden]"
# An imported rater may be named "2", which identifies nobody and occurs in many unrelated texts.
MIN_IDENTIFIER_LENGTH = 3
# A shorter identifier, such as "Ann", is redacted only as a whole word.
MIN_SUBSTRING_LENGTH = 12
WORD_PATTERN = re.compile(r"[^\W_]+")

type Redactor = Callable[[str], str]


def build_redactor(project: Project, user: Any, min_role: Role = Role.EDITOR) -> Redactor:
    """Return a function that redacts the identifiers in a text, unless `user` has `min_role` in `project`."""
    if project.get_role(user) >= min_role:
        return lambda text: text
    identifiers = get_project_identifiers(project)
    return lambda text: redact_identifiers(text, identifiers)


def get_project_identifiers(project: Project) -> set[str]:
    """Return the lower-case identifiers and submission IDs of the raters in `project`, without pseudonyms."""
    participants = Participant.objects.filter(source__image_set__project=project, source__raters_are_row_numbers=False)
    return {
        identifier.lower()
        for pseudonym, *row_identifiers in participants.values_list("pseudonym", "identifier", "submission_id")
        for identifier in row_identifiers
        if len(identifier) >= MIN_IDENTIFIER_LENGTH and identifier != pseudonym
    }


def redact_identifiers(text: str, identifiers: Iterable[str] = ()) -> str:
    """Replace each of the lower-case `identifiers`, and each word that has the format of a platform's ID."""
    lower_text = text.lower()
    matches = sorted((identifier for identifier in identifiers if identifier in lower_text), key=len, reverse=True)
    if matches:
        text = re.sub("|".join(map(_build_pattern, matches)), REDACTION_TEXT, text, flags=re.IGNORECASE)
    return WORD_PATTERN.sub(lambda match: REDACTION_TEXT if _is_platform_identifier(match[0]) else match[0], text)


def _build_pattern(identifier: str) -> str:
    pattern = re.escape(identifier)
    return pattern if len(identifier) >= MIN_SUBSTRING_LENGTH else rf"(?<![^\W_]){pattern}(?![^\W_])"


def _is_platform_identifier(word: str) -> bool:
    return any(platform.is_global_identifier(word.lower()) for platform in get_platforms())
