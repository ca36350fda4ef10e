import io
import re
import socket
from datetime import timedelta
from pathlib import Path

import pytest
import torch
from django.core.management import CommandError, call_command
from django.utils import timezone

from faceaudit.jobs.models import Worker
from faceaudit.lib import devices
from faceaudit.server import diagnostics
from faceaudit.server.supervisor import Supervisor
from tests.support.installation import Installation, wait_until
from tests.support.servers import find_free_port, serve_files


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """Put a fake `nvidia-smi` that lists two GPUs on the PATH."""
    executable = tmp_path / "bin" / "nvidia-smi"
    executable.parent.mkdir()
    executable.write_text("#!/bin/sh\necho GPU-aaaa\necho GPU-bbbb\n")
    executable.chmod(0o755)
    monkeypatch.setenv("PATH", str(executable.parent), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def get_failures(*options):
    """Run `doctor`, and return the problem and remedy of each failed check by its name."""
    output = io.StringIO()
    with pytest.raises(CommandError, match="failed"):
        call_command("doctor", *options, stdout=output)
    return dict(re.findall(r"FAIL  (.+?)  +(.+\n.+)", output.getvalue()))


def test_doctor_with_stopped_components_reports_each(db):
    Worker.record_heartbeat("1@elsewhere", "default")
    Worker.objects.create(name="2@elsewhere", queue="scoring", heartbeat=timezone.now() - timedelta(minutes=5))
    failures = get_failures()
    assert failures.keys() - {"GPU", "Disk"} == {"Scheduler", "Worker: analysis", "Worker: scoring"}
    assert "faceaudit serve --only scoring" in failures["Worker: scoring"]
    assert list(get_failures("--only", "default")) == ["default"]
    Worker.record_heartbeat(f"3@{socket.gethostname()}", "default")
    call_command("doctor", "--only", "default")


def test_doctor_with_low_disk_space_and_unwritable_storage_reports_both(db, monkeypatch, settings):
    monkeypatch.setattr(diagnostics, "MIN_FREE_BYTES", 10**18)
    settings.MEDIA_ROOT.write_text("A file where the directory should be.")
    failures = get_failures()
    assert "Free some space" in failures["Disk"]
    assert f"write to {settings.MEDIA_ROOT}" in failures["Files"]


def test_gpu_check_with_unsupported_gpu_reports_pytorch_explanation(db, two_gpus, monkeypatch):
    monkeypatch.setattr(devices, "select_device", lambda: devices.DeviceSelection("cpu", "No kernels for Tesla V100"))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    assert re.search(r"Tesla V100\s+Update NVIDIA's driver.*runs on the CPU", get_failures()["GPU"])


def test_gpu_check_with_cpu_build_of_pytorch_recommends_cuda_build(db, two_gpus, monkeypatch):
    monkeypatch.setattr(devices, "select_device", lambda: devices.DeviceSelection("cpu", ""))
    monkeypatch.setattr(torch.version, "cuda", None)
    assert re.search(r"2 GPUs\s+Install a CUDA build", get_failures()["GPU"])


@pytest.mark.parametrize(
    ("responder", "expected_problem"),
    [("self", "is not encrypted"), ("other", "but not from this installation"), (None, "refused")],
)
def test_public_url_check_unless_this_installation_responds_over_https_fails(
    db, client, settings, responder, expected_problem
):
    body = client.get("/health/").content if responder == "self" else b'{"installation": "another"}'
    with serve_files({"/health/": body}) as server:
        settings.PUBLIC_URL = f"http://127.0.0.1:{find_free_port()}" if responder is None else server.url
        assert expected_problem in get_failures()["Public URL"]


@pytest.mark.sqlite
def test_doctor_with_database_down_runs_every_check_and_hides_password(tmp_path):
    installation = Installation(tmp_path, DATABASE_URL=f"postgres://lab:hunter2@127.0.0.1:{find_free_port()}/lab")
    result = installation.run("doctor", check=False)
    assert re.search(r"FAIL +Database .*refused\n +Start PostgreSQL", result.stdout)
    assert "Public URL" in result.stdout
    assert "hunter2" not in result.stdout
    assert re.fullmatch(r"CommandError: The database failed: .*\n", installation.run("token", check=False).stderr)


@pytest.mark.parametrize(
    ("visible_devices", "expected_gpus"), [(None, ["GPU-aaaa", "GPU-bbbb"]), ("1", ["1"]), ("", [""])]
)
def test_supervisor_with_cuda_visible_devices_creates_worker_per_visible_gpu(
    two_gpus, monkeypatch, visible_devices, expected_gpus
):
    if visible_devices is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    assert [spec.gpu for spec in Supervisor("", 0, ["scoring", "analysis"]).child_specs] == ["", *expected_gpus]


@pytest.mark.servers
def test_serve_with_two_gpus_starts_workers_that_each_see_one(two_gpus, installation):
    # A new instance, whose environment has the fake `nvidia-smi` on its PATH.
    with Installation(installation.home, **installation.environment_overrides) as gpu_host:
        gpu_host.serve("scoring")
        wait_until(lambda: gpu_host.query("select queue from jobs_worker") == [("scoring",)] * 2)
        environments = [Path(f"/proc/{pid}/environ").read_text() for pid in gpu_host.list_process_ids("worker scoring")]
    gpu_ids = [re.search("CUDA_VISIBLE_DEVICES=([^\0]*)", environment)[1] for environment in environments]
    assert sorted(gpu_ids) == ["GPU-aaaa", "GPU-bbbb"]
