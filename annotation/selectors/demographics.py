"""Aggregate counts of the raters' demographics, for pages and reports."""

from collections import Counter
from typing import Any

from annotation.models import Participant, RatingSource
from annotation.selectors.rater_groups import SELF_REPORTED_HEADINGS, get_disclosable_groups, list_traits
from annotation.selectors.rater_matching import get_distinct_participants

REMAINDER_LABEL = "Not known or withheld"


def count_demographics(source: RatingSource) -> list[dict[str, Any]]:
    """Count the included raters by each trait separately, omitting a trait that no rater has a value for.

    Each item is `{"trait": heading, "groups": [[label, rater_count], ...]}`, as the API and `summary.json` give it.
    The groups are those of a comparison of raters, so neither can be subtracted from the other.
    """
    members = source.list_members()
    traits = [trait for trait in list_traits(members) if trait in SELF_REPORTED_HEADINGS]
    if not traits:
        return []
    participants = get_distinct_participants(source).filter(inclusion=Participant.Inclusion.INCLUDED)
    participant_ids = list(participants.values_list("pk", flat=True))
    return [
        {"trait": SELF_REPORTED_HEADINGS[trait], "groups": _count_groups(participant_ids, groups)}
        for trait, groups in get_disclosable_groups(members, traits).items()
    ]


def _count_groups(participant_ids: list[int], groups: dict[int, str]) -> list[list[Any]]:
    counts = Counter(groups[participant_id] for participant_id in participant_ids if participant_id in groups)
    rows: list[list[Any]] = [[label, count] for label, count in sorted(counts.items())]
    if remainder_count := len(participant_ids) - counts.total():
        rows.append([REMAINDER_LABEL, remainder_count])
    return rows
