"""Identifying a rater from their entry link, a resume link or the signed cookie. No IP address is read."""

import contextlib
from urllib.parse import urlencode

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from annotation.models import Study
from annotation.rater.exceptions import RaterRequestError
from annotation.rater.identity import RaterIdentity
from annotation.rater.services import RESUME_ERROR_MESSAGES, find_started_participant
from annotation.recruitment import EntryLink, identify_rater

COOKIE_NAME = "rater"
# The lifetime of the cookie and of a resume link.
SESSION_MAX_AGE_SECONDS = 30 * 24 * 3600


def read_cookie_identity(request: HttpRequest, slug: str) -> RaterIdentity | None:
    value = request.get_signed_cookie(COOKIE_NAME, None, salt=slug)
    return RaterIdentity(*value.split("/")) if value else None


def set_identity_cookie(response: HttpResponse, slug: str, identity: RaterIdentity) -> None:
    response.set_signed_cookie(
        COOKIE_NAME,
        "/".join(identity),
        salt=slug,
        path=reverse("rater:page", args=[slug]),
        max_age=SESSION_MAX_AGE_SECONDS,
        httponly=True,
        samesite="Lax",
        secure=settings.SESSION_COOKIE_SECURE,
    )


def delete_identity_cookie(response: HttpResponse, slug: str) -> None:
    response.delete_cookie(COOKIE_NAME, reverse("rater:page", args=[slug]))


def build_resume_query(study: Study, identity: RaterIdentity) -> str:
    """Return the query string with which the page restores its cookie."""
    return urlencode({"resume": signing.dumps(identity, salt=_get_resume_salt(study))})


def resolve_identity(request: HttpRequest, study: Study) -> RaterIdentity:
    """Return the identity in a valid resume token, or else the one that a recruitment platform derives.

    Raises `RaterRequestError` if the link names a participant who has started, and the request has neither their
    session ID nor their cookie.
    """
    parameters = _get_link_parameters(request)
    if "RESUME" in parameters:
        with contextlib.suppress(signing.BadSignature):
            fields = signing.loads(parameters["RESUME"], salt=_get_resume_salt(study), max_age=SESSION_MAX_AGE_SECONDS)
            return RaterIdentity(*fields)
    cookie_identity = read_cookie_identity(request, study.slug)
    identity = identify_rater(study, EntryLink(request.build_absolute_uri(request.path), parameters), cookie_identity)
    participant = None if identity.is_preview else find_started_participant(study, identity)
    if participant is None or (identity.submission_id and identity.can_access_submission(participant.submission_id)):
        return identity
    if (
        cookie_identity
        and not cookie_identity.is_preview
        and cookie_identity.identifier == identity.identifier
        and cookie_identity.can_access_submission(participant.submission_id)
    ):
        return cookie_identity
    raise RaterRequestError(403, "other_session", RESUME_ERROR_MESSAGES["other_session"])


def is_named_by_link(request: HttpRequest, identity: RaterIdentity) -> bool:
    """Return whether the URL of `request` identifies the rater, as opposed to the cookie alone."""
    parameters = _get_link_parameters(request)
    return "RESUME" in parameters or identity.identifier in parameters.values()


def _get_link_parameters(request: HttpRequest) -> dict[str, str]:
    return {key.upper(): value.strip() for key, value in request.GET.dict().items()}


def _get_resume_salt(study: Study) -> str:
    return f"resume:{study.slug}"
