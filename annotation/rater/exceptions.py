"""Errors of the rater's page and JSON endpoints."""


class RaterRequestError(Exception):
    """A rejected request. `status` is the HTTP status, and `code` is the `error` value of the JSON response."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
