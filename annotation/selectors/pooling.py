"""Which rating sources can be pooled or compared, and their combined questions."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from django.db.models import QuerySet

from annotation.models import RatingSource
from annotation.questions import Question
from annotation.selectors.labels import list_recoded_options
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.lib.text import format_truncated_list

MAX_SOURCE_COUNT = 50


def get_combinable_sources(image_set: ImageSet) -> QuerySet[RatingSource]:
    """Return the studies and imports of the whole of `image_set`, oldest first, without simulations."""
    sources = image_set.rating_sources.filter(importing=False, pooled=False, rehearsal_of=None, extremes__isnull=True)
    return sources.order_by("pk")


def resolve_members(sources: Iterable[RatingSource]) -> list[RatingSource]:
    """Return `sources` oldest first, each pooled one replaced by its members. Raises `InputError` if they conflict."""
    members_by_id = {member.pk: member for source in sources for member in source.list_members()}
    members = [members_by_id[member_id] for member_id in sorted(members_by_id)]
    if not 1 <= len(members) <= MAX_SOURCE_COUNT:
        raise InputError(f"Choose 1 to {MAX_SOURCE_COUNT} studies or imports, not {len(members)}.")
    if len({member.image_set_id for member in members}) > 1:
        raise InputError("Only ratings of one image set can be pooled or compared.")
    combinable_ids = set(get_combinable_sources(members[0].image_set).values_list("pk", flat=True))
    if unusable := [member for member in members if member.pk not in combinable_ids]:
        raise InputError(
            f"{format_truncated_list(unusable)} cannot be pooled or compared: a simulation, a study of the extremes "
            "and an unfinished import cannot."
        )
    if len({member.simulated for member in members}) > 1:
        raise InputError("Simulated ratings cannot be pooled or compared with real ones.")
    file_counts = Counter(member.sha256 for member in members if member.sha256)
    for member in members:
        # The named raters of two copies are matched as usual.
        has_unnamed_raters = member.raters_are_row_numbers or not member.participants.exists()
        if file_counts[member.sha256] > 1 and has_unnamed_raters:
            raise InputError(f"{member} was imported twice, and its ratings would count twice. Choose one import.")
    return members


def combine_questions(members: list[RatingSource]) -> list[Question]:
    """Return each question that any of `members` asks, with all of its options or its whole range.

    Raises `InputError` if the answers to one key would not mean the same in all of them.
    """
    versions_by_key = defaultdict(list)
    for member in members:
        for question in member.question_list:
            versions_by_key[question.key].append((member, question))
    return [_combine_versions(versions) for versions in versions_by_key.values()]


def _combine_versions(versions: list[tuple[RatingSource, Question]]) -> Question:
    # An import knows only a question's key, and the values that occur.
    versions = sorted(versions, key=lambda version: not hasattr(version[0], "study"))
    first_member, combined = versions[0]
    for member, question in versions[1:]:
        if not _is_compatible(combined, question, hasattr(first_member, "study"), hasattr(member, "study")):
            raise InputError(
                f"{combined.key} is {_describe_kind(combined)} in {first_member} and {_describe_kind(question)} in "
                f"{member}, so their answers cannot be pooled or compared."
            )
        combined = replace(combined, low=min(combined.low, question.low), high=max(combined.high, question.high))
    if combined.kind != "choice":
        return combined
    labels_by_code = {code: label for _, question in reversed(versions) for code, label in question.options}
    codes = [code for member, _ in versions for code in list_recoded_options(member, combined.key, member.merges)]
    options = [[code, labels_by_code.get(code, code)] for code in dict.fromkeys(codes)]
    return combined if options == combined.options else replace(combined, options=options, colours=[])


def _is_compatible(first: Question, second: Question, is_first_declared: bool, is_second_declared: bool) -> bool:
    """A study declares a scale's range, whereas an import's is that of its answers."""
    if first.kind != "scale" or second.kind != "scale":
        return first.kind == second.kind
    if is_second_declared:
        return (first.low, first.high) == (second.low, second.high)
    if is_first_declared:
        return first.low <= second.low and second.high <= first.high
    overlap = min(first.high, second.high) - max(first.low, second.low)
    return 2 * overlap >= max(first.high, second.high) - min(first.low, second.low)


def _describe_kind(question: Question) -> str:
    if question.kind == "scale":
        return f"a scale from {question.low} to {question.high}"
    return "a choice" if question.kind == "choice" else "text"
