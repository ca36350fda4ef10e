"""Starts, restarts and stops the web server and the workers, and runs the scheduler, for `faceaudit serve`."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple, Self

import httpx
from django.conf import settings
from django.db import Error

from faceaudit.exceptions import InputError
from faceaudit.jobs.models import (
    SCHEDULER,
    Worker,
    compute_secret_key_digest,
    get_background_components,
    get_queue_names,
)
from faceaudit.jobs.scheduler import Scheduler
from faceaudit.jobs.services import declare_queues
from faceaudit.lib.secret_key import SECRET_KEY_FILE_NAME
from faceaudit.server.broker import delete_delivered_messages
from faceaudit.server.host import GPU_QUEUE, get_process_name, list_visible_gpus

logger = logging.getLogger(__name__)

MONITOR_INTERVAL_SECONDS = 5
START_TIMEOUT_SECONDS = 60
STOP_TIMEOUT_SECONDS = 10


class ChildSpec(NamedTuple):
    # A module of `faceaudit.server`, followed by its arguments.
    command: tuple[str, ...]
    # The child's CUDA_VISIBLE_DEVICES. If empty, the variable is inherited.
    gpu: str = ""


def find_free_address(host: str, port: int) -> tuple[str, int]:
    """Return the IP address and port that binding `host` and `port` gives, or raise `InputError` if that fails.

    Granian binds with SO_REUSEPORT, so without this check a second `serve` would silently share the port.
    """
    requested_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        family, *_, address = socket.getaddrinfo(host, port, requested_family)[0]
        with socket.create_server((str(address[0]), port), family=family) as test_socket:
            return test_socket.getsockname()[:2]
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None


def check_secret_key() -> None:
    """Raise `InputError` if a running process on this database has a different SECRET_KEY.

    Every host must verify the others' signatures and keyed digests, such as those of withdrawn raters' IDs.
    """
    workers = Worker.filter_alive(*get_background_components())
    mismatched_worker = workers.exclude(key_digest__in=[compute_secret_key_digest(), ""]).first()
    if mismatched_worker:
        raise InputError(
            f"{mismatched_worker} uses this database with another secret key. "
            f"Copy {SECRET_KEY_FILE_NAME} from the server's FACEAUDIT_HOME to {settings.FACEAUDIT_HOME}."
        )


class Supervisor:
    """A context manager that starts the child processes on entry and stops them on exit.

    `components` may contain "web", `SCHEDULER` and queue names. If it is empty, all of them run.
    """

    def __init__(self, host: str, port: int, components: Collection[str] = ()) -> None:
        components = components or ["web", *get_background_components()]
        self.environment = {**os.environ, "C_FORCE_ROOT": "1", "PYTHONWARNINGS": "ignore"}
        self.scheduler = Scheduler(get_process_name()) if SCHEDULER in components else None
        # The web server's base URL. Empty if the web server is not among `components`.
        self.url = ""
        self.child_specs: list[ChildSpec] = []
        if "web" in components:
            self.child_specs.append(self._configure_web_server(host, port))
        for queue in get_queue_names():
            if queue in components:
                self.child_specs += _build_worker_specs(queue)
        self.processes: dict[ChildSpec, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        check_secret_key()
        declare_queues()
        # SIGINT needs the handler too, because a shell starts background jobs with SIGINT ignored.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, signal.default_int_handler)
        try:
            for spec in self.child_specs:
                self._start_child(spec)
            if self.url:
                self._wait_for_web_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception_info: object) -> None:
        for process in self.processes.values():
            process.terminate()
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        for process in self.processes.values():
            try:
                process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                # The worker is in an uninterruptible step. Its job is requeued after the heartbeat timeout.
                process.kill()
                process.wait()
        with suppress(Error):
            Worker.objects.filter(name=get_process_name()).delete()

    def monitor_children(self, until: Callable[[], bool] = lambda: False) -> None:
        """Periodically restart exited children, prune the broker and run the scheduler, until `until` returns True."""
        last_run_time = 0.0
        while not until():
            if time.monotonic() - last_run_time > MONITOR_INTERVAL_SECONDS:
                last_run_time = time.monotonic()
                self._restart_exited_children()
                delete_delivered_messages()
                if self.scheduler:
                    self.scheduler.run_periodic_tasks()
            time.sleep(0.25)

    def serve_until_stopped(self) -> None:
        """Monitor the children until SIGINT or SIGTERM arrives."""
        try:
            self.monitor_children()
        except KeyboardInterrupt:
            print(
                f"Stopping within {STOP_TIMEOUT_SECONDS} seconds. Unfinished jobs resume at the next start.",
                file=sys.stderr,
            )

    def _configure_web_server(self, host: str, port: int) -> ChildSpec:
        """Set `url` and the children's allowed hosts, and return the web server's specification."""
        host, port = find_free_address(host, port)
        self.url = f"http://{_format_url_host(host)}:{port}"
        if host not in settings.ALLOWED_HOSTS and not settings.PUBLIC_URL:
            # The Host header that other devices will send is unknown.
            self.environment.setdefault("FACEAUDIT_ALLOWED_HOSTS", "*")
        return ChildSpec(("web", host, str(port)))

    def _start_child(self, spec: ChildSpec) -> None:
        module, *arguments = spec.command
        environment = dict(self.environment)
        if spec.gpu:
            environment["CUDA_VISIBLE_DEVICES"] = spec.gpu
        # -P: a `scoring.py` or `analysis/` in the working directory must not shadow this project's packages.
        self.processes[spec] = subprocess.Popen(
            [sys.executable, "-P", "-m", f"faceaudit.server.{module}", *arguments],
            # See `exit_with_parent`.
            stdin=subprocess.PIPE,
            # Logs go to standard error. Standard output has only Celery's status messages.
            stdout=subprocess.DEVNULL,
            env=environment,
        )

    def _restart_exited_children(self) -> None:
        for spec, process in self.processes.items():
            if process.poll() is not None:
                logger.warning("%s exited with code %s. Restarting it.", " ".join(spec.command), process.returncode)
                self._start_child(spec)

    def _wait_for_web_server(self) -> None:
        web_process = self.processes[self.child_specs[0]]
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while time.monotonic() < deadline and web_process.poll() is None:
            try:
                httpx.get(f"{self.url}/admin/login/", trust_env=False, verify=False)
                return
            except httpx.TransportError:
                time.sleep(0.1)
        raise InputError("The web server did not start. See its error message above.")


def _build_worker_specs(queue: str) -> list[ChildSpec]:
    """Return a worker per visible GPU for `GPU_QUEUE`, and otherwise one worker."""
    command = ("worker", queue)
    gpu_ids = list_visible_gpus() if queue == GPU_QUEUE else []
    if not gpu_ids:
        return [ChildSpec(command)]
    return [ChildSpec(command, gpu_id) for gpu_id in gpu_ids]


def _format_url_host(bind_address: str) -> str:
    address = ip_address(bind_address)
    if address.is_unspecified:
        return "localhost"
    return f"[{bind_address}]" if address.version == 6 else bind_address
