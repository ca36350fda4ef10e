"""A real installation in its own home directory, driven through the command line."""

import contextlib
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import psycopg

MANAGE_SCRIPT = Path(__file__).parents[2] / "manage.py"
# The values of `serve --only` that a study needs.
RATER_COMPONENTS = "web", "scheduler", "default"
QUEUE_NAMES = "default", "scoring", "analysis"


def wait_until(condition, timeout=60, interval=0.05):
    """Call `condition` every `interval` seconds, and return its first true result. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while True:
        result = condition()
        if result:
            return result
        assert time.monotonic() < deadline, f"The condition was still false after {timeout} s."
        time.sleep(interval)


class Installation:
    def __init__(self, home, **environment_overrides):
        self.home = home
        self.environment_overrides = environment_overrides
        self.environment = {**os.environ, "FACEAUDIT_HOME": str(home), **environment_overrides}
        self.server = None
        self.password = None
        self.port = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.server:
            self.kill()

    def run(self, *arguments, check=True):
        """Run a faceaudit command in a subprocess, and return its CompletedProcess."""
        result = subprocess.run(self.build_command(*arguments), env=self.environment, capture_output=True, text=True)
        assert not check or result.returncode == 0, result.stderr
        self._capture_password(result.stdout)
        return result

    def create_study(self, slug, images, raters_per_image, images_per_rater, *options):
        consent_path = self.home.parent / "consent.txt"
        consent_path.write_text("Do you agree to rate some faces?")
        design = "--raters-per-image", raters_per_image, "--images-per-rater", images_per_rater
        self.run("create_study", slug, "--images", images, "--consent", consent_path, *design, "--open", *options)

    def query(self, sql):
        """Execute `sql` in the installation's database, and return the rows."""
        database_url = self.environment.get("DATABASE_URL")
        if database_url:
            with psycopg.connect(database_url, autocommit=True) as database:
                cursor = database.execute(sql)
                return cursor.fetchall() if cursor.description else []
        with contextlib.closing(sqlite3.connect(self.home / "faceaudit.sqlite3", isolation_level=None)) as database:
            return database.execute(sql).fetchall()

    def serve(self, *components):
        """Start `serve` with `components` (default: all), and return its URL. A restart reuses the first port."""
        only_option = ["--only", *components] if components else []
        url = self.start("serve", "--port", self.port, *only_option)
        # The web process is ready long before the workers, which run at a low priority.
        worker_ids = {pid for queue in QUEUE_NAMES for pid in self.list_process_ids(f"faceaudit.server.worker {queue}")}
        wait_until(lambda: set(map(str, worker_ids)) <= self._get_registered_worker_ids(), timeout=120)
        return url

    def start(self, *arguments):
        """Start a command that serves, and wait until it is ready. Return its URL, or None with no web process."""
        self.server = subprocess.Popen(
            self.build_command(*arguments),
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        for line in self.server.stdout:
            self._capture_password(line)
            if match := re.match(r"Serving (http://127.0.0.1:(\d+))", line):
                self.url = match[1]
                self.port = int(match[2])
                return self.url
            if line.startswith("Running "):
                return None
        raise AssertionError(f"{arguments[0]} exited before it was ready.")

    def kill(self):
        """Send SIGKILL to the server's process group, and wait until all its processes have exited."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.server.pid, signal.SIGKILL)
        self.server.wait()
        wait_until(lambda: not self.list_process_ids())

    def list_process_ids(self, command_suffix=""):
        """Return the live processes in the server's process group whose command line ends with `command_suffix`."""
        output = subprocess.check_output(["ps", "-Aww", "-o", "pgid=,pid=,stat=,args="], text=True, errors="replace")
        rows = (line.split()[:3] for line in output.splitlines() if line.rstrip().endswith(command_suffix))
        return [int(pid) for group_id, pid, state in rows if int(group_id) == self.server.pid and state[0] != "Z"]

    def build_command(self, *arguments):
        return [sys.executable, str(MANAGE_SCRIPT), *map(str, arguments)]

    def _get_registered_worker_ids(self):
        """Return the process IDs, as strings, of the workers that have recorded a heartbeat."""
        return {name.split("@")[0] for (name,) in self.query("select name from jobs_worker")}

    def _capture_password(self, output):
        if match := re.search(r"password: (\S+)  \(shown only now", output):
            self.password = match[1]
