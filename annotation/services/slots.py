"""Slot accounting. Each image has `raters_per_image` slots, and `StudyImage.held` counts the occupied ones.

In a between-raters design, an image has that many slots for each question.

Every function that takes a study and writes must be called inside `lock_study`.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Max, Q, QuerySet, Sum
from django.db.models.expressions import Combinable
from django.utils import timezone

from annotation.models import Participant, Study, StudyImage
from annotation.selectors.slots import Slot, get_held_slots
from annotation.services.early_stopping import update_waived_slots
from annotation.services.studies import set_study_state
from faceaudit.projects.models import Project

# How long an unfinished participant holds their slots after their last activity.
LEASE_DURATION = timedelta(minutes=30)


@contextmanager
def lock_study(study_id: int) -> Iterator[Study]:
    """Open a transaction and yield the study, freshly read, with its row locked."""
    with transaction.atomic():
        yield Study.objects.select_for_update().get(pk=study_id)


def _get_remaining_images(study: Study) -> QuerySet[StudyImage]:
    # `removed=False` compiles to NOT removed, for which SQLite uses no index.
    return study.pool.filter(question_key__in=study.slot_question_keys, removed__in=[False])


def has_open_slots(study: Study) -> bool:
    return _get_remaining_images(study).filter(held__lt=study.raters_per_image).exists()


def count_remaining_raters(study: Study) -> int:
    """Return the minimum number of additional raters that fills every open slot."""
    images = _get_remaining_images(study).filter(held__lt=study.raters_per_image)
    return _count_raters_for_slots(study, images, study.raters_per_image - F("held"))


def count_max_remaining_raters(study: Study) -> int:
    """Return `count_remaining_raters` if early stopping saves nothing on the images that are not yet complete."""
    if not study.early_stopping:
        return count_remaining_raters(study)
    active_trials = study.trials.filter(participant__progress=Participant.Progress.RATING)
    is_undecided = Q(held__lt=study.raters_per_image) | Q(image__in=active_trials.values("image"))
    images = _get_remaining_images(study).filter(is_undecided, held__lt=F("waived") + study.raters_per_image)
    return _count_raters_for_slots(study, images, study.raters_per_image + F("waived") - F("held"))


def _count_raters_for_slots(study: Study, images: QuerySet[StudyImage], slot_count: Combinable) -> int:
    blocks = images.values_list("question_key").annotate(total=Sum(slot_count), max_per_image=Max(slot_count))
    # A rater fills at most one slot per image, so the least rated image gives a lower bound.
    return sum(max(math.ceil(total / study.images_per_rater), max_per_image) for _, total, max_per_image in blocks)


def save_participant(study: Study, participant: Participant) -> None:
    """Save `participant`, and acquire or release slots according to their new progress and inclusion."""
    stored_participant = Participant.objects.get(pk=participant.pk)
    previous_slots = get_held_slots(study, stored_participant)
    current_slots = get_held_slots(study, participant)
    _add_to_held_counts(study, current_slots - previous_slots, 1)
    _add_to_held_counts(study, previous_slots - current_slots, -1)
    participant.save()
    if study.early_stopping and _get_vote_state(participant) != _get_vote_state(stored_participant):
        update_waived_slots(study, set(participant.trials.values_list("image", flat=True)))


def renew_lease(study: Study, participant: Participant) -> bool:
    """Extend an unfinished participant's lease. If it had expired, they reacquire their slots.

    Return False, and change nothing, for a participant who has returned the study.
    """
    if participant.progress == Participant.Progress.RETURNED:
        return False
    if participant.progress != Participant.Progress.FINISHED:
        participant.progress = Participant.Progress.RATING
        participant.last_active = timezone.now()
        save_participant(study, participant)
    return True


def _get_vote_state(participant: Participant) -> tuple[str, str] | None:
    """Return what `update_waived_slots` reads of `participant`, or None if it ignores them."""
    if participant.progress == Participant.Progress.FINISHED or participant.inclusion == Participant.Inclusion.INCLUDED:
        return participant.progress, participant.inclusion
    return None


def _add_to_held_counts(study: Study, slots: set[Slot], increment: int) -> None:
    for question_key in {slot.question_key for slot in slots}:
        image_ids = [slot.image_id for slot in slots if slot.question_key == question_key]
        study.pool.filter(image__in=image_ids, question_key=question_key).update(held=F("held") + increment)


def _get_expired_participants() -> QuerySet[Participant]:
    cutoff = timezone.now() - LEASE_DURATION
    return Participant.objects.filter(progress=Participant.Progress.RATING, last_active__lt=cutoff)


def release_expired_project_leases(project: Project) -> None:
    """Release expired leases in every study of `project`. Runs periodically; an arriving rater also releases them."""
    expired_participants = _get_expired_participants().filter(source__image_set__project=project)
    for study_id in set(expired_participants.values_list("source", flat=True)):
        with lock_study(study_id) as study:
            release_expired_leases(study)
            close_if_complete(study)


def release_expired_leases(study: Study) -> None:
    """Mark the participants whose lease has expired as abandoned, which releases their slots."""
    for participant in _get_expired_participants().filter(source=study):
        participant.progress = Participant.Progress.ABANDONED
        save_participant(study, participant)


def close_if_complete(study: Study) -> None:
    """Close an open study once every slot is held by a finished participant."""
    active_participants = study.participants.filter(progress=Participant.Progress.RATING).exclude(
        inclusion=Participant.Inclusion.EXCLUDED
    )
    if study.state == Study.State.OPEN and not has_open_slots(study) and not active_participants.exists():
        set_study_state(study, Study.State.CLOSED)
