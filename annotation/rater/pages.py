"""Rendering the rater's HTML pages in their study's language."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.languages import SOURCE_LANGUAGE
from annotation.models import Study
from annotation.rater.texts import SCRIPT_TEXTS, get_texts, translate_study_text
from annotation.recruitment import build_completion_url, get_study_platform

# {reason: (key of the title, key of the message)}, for the reasons whose keys are not `{reason}_title` and `reason`.
NOTICE_TEXT_KEYS = {
    "unknown": ("unconfirmed_title", "unconfirmed"),
    "draft": ("draft_title", "try_later"),
    "paused": ("paused_title", "try_later"),
}
# The reasons for which a rater with a valid submission cannot start.
UNAVAILABLE_REASONS = "draft", "paused", "full", "closed"
# The modules that rater.js imports, directly or not.
SCRIPT_MODULES = [f"rater/{name}.js" for name in ("page", "outbox", "questions", "input", "face", "trials")]


def render_rating_interface(request: HttpRequest, study: Study, setup: dict[str, Any]) -> HttpResponse:
    """Render the page that rater.js runs in. `setup` is passed to the script as JSON."""
    context = _build_context(study)
    context["setup"] = setup
    context["script_modules"] = SCRIPT_MODULES
    context["script_texts"] = {key: context["texts"][key] for key in SCRIPT_TEXTS}
    context["instructions"] = translate_study_text(study.instructions, study.language)
    return render(request, "rater/study.html", context)


def render_notice(
    request: HttpRequest,
    study: Study | None,
    reason: str,
    *,
    status: int = 200,
    completion_code: str = "",
    offers_next_person: bool = False,
) -> HttpResponse:
    """Render the page that tells a rater why they cannot rate. `study` is None if the link matches no study."""
    context = _build_context(study)
    title_key, message_key = NOTICE_TEXT_KEYS.get(reason, (f"{reason}_title", reason))
    context |= {
        "reason": reason,
        "title": context["texts"][title_key],
        "message": context["texts"][message_key],
        "is_unavailable": reason in UNAVAILABLE_REASONS,
        "offers_next_person": offers_next_person,
        "completion_code": completion_code,
        "completion_url": study and build_completion_url(study, completion_code),
    }
    return render(request, "rater/notice.html", context, status=status)


def _build_context(study: Study | None) -> dict[str, Any]:
    if study is None:
        return {"language": SOURCE_LANGUAGE, "texts": get_texts(SOURCE_LANGUAGE, {})}
    texts = get_texts(study.language, study.texts)
    platform_name = get_study_platform(study).name
    site_name = platform_name or texts["unnamed_platform"]
    return {
        "study": study,
        "language": study.language,
        "platform_name": platform_name,
        "texts": {key: text.replace("{platform}", site_name) for key, text in texts.items()},
        "debrief": translate_study_text(study.debrief, study.language),
    }
