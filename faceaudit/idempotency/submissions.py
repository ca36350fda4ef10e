"""Identifies a form submission, and stores and loads its response."""

import base64
import hashlib
import json
from datetime import timedelta
from typing import Self

from cryptography.fernet import Fernet
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.crypto import salted_hmac

from faceaudit.idempotency.models import StoredResponse

# An HTML page is replayed only briefly, because it goes stale and may display a secret.
PAGE_REPLAY_LIFETIME = timedelta(minutes=10)


class FormSubmission:
    """A POST request. Two are duplicates if they have the same masked CSRF token, URL, fields and files.

    Django masks the token anew at each rendering, so a submission from a freshly loaded page is never a duplicate.
    """

    def __init__(self, request: HttpRequest, masked_token: str) -> None:
        self.request = request
        file_digests = [
            (name, [(file.name, _compute_file_digest(file)) for file in files]) for name, files in request.FILES.lists()
        ]
        # The fields include `masked_token`, so a password among them cannot be guessed from `request_digest`.
        content = json.dumps([request.get_full_path(), list(request.POST.lists()), file_digests])
        self.request_digest = _compute_hmac("request", content).hex()
        self.token_digest = _compute_hmac("token", masked_token).hex()
        self.cipher = Fernet(base64.urlsafe_b64encode(_compute_hmac("encryption", masked_token)))

    @classmethod
    def from_request(cls, request: HttpRequest) -> Self | None:
        """Return None if `request` has no masked token, as when a script sends the CSRF cookie's constant value."""
        token = request.POST.get("csrfmiddlewaretoken", "")
        return cls(request, token) if len(token) == CSRF_TOKEN_LENGTH and token.isascii() else None

    def find_stored_response(self) -> StoredResponse | None:
        """Return the row of the submission that this one duplicates, if any."""
        return StoredResponse.objects.filter(pk=self.token_digest, request_digest=self.request_digest).first()

    def store_response(self, response: HttpResponse) -> None:
        """Store `response` in place of any other for the same token, and delete expired data.

        A script can therefore post remove, restore and remove from one page, and all three take effect.
        """
        request_cookies = self.request.COOKIES
        updated_cookies = request_cookies | {name: morsel.value for name, morsel in response.cookies.items()}
        payload = {
            "status": response.status_code,
            "headers": dict(response.headers),
            "cookies": {name: [morsel.value, dict(morsel)] for name, morsel in response.cookies.items()},
            "content": response.content.decode("latin-1"),
            # Signing in changes these cookies, and a browser may or may not receive the first response's.
            "credentials": [_get_credentials(request_cookies), _get_credentials(updated_cookies)],
        }
        now = timezone.now()
        is_page = b"<html" in response.content[:1000]
        values = {
            "request_digest": self.request_digest,
            "ciphertext": self.cipher.encrypt(json.dumps(payload).encode()).decode(),
            "ciphertext_expires": now + PAGE_REPLAY_LIFETIME if is_page else None,
            "created": now,
        }
        rows = StoredResponse.objects
        rows.update_or_create(token_digest=self.token_digest, defaults=values)
        # A token outlives no session, because signing in rotates the CSRF secret.
        rows.filter(created__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
        rows.filter(ciphertext_expires__lt=now).update(ciphertext="", ciphertext_expires=None)

    def decrypt_response(self, stored: StoredResponse) -> HttpResponse | None:
        """Return the response in `stored`, or None if it has expired or was sent to another browser or session."""
        if not stored.ciphertext or (stored.ciphertext_expires and stored.ciphertext_expires < timezone.now()):
            return None
        payload = json.loads(self.cipher.decrypt(stored.ciphertext))
        if _get_credentials(self.request.COOKIES) not in payload["credentials"]:
            return None
        options = {"content": payload["content"].encode("latin-1"), "status": payload["status"]}
        location = payload["headers"].get("Location")
        response = HttpResponseRedirect(location, **options) if location else HttpResponse(**options)
        for name, value in payload["headers"].items():
            response[name] = value
        for name, (value, attributes) in payload["cookies"].items():
            response.cookies[name] = value
            response.cookies[name].update(attributes)
        return response


def _compute_hmac(purpose: str, value: str) -> bytes:
    return salted_hmac(f"faceaudit.idempotency.{purpose}", value, algorithm="sha256").digest()


def _compute_file_digest(file: UploadedFile) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()


def _get_credentials(cookies: dict[str, str]) -> list[str]:
    return [cookies.get(name, "") for name in (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)]
