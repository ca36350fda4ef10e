"""Prolific's part of a withdrawal: finding and erasing a participant in this app's tables."""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from annotation.models import RatingSource
from annotation.prolific.link_verification import PROLIFIC_ID_PATTERN
from annotation.prolific.models import Order, OrderItem, Recruitment, Submission


def is_global_identifier(identifier: str) -> bool:
    """Return whether `identifier` has the format of a Prolific ID, which means the same person in every study."""
    return PROLIFIC_ID_PATTERN.fullmatch(identifier) is not None


def find_study_ids(identifier: str) -> list[int]:
    """Return the primary keys of the studies that have a submission by the participant `identifier`."""
    submissions = Submission.objects.filter(participant_id=identifier)
    return list(submissions.values_list("recruitment__study", flat=True).distinct())


def has_unpaid_submission(identifier: str, study_ids: Collection[int]) -> bool:
    return Submission.objects.filter(
        recruitment__study__in=study_ids, participant_id=identifier, status=Submission.AWAITING
    ).exists()


def erase_participant(source: RatingSource, identifier: str) -> set[str]:
    """Blank the participant's submissions to `source` and their order items. Return the erased submission IDs."""
    submissions = Submission.objects.filter(recruitment__study=source.pk, participant_id=identifier)
    submission_ids = set(submissions.values_list("prolific_id", flat=True))
    # The items come first: blanking `participant_id` empties the `submissions` queryset.
    OrderItem.objects.filter(submission__in=submissions).update(message="", error="")
    submissions.update(**Submission.ERASED_VALUES)
    return submission_ids


def get_free_text_fields() -> list[tuple[QuerySet[Any], str]]:
    """Return (queryset, field name) for each column that may quote an ID, in a note or in an API error."""
    return [
        (OrderItem.objects.all(), "message"),
        (OrderItem.objects.all(), "error"),
        (Order.objects.all(), "error"),
        (Recruitment.objects.all(), "problem"),
    ]
