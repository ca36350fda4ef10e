"""The fake Prolific server's workspaces, projects, messages and webhooks."""

import base64
import contextlib
import hashlib
import hmac
import json
import time
from datetime import UTC, datetime
from urllib.parse import urlsplit

import httpx

from tests.support.fake_prolific.protocol import (
    PROJECT_ID,
    WEBHOOK_SECRET_PREFIX,
    WORKSPACE_ID,
    format_timestamp,
    register_route,
    require_condition,
)


class AccountMixin:
    def receive_message(self, sender_id, body, study_id=None):
        """Add an unread message from a participant."""
        message = {"id": self.generate_id(), "sender_id": sender_id, "body": body, "channel_id": self.generate_id()}
        message |= {"sent_at": format_timestamp(datetime.now(UTC)), "data": {"study_id": study_id} if study_id else {}}
        self.unread_messages.append(message)

    def build_webhook_event(self, submission, secret=None):
        """Return the body and headers of an event with the submission's current status."""
        event = {
            "resource_id": submission["id"],
            "participant_id": submission["participant"],
            "event_type": "submission.status.change",
            "status": submission["status"],
        }
        body = json.dumps(event).encode()
        timestamp = str(int(time.time()))
        digest = hmac.new((secret or self.webhook_secret).encode(), timestamp.encode() + body, hashlib.sha256).digest()
        headers = {
            "X-Prolific-Request-Signature": base64.b64encode(digest).decode(),
            "X-Prolific-Request-Timestamp": timestamp,
            "X-Event-ID": self.generate_id(),
            "X-Timestamp": timestamp,
        }
        return body, headers

    def send_webhook_event(self, url, body, headers):
        assert urlsplit(url).hostname == "127.0.0.1"
        with contextlib.suppress(httpx.TransportError):
            response = httpx.post(url, content=body, headers=headers, trust_env=False, timeout=30)
            self.delivery_statuses.append(response.status_code)

    @register_route("GET", "users/me/")
    def get_user(self, query):
        return 200, {"id": "c" * 24, "email": "lab@example.org"}

    @register_route("GET", "messages/unread/")
    def list_unread_messages(self, query):
        return 200, {"results": self.unread_messages}

    @register_route("GET", "workspaces/")
    def list_workspaces(self, query):
        workspaces = [{"id": f"{index:024x}", "title": f"Other {index}"} for index in range(1, self.workspace_count)]
        workspaces.append({"id": WORKSPACE_ID, "title": "Lab"})
        return self.paginate_records(workspaces, query, use_offset=True)

    @register_route("GET", "workspaces/ID/projects/")
    def list_projects(self, query, workspace_id):
        projects = [{"id": PROJECT_ID, "title": "Faces", "type": "PRIVATE"}] if workspace_id == WORKSPACE_ID else []
        return self.paginate_records(projects, query, use_offset=True)

    @register_route("GET", "workspaces/ID/balance/")
    def get_balance(self, query, workspace_id):
        return 200, {"currency_code": self.currency} | dict.fromkeys(
            ["total_balance", "available_balance"], self.balance
        )

    @register_route("GET", "projects/ID/")
    def get_project(self, query, project_id):
        require_condition(project_id == PROJECT_ID, "Not found.", 404)
        return 200, {"id": PROJECT_ID, "title": "Faces", "type": "PRIVATE", "workspace": WORKSPACE_ID}

    @register_route("GET", "hooks/secrets/")
    def list_secrets(self, query):
        record = {"id": "1", "value": self.webhook_secret, "workspace_id": WORKSPACE_ID}
        return 200, {"results": [record] if self.webhook_secret else []}

    @register_route("POST", "hooks/secrets/")
    def replace_secret(self, body):
        require_condition(body == {"workspace_id": WORKSPACE_ID}, {"workspace_id": ["Required."]})
        self.webhook_secret = f"{WEBHOOK_SECRET_PREFIX}-{self.generate_id()}"
        return 201, {"id": "1", "value": self.webhook_secret, "workspace_id": WORKSPACE_ID}

    @register_route("GET", "hooks/subscriptions/")
    def list_subscriptions(self, query):
        return 200, {"results": [record for record in self.subscriptions.values() if record["is_enabled"]]}

    @register_route("POST", "hooks/subscriptions/")
    def create_subscription(self, body):
        require_condition(self.webhook_secret, "Create a secret first.")
        require_condition(body.keys() == {"workspace_id", "event_type", "target_url"}, ["Missing field."])
        # Prolific accepts only HTTPS. Loopback HTTP is allowed here for the server under test.
        is_allowed_url = body["target_url"].startswith(("https://", "http://127.0.0.1:"))
        require_condition(is_allowed_url, {"target_url": ["Must be HTTPS."]})
        subscription_id = self.generate_id()
        self.subscriptions[subscription_id] = body | {"id": subscription_id, "is_enabled": False}
        subscription = self.subscriptions[subscription_id]
        response_body = {"results": [subscription]} if self.wraps_new_subscription else subscription
        return 201, response_body, {"X-Hook-Secret": f"confirm-{subscription_id}"}

    @register_route("POST", "hooks/subscriptions/ID/")
    def confirm_subscription(self, body, subscription_id):
        require_condition(body == {"secret": f"confirm-{subscription_id}"}, "Wrong secret.")
        self.subscriptions[subscription_id]["is_enabled"] = True
        return 200, self.subscriptions[subscription_id]
