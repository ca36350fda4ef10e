"""Creating a study, editing its settings and changing its state, with the follow-up work of each."""

import math
from fractions import Fraction

from django.db import transaction

from annotation.agreement.rule import NO_FILTER_QUESTION, parse_threshold
from annotation.models import Study
from annotation.recruitment import get_locked_fields, get_study_platform
from annotation.services.designs import validate_design
from annotation.services.early_stopping import update_waived_slots
from annotation.services.image_pool import PoolImage, build_pool, get_stored_pool, refresh_pool, store_pool
from faceaudit.exceptions import InputError
from faceaudit.jobs.services import create_job
from faceaudit.lib.text import format_count
from faceaudit.projects.audit_log import log_action
from faceaudit.projects.signals import send_project_changed

# The fields that must be the same for all raters, and are therefore read-only once a trial exists.
DESIGN_FIELDS = [
    *("slug", "language", "design", "exposure_ms", "early_stopping"),
    *("images_per_rater", "attention_checks", "repeated_faces", "balance_by"),
]
# The fields from which labels are computed.
FILTER_FIELDS = ["filter_question", "threshold", "min_answers"]
# The fields from which waived slots are computed.
STOPPING_FIELDS = ["early_stopping", "raters_per_image", "threshold", "min_answers"]
STATE_CHANGE_DESCRIPTIONS: dict[str, str] = {
    Study.State.DRAFT: "Made the study {study} a draft",
    Study.State.OPEN: "Opened the study {study}",
    Study.State.PAUSED: "Paused the study {study}",
    Study.State.CLOSED: "Closed the study {study}",
}


def create_study(study: Study, *, inline: bool = False) -> Study:
    """Validate and save an unsaved `study`, and create the job that renders its images.

    With `inline`, the job is not queued and the caller runs it.
    """
    image_set = study.image_set
    if not (image_set.complete and image_set.has_files):
        raise InputError(f"{image_set} cannot be rated until its image files have been imported.")
    study.name = study.name or study.slug
    study.set_changed = image_set.changed
    pool = build_pool(study)
    _validate_study(study, len(pool))
    with transaction.atomic():
        study.job = create_job(image_set.project, "prepare_study", f"Prepare the images of {study}", inline=inline)
        store_study(study, pool)
    return study


def store_study(study: Study, pool: list[PoolImage]) -> None:
    """Insert a new `study` with its consent version and image `pool`, without validation."""
    study.save()
    _record_consent_version(study)
    store_pool(study, pool)


@transaction.atomic
def update_study(study: Study, changed_fields: list[str], *, actor: object = None) -> None:
    """Validate `study` and save only `changed_fields`, since raters' requests may be updating the other columns."""
    _check_editable(study, changed_fields)
    refresh_pool(study)
    _validate_study(study, study.pool.values("image").distinct().count())
    study.save(update_fields=changed_fields)
    _record_consent_version(study)
    if changed_fields:
        log_study_action(study, actor, f"Changed {', '.join(changed_fields)} of the study {study}")
    # Another request may have changed the fields that are not in `changed_fields`.
    stored_study = Study.objects.get(pk=study.pk)
    validate_design(stored_study)
    if "balance_by" in changed_fields:
        store_pool(stored_study, build_pool(stored_study))
    elif "design" in changed_fields:
        store_pool(stored_study, get_stored_pool(stored_study))
    elif set(changed_fields) & set(STOPPING_FIELDS):
        update_waived_slots(stored_study)
    if set(changed_fields) & set(FILTER_FIELDS):
        study.increment_revision()
        send_project_changed(study.image_set.project)


def set_study_state(study: Study, state: str, *, actor: object = None, notify_platform: bool = True) -> None:
    """Save `state` and schedule the follow-up work. In every state, participants who have started may finish.

    A change is logged under `actor`, which is None for an automatic one.
    A recruitment platform that initiates the change itself passes `notify_platform=False`.
    """
    if state not in Study.State.values:
        raise InputError(f"state must be one of {', '.join(Study.State.values)}.")
    with transaction.atomic():
        if state == Study.State.PAUSED and Study.objects.filter(pk=study.pk, state=Study.State.CLOSED).exists():
            raise InputError("The study has closed, so it cannot be paused. Open it again to admit more raters.")
        if state == Study.State.OPEN:
            refresh_pool(study)
        if Study.objects.filter(pk=study.pk).exclude(state=state).update(state=state):
            log_study_action(study, actor, STATE_CHANGE_DESCRIPTIONS[state].format(study=study))
    study.state = state
    if state == Study.State.CLOSED:
        send_project_changed(study.image_set.project)
    if notify_platform:
        get_study_platform(study).handle_state_change(study, actor)


def log_study_action(study: Study, actor: object, description: str) -> None:
    """Add an entry to the project's audit log, unless it is about an automatic step of a simulation."""
    if actor or not study.simulated:
        log_action(study.image_set.project, actor, description)


def get_threshold_warning(study: Study) -> str:
    """Return a warning if `raters_per_image` makes the agreement filter unsatisfiable or stricter, otherwise ""."""
    rater_count = study.raters_per_image
    if rater_count < study.min_answers:
        return f"No image can be kept: the filter needs {study.min_answers} answers and each image gets {rater_count}."
    required_votes = Fraction(study.threshold) * rater_count
    if study.filter_key and not required_votes.is_integer():
        return (
            f"With {rater_count} raters per image, {math.ceil(required_votes)} must agree, "
            f"which is stricter than {study.threshold}."
        )
    return ""


def _check_editable(study: Study, changed_fields: list[str]) -> None:
    if "image_set" in changed_fields:
        raise InputError("A study's image_set cannot be changed. Create another study.")
    # The lock prevents a rater from starting, or a platform's first sync, between these checks and the commit.
    locked_study = Study.objects.select_for_update().get(pk=study.pk)
    if set(changed_fields) & set(DESIGN_FIELDS) and locked_study.trials.exists():
        raise InputError("The study's design is fixed, now that raters have started.")
    for field_name, platform_name in get_locked_fields(locked_study).items():
        if field_name in changed_fields:
            raise InputError(f"The study's link and codes are fixed, now that it is on {platform_name}.")


def _validate_study(study: Study, image_count: int) -> None:
    """Validate the fields against each other and `image_count`, and normalise the filter's."""
    validate_design(study)
    study.full_clean()
    if study.filter_question:
        study.filter_question = study.filter_key or NO_FILTER_QUESTION
    study.threshold = str(parse_threshold(study.threshold))
    if study.images_per_rater > image_count:
        raise InputError(
            f"Images per rater ({study.images_per_rater}) is too high: there are only "
            f"{format_count(image_count, 'different image')}."
        )
    if max(study.attention_checks, study.repeated_faces) > study.images_per_rater:
        raise InputError(
            f"Attention checks ({study.attention_checks}) and repeated faces ({study.repeated_faces}) must each be "
            f"at most images per rater ({study.images_per_rater})."
        )


def _record_consent_version(study: Study) -> None:
    study.consents.get_or_create(version=study.consent_version, defaults={"text": study.consent})
