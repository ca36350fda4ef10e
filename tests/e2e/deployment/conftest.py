import itertools

import pytest

from tests.support.servers import S3Server

_bucket_counter = itertools.count()


@pytest.fixture(scope="package")
def s3_server():
    with S3Server() as server:
        yield server


@pytest.fixture
def bucket_and_environment(s3_server):
    """A new bucket, and the environment variables that make an installation use it."""
    return s3_server.create_bucket(f"faces-{next(_bucket_counter)}")
