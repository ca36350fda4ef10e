"""Researchers' decisions on raters and images. Each is logged as a `Decision`, with its user and reason."""

from typing import Any, NamedTuple

from django.db import transaction

from annotation.models import Decision, Participant, RatingSource, Study
from annotation.services.slots import close_if_complete, save_participant
from faceaudit.exceptions import InputError
from faceaudit.images.models import Image

MAX_REASON_LENGTH = 500


class RaterAction(NamedTuple):
    # The `Participant` field that is set to the action's name.
    field_name: str
    requires_reason: bool


RATER_ACTIONS = {
    "excluded": RaterAction("inclusion", requires_reason=True),
    "included": RaterAction("inclusion", requires_reason=True),
    "returned": RaterAction("progress", requires_reason=False),
    # Undoes a mistaken return: the participant can then resume.
    "abandoned": RaterAction("progress", requires_reason=False),
    "approved": RaterAction("payment", requires_reason=False),
    "rejected": RaterAction("payment", requires_reason=True),
}


@transaction.atomic
def record_rater_decision(participant: Participant, action: str, reason: str, user: Any) -> None:
    """Apply `action`, a key of `RATER_ACTIONS`, unless it is in effect already.

    Progress, inclusion and payment are independent: an action sets one and leaves the other two.
    """
    field_name, requires_reason = RATER_ACTIONS[action]
    study = _lock_study_if_any(participant.source_id)
    participant.refresh_from_db()
    if requires_reason:
        _require_reason(reason)
    if participant.progress == Participant.Progress.DECLINED:
        raise InputError("This person declined to take part.")
    if action == "returned" and participant.progress == Participant.Progress.FINISHED:
        raise InputError("This rater has finished. To leave their answers out, exclude them.")
    if getattr(participant, field_name) == action:
        return
    if action == "abandoned" and participant.progress != Participant.Progress.RETURNED:
        raise InputError("This rater is not marked as returned, so there is no return to undo.")
    setattr(participant, field_name, action)
    if study:
        save_participant(study, participant)
        close_if_complete(study)
    else:
        participant.save()
    source = participant.source
    Decision.objects.create(source=source, participant=participant, action=action, reason=reason.strip(), user=user)
    if field_name == "inclusion":
        source.increment_revision()


@transaction.atomic
def record_image_decision(source: RatingSource, image: Image, *, remove: bool, reason: str, user: Any) -> None:
    """Remove `image` from the labels of `source`, or restore it if `remove` is false, unless that is in effect."""
    if image.image_set_id != source.image_set_id:
        raise InputError("That image is in another set.")
    _require_reason(reason)
    study = _lock_study_if_any(source.pk)
    is_removed = image.path in source.get_removal_reasons()
    if is_removed == remove:
        return
    action = Decision.REMOVED if remove else Decision.RESTORED
    Decision.objects.create(source=source, image=image, action=action, reason=reason.strip(), user=user)
    source.increment_revision()
    if study:
        study.pool.filter(image=image).update(removed=remove)
        close_if_complete(study)


def _lock_study_if_any(source_id: int) -> Study | None:
    """Return None for imported ratings, which have no slots to update."""
    return Study.objects.select_for_update().filter(pk=source_id).first()


def _require_reason(reason: str) -> None:
    if not reason.strip():
        raise InputError("Give a reason. It goes into the log.")
