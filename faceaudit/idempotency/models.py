"""The responses that `IdempotencyMiddleware` replays."""

from django.db import models


class StoredResponse(models.Model):
    """The response to the latest successful submission from one rendering of a page.

    The digests and the encryption key derive from that rendering's masked CSRF token, which only the browser has.
    The database and SECRET_KEY together therefore reveal nothing of the request or the response.
    """

    token_digest = models.CharField(max_length=64, primary_key=True)
    request_digest = models.CharField(max_length=64)
    # A Fernet token. Empty once `ciphertext_expires` has passed.
    ciphertext = models.TextField()
    # Null if `ciphertext` is already empty, or is kept for as long as the row.
    ciphertext_expires = models.DateTimeField(null=True, db_index=True)
    created = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.token_digest
