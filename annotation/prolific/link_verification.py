"""Verifying that a study link comes from Prolific. If Prolific cannot confirm it in time, the rater is flagged."""

import re
import time
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import jwt
from django.conf import settings
from django.core.cache import cache

from annotation.models import Participant, Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.deadline import call_with_timeout
from annotation.prolific.models import Recruitment, Submission
from annotation.prolific.transport import Json, ProlificError, has_api_token
from annotation.rater.exceptions import RaterRequestError
from annotation.rater.identity import PREVIEW_ENTRY, RaterIdentity
from annotation.rater.services import find_started_participant

PROLIFIC_ID_PATTERN = re.compile(r"[a-f0-9]{24}")
# Undocumented: this is the only format that has been observed for the session ID of a preview.
PREVIEW_SESSION_ID_PATTERN = re.compile(r"[a-z0-9]{10,14}")
SIGNED_PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
JWT_ISSUER = "https://www.prolific.com"
CLOCK_SKEW_SECONDS = 5

SIGNING_KEYS_CACHE_SECONDS = 12 * 3600
SIGNING_KEYS_CACHE_KEY = "prolific:keys"


def verify_link(study: Study, identity: RaterIdentity, query: dict[str, str], url: str) -> RaterIdentity:
    """Return `identity` with `entry` set to how the link was verified, or raise `RaterRequestError`.

    `query` has the link's query parameters with upper-case keys, and `url` is the link without its query.
    """
    recruitment = Recruitment.objects.filter(study=study).first() or Recruitment()
    link_study_id = query.get("STUDY_ID", "")
    can_look_up = has_api_token() and bool(study.prolific_study_id)
    is_test_study = any(test_study["id"] == link_study_id for test_study in recruitment.test_studies)
    is_preview = is_test_study or (_is_prolific_id(link_study_id) and _is_preview_session_id(identity.submission_id))
    # If set, this is raised unless the API confirms the submission.
    unconfirmed_error = None
    may_be_child_study = study.prolific_study_id not in ("", link_study_id) and not is_test_study
    if may_be_child_study:
        unconfirmed_error = RaterRequestError(400, "mangled", "The link's STUDY_ID is not this study's.")
        if not (can_look_up and _is_prolific_id(link_study_id) and _is_prolific_id(identity.submission_id)):
            raise unconfirmed_error
    uses_prolific = study.prolific_study_id or study.completion_code
    if uses_prolific and not is_preview and not _is_prolific_id(identity.identifier):
        raise RaterRequestError(400, "mangled", "The link's PROLIFIC_PID is not 24 hexadecimal digits.")

    # Prolific does not document whether it signs the preview links of a draft.
    requires_signature = study.signed_links and not (recruitment.is_unpublished and is_preview)
    entry = ""
    is_expired = False
    if "PROLIFIC_TOKEN" in query or requires_signature:
        entry, is_expired = _verify_signature(query, url, recruitment.workspace)
    if is_expired:
        unconfirmed_error = RaterRequestError(403, "expired", "The signed link has expired.")
        if is_preview or not can_look_up:
            raise unconfirmed_error
    if is_preview:
        return identity._replace(entry=PREVIEW_ENTRY)
    if can_look_up and (unconfirmed_error or recruitment.is_unpublished or entry != Participant.Entry.SIGNED):
        try:
            entry = _verify_submission(study, identity, link_study_id)
        except ProlificError as error:
            # A 404 is inconclusive while syncs fail: a token without access to the study gets it for every submission.
            is_missing = error.status == HTTPStatus.NOT_FOUND and not recruitment.problem
            if unconfirmed_error and (is_missing or is_expired or not recruitment.has_child_studies):
                raise unconfirmed_error from None
            entry = _get_unconfirmed_entry(study, identity, recruitment, is_missing=is_missing)
    return identity._replace(entry=entry)


def _is_prolific_id(text: str) -> bool:
    return PROLIFIC_ID_PATTERN.fullmatch(text) is not None


def _is_preview_session_id(session_id: str) -> bool:
    """A truncated real ID is still hexadecimal. Without an API token, an ID of unknown format counts as a rater's."""
    if not re.search(r"[^a-f0-9]", session_id):
        return False
    return has_api_token() or PREVIEW_SESSION_ID_PATTERN.fullmatch(session_id) is not None


def _verify_submission(study: Study, identity: RaterIdentity, link_study_id: str) -> str:
    """Look up `identity.submission_id` and return the rater's `entry`. Raises `ProlificError` if the lookup fails."""
    participant = find_started_participant(study, identity)
    if participant and participant.submission_id == identity.submission_id:
        return participant.entry
    submission = call_with_timeout(lambda client: client.get_submission(identity.submission_id))
    is_own_study = {study.prolific_study_id, link_study_id} <= set(submission.study_ids)
    if submission.participant_id != identity.identifier or not is_own_study:
        raise RaterRequestError(403, "unconfirmed", "The submission is another person's, or another study's.")
    if not participant and submission.status in (Submission.RETURNED, Submission.TIMED_OUT, Submission.REJECTED):
        raise RaterRequestError(403, "ended", "The submission has ended.")
    return Participant.Entry.CONFIRMED


def _get_unconfirmed_entry(study: Study, identity: RaterIdentity, recruitment: Recruitment, *, is_missing: bool) -> str:
    """Return the `entry` after a failed lookup. `is_missing` means that Prolific has no such submission."""
    if is_missing:
        if recruitment.is_unpublished:
            return PREVIEW_ENTRY
        raise RaterRequestError(403, "unknown", "Prolific has no such submission.")
    if not identity.submission_id and find_started_participant(study, identity):
        raise RaterRequestError(400, "mangled", "The link has no session ID.")
    return Participant.Entry.UNCHECKED


def _verify_signature(query: dict[str, str], url: str, workspace_id: str) -> tuple[str, bool]:
    """Verify the link's JWT, and return the rater's `entry` and whether the JWT has expired.

    Without the signing keys, only its claims are checked.
    """
    token = query.get("PROLIFIC_TOKEN", "")
    try:
        key = _get_signing_key(jwt.get_unverified_header(token).get("kid"))
        options: Any = {
            "verify_signature": key is not None,
            "verify_exp": False,
            "verify_iss": True,
            "verify_aud": False,
            "verify_iat": False,
            "require": ["exp", "aud", "sub", "prolific"],
        }
        claims = jwt.decode(token, key or "", ["RS256"], options, issuer=JWT_ISSUER, leeway=CLOCK_SKEW_SECONDS)
        is_valid = _is_token_for_link(claims, query, url, workspace_id)
        is_expired = claims["exp"] <= time.time() - CLOCK_SKEW_SECONDS
    except jwt.PyJWTError, AttributeError, TypeError, ValueError:
        is_valid = False
    if not is_valid:
        raise RaterRequestError(403, "unconfirmed", "Prolific did not sign this link.")
    return Participant.Entry.SIGNED if key else Participant.Entry.UNCHECKED, is_expired


def _is_token_for_link(claims: Json, query: dict[str, str], url: str, workspace_id: str) -> bool:
    signed_values = {name.upper(): value for name, value in claims["prolific"].items()}
    # The audience is the whole study URL. Its query is compared through the `prolific` claim instead.
    audience = urlsplit(claims["aud"])
    request_url = urlsplit(url)
    expected_hostname = urlsplit(settings.PUBLIC_URL).hostname or request_url.hostname
    return (
        audience.hostname == expected_hostname
        and audience.path.rstrip("/") == request_url.path.rstrip("/")
        and all(signed_values.get(name) == query.get(name) for name in SIGNED_PARAMETERS)
        and claims["sub"] == query.get("SESSION_ID", claims["sub"])
        and workspace_id in ("", signed_values.get("WORKSPACE_ID"))
    )


def _get_signing_key(key_id: str | None) -> jwt.PyJWK | None:
    """Return None if the keys cannot be fetched. An uncached `key_id` may be new, so it refreshes the cache."""
    keys_by_id = cache.get(SIGNING_KEYS_CACHE_KEY, {})
    if key_id not in keys_by_id:
        try:
            key_set = call_with_timeout(ProlificClient.get_signing_keys)
        except ProlificError:
            return None
        keys_by_id = {key.get("kid"): key for key in key_set["keys"]}
        cache.set(SIGNING_KEYS_CACHE_KEY, keys_by_id, SIGNING_KEYS_CACHE_SECONDS)
    if key_id not in keys_by_id:
        raise jwt.InvalidKeyError
    return jwt.PyJWK(keys_by_id[key_id])
