"""The JSON document from which the rater's page runs a session."""

from collections.abc import Callable, Iterable
from typing import Any

from annotation.models import Study, Trial
from annotation.questions import build_attention_question
from annotation.rater.revisions import get_server_time_ms, normalize_revision
from annotation.rater.texts import build_demographic_questions, get_texts, translate_question


def serialize_session(study: Study, trials: Iterable[Trial], get_image_url: Callable[[Trial], str]) -> dict[str, Any]:
    """Return the questions and the trials with their saved answers. Nothing in the result marks a repeated image."""
    texts = get_texts(study.language, study.texts)
    questions = [translate_question(question, study.language) for question in study.question_list]
    demographic_questions = build_demographic_questions(texts) if study.ask_about_raters else []
    return {
        "questions": [question.serialize_for_rater() for question in questions],
        "trials": [
            _serialize_trial(trial, get_image_url(trial), len(questions), texts["attention_check"]) for trial in trials
        ],
        "about_questions": [question.serialize_for_rater() for question in demographic_questions],
        "exposure_ms": study.exposure_ms,
        "server_time_ms": get_server_time_ms(),
    }


def _serialize_trial(trial: Trial, image_url: str, question_count: int, attention_prompt: str) -> dict[str, Any]:
    data = {
        "id": trial.pk,
        "image_url": image_url,
        "question_key": trial.question_key or None,
        "answers": trial.answers,
        "skip": trial.skip or None,
        "ms": trial.ms,
        "revision": normalize_revision(trial.revision),
    }
    if trial.expected:
        # The attention check's index among the questions varies by trial, is stable across reloads, and is never 0.
        position = 1 if trial.question_key else 1 + (trial.pk + trial.expected) % question_count
        check = build_attention_question(trial.expected, attention_prompt)
        data["question"] = check.serialize_for_rater() | {"position": position}
    return data
