"""The slots that participants hold, derived from their trials."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from annotation.models import Participant, Study, Trial


class Slot(NamedTuple):
    """Identifies a `StudyImage` of a study."""

    image_id: int
    question_key: str


def get_held_slots(study: Study, participant: Participant) -> set[Slot]:
    """Return the slots that `participant` holds with their current, possibly unsaved, progress and inclusion."""
    if participant.inclusion == Participant.Inclusion.EXCLUDED:
        return set()
    if participant.progress not in (Participant.Progress.RATING, Participant.Progress.FINISHED):
        return set()
    trials = list(participant.trials.values_list("image", "question_key", "counts", "skip"))
    counted_trials = [(_build_slot(study, image_id, key), skip) for image_id, key, counts, skip in trials if counts]
    assigned_slots = {slot for slot, _ in counted_trials}
    if participant.progress == Participant.Progress.RATING:
        return assigned_slots
    is_unreliable = is_majority_skipped(sum(bool(skip) for *_, skip in trials), len(trials))
    return assigned_slots - {slot for slot, skip in counted_trials if _releases_slot(skip, is_unreliable)}


def get_counted_trials(study: Study, image_ids: Collection[int] | None) -> QuerySet[Trial]:
    """Return the trials of `image_ids`, or of every image if that is None, without repeats."""
    trials = study.trials.filter(counts=True)
    # Without the subquery, SQLite reads all the study's trials instead of using the index on `image`.
    return trials if image_ids is None else trials.filter(pk__in=Trial.objects.filter(image__in=image_ids))


def count_finished_holders(study: Study, image_ids: Collection[int] | None) -> Counter[Slot]:
    """Count the finished participants who hold each slot of `image_ids`, or of every image if that is None."""
    trials = (
        get_counted_trials(study, image_ids)
        .filter(participant__progress=Participant.Progress.FINISHED)
        .exclude(participant__inclusion=Participant.Inclusion.EXCLUDED)
    )
    unreliable_ids = _find_majority_skippers(trials.exclude(skip=""))
    assigned_pairs, released_pairs = set(), set()
    for participant_id, image_id, key, skip in trials.values_list("participant", "image", "question_key", "skip"):
        pair = participant_id, _build_slot(study, image_id, key)
        assigned_pairs.add(pair)
        if _releases_slot(skip, participant_id in unreliable_ids):
            released_pairs.add(pair)
    return Counter(slot for _, slot in assigned_pairs - released_pairs)


def _build_slot(study: Study, image_id: int, question_key: str) -> Slot:
    return Slot(image_id, question_key if study.design == Study.Design.BETWEEN else "")


def is_majority_skipped(skip_count: int, trial_count: int) -> bool:
    return 2 * skip_count > trial_count


def _releases_slot(skip: str, is_unreliable: bool) -> bool:
    """NO_FACE is a judgement of the image and fills its slot, unless the participant skipped most of their trials."""
    return bool(skip) and (is_unreliable or skip != Trial.Skip.NO_FACE)


def _find_majority_skippers(trials: QuerySet[Trial]) -> set[int]:
    """Return the IDs of the participants of `trials` who skipped most of all their trials."""
    all_trials = Trial.objects.filter(participant__in=trials.values("participant"))
    counts = all_trials.values_list("participant").annotate(
        skip_count=Count("pk", filter=~Q(skip="")), total=Count("pk")
    )
    return {participant_id for participant_id, skips, total in counts if is_majority_skipped(skips, total)}
