"""Erases raters' identifiers from the stored reasons of decisions, and from their copies."""

import re
from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from annotation.models import Decision, RetainedDecision
from annotation.selectors.redaction import MIN_SUBSTRING_LENGTH
from faceaudit.projects.models import Project

# (queryset, field name)
type TextField = tuple[QuerySet[Any], str]

# Matches the audit log entries that are copies of deleted decisions. In any other, a rater's name is a coincidence.
DECISION_ENTRY_PATTERN = r": (removed|restored|excluded|included|returned|approved|rejected)\. "


def get_reason_field(project: Project) -> TextField:
    return Decision.objects.filter(source__image_set__project=project), "reason"


def list_retained_reason_fields(project: Project) -> list[TextField]:
    """Return the fields that hold the reasons of the deleted decisions of `project`."""
    return [
        (RetainedDecision.objects.filter(image_set__project=project), "reason"),
        (project.events.filter(what__regex=DECISION_ENTRY_PATTERN), "what"),
    ]


def erase_identifiers(text_fields: list[TextField], identifiers: Collection[str], replacement: str) -> None:
    """Replace `identifiers` in `text_fields`, ignoring case. A short identifier is replaced only as a whole word."""
    longest_first = sorted((identifier.lower() for identifier in identifiers), key=len, reverse=True)
    for queryset, field_name in text_fields:
        for pk, text in queryset.values_list("pk", field_name):
            lower_text = text.lower()
            if patterns := [_build_pattern(identifier) for identifier in longest_first if identifier in lower_text]:
                redacted_text = re.sub("|".join(patterns), replacement, text, flags=re.IGNORECASE)
                queryset.filter(pk=pk).update(**{field_name: redacted_text})


def _build_pattern(identifier: str) -> str:
    pattern = re.escape(identifier)
    # The lookarounds preserve a file name or a number, such as 101.png for the rater 101.
    return pattern if len(identifier) >= MIN_SUBSTRING_LENGTH else rf"(?<![\w.]){pattern}(?!\w|\.\w)"
