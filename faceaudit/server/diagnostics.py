"""The checks that `faceaudit doctor` runs. Each returns a status line or raises `DiagnosticError`."""

import secrets
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import httpx
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import Error, connection
from django.urls import reverse

from faceaudit.backups.restore_journal import (
    INCOMPLETE_RESTORE_PROBLEM,
    INCOMPLETE_RESTORE_REMEDY,
    is_restore_incomplete,
)
from faceaudit.celery import app
from faceaudit.jobs.models import SCHEDULER, Worker, get_queue_names
from faceaudit.lib.error_messages import get_first_line
from faceaudit.lib.storage import get_storage_location, write_bytes
from faceaudit.lib.text import format_count
from faceaudit.selectors import count_unapplied_migrations, get_installation_id
from faceaudit.server.host import list_visible_gpus

MIN_FREE_BYTES = 2 * 10**9
DATABASE_REMEDY = "Fix the database first."


class DiagnosticError(Exception):
    """A failed check. The message states the problem, and `remedy` how to fix it."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem)
        self.remedy = remedy


def get_checks() -> dict[str, Callable[[], str]]:
    """Return every check by its display name, in the order in which to run them."""
    return {
        "Database": check_database,
        "Broker": check_broker,
        "Scheduler": partial(check_component, SCHEDULER),
        **{f"Worker: {queue}": partial(check_component, queue) for queue in get_queue_names()},
        "GPU": check_gpu,
        "Disk": check_disk_space,
        "Files": check_file_storage,
        "Public URL": check_public_url,
    }


def check_database() -> str:
    if connection.vendor == "sqlite":
        remedy = "Check the disk, or `faceaudit restore` a backup into a new FACEAUDIT_HOME."
    else:
        remedy = "Start PostgreSQL, and check the host, user and password in DATABASE_URL."
    with _convert_errors(remedy, Error):
        if is_restore_incomplete():
            raise DiagnosticError(INCOMPLETE_RESTORE_PROBLEM, INCOMPLETE_RESTORE_REMEDY)
        unapplied_count = count_unapplied_migrations()
    if unapplied_count:
        raise DiagnosticError(
            format_count(unapplied_count, "unapplied migration"), "Run `faceaudit serve`, which applies them."
        )
    version = ".".join(map(str, connection.get_database_version()))
    return f"{connection.display_name} {version}, {connection.settings_dict['NAME']}"


def check_broker() -> str:
    if settings.CELERY_BROKER_URL.startswith("redis"):
        remedy = "Start Redis, and check REDIS_URL."
    else:
        remedy = "Stop `serve`, and delete broker.sqlite3 from FACEAUDIT_HOME."
    with _convert_errors(f"{remedy} Meanwhile, raters can work and jobs wait."), app.connection_for_write() as broker:
        broker.default_channel.queue_declare("default")
        return broker.as_uri()


def check_component(component: str, *, on_this_host: bool = False) -> str:
    """Check that `component`, a queue's name or `SCHEDULER`, has a recent heartbeat."""
    with _convert_errors(DATABASE_REMEDY, Error):
        hostnames = [worker.name.partition("@")[2] for worker in Worker.filter_alive(component)]
    if not hostnames or (on_this_host and socket.gethostname() not in hostnames):
        raise DiagnosticError(
            "not running", f"Run `faceaudit serve`, or `faceaudit serve --only {component}` to start only this."
        )
    return f"{len(hostnames)} on {', '.join(sorted(set(hostnames)))}"


def check_gpu() -> str:
    gpu_ids = list_visible_gpus()
    if not gpu_ids:
        return "nvidia-smi lists no GPU, so this host scores on its CPU"
    import torch

    from faceaudit.lib.devices import select_device

    device = select_device()
    if device.name != "cuda":
        if torch.version.cuda:
            remedy = "Update NVIDIA's driver, or install a build of PyTorch that supports this GPU: see pytorch.org."
        else:
            remedy = "Install a CUDA build of PyTorch: see pytorch.org."
        default_problem = f"PyTorch {torch.__version__} cannot use this machine's {format_count(len(gpu_ids), 'GPU')}"
        raise DiagnosticError(device.warning or default_problem, f"{remedy} Until then, scoring runs on the CPU.")
    return ", ".join(torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count()))


def check_disk_space() -> str:
    free_bytes = shutil.disk_usage(settings.FACEAUDIT_HOME).free
    status = f"{free_bytes / 10**9:,.1f} GB free for {settings.FACEAUDIT_HOME}"
    if free_bytes < MIN_FREE_BYTES:
        raise DiagnosticError(f"only {status}", "Free some space, or move FACEAUDIT_HOME to a larger disk.")
    return status


def check_file_storage() -> str:
    location = get_storage_location()
    if location.startswith("s3:"):
        remedy = "Check FACEAUDIT_S3_BUCKET and the AWS_ variables."
    else:
        remedy = f"Give this user permission to write to {location}."
    test_file_name = f"doctor-{secrets.token_hex(8)}"
    with _convert_errors(remedy):
        write_bytes(test_file_name, b"test")
        default_storage.delete(test_file_name)
    return f"{location} is writable"


def check_public_url() -> str:
    """Check that FACEAUDIT_PUBLIC_URL, if it is set, reaches this installation's health check over HTTPS."""
    url = settings.PUBLIC_URL
    if not url:
        return "not set. Raters on other machines need FACEAUDIT_PUBLIC_URL"
    with _convert_errors(DATABASE_REMEDY):
        expected_body = {"installation": get_installation_id()}
    with _convert_errors(f"Check that {url} resolves to this server, that its proxy is running, and the firewall."):
        response = httpx.get(url + reverse("health"), timeout=10)
    try:
        body = response.json()
    except ValueError:
        body = None
    if body != expected_body:
        raise DiagnosticError(
            f"{url} responds with status {response.status_code}, but not from this installation",
            "Point the proxy at this installation's web server, and check that the web server is running.",
        )
    if not url.startswith("https://"):
        raise DiagnosticError(f"{url} is not encrypted", "Add an HTTPS proxy, and set FACEAUDIT_PUBLIC_URL to its URL.")
    return f"{url} reaches this installation"


@contextmanager
def _convert_errors(remedy: str, error_type: type[Exception] = Exception) -> Iterator[None]:
    """Re-raise an `error_type` from the block as a `DiagnosticError` with `remedy`."""
    try:
        yield
    except error_type as error:
        raise DiagnosticError(get_first_line(error), remedy) from error
