"""Trials for previewing a study. A preview holds no slot and stores nothing."""

from annotation.models import Study, Trial
from annotation.rater.exceptions import RaterRequestError
from annotation.services.assignment import build_preview_trials
from faceaudit.images.renditions import get_or_create_rendition


def get_preview_block_reason(study: Study) -> str | None:
    """Return the state that prevents a preview through the entry link, or None if a preview is allowed."""
    if study.state == Study.State.OPEN:
        return None
    # A draft or paused study reveals its images only to a link that carries its ID on the platform.
    if study.prolific_study_id and study.state != Study.State.CLOSED:
        return None
    return study.state


def get_preview_trials(study: Study) -> list[Trial]:
    """Return the trials of a preview through the entry link. Raises `RaterRequestError` if it is blocked."""
    if reason := get_preview_block_reason(study):
        raise RaterRequestError(409, reason, f"This study cannot be previewed: it is {reason}.")
    return build_preview_trials(study)


def get_preview_image(slug: str, trial_id: int) -> bytes:
    """Return the JPEG of the preview trial at position `trial_id`."""
    study = Study.objects.get(slug=slug)
    trials = get_preview_trials(study)
    if trial_id >= len(trials):
        raise Trial.DoesNotExist
    return get_or_create_rendition(study.image_set.project_id, trials[trial_id].image.sha256, study.image_side)
