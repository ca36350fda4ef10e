"""The production settings in a temporary home directory; with TEST_ON_SERVERS, on temporary PostgreSQL and Redis."""

import atexit
import contextlib
import os
import tempfile

from tests.support.servers import PostgresServer, RedisServer

for name in [name for name in os.environ if name.startswith(("FACEAUDIT_", "AWS_", "DATABASE_URL", "REDIS_URL"))]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
_exit_stack = contextlib.ExitStack()
atexit.register(_exit_stack.close)
_home_directory = tempfile.TemporaryDirectory(prefix="faceaudit-tests-", ignore_cleanup_errors=True)
os.environ["FACEAUDIT_HOME"] = _exit_stack.enter_context(_home_directory)

postgres = redis = None
if os.environ.get("TEST_ON_SERVERS"):
    postgres, redis = _exit_stack.enter_context(PostgresServer()), _exit_stack.enter_context(RedisServer())
    os.environ.update(DATABASE_URL=postgres.get_url(), REDIS_URL=redis.get_url(1))

from faceaudit.settings import *  # noqa: E402, F403

# For the installations that tests start, whose workers seldom fit both regressions.
os.environ["FACEAUDIT_WARM_UP"] = "false"

if postgres:
    # The settings have read these. They must not be inherited by the installations that tests start.
    del os.environ["DATABASE_URL"], os.environ["REDIS_URL"]
else:
    # A file, not in-memory, so that threads share the database as processes do.
    DATABASES["default"]["TEST"] = {"NAME": FACEAUDIT_HOME / "test.sqlite3"}  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
