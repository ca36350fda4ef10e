"""The rater's page and JSON endpoints."""

import functools
import json
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from annotation.models import Participant, Study, Trial
from annotation.rater import authentication, preview, services
from annotation.rater.exceptions import RaterRequestError
from annotation.rater.identity import RaterIdentity
from annotation.rater.pages import render_notice, render_rating_interface
from annotation.rater.serialization import serialize_session
from annotation.recruitment import get_study_platform
from faceaudit.images.renditions import get_or_create_rendition

# A session's JSON is the largest part of the page after its script.
COMPACT_JSON = {"separators": (",", ":"), "ensure_ascii": False}


@require_safe
@gzip_page
@never_cache
@ensure_csrf_cookie
def study_page(request: HttpRequest, slug: str) -> HttpResponse:
    study = Study.objects.filter(slug=slug).first()
    if study is None:
        return render_notice(request, None, "mangled", status=404)
    if "next-person" in request.GET:
        redirect = HttpResponseRedirect(request.path)
        authentication.delete_identity_cookie(redirect, slug)
        return redirect
    try:
        identity = authentication.resolve_identity(request, study)
    except RaterRequestError as error:
        return render_notice(request, study, error.code, status=error.status)
    response = _render_page(request, study, identity)
    authentication.set_identity_cookie(response, slug, identity)
    return response


def _render_page(request: HttpRequest, study: Study, identity: RaterIdentity) -> HttpResponse:
    """Render the rating interface, or a notice if the rater has finished or cannot go on."""
    participant = None
    if identity.is_preview:
        block_reason = preview.get_preview_block_reason(study)
    elif participant := services.find_started_participant(study, identity):
        block_reason = services.get_resume_block_reason(participant, identity)
    else:
        block_reason = services.check_admission(study, identity)
    # If only the cookie names the participant, another person may now be using the same computer.
    may_be_shared = participant is not None and not authentication.is_named_by_link(request, identity)
    if block_reason:
        return render_notice(request, study, block_reason, offers_next_person=may_be_shared)
    if participant and participant.progress == Participant.Progress.FINISHED:
        code = study.get_completion_code(participant)
        return render_notice(request, study, "finished", completion_code=code, offers_next_person=may_be_shared)
    setup = {
        "base": request.path,
        "rater": identity.identifier,
        "link": authentication.build_resume_query(study, identity),
        "started": participant is not None,
        "confirmResume": may_be_shared,
        "consentVersion": study.consent_version,
        "preview": identity.is_preview,
    }
    return render_rating_interface(request, study, setup)


def require_rater(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Decorate a JSON view: pass it the cookie's `RaterIdentity`, and convert its exceptions to JSON errors."""

    @functools.wraps(view)
    def handle_request(request: HttpRequest, slug: str, **kwargs: Any) -> HttpResponse:
        try:
            identity = authentication.read_cookie_identity(request, slug)
            # The page sends its own identifier, because another person's link may have replaced the cookie.
            if identity is None or request.headers.get("X-Rater", identity.identifier) != identity.identifier:
                raise RaterRequestError(403, "no_session", "Open the study's link again.")
            return view(request, slug, identity, **kwargs)
        except RaterRequestError as error:
            return JsonResponse({"error": error.code, "message": str(error)}, status=error.status)
        except Study.DoesNotExist, Trial.DoesNotExist:
            return JsonResponse({"error": "not_found", "message": "There is no such trial for you."}, status=404)

    return handle_request


def _parse_json_body(request: HttpRequest) -> dict[str, Any]:
    try:
        body = json.loads(request.body or "{}")
    except ValueError, RecursionError:
        body = None
    if not isinstance(body, dict):
        raise RaterRequestError(400, "invalid", "The body must be a JSON object.")
    return body


@require_POST
@gzip_page
@require_rater
def session_start(request: HttpRequest, slug: str, identity: RaterIdentity) -> HttpResponse:
    body = _parse_json_body(request)
    study = Study.objects.get(slug=slug)
    if body.get("consent") is False:
        completion_url = None if identity.is_preview else services.decline_consent(study.pk, identity)
        return JsonResponse({"declined": True, "completion_url": completion_url})
    if body.get("consent") is not True:
        raise RaterRequestError(400, "invalid", "consent must be true or false.")
    if identity.is_preview:
        trials = preview.get_preview_trials(study)
    else:
        get_study_platform(study).refresh_admission(study, identity)
        participant = services.start_session(study.pk, identity, str(body.get("consent_version") or ""))
        trials = list(participant.trials.order_by("position"))
    page_path = study.page_path
    session = serialize_session(study, trials, lambda trial: f"{page_path}trials/{trial.pk}/image")
    return JsonResponse(session, json_dumps_params=COMPACT_JSON)


@require_http_methods(["PUT"])
@require_rater
def trial_answer(request: HttpRequest, slug: str, identity: RaterIdentity, trial_id: int) -> HttpResponse:
    if identity.is_preview:
        return JsonResponse({"revision": None})
    return JsonResponse({"revision": services.save_answer(slug, identity, trial_id, _parse_json_body(request))})


@require_safe
@require_rater
def trial_image(request: HttpRequest, slug: str, identity: RaterIdentity, trial_id: int) -> HttpResponse:
    if identity.is_preview:
        jpeg = preview.get_preview_image(slug, trial_id)
        return HttpResponse(jpeg, "image/jpeg", headers={"Cache-Control": "no-store"})
    project_id, sha256, side_length = services.get_trial_values(
        slug, identity, trial_id, "image__image_set__project", "image__sha256", "source__study__image_side"
    )
    jpeg = get_or_create_rendition(project_id, sha256, side_length)
    # Without no-transform, mobile carriers' proxies recompress images.
    return HttpResponse(jpeg, "image/jpeg", headers={"Cache-Control": "private, max-age=86400, no-transform"})


@require_POST
@require_rater
def session_finish(request: HttpRequest, slug: str, identity: RaterIdentity) -> HttpResponse:
    if identity.is_preview:
        return JsonResponse({"completion_url": None})
    body = _parse_json_body(request) if request.content_type == "application/json" else {}
    study = Study.objects.get(slug=slug)
    return JsonResponse({"completion_url": services.finish_session(study.pk, identity, body.get("about"))})
