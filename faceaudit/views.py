"""The health check endpoint."""

from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from faceaudit.selectors import get_installation_id


@require_safe
@never_cache
def health_check(request: HttpRequest) -> HttpResponse:
    """Respond with status 200 if raters can work, which requires the database but no broker or worker."""
    try:
        return JsonResponse({"installation": get_installation_id()})
    except Error:
        return JsonResponse({"error": "database", "message": "The database is unavailable."}, status=503)
