"""The middleware that answers a duplicate form submission without calling the view."""

import logging
from collections.abc import Callable
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from faceaudit.idempotency.models import StoredResponse
from faceaudit.idempotency.submissions import FormSubmission
from faceaudit.lib.locks import LockTimeoutError, hold_named_lock

logger = logging.getLogger(__name__)

RESEARCHER_PATH_PREFIX = "/admin/"
LOCK_TIMEOUT_SECONDS = 30
# A later duplicate may be deliberate, such as a click on a page from the browser's history, so it gets a message.
DOUBLE_CLICK_INTERVAL = timedelta(seconds=10)
DUPLICATE_MESSAGE = "That form had already been submitted, so it was not processed again."


class IdempotencyMiddleware:
    """Process POST requests to each researcher's URL one at a time, and replay the response to a duplicate.

    The lock spans all web processes. It makes a concurrent duplicate wait for the first response, and it makes the
    check of `faceaudit.lib.form_versions` atomic with the save that follows it.

    This must precede the session, CSRF and message middleware, so that the stored response includes their cookies.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or not request.path_info.startswith(RESEARCHER_PATH_PREFIX):
            return self.get_response(request)
        # This reads the body, so that a slow upload does not hold the lock.
        submission = FormSubmission.from_request(request)
        try:
            with hold_named_lock(request.path, LOCK_TIMEOUT_SECONDS):
                return self._process_once(request, submission) if submission else self.get_response(request)
        except LockTimeoutError:
            return self._get_substitute_response(request, lambda: _render_request_in_progress(request))

    def process_view(self, request: HttpRequest, *args: Any) -> HttpResponse | None:
        substitute_view = getattr(request, "substitute_view", None)
        return substitute_view() if substitute_view else None

    def _process_once(self, request: HttpRequest, submission: FormSubmission) -> HttpResponseBase:
        if stored := submission.find_stored_response():
            return self._get_substitute_response(request, lambda: _replay_response(submission, stored))
        response = self.get_response(request)
        if isinstance(response, HttpResponse) and _is_successful(response):
            try:
                submission.store_response(response)
            except DatabaseError:
                # The view's changes are committed, so an error page would invite a second submission.
                logger.exception("The response to a form submission could not be stored.")
        return response

    def _get_substitute_response(self, request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponseBase:
        """Call `view` in place of the URL's view, inside the middleware that provides the user and messages."""
        request.substitute_view = view  # type: ignore[attr-defined]
        return self.get_response(request)


def mark_rejected(response: HttpResponse) -> None:
    """Declare that `response` displays an error although its status is 200, so that a reload tries again."""
    response.is_rejected = True  # type: ignore[attr-defined]


def _is_successful(response: HttpResponse) -> bool:
    redirects_to_login = response.get("Location", "").startswith(reverse("admin:login"))
    is_rejected = getattr(response, "is_rejected", False)
    return response.status_code < HTTPStatus.BAD_REQUEST and not redirects_to_login and not is_rejected


def _replay_response(submission: FormSubmission, stored: StoredResponse) -> HttpResponse:
    request = submission.request
    response = submission.decrypt_response(stored)
    if response is None or ("Location" in response and timezone.now() - stored.created > DOUBLE_CLICK_INTERVAL):
        messages.info(request, DUPLICATE_MESSAGE)
    return HttpResponseRedirect(request.get_full_path()) if response is None else response


def _render_request_in_progress(request: HttpRequest) -> HttpResponse:
    return render(request, "faceaudit/request_in_progress.html", status=HTTPStatus.CONFLICT)
