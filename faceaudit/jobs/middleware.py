"""Handles a request that fails because its rows or files were deleted while it ran."""

from datetime import timedelta
from http import HTTPStatus

from django.core.exceptions import ObjectDoesNotExist, ObjectNotUpdated
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from faceaudit.jobs.cleanup import has_deletion_since

MISSING_DATA_ERRORS = ObjectDoesNotExist, ObjectNotUpdated, IntegrityError, FileNotFoundError
# A deletion records its time shortly before it commits.
COMMIT_MARGIN = timedelta(seconds=2)
MESSAGE = "Data that this request uses was deleted while it ran."


class ConcurrentDeletionMiddleware(MiddlewareMixin):
    """Respond with status 409 to one of `MISSING_DATA_ERRORS` if a deletion was committed during the request."""

    def process_request(self, request: HttpRequest) -> None:
        request.META["faceaudit.start_time"] = timezone.now()

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        start_time = request.META["faceaudit.start_time"]
        if not isinstance(exception, MISSING_DATA_ERRORS) or not has_deletion_since(start_time - COMMIT_MARGIN):
            return None
        if request.path.startswith("/admin/"):
            return render(request, "faceaudit/concurrent_deletion.html", {"text": MESSAGE}, status=HTTPStatus.CONFLICT)
        return JsonResponse({"detail": MESSAGE}, status=HTTPStatus.CONFLICT)
