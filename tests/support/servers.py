"""Temporary PostgreSQL, Redis, S3 and file servers on free loopback ports."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psycopg

from tests.support.installation import MANAGE_SCRIPT, wait_until


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def find_executable(name):
    """Search the PATH, and then the directory in which Debian installs PostgreSQL's server programs."""
    path = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    assert path, f"{name} is not installed. .ci/run lists Debian's packages."
    return str(path)


@contextmanager
def serve_files(files):
    """Serve `files`, which maps a URL path to its content (bytes) or to a redirect's target (str).

    The yielded server has `url`, and `requests`, the list of requested paths.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            entry = files.get(self.path)
            body = b""
            if isinstance(entry, bytes):
                self.send_response(200)
                body = entry
            elif isinstance(entry, str):
                self.send_response(302)
                self.send_header("Location", entry)
            else:
                self.send_response(404)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class ServerProcess:
    """A server that runs in a temporary directory while the context manager is open."""

    stop_signal = signal.SIGKILL
    user = None

    def __init__(self):
        self.port = find_free_port()
        self.process = None
        self.directory = Path(tempfile.mkdtemp(prefix="faceaudit-service-"))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.directory)

    def build_command(self):
        raise NotImplementedError

    def start(self):
        if self.process is not None:
            return
        self.process = subprocess.Popen(
            list(map(str, self.build_command())),
            cwd=self.directory,
            user=self.user,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, f"{self.process.args} exited with status {self.process.returncode}."

    def stop(self):
        """Stop the server without a clean shutdown, as a crash would."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
            self.process = None

    def is_ready(self):
        with socket.socket() as client_socket:
            return client_socket.connect_ex(("127.0.0.1", self.port)) == 0


class PostgresServer(ServerProcess):
    stop_signal = signal.SIGQUIT
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None

    def __init__(self):
        super().__init__()
        self.database_counter = itertools.count()
        if self.user:
            shutil.chown(self.directory, self.user)
        # English collation, as on most servers, so that text sorts differently than in SQLite.
        locale = "--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"
        command = [find_executable("initdb"), "--no-sync", "--auth=trust", "--username=postgres", *locale, "data"]
        subprocess.run(command, cwd=self.directory, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def build_command(self):
        address_options = "-h", "127.0.0.1", "-p", self.port, "-k", ""
        return [find_executable("postgres"), "-D", "data", *address_options, "-c", "fsync=off"]

    def is_ready(self):
        return subprocess.run([find_executable("pg_isready"), "--quiet", "--dbname", self.get_url()]).returncode == 0

    def get_url(self, database_name="postgres"):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database_name}"

    def create_database(self):
        """Return the URL of a new, migrated database. It is copied from a template, which saves seconds per test."""
        index = next(self.database_counter)
        with psycopg.connect(self.get_url(), autocommit=True) as server:
            if index == 0:
                server.execute("create database migrated")
                environment = os.environ | {
                    "DATABASE_URL": self.get_url("migrated"),
                    "FACEAUDIT_HOME": str(self.directory),
                }
                subprocess.run(
                    [sys.executable, MANAGE_SCRIPT, "migrate", "--skip-checks", "-v0"], env=environment, check=True
                )
            server.execute(f"create database test_{index} template migrated")
        return self.get_url(f"test_{index}")


class RedisServer(ServerProcess):
    def build_command(self):
        return [find_executable("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def get_url(self, database_index=0):
        return f"redis://127.0.0.1:{self.port}/{database_index}"

    def create_client(self):
        import redis

        return redis.Redis.from_url(self.get_url())


class S3Server(ServerProcess):
    def build_command(self):
        return [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", self.port]

    def create_bucket(self, name):
        """Return the bucket, and the environment variables that make an installation store its files in it."""
        import boto3

        address = f"http://127.0.0.1:{self.port}"
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        bucket = boto3.resource("s3", "us-east-1", endpoint_url=address, **keys).create_bucket(Bucket=name)
        variables = {"FACEAUDIT_S3_BUCKET": name, "AWS_ENDPOINT_URL": address, "AWS_DEFAULT_REGION": "us-east-1"}
        return bucket, variables | {key.upper(): value for key, value in keys.items()}
