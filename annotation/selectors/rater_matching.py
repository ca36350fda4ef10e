"""Recognises one person in several rating sources."""

import re
from collections.abc import Iterable

from django.db.models import QuerySet

from annotation.models import Participant, RatingSource
from annotation.recruitment import get_platforms
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list

# Identifiers that two files cannot share by coincidence: a study's pseudonym or visitor ID, an MTurk worker ID, a
# Qualtrics response ID and an email address.
UNIQUE_IDENTIFIER_PATTERN = re.compile(
    r"rater-[0-9a-f]{10}|visitor-[0-9a-f]{24}|A[0-9A-Z]{10,}|R_[0-9A-Za-z]{15}|[^@\s]+@[^@\s]+"
)


def match_participants(sources: Iterable[RatingSource], *, match_names: bool) -> dict[int, int]:
    """Return {participant ID: person ID} for `sources`. A person's ID is that of their first included participant.

    A name that an imported file may have made up, such as "R1", is matched only with `match_names`.
    """
    participants = Participant.objects.filter(source__in=list(sources)).order_by("pk")
    rows = participants.values_list(
        "pk", "inclusion", "identifier", "pseudonym", "source__study", "source__raters_are_row_numbers"
    )
    person_ids_by_key: dict[str, int] = {}
    person_ids = {}
    for participant_id, _, identifier, pseudonym, study_id, is_row_number in sorted(
        rows, key=lambda row: row[1] != Participant.Inclusion.INCLUDED
    ):
        keys = []
        if study_id:
            # An import of the study's exported ratings has the pseudonym as its identifier.
            keys = [identifier.lower(), pseudonym]
        elif not is_row_number and (match_names or _is_unique_identifier(identifier)):
            keys = [identifier.lower()]
        person_id = next((person_ids_by_key[key] for key in keys if key in person_ids_by_key), participant_id)
        person_ids[participant_id] = person_id
        person_ids_by_key |= dict.fromkeys(keys, person_id)
    return person_ids


def resolve_name_matching(sources: list[RatingSource], same_raters: bool | None) -> bool:
    """Return the `match_names` for `sources`. Raises `InputError` if it matters and `same_raters` is None."""
    if same_raters is not None or len(sources) < 2:
        return bool(same_raters)
    certain_ids = match_participants(sources, match_names=False)
    possible_ids = match_participants(sources, match_names=True)
    if ambiguous_count := len(set(certain_ids.values())) - len(set(possible_ids.values())):
        # The names themselves are identifiers, which viewers may not see.
        raise InputError(
            f"{format_count(ambiguous_count, 'rater name')} in {format_truncated_list(sources)} "
            f"{'is' if ambiguous_count == 1 else 'are'} used more than once. Say whether the same name is the same "
            "person (same_raters), so that nobody counts twice."
        )
    return False


def get_distinct_participants(source: RatingSource) -> QuerySet[Participant]:
    """Return the participants of `source`. For a pooled source, return one for each person in its members."""
    if not source.pooled:
        return source.participants.all()
    members = source.list_members()
    person_ids = match_participants(members, match_names=source.match_rater_names)
    duplicate_ids = [participant_id for participant_id, person_id in person_ids.items() if participant_id != person_id]
    return Participant.objects.filter(source__in=members).exclude(pk__in=duplicate_ids)


def _is_unique_identifier(identifier: str) -> bool:
    if UNIQUE_IDENTIFIER_PATTERN.fullmatch(identifier):
        return True
    return any(platform.is_global_identifier(identifier.lower()) for platform in get_platforms())
