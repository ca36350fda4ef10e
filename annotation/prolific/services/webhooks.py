"""Subscribing to a workspace's webhook events."""

from django.conf import settings
from django.urls import reverse

from annotation.models import Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Webhook
from annotation.prolific.services.sync import get_or_create_recruitment
from faceaudit.exceptions import InputError

EVENT_TYPES = ["submission.status.change", "study.status.change"]


def build_public_url(path: str) -> str:
    """Return the absolute URL at which Prolific can reach `path`, or raise `InputError` if there is none."""
    if not settings.PUBLIC_URL:
        raise InputError("Prolific cannot reach this server. Give it a public URL and set FACEAUDIT_PUBLIC_URL.")
    return settings.PUBLIC_URL + path


def subscribe_to_webhooks(study: Study, client: ProlificClient | None = None) -> None:
    """Subscribe the study's workspace. A repeated call stores a changed secret and replaces disabled subscriptions."""
    client = client or ProlificClient.create_for_web_request()
    workspace_id = get_or_create_recruitment(study).workspace
    if not workspace_id:
        raise InputError("The study's workspace on Prolific is not known yet. Sync the study first.")
    target_url = build_public_url(reverse("prolific_webhook", args=[workspace_id]))
    secret = client.get_or_create_webhook_secret(workspace_id)
    subscribed_event_types = [
        subscription.get("event_type")
        for subscription in client.list_subscriptions(workspace_id)
        if subscription.get("target_url") == target_url
    ]
    for event_type in EVENT_TYPES:
        if event_type not in subscribed_event_types:
            client.create_subscription(workspace_id, event_type, target_url)
    Webhook.objects.update_or_create(workspace=workspace_id, defaults={"secret": secret})
