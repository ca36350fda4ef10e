"""The public endpoint that receives Prolific's webhook events."""

import base64
import hmac
import json

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseForbidden
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from annotation.prolific.models import Webhook
from annotation.prolific.services.polling import handle_webhook_event


@csrf_exempt
@require_POST
def webhook_receive(request: HttpRequest, workspace: str) -> HttpResponse:
    webhook = Webhook.objects.filter(workspace=workspace).first()
    if webhook is None or not _has_valid_signature(request, webhook.secret):
        return HttpResponseForbidden("Invalid signature.")
    try:
        resource_id = str(json.loads(request.body)["resource_id"])
    except ValueError, KeyError, TypeError:
        return HttpResponseBadRequest("The event has no resource_id.")
    handle_webhook_event(webhook, resource_id)
    return HttpResponse()


def _has_valid_signature(request: HttpRequest, secret: str) -> bool:
    """The signature is the Base64 HMAC-SHA256 of the timestamp header followed by the body."""
    message = request.headers.get("X-Prolific-Request-Timestamp", "").encode() + request.body
    expected_signature = base64.b64encode(hmac.digest(secret.encode(), message, "sha256"))
    return constant_time_compare(expected_signature, request.headers.get("X-Prolific-Request-Signature", ""))


urlpatterns = [path("events/<slug:workspace>/", webhook_receive, name="prolific_webhook")]
