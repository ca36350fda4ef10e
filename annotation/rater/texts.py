"""The wording of the rater's pages: the built-in English texts, their translations, and a study's rewordings."""

import re
from dataclasses import replace
from typing import Any

from django.utils import translation

from annotation import default_texts
from annotation.question_templates import QUESTION_TEMPLATES
from annotation.questions import ATTENTION_PROMPT, DEMOGRAPHIC_QUESTIONS, Question, sanitize_answer_text
from faceaudit.exceptions import InputError

MAX_WORDING_LENGTH = 1000
PLACEHOLDER_PATTERN = re.compile(r"\{\w+\}")

# {key: English text}. The keys are stored in `Study.texts`, and the texts are the message IDs of the catalogues.
CONSENT_TEXTS = {
    "agree": "I agree to take part",
    "decline": "I do not agree",
    "declined_title": "That is fine",
    "declined": "Thank you for considering it.",
    "return_submission": "Please return your submission on {platform}.",
    "close_page": "You can close this page.",
    "resume_title": "This study has been started on this device",
    "resume": "That was me: continue",
    "next_person": "Start as another person",
    "instructions_title": "What to do",
    "keyboard_help": "With a keyboard: a digit answers and moves on, Enter goes to the next face, and Backspace goes "
    "back. If a number could have more digits, press Enter after it.",
    "saving_help": "Your answers are saved as you go. If you lose your connection, open the same link again to go on.",
    "exposure_help": "Each face appears only once, for a short time. Look at the cross until it appears.",
    "continue": "Continue",
    "preview": "Preview: nothing is stored, and there is no completion code.",
    "needs_javascript": "This study needs JavaScript. Please turn it on and load the page again.",
}
# The texts that the page's template renders.
RATING_TEXTS = {
    "attention_check": ATTENTION_PROMPT,
    "instructions": "Instructions",
    "progress": "Faces done",
    "practice_note": "This drawing is for practice. These answers are not saved.",
    "skipped_note": "You skipped this face. Answer the questions to rate it after all.",
    "before_skip": "Please answer this question before you skip the face.",
    "back": "Back",
    "skip_not_loaded": "The image did not load",
    "skip_no_face": "No single face here",
    "block_intro": "In this part, you answer one question about each face:",
    "refused_title": "Your last answer was not saved",
    "refused": "The study has changed, or was continued in another window. Please continue from what is saved.",
}
# The texts that the page's script renders.
SCRIPT_TEXTS = {
    "practice": "Practice",
    "face_number": "Face {number} of {count}",
    "block_number": "Part {number} of {count}",
    "minutes_left": "{number} min left",
    "image": "The face to rate",
    "loading": "Loading the image…",
    "face_hidden": "The face is no longer shown.",
    "optional": "(optional)",
    "specify": "Please specify (optional)",
    "clear": "Clear this answer",
    "no_answer": "No answer yet",
    "missing": "Please answer this question.",
    "confirm_skip": "Skip this face and discard your answers about it?",
    "start": "Start",
    "next": "Next",
    "finish": "Finish",
    "saving": "Saving…",
    "saved": "Saved",
    "offline": "No connection. Your answers are kept here, and we keep trying.",
    "needs_cookies": "Please allow cookies for this page.",
}
ENDING_TEXTS = {
    "about_title": "About you",
    "about": "You may skip any of these.",
    "saving_title": "Saving your answers",
    "saving_note": "Please keep this page open for a moment. If you are offline, your answers wait here until you are "
    "back.",
    "done_title": "All done",
    "completion_code": "Your completion code:",
    "redirect": "We will take you back to {platform} in a few seconds.",
    "return": "Return to {platform}",
    "stay": "Stay on this page",
    "unnamed_platform": "the recruiting site",
}
NOTICE_TEXTS = {
    "mangled_title": "This link is not complete",
    "mangled": "Part of it may have been lost on the way. Please open the study again from the place where you found "
    "it.",
    "expired_title": "This link has expired",
    "expired": "A link from {platform} lasts two minutes. Please open the study again from its page there. Any answers "
    "that you have given are saved.",
    "unconfirmed_title": "We could not confirm this link",
    "unconfirmed": "Please open the study again from its page on {platform}. If you see this a second time, message "
    "the researcher there.",
    "open_preview": "Is this your own study? Open a preview, which stores nothing and is not paid.",
    "other_session_title": "This study was started with another link",
    "other_session": "Please continue in the browser in which you started, or with the link that you used then. If you "
    "cannot, message the researcher.",
    "ended_title": "This submission has ended",
    "ended": "It was returned, timed out or rejected, so it cannot be continued. If that is a mistake, message the "
    "researcher.",
    "withdrawn_title": "You have withdrawn from this study",
    "withdrawn": "Your answers have been erased.",
    "finished_title": "You have already finished",
    "finished": "All your answers are saved. Thank you.",
    "draft_title": "This study has not opened yet",
    "paused_title": "This study is paused",
    "try_later": "Please try again later. We are sorry for your trouble.",
    "full_title": "This study is full",
    "full": "All its places have been taken. We are sorry for your trouble.",
    "closed_title": "This study has closed",
    "closed": "It needs no more raters. We are sorry for your trouble.",
    "cannot_take_part": "If you cannot take part, please return your submission on {platform}.",
}


def _get_demographic_text_key(question: Question, code: str = "") -> str:
    """Return the key of the prompt of `question`, or of the label of its option `code`."""
    return re.sub(r"\W+", "_", f"about {question.key} {code}".strip())


DEMOGRAPHIC_TEXTS = {
    _get_demographic_text_key(question, code): text
    for question in DEMOGRAPHIC_QUESTIONS
    for code, text in [["", question.prompt], *question.options]
}
TEXTS_BY_GROUP = {
    "Consent and instructions": CONSENT_TEXTS,
    "Rating": RATING_TEXTS | SCRIPT_TEXTS,
    "Questions about the rater": DEMOGRAPHIC_TEXTS,
    "The end": ENDING_TEXTS,
    "Notices": NOTICE_TEXTS,
}
SOURCE_TEXTS = {key: text for texts in TEXTS_BY_GROUP.values() for key, text in texts.items()}
DEFAULT_STUDY_TEXTS = default_texts.INSTRUCTIONS, default_texts.DEBRIEF
TEMPLATE_QUESTIONS = [question for template in QUESTION_TEMPLATES.values() for question in template.questions]


def list_message_ids() -> set[str]:
    """Return every English text that a catalogue must translate."""
    question_texts = [text for question in TEMPLATE_QUESTIONS for text in question.list_texts()]
    return {*SOURCE_TEXTS.values(), *DEFAULT_STUDY_TEXTS, *question_texts}


def get_texts(language: str, rewordings: dict[str, str]) -> dict[str, str]:
    """Return {key: text} for every key of `SOURCE_TEXTS`. The placeholders are not filled."""
    with translation.override(language):
        return {key: rewordings.get(key) or translation.gettext(text) for key, text in SOURCE_TEXTS.items()}


def translate_study_text(text: str, language: str) -> str:
    """Translate the default instructions or debrief. Any other `text` is the researcher's, and is returned as it is."""
    # A form submits line breaks as CRLF.
    source_text = text.replace("\r\n", "\n")
    if source_text not in DEFAULT_STUDY_TEXTS:
        return text
    with translation.override(language):
        return translation.gettext(source_text)


def _get_question_translations(question: Question, language: str) -> dict[str, str]:
    """Return {English text: translation} for the template question with the key or the prompt of `question`.

    The texts of other questions are left out, so that a researcher's own "Long" is not taken for the length of hair.
    """
    with translation.override(language):
        return {
            text: translation.gettext(text)
            for template in TEMPLATE_QUESTIONS
            if question.key == template.key
            or question.prompt in (template.prompt, translation.gettext(template.prompt))
            for text in template.list_texts()
        }


def translate_question(question: Question, language: str) -> Question:
    """Return `question` with its built-in texts in `language`. Its key, its codes and reworded texts are unchanged."""
    return question.replace_texts(_get_question_translations(question, language))


def restore_source_texts(question: Question, language: str, stored_question: Question | None) -> Question:
    """The inverse of `translate_question`: built-in texts are stored in English, whatever the study's language.

    A text that `stored_question` has is kept, so that saving an unedited question does not change it.
    """
    stored_texts = stored_question.list_texts() if stored_question else []
    translations = _get_question_translations(question, language)
    return question.replace_texts({text: source for source, text in translations.items() if text not in stored_texts})


def build_demographic_questions(texts: dict[str, str]) -> list[Question]:
    """Return `DEMOGRAPHIC_QUESTIONS` in the wording of `texts`, a result of `get_texts`."""
    return [
        replace(
            question,
            prompt=texts[_get_demographic_text_key(question)],
            options=[[code, texts[_get_demographic_text_key(question, code)]] for code in question.values],
        )
        for question in DEMOGRAPHIC_QUESTIONS
    ]


def validate_texts(rewordings: Any) -> dict[str, str]:
    """Return the JSON value `rewordings` as a value of `Study.texts`, without blank texts. Raises `InputError`."""
    if not isinstance(rewordings, dict):
        raise InputError("texts must be an object of text keys and their wordings.")
    validated_texts = {}
    for key, text in rewordings.items():
        if key not in SOURCE_TEXTS:
            raise InputError(f"“{key[:50]}” is not the key of a text on the rater's pages.")
        if not isinstance(text, str) or len(text) > MAX_WORDING_LENGTH:
            raise InputError(f"{key} must be text of at most {MAX_WORDING_LENGTH} characters.")
        if wording := sanitize_answer_text(text).strip():
            _validate_placeholders(key, wording)
            validated_texts[key] = wording
    return validated_texts


def _validate_placeholders(key: str, wording: str) -> None:
    expected = set(PLACEHOLDER_PATTERN.findall(SOURCE_TEXTS[key]))
    actual = set(PLACEHOLDER_PATTERN.findall(wording))
    if unknown := actual - expected:
        raise InputError(f"{key} has no placeholder {min(unknown)}.")
    # A researcher may name the platform themselves.
    if missing := expected - actual - {"{platform}"}:
        raise InputError(f"{key} must contain {min(missing)}, which is replaced with a number.")
