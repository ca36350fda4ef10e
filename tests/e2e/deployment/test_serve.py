import signal
import subprocess
import sys

import httpx
import pytest

from tests.support.installation import RATER_COMPONENTS, wait_until

# test_docker.py runs the same components on PostgreSQL and Redis.
pytestmark = pytest.mark.sqlite


def list_worker_queues(installation):
    return sorted(queue for (queue,) in installation.query("select queue from jobs_worker"))


@pytest.mark.first_use
def test_serve_on_first_use_initializes_installation_and_stops_cleanly(installation):
    url = installation.serve()
    assert len(installation.password) >= 16
    assert (installation.home / "secret_key").stat().st_mode & 0o077 == 0
    wait_until(lambda: list_worker_queues(installation) == ["analysis", "default", "scheduler", "scoring"])
    with httpx.Client(base_url=url, trust_env=False) as client:
        assert client.get("/static/rater/rater.js").status_code == 200
        assert "URLconf" not in client.get("/nowhere").text

    second_serve = installation.run("serve", "--port", installation.port, check=False)
    assert second_serve.returncode == 1
    assert "Cannot listen" in second_serve.stderr
    assert "password" not in second_serve.stdout

    installation.server.terminate()
    assert installation.server.wait(20) == 0
    assert installation.list_process_ids() == []
    assert list_worker_queues(installation) == []


def test_serve_when_supervisor_is_killed_leaves_no_child_process(installation):
    url = installation.serve(*RATER_COMPONENTS)
    installation.server.send_signal(signal.SIGKILL)
    wait_until(lambda: not installation.list_process_ids(), 30)
    with pytest.raises(httpx.ConnectError):
        httpx.get(url, trust_env=False)


def test_command_with_missing_input_file_prints_one_line_without_traceback(installation, tmp_path):
    result = installation.run("labels", tmp_path / "none.csv", "--out", tmp_path / "out.csv", check=False)
    assert result.returncode == 1
    assert result.stderr == f"CommandError: {tmp_path / 'none.csv'}: No such file or directory\n"


def test_wsgi_application_imports_no_heavy_module(installation):
    script = "import sys, faceaudit.wsgi, workflow.orchestration; print(*sys.modules)"
    environment = installation.environment | {"DJANGO_SETTINGS_MODULE": "faceaudit.settings"}
    imported_modules = set(subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split())
    assert "analysis.views.reports" in imported_modules
    # `import scipy` is allowed, because scipy imports its subpackages lazily.
    assert not imported_modules & {"torch", "transformers", "numba", "matplotlib", "sklearn", "scipy.stats"}
    assert not imported_modules & {"pymc", "pytensor", "nutpie"}
