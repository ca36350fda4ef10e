"""The Compose files, tested without a Docker engine: each service's command runs as a local process."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml

from tests.settings import postgres
from tests.support.installation import Installation, wait_until
from tests.support.researcher_client import ResearcherClient
from tests.support.servers import RedisServer, ServerProcess, find_executable, find_free_port

pytestmark = pytest.mark.servers

DOCKER_DIRECTORY = Path(__file__).parents[3] / "docker"
REQUIRED_VARIABLES = {
    "FACEAUDIT_DOMAIN": "faces.example",
    "POSTGRES_PASSWORD": "for-postgres",
    "REDIS_PASSWORD": "for-redis",
}
APP_SERVICES = ["web", "scheduler", "worker-default", "worker-scoring", "worker-analysis"]


@pytest.fixture
def load_services(tmp_path):
    """A function that returns the `services` of `docker compose config`, given override files and .env variables."""
    directory = shutil.copytree(DOCKER_DIRECTORY, tmp_path / "docker", ignore=shutil.ignore_patterns(".env"))
    has_plugin = shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    command = ["docker", "compose"] if has_plugin else [find_executable("docker-compose")]

    def run_compose_config(*override_files, **variables):
        (directory / ".env").write_text(
            "".join(f"{name}={value}\n" for name, value in (REQUIRED_VARIABLES | variables).items())
        )
        files = [f"--file={name}" for name in ("compose.yaml", *override_files)]
        result = subprocess.run([*command, *files, "config"], cwd=directory, capture_output=True, text=True)
        if result.returncode:
            raise ValueError(result.stderr)
        return yaml.safe_load(result.stdout)["services"]

    return run_compose_config


@pytest.mark.parametrize("name", REQUIRED_VARIABLES)
def test_compose_config_without_required_variable_fails(load_services, name):
    with pytest.raises(ValueError, match=r"set it in docker/\.env"):
        load_services(**{name: ""})


def test_compose_config_has_health_check_per_service_and_exposes_only_proxy(load_services):
    services = load_services()
    assert services.keys() == {*APP_SERVICES, "postgres", "redis", "proxy"}
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]


def test_compose_overrides_add_gpu_and_private_ports(load_services):
    services = load_services("compose.gpu.yaml", "compose.remote.yaml", PRIVATE_ADDRESS="127.0.0.2")
    assert [name for name in APP_SERVICES if "args" in services[name]["build"]] == ["worker-scoring"]
    assert services["worker-scoring"]["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"
    assert all("127.0.0.2" in str(services[name]["ports"]) for name in ("postgres", "redis"))


class ComposeRedisServer(RedisServer):
    def __init__(self, service):
        super().__init__()
        self.arguments = service["command"][1:]

    def build_command(self):
        return [*super().build_command(), *self.arguments]


class CaddyServer(ServerProcess):
    """Caddy with docker/Caddyfile. For localhost it uses its internal CA instead of Let's Encrypt."""

    def __init__(self, web_port):
        super().__init__()
        self.domain = f"localhost:{self.port}"
        self.ca_certificate_path = self.directory / "data/pki/authorities/local/root.crt"
        adapt_command = [find_executable("caddy"), "adapt", "--config", DOCKER_DIRECTORY / "Caddyfile"]
        text = subprocess.check_output(adapt_command, env=os.environ | {"FACEAUDIT_DOMAIN": self.domain}, text=True)
        config = json.loads(text.replace('"web:8000"', f'"127.0.0.1:{web_port}"'))
        # Restrict Caddy to one loopback port and its temporary directory.
        config["admin"] = {"disabled": True, "config": {"persist": False}}
        config["storage"] = {"module": "file_system", "root": str(self.directory / "data")}
        config["apps"]["pki"] = {"certificate_authorities": {"local": {"install_trust": False}}}
        server = config["apps"]["http"]["servers"]["srv0"]
        server.update(listen=[f"127.0.0.1:{self.port}"], automatic_https={"disable_redirects": True})
        self.log_path = self.directory / "caddy.log"
        default_log = config.setdefault("logging", {"logs": {"default": {}}})["logs"]["default"]
        default_log["writer"] = {"output": "file", "filename": str(self.log_path)}
        (self.directory / "caddy.json").write_text(json.dumps(config))

    def build_command(self):
        return [find_executable("caddy"), "run", "--config", "caddy.json"]

    def create_ssl_context(self):
        return ssl.create_default_context(cafile=self.ca_certificate_path)

    def is_ready(self):
        with suppress(OSError, httpx.TransportError):
            return httpx.get(f"https://{self.domain}/", verify=self.create_ssl_context(), trust_env=False)


def test_caddy_with_web_server_down_logs_error_without_rater_address_or_id():
    with socket.socket() as unavailable_server:
        unavailable_server.bind(("127.0.0.1", 0))
        with CaddyServer(unavailable_server.getsockname()[1]) as proxy:
            url = f"https://{proxy.domain}/s/faces/?PROLIFIC_PID=rater-id"
            transport = httpx.HTTPTransport(verify=proxy.create_ssl_context(), local_address="127.0.0.9")
            with httpx.Client(transport=transport, trust_env=False) as client:
                assert client.get(url, headers={"Referer": url}).status_code == 502
            # The first error is that of the readiness check.
            wait_until(lambda: proxy.log_path.read_text().count("connection refused") >= 2)
            log = proxy.log_path.read_text()
    assert "rater-id" not in log
    assert "127.0.0.9" not in log


def test_compose_services_as_local_processes_serve_over_https(load_services, tmp_path):
    with ExitStack() as exit_stack:
        web_port = find_free_port()
        proxy = exit_stack.enter_context(CaddyServer(web_port))
        services = load_services(FACEAUDIT_DOMAIN=proxy.domain)
        broker = exit_stack.enter_context(ComposeRedisServer(services["redis"]))
        database = services["postgres"]["environment"]
        with psycopg.connect(postgres.get_url(), autocommit=True) as server:
            server.execute(f"create role {database['POSTGRES_USER']} login")
            server.execute(f"create database {database['POSTGRES_USER']} owner {database['POSTGRES_USER']}")

        def rewrite_addresses(text):
            replacements = {
                "8000": str(web_port),
                "0.0.0.0": "127.0.0.1",
                "postgres:5432": f"127.0.0.1:{postgres.port}",
                "redis:6379": f"127.0.0.1:{broker.port}",
            }
            for container_value, local_value in replacements.items():
                text = text.replace(container_value, local_value)
            return text

        def create_installation(name):
            variables = {key: rewrite_addresses(value) for key, value in services[name]["environment"].items()}
            return Installation(tmp_path / "data", **variables, SSL_CERT_FILE=str(proxy.ca_certificate_path))

        def is_healthy(name):
            _, executable, *arguments = map(rewrite_addresses, services[name]["healthcheck"]["test"])
            installation = create_installation(name)
            command = {"faceaudit": installation.build_command(), "python": [sys.executable]}[executable]
            result = subprocess.run([*command, *arguments], env=installation.environment, capture_output=True)
            return result.returncode == 0

        assert not is_healthy("web")
        for name in APP_SERVICES:
            executable, *arguments = map(rewrite_addresses, services[name]["command"])
            assert executable == "faceaudit"
            exit_stack.enter_context(create_installation(name)).start(*arguments)
            if name == "web":
                assert not is_healthy("scheduler")

        web = create_installation("web")
        researcher = ResearcherClient(web, f"https://{proxy.domain}", verify=proxy.create_ssl_context())
        study = researcher.wait_for_success(researcher.open_study(researcher.upload_images(3)))
        assert study["link"] == f"https://{proxy.domain}/s/{study['slug']}/"
        wait_until(lambda: web.query("select count(*) from jobs_worker") >= [(4,)])
        assert all(map(is_healthy, APP_SERVICES))
        assert f"https://{proxy.domain} reaches this installation" in web.run("doctor").stdout
