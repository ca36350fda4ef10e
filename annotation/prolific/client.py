"""The endpoints of Prolific's API. Amounts are in cents."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from annotation.prolific.filters import get_blocked_ids
from annotation.prolific.transport import (
    PAGE_SIZE,
    ApiTransport,
    Json,
    ProlificError,
    RetryPolicy,
    get_base_url,
    parse_json,
    require_keys,
    validate_id,
)

# The documented study statuses that last until the next action. Any other status means "ask again".
STABLE_STUDY_STATUSES = ("UNPUBLISHED", "SCHEDULED", "ACTIVE", "PAUSED", "AWAITING REVIEW", "COMPLETED")


class RemoteSubmission(NamedTuple):
    id: str
    participant_id: str
    status: str
    started: datetime | None
    completed: datetime | None
    code: str
    return_requested: bool
    # Only `get_submission` fills these two: the list endpoint omits them.
    study_ids: list[str]
    bonuses: list[int]


class ProjectedCost(NamedTuple):
    """The cost of a study once all of its places are paid, without bonuses."""

    rewards: int
    # Including fees and VAT.
    total: int
    currency: str


class RemoteMessage(NamedTuple):
    sender_id: str
    # Empty if the sender did not choose a study.
    study_id: str
    sent: datetime | None
    body: str


class ProlificClient(ApiTransport):
    def read_resource(self, path: str, **query: Any) -> Any:
        """Return the JSON body of a GET request, without requiring any field."""
        return parse_json(self._call_api("GET", path, query=query))

    def list_workspaces(self) -> list[Json]:
        return self._fetch_all_pages("workspaces/", ["title"], use_offset=True)

    def list_projects(self, workspace_id: str) -> list[Json]:
        return self._fetch_all_pages(f"workspaces/{validate_id(workspace_id)}/projects/", ["title"], use_offset=True)

    def get_workspace_id(self, project_id: str) -> str:
        response = self._call_api("GET", f"projects/{validate_id(project_id)}/")
        return parse_json(response, "workspace")["workspace"]

    def get_balance(self, workspace_id: str) -> Json:
        response = self._call_api("GET", f"workspaces/{validate_id(workspace_id)}/balance/")
        return parse_json(response, "currency_code", "available_balance")

    def calculate_cost(self, reward: int, places: int) -> int:
        """Return the cost of `places` submissions at `reward` each, at the account's fees and VAT, not a study's."""
        body = {"reward": reward, "total_available_places": places}
        response = self._call_api("POST", "study-cost-calculator/", body)
        return round(parse_json(response, "total_cost")["total_cost"])

    def list_studies(self, project_id: str) -> list[Json]:
        return self._fetch_all_pages(f"projects/{validate_id(project_id)}/studies/")

    def get_study(self, study_id: str) -> Json:
        response = self._call_api("GET", f"studies/{validate_id(study_id)}/")
        return parse_json(response, "status", "reward", "total_available_places", "estimated_completion_time")

    def wait_for_stable_study(self, study_id: str) -> Json:
        """Return the study once its status is one of `STABLE_STUDY_STATUSES`, or raise `ProlificError`."""
        attempt_count = 1
        while (study := self.get_study(study_id))["status"] not in STABLE_STUDY_STATUSES:
            if attempt_count >= self.max_attempts:
                raise ProlificError(
                    f"Prolific reports the study's status as “{study['status']}”, which allows no action. "
                    "Try again in a minute."
                )
            self._wait_before_retry(attempt_count)
            attempt_count += 1
        return study

    def get_projected_cost(self, study_id: str) -> ProjectedCost:
        response = self._call_api("GET", f"studies/{validate_id(study_id)}/cost/", query={"is_projected": "true"})
        breakdown = parse_json(response, "rewards")["rewards"]
        require_keys(breakdown, "rewards", "fees")
        require_keys(breakdown["rewards"], "amount", "currency")
        require_keys(breakdown["fees"], "amount")
        rewards = breakdown["rewards"]["amount"]
        total = rewards + breakdown["fees"]["amount"] + ((breakdown.get("tax") or {}).get("amount") or 0)
        return ProjectedCost(round(rewards), round(total), breakdown["rewards"]["currency"])

    def update_study(self, study_id: str, fields: Json) -> Json:
        """Set `fields` and return the study. Idempotent. To buy places, use `set_total_places`."""
        self._hide_blocked_ids(fields)
        return parse_json(self._call_api("PATCH", f"studies/{validate_id(study_id)}/", fields), "status")

    def create_test_participant(self, email: str) -> None:
        self._call_api("POST", "researchers/participants/", {"email": email}, retry=RetryPolicy.IF_NOT_EXECUTED)

    def create_test_study(self, study_id: str) -> Json:
        """Publish a copy of a draft to the workspace's test participants. Return its `study_id` and `study_url`."""
        path = f"studies/{validate_id(study_id)}/test-study"
        return parse_json(self._call_api("POST", path, retry=RetryPolicy.IF_NOT_EXECUTED), "study_id")

    def list_filters(self, workspace_id: str) -> list[Json]:
        """Return the definitions of the workspace's filters. The endpoint is not paginated."""
        response = self._call_api("GET", "filters/", query={"workspace_id": validate_id(workspace_id)})
        definitions = parse_json(response, "results")["results"]
        return [definition for definition in definitions if definition.get("filter_id")]

    def count_eligible_participants(self, workspace_id: str, filters: list[Json]) -> int:
        """Prolific reports a count under 25 as 0."""
        body = {"filters": filters, "workspace_id": workspace_id}
        return round(parse_json(self._call_api("POST", "eligibility-count/", body), "count")["count"])

    def list_filter_sets(self, workspace_id: str) -> list[Json]:
        records = self._fetch_all_pages("filter-sets/", query={"workspace_id": workspace_id}, use_offset=True)
        return [record for record in records if not record.get("is_deleted")]

    def get_filter_set_filters(self, filter_set_id: str, version: int | None = None) -> list[Json]:
        query = {"version_number": version} if version else {}
        response = self._call_api("GET", f"filter-sets/{validate_id(filter_set_id)}/", query=query)
        return parse_json(response, "filters")["filters"]

    def create_filter_set(self, workspace_id: str, name: str, filters: list[Json]) -> None:
        body = {"workspace_id": workspace_id, "name": name, "filters": filters}
        self._call_api("POST", "filter-sets/", body, retry=RetryPolicy.IF_NOT_EXECUTED)

    def list_unread_messages(self) -> list[RemoteMessage]:
        """Return the unread messages of the whole account. They stay unread."""
        records = parse_json(self._call_api("GET", "messages/unread/")).get("results") or []
        return [_parse_message(record) for record in records]

    def create_study(self, body: Json) -> str:
        """Create a draft and return its ID."""
        self._hide_blocked_ids(body)
        response = self._call_api("POST", "studies/", body, retry=RetryPolicy.IF_NOT_EXECUTED)
        return parse_json(response, "id")["id"]

    def delete_study(self, study_id: str) -> None:
        self._call_api("DELETE", f"studies/{validate_id(study_id)}/")

    def transition_study(self, study_id: str, action: str) -> None:
        path = f"studies/{validate_id(study_id)}/transition/"
        self._call_api("POST", path, {"action": action}, retry=RetryPolicy.IF_NOT_EXECUTED)

    def set_total_places(self, study_id: str, total_places: int) -> None:
        body = {"total_available_places": total_places}
        self._call_api("PATCH", f"studies/{validate_id(study_id)}/", body, retry=RetryPolicy.IF_NOT_EXECUTED)

    def list_submissions(self, study_id: str) -> list[RemoteSubmission]:
        query = {"study": validate_id(study_id), "ordering": "started_at"}
        records = self._fetch_all_pages("submissions/", ["participant_id", "status"], query=query)
        return [_parse_submission(record) for record in records]

    def list_latest_submissions(self, study_id: str) -> list[RemoteSubmission]:
        """Return the `PAGE_SIZE` submissions that started last, in the order of their start, with one request."""
        query = {"study": validate_id(study_id), "ordering": "-started_at", "page_size": PAGE_SIZE}
        records = parse_json(self._call_api("GET", "submissions/", query=query), "results")["results"]
        for record in records:
            require_keys(record, "id", "participant_id", "status")
        return [_parse_submission(record) for record in reversed(records)]

    def get_submission(self, submission_id: str) -> RemoteSubmission:
        response = self._call_api("GET", f"submissions/{validate_id(submission_id)}/")
        return _parse_submission(parse_json(response, "id", "participant", "status", "study_id"))

    def approve_submissions(self, submission_ids: list[str]) -> None:
        """Request a bulk approval, which Prolific executes asynchronously."""
        self._call_api("POST", "submissions/bulk-approve/", {"submission_ids": submission_ids})

    def transition_submission(self, submission_id: str, action: str, **extra_fields: str) -> None:
        path = f"submissions/{validate_id(submission_id)}/transition/"
        self._call_api("POST", path, {"action": action, **extra_fields})

    def request_return(self, submission_id: str, reason: str) -> None:
        path = f"submissions/{validate_id(submission_id)}/request-return/"
        self._call_api("POST", path, {"request_return_reasons": [reason]}, retry=RetryPolicy.IF_NOT_EXECUTED)

    def create_bonus_batch(self, study_id: str, submission_ids: list[str], cents_each: int) -> Json:
        """Create an unpaid bulk bonus, and return its `id` and its `total_amount` in cents, including fees and VAT."""
        # This is the only endpoint that takes pounds or dollars instead of cents.
        amount = f"{Decimal(cents_each) / 100:.2f}"
        csv_rows = "\n".join(f"{validate_id(submission_id)},{amount}" for submission_id in submission_ids)
        body = {"study_id": study_id, "csv_bonuses": csv_rows}
        return parse_json(self._call_api("POST", "submissions/bonus-payments/", body), "id", "total_amount")

    def pay_bonus_batch(self, batch_id: str) -> None:
        """Pay a bulk bonus. Not idempotent: Prolific pays again on every request."""
        self._call_api("POST", f"bulk-bonus-payments/{validate_id(batch_id)}/pay/", retry=RetryPolicy.NEVER)

    def get_export_history(self, study_id: str) -> Json:
        """Return the `count` of the study's distinct demographic exports, and the `filters` of the latest."""
        response = self._call_api("GET", f"studies/{validate_id(study_id)}/demographic-export-history/")
        return parse_json(response, "count", "filters")

    def download_demographics(self, study_id: str) -> bytes:
        """Return the study's demographic export as CSV."""
        path = f"studies/{validate_id(study_id)}/demographic-export/"
        return self._call_api("POST", path, {"filters": []}).content

    def get_or_create_webhook_secret(self, workspace_id: str) -> str:
        """An existing secret is reused, because creating one replaces the secret of the workspace's other tools."""
        response = self._call_api("GET", "hooks/secrets/", query={"workspace_id": workspace_id})
        records = parse_json(response, "results")["results"]
        secret = next((record["value"] for record in records if record.get("workspace_id") == workspace_id), None)
        if secret is None:
            body = {"workspace_id": workspace_id}
            response = self._call_api("POST", "hooks/secrets/", body, retry=RetryPolicy.IF_NOT_EXECUTED)
            secret = parse_json(response, "value")["value"]
        self._secrets.append(secret)
        return secret

    def list_subscriptions(self, workspace_id: str) -> list[Json]:
        """Return the workspace's enabled webhook subscriptions."""
        response = self._call_api("GET", "hooks/subscriptions/", query={"workspace_id": workspace_id})
        return parse_json(response, "results")["results"]

    def create_subscription(self, workspace_id: str, event_type: str, target_url: str) -> None:
        """Create a webhook subscription, and enable it by echoing its confirmation secret."""
        body = {"workspace_id": workspace_id, "event_type": event_type, "target_url": target_url}
        response = self._call_api("POST", "hooks/subscriptions/", body, retry=RetryPolicy.IF_NOT_EXECUTED)
        confirmation_secret = response.headers.get("X-Hook-Secret", "")
        self._secrets.append(confirmation_secret)
        # The specification describes a list of one subscription, and Prolific's guide the subscription itself.
        response_body = parse_json(response)
        subscription = (response_body.get("results") or [response_body])[0]
        require_keys(subscription, "id")
        subscription_id = validate_id(subscription["id"])
        self._call_api("POST", f"hooks/subscriptions/{subscription_id}/", {"secret": confirmation_secret})

    def get_signing_keys(self) -> Json:
        """Return the JWKS for signed study links. It is public, so the token is not sent."""
        url = get_base_url().join("/.well-known/study/jwks.json")
        return parse_json(self._send_with_retries("GET", url, RetryPolicy.ALWAYS), "keys")

    def _hide_blocked_ids(self, body: Json) -> None:
        """An error response may quote the blocklists, whose IDs may belong to other projects."""
        self._secrets += get_blocked_ids(body.get("filters", []))


def _parse_submission(record: Json) -> RemoteSubmission:
    """The list and detail endpoints use different keys for the participant and the completion code."""
    return RemoteSubmission(
        id=record["id"],
        participant_id=record.get("participant_id") or record["participant"],
        status=record["status"],
        started=parse_timestamp(record.get("started_at")),
        completed=parse_timestamp(record.get("completed_at")),
        code=(record.get("study_code") or record.get("entered_code") or "").replace("\0", ""),
        return_requested=bool(record.get("return_requested")),
        study_ids=[record[key] for key in ("study_id", "parent_study_id") if record.get(key)],
        bonuses=[round(amount) for amount in record.get("bonus_payments") or []],
    )


def _parse_message(record: Json) -> RemoteMessage:
    """The specification names `sender_id` and `sent_at`. Prolific's own client reads the other two keys."""
    return RemoteMessage(
        sender_id=record.get("sender_id") or record.get("sender") or "",
        study_id=(record.get("data") or {}).get("study_id") or "",
        sent=parse_timestamp(record.get("sent_at") or record.get("datetime_created")),
        body=record.get("body") or "",
    )


def parse_timestamp(text: str | None) -> datetime | None:
    """Return None for a missing or invalid timestamp. One without an offset is taken as UTC."""
    try:
        timestamp = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
