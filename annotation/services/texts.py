"""Saving a study's rewordings of the rater's pages."""

from typing import Any

from annotation.models import Study
from annotation.rater.texts import get_texts, validate_texts
from annotation.services import slots
from annotation.services.studies import log_study_action
from faceaudit.lib.text import format_truncated_list


def set_texts(study: Study, wordings: Any, *, actor: object = None) -> None:
    """Replace `study.texts` with those of `wordings`, {text key: text}, that are not blank or the built-in text."""
    validated_texts = validate_texts(wordings)
    with slots.lock_study(study.pk) as locked_study:
        built_in_texts = get_texts(locked_study.language, {})
        study.texts = {key: text for key, text in validated_texts.items() if text != built_in_texts[key]}
        changed_keys = sorted({key for key, _ in study.texts.items() ^ locked_study.texts.items()})
        if changed_keys:
            study.save(update_fields=["texts"])
            log_study_action(study, actor, f"Reworded {format_truncated_list(changed_keys)} in the study {study}")
