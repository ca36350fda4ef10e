"""Requests to Prolific's API: authentication, retries, pagination and errors. No message contains a secret."""

import functools
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import Any, Self

import httpx
from django.conf import settings

from faceaudit.exceptions import InputError

type Json = dict[str, Any]

PAGE_SIZE = 100
INITIAL_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
MAX_ERROR_DETAIL_LENGTH = 500
LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")


class RetryPolicy(Enum):
    """When a request is retried after a network error, a 429 or a 5xx response."""

    ALWAYS = auto()
    # For a request that is not idempotent: only if the failed attempt is known not to have been executed.
    IF_NOT_EXECUTED = auto()
    NEVER = auto()

    def allows_retry(self, error: ProlificError) -> bool:
        if self is RetryPolicy.IF_NOT_EXECUTED:
            return not error.may_have_succeeded
        return self is RetryPolicy.ALWAYS


class ProlificError(InputError):
    """A failed API request.

    `status` is the HTTP status of an error response. `may_have_succeeded` is true if Prolific may have executed the
    request despite the error: after a read timeout, a dropped connection, a 5xx response or a malformed body.
    """

    def __init__(self, message: str, status: int | None = None, *, may_have_succeeded: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.may_have_succeeded = may_have_succeeded


def has_api_token() -> bool:
    return bool(settings.PROLIFIC_TOKEN)


@dataclass
class ApiTransport:
    """`max_attempts` counts the first attempt, and `timeout` is in seconds per attempt."""

    max_attempts: int = 5
    timeout: float = 30
    # The webhook secrets and blocked IDs handled so far, which are redacted from error messages.
    _secrets: list[str] = field(default_factory=list, repr=False)

    @classmethod
    def create_for_web_request(cls) -> Self:
        """Return a client with fewer attempts and a shorter timeout, for use while a user waits."""
        return cls(max_attempts=2, timeout=10)

    def _wait_before_retry(self, attempt_count: int) -> None:
        time.sleep(INITIAL_BACKOFF_SECONDS * 2 ** (attempt_count - 1))

    def _fetch_all_pages(
        self, path: str, required_keys: Sequence[str] = (), *, query: Json | None = None, use_offset: bool = False
    ) -> list[Json]:
        """Return the records of every page, deduplicated by ID.

        Pages are requested by number or offset. Following a `next` link would send the token to any host that it names.
        """
        records_by_id: dict[str, Json] = {}
        for page_number in count(1):
            previous_count = len(records_by_id)
            if use_offset:
                pagination = {"limit": PAGE_SIZE, "offset": previous_count}
            else:
                pagination = {"page_size": PAGE_SIZE, "page": page_number}
            try:
                page = parse_json(self._call_api("GET", path, query=(query or {}) | pagination), "results")
            except ProlificError as error:
                if error.status == httpx.codes.NOT_FOUND and page_number > 1:
                    break
                raise
            for record in page["results"]:
                require_keys(record, "id", *required_keys)
                records_by_id[record["id"]] = record
            if _is_last_page(page) or len(records_by_id) == previous_count:
                break
        return list(records_by_id.values())

    def _call_api(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Json | None = None,
        retry: RetryPolicy = RetryPolicy.ALWAYS,
    ) -> httpx.Response:
        headers = {"Authorization": f"Token {_get_api_token()}"}
        url = get_base_url().join(path)
        return self._send_with_retries(method, url, retry, json=body, params=query or {}, headers=headers)

    def _send_with_retries(
        self, method: str, url: httpx.URL, retry: RetryPolicy, **request_options: Any
    ) -> httpx.Response:
        """Return a 2xx response, retrying with exponential backoff as `retry` allows, or raise `ProlificError`."""
        attempt_count = 0
        while True:
            backoff_seconds = INITIAL_BACKOFF_SECONDS * 2**attempt_count
            attempt_count += 1
            try:
                response = _get_http_client(url.host).request(method, url, timeout=self.timeout, **request_options)
            except httpx.RequestError as cause:
                was_sent = not isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
                # Only the class is named: the exception's own message can quote the Authorization header.
                message = f"Prolific did not respond ({type(cause).__name__})."
                error = ProlificError(message, may_have_succeeded=was_sent)
            else:
                if response.is_success:
                    return response
                message = self._format_error_response(response)
                error = ProlificError(message, response.status_code, may_have_succeeded=response.is_server_error)
                if not response.is_server_error and response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                    raise error
                retry_after = response.headers.get("Retry-After", "")
                if retry_after.isdecimal():
                    backoff_seconds = min(max(backoff_seconds, int(retry_after)), MAX_BACKOFF_SECONDS, self.timeout)
            if attempt_count >= self.max_attempts or not retry.allows_retry(error):
                raise error
            time.sleep(backoff_seconds)

    def _format_error_response(self, response: httpx.Response) -> str:
        try:
            body = response.json()
            error = body["error"] if isinstance(body.get("error"), dict) else body
            detail = _flatten_error_detail([error.get(key) for key in ("title", "message", "detail")])
        except ValueError, AttributeError:
            detail = ""
        for secret in [settings.PROLIFIC_TOKEN, *self._secrets]:
            if secret:
                detail = detail.replace(secret, "[hidden]")
        detail = detail[:MAX_ERROR_DETAIL_LENGTH].rstrip(".") or httpx.codes.get_reason_phrase(response.status_code)
        hint = " Check FACEAUDIT_PROLIFIC_TOKEN." if response.status_code == httpx.codes.UNAUTHORIZED else ""
        return f"Prolific returned HTTP {response.status_code}: {detail}.{hint}"


def _get_api_token() -> str:
    token = settings.PROLIFIC_TOKEN
    if not token:
        raise ProlificError(
            "Prolific's API needs a token. Create one in your Prolific account and set FACEAUDIT_PROLIFIC_TOKEN."
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise ProlificError("FACEAUDIT_PROLIFIC_TOKEN must contain only printable ASCII characters, without spaces.")
    return token


def get_base_url() -> httpx.URL:
    url = httpx.URL(settings.PROLIFIC_URL.rstrip("/") + "/")
    return url.join("api/v1/") if url.path == "/" else url


@functools.cache
def _get_http_client(host: str) -> httpx.Client:
    # No keep-alive: on a pooled connection that the server had closed, a payment would fail with an unknown outcome.
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(limits=limits, trust_env=host not in LOOPBACK_HOSTS)


def validate_id(value: str) -> str:
    """Return `value` if it is safe in a URL.

    An empty study ID would list the submissions of the whole account, and a slash would reach another endpoint.
    """
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", value):
        raise ProlificError(f"“{value[:80]}” is not a Prolific ID.")
    return value


def parse_json(response: httpx.Response, *required_keys: str) -> Json:
    try:
        body = response.json()
    except ValueError:
        message = "Prolific's response is not JSON. Check FACEAUDIT_PROLIFIC_URL."
        raise ProlificError(message, may_have_succeeded=True) from None
    require_keys(body, *required_keys)
    return body


def require_keys(record: Any, *keys: str) -> None:
    for key in keys:
        if not isinstance(record, dict) or record.get(key) is None:
            message = f"Prolific's response has no “{key}” field. Its API may have changed."
            raise ProlificError(message, may_have_succeeded=True)


def _is_last_page(page: Json) -> bool:
    """A page without `_links` gives no indication, so it does not count as the last."""
    links = page.get("_links")
    if not links:
        return False
    next_link = links.get("next") or {}
    return not next_link.get("href")


def _flatten_error_detail(detail: Any) -> str:
    """`detail` is a string, a list, or a mapping of field names to either."""
    if isinstance(detail, dict):
        return "; ".join(f"{key}: {_flatten_error_detail(value)}" for key, value in detail.items())
    if isinstance(detail, list):
        return "; ".join(_flatten_error_detail(item).rstrip(".") for item in detail if item)
    return str(detail)
