"""Classification of validation, disk, database and S3 errors, and their user-facing messages."""

import errno

from django.core.exceptions import ValidationError
from django.db import DataError, InterfaceError, OperationalError, connection

DISK_FULL_ERRNOS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
CONNECTION_EXCEPTION_SQLSTATE = "08"
NUMERIC_OUT_OF_RANGE_SQLSTATE = "22003"
# SQLSTATE prefixes: connection exception, transaction rollback (which includes deadlocks) and server shutdown.
TRANSIENT_SQLSTATES = CONNECTION_EXCEPTION_SQLSTATE, "40", "57P"
NUL_CHARACTER_MESSAGE = "The text contains a NUL character, which the database cannot store. Remove it."
DOCTOR_HINT = "Run `faceaudit doctor` for details."


def format_validation_error(error: ValidationError) -> str:
    """Return the messages of `error` on one line, each prefixed with its field's name if it has one."""
    if not hasattr(error, "error_dict"):
        return " ".join(error.messages)
    return " ".join(
        f"{field_name.replace('_', ' ').capitalize()}: {' '.join(messages)}"
        for field_name, messages in error.message_dict.items()
    )


def get_first_line(error: BaseException) -> str:
    """Return the first line of the message without its full stop, or the class name if there is no message."""
    return str(error).partition("\n")[0].rstrip(". ") or type(error).__name__


def is_transient_database_error(error: BaseException) -> bool:
    """Return whether PostgreSQL disconnected or aborted a deadlocked transaction, so that a retry may succeed."""
    if not isinstance(error, OperationalError | InterfaceError) or connection.vendor != "postgresql":
        return False
    # A broken connection may have no SQLSTATE.
    sqlstate = getattr(error.__cause__, "sqlstate", None) or CONNECTION_EXCEPTION_SQLSTATE
    return sqlstate.startswith(TRANSIENT_SQLSTATES)


def is_nul_character_error(error: BaseException) -> bool:
    """Return whether PostgreSQL or its driver rejected a NUL character in a text or JSON value."""
    # The driver's own check has no SQLSTATE, and the server's is shared with other encoding errors.
    return isinstance(error, DataError) and ("NUL (0x00)" in str(error) or "\\u0000" in str(error))


def describe_unstorable_value_error(error: BaseException) -> str | None:
    """Return a user-facing message if `error` rejects a NUL character, a lone surrogate or an integer, or else None."""
    if is_nul_character_error(error):
        return NUL_CHARACTER_MESSAGE
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        context = error.object[max(error.start - 20, 0) : error.end + 20]
        return f"The text {context!a} is not valid Unicode: it contains a lone surrogate or an undecodable byte."
    is_sqlite_overflow = isinstance(error, OverflowError) and "SQLite INTEGER" in str(error)
    if is_sqlite_overflow or getattr(error.__cause__, "sqlstate", None) == NUMERIC_OUT_OF_RANGE_SQLSTATE:
        return "A number is outside the range that the database can store."
    return None


def describe_infrastructure_error(error: BaseException) -> str | None:
    """Return a user-facing message for a full disk, a database or S3 failure or an unstorable value, or else None."""
    if isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS:
        return f"The disk is full ({error.strerror}). Free some space, then try again."
    if isinstance(error, OperationalError | InterfaceError):
        return f"The database failed: {get_first_line(error)}. {DOCTOR_HINT}"
    # Matched by module name, so that an installation without S3 never imports boto3.
    if type(error).__module__.startswith(("boto3", "botocore")):
        return f"The S3 storage failed: {get_first_line(error)}. {DOCTOR_HINT}"
    return describe_unstorable_value_error(error)
