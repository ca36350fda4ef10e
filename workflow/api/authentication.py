"""Authenticates API requests by token."""

from typing import Any

from rest_framework.authentication import TokenAuthentication

from workflow.services.api_tokens import hash_api_token


class HashedTokenAuthentication(TokenAuthentication):
    """Looks a token up by its digest, which is all that `Token.key` stores."""

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        return super().authenticate_credentials(hash_api_token(key))
