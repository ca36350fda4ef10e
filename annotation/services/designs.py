"""Validating a study's design against its questions, and updating its slots when the questions change."""

from annotation.agreement.rule import resolve_filter_key
from annotation.models import Study
from annotation.questions import Question
from annotation.services.early_stopping import update_waived_slots
from annotation.services.image_pool import get_stored_pool, insert_pool_rows
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list

# The rater's page receives every trial in one response.
MAX_TRIALS_PER_RATER = 2000


def validate_design(study: Study) -> None:
    """Raise `InputError` if the filter, the design or early stopping does not fit the questions of `study`."""
    questions = study.question_list
    if not questions:
        raise InputError("A study needs at least one question.")
    resolve_filter_key(study.filter_question, questions)
    if study.trials_per_rater > MAX_TRIALS_PER_RATER:
        raise InputError(
            f"Each rater would get {study.trials_per_rater:,} trials, and the limit is {MAX_TRIALS_PER_RATER:,}. "
            "Use fewer images per rater, or fewer questions."
        )
    if not study.early_stopping:
        return
    if other_keys := [question.key for question in questions if question.kind != "choice"]:
        raise InputError(
            "Early stopping needs a study with only choice questions. Turn it off. You can turn it on once you have "
            f"deleted {format_truncated_list(other_keys)} under Questions, or changed the kind to choice."
        )
    if study.raters_per_image < study.min_answers:
        raise InputError(
            f"Early stopping needs raters per image ({study.raters_per_image}) to be at least the answers needed "
            f"({study.min_answers})."
        )


def apply_question_change(study: Study, previous_questions: list[Question]) -> None:
    """Validate the new questions of the locked `study` against its design, and update its slots."""
    validate_design(study)
    if study.design == Study.Design.BETWEEN:
        images = get_stored_pool(study)
        study.pool.exclude(question_key__in=study.slot_question_keys).delete()
        previous_keys = {question.key for question in previous_questions}
        insert_pool_rows(study, images, [key for key in study.slot_question_keys if key not in previous_keys])
    else:
        update_waived_slots(study)
