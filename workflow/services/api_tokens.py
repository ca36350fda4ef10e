"""Creates and revokes API tokens. A user has at most one, and only its digest is stored."""

import hashlib
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from rest_framework.authtoken.models import Token

from faceaudit.lib.db import lock_row

# The `max_length` of `Token.key`: 160 bits, as many as a token has.
DIGEST_LENGTH = 40


def hash_api_token(key: str) -> str:
    """Return the value that `Token.key` stores for `key`. A key is random, so it needs no salt or slow hash."""
    return hashlib.sha256(key.encode()).hexdigest()[:DIGEST_LENGTH]


@transaction.atomic
def create_api_token(user: Any) -> str:
    """Replace any token of `user` with a new one, and return its key."""
    lock_row(user)
    revoke_api_token(user)
    key = Token.generate_key()
    Token.objects.create(user=user, key=hash_api_token(key))
    return key


def revoke_api_token(user: Any) -> None:
    Token.objects.filter(user=user).delete()


def revoke_token_on_password_change(instance: Any, update_fields: frozenset[str] | None, **kwargs: Any) -> None:
    """Receive `pre_save` of `User`, which covers the pages, the API and `changepassword`."""
    if instance.pk is None or (update_fields is not None and "password" not in update_fields):
        return
    # A sign-in rehashes the same password when the hasher's parameters change. Django marks that by clearing
    # `_password`.
    is_rehash = update_fields == {"password"} and instance._password is None
    if not is_rehash and not User.objects.filter(pk=instance.pk, password=instance.password).exists():
        revoke_api_token(instance)
