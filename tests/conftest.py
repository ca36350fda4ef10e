"""Markers, test selection, and the fixtures that several packages of tests use."""

import functools
import gc
import json
import os
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.db import connection
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from matplotlib.figure import Figure
from playwright.sync_api import expect, sync_playwright

from faceaudit.images.processing import face_detection
from faceaudit.images.services.landmark_model import SYSTEM_MODEL_PATH
from faceaudit.jobs import runner
from faceaudit.lib import forking
from faceaudit.projects.models import Project, Role
from tests.settings import postgres, redis
from tests.support.browser import CHROMIUM_PATH
from tests.support.fake_hub import FakeHub
from tests.support.helpers import SHARED_DATA_DIRECTORY, import_seeded_images, run_command
from tests.support.installation import Installation

hypothesis_settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("quick")

MARKERS = {
    "servers": "runs only in `make test-servers`, on PostgreSQL and Redis",
    "sqlite": "never runs on PostgreSQL",
    "both_databases": "runs in `make test-servers` too, although DATABASE_TEST_PATHS omits it or it is slow",
    "long_running": "its file is scheduled first, as are files with browser tests",
    "first_use": "its installation starts with no home directory on SQLite",
    "print_quality": "saves a report's figures at full resolution, and as PDF",
}
DATABASE_FIXTURES = {"db", "transactional_db", "installation"}
# These build a report or a model, which takes seconds and does not depend on the database.
SLOW_FIXTURES = {"run_audit_command", "run_score"}
# Globs, relative to this directory, of the files whose subject is queries, constraints, locks or migrations.
DATABASE_TEST_PATHS = [
    "annotation/services/test_assignment.py",
    "annotation/services/test_designs.py",
    "annotation/services/test_early_stopping.py",
    "annotation/services/test_imports.py",
    "annotation/services/test_slots.py",
    "faceaudit/images/services/test_staging.py",
    "workflow/services/*",
    "**/selectors/*",
    "**/test_migrations.py",
    "analysis/test_audit_table.py",
    "analysis/test_snapshot.py",
    "annotation/prolific/test_payments.py",
    "annotation/prolific/test_sync.py",
    "annotation/prolific/test_webhooks.py",
    "annotation/prolific/test_withdrawal.py",
    "annotation/rater/*",
    "e2e/deployment/test_database_compatibility.py",
    "e2e/deployment/test_doctor.py",
    "faceaudit/backups/*",
    "faceaudit/test_idempotency.py",
    "faceaudit/test_jobs.py",
    "faceaudit/test_request_errors.py",
    "scoring/test_sharding.py",
    "workflow/api/*",
    "workflow/test_orchestration.py",
    "workflow/views/test_deletion.py",
]


def pytest_addoption(parser):
    parser.addoption(
        "--database-subset",
        action="store_true",
        help="with TEST_ON_SERVERS, run only the tests whose subject is the database or the broker",
    )


def pytest_configure(config):
    # With torch and matplotlib loaded, collections at the default threshold take a tenth of the run.
    gc.set_threshold(100_000)
    for name, description in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {description}")


def get_marker_names(item):
    return {marker.name for marker in item.iter_markers()}


def should_run_on_servers(item):
    """Return whether `item` uses the database and, with --database-subset, is quick and in `DATABASE_TEST_PATHS`."""
    markers, fixtures = get_marker_names(item), set(item.fixturenames)
    if markers & {"hub", "sqlite"}:
        return False
    if markers & {"servers", "both_databases"}:
        return True
    uses_database = "django_db" in markers or bool(fixtures & DATABASE_FIXTURES)
    if not item.config.getoption("database_subset"):
        return uses_database
    path = item.path.relative_to(Path(__file__).parent)
    is_slow = "browser" in markers or {"landmarks", "shared"} <= markers or bool(fixtures & SLOW_FIXTURES)
    return uses_database and not is_slow and any(map(path.full_match, DATABASE_TEST_PATHS))


def should_run_on_sqlite(item):
    return "servers" not in get_marker_names(item)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    should_run = should_run_on_servers if postgres else should_run_on_sqlite
    config.hook.pytest_deselected(items=[item for item in items if not should_run(item)])
    # Long files start first, so that the run does not end with one busy worker and one idle.
    long_running_paths = {item.path for item in items if get_marker_names(item) & {"long_running", "browser"}}
    items[:] = sorted(filter(should_run, items), key=lambda item: item.path not in long_running_paths)


def pytest_report_header():
    return "database: PostgreSQL, with Redis" if postgres else "database: SQLite"


def skip_unless(condition, reason):
    """Skip the test unless `condition` is true. In CI, which installs every dependency, fail it instead."""
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared"):
        skip_unless(SHARED_DATA_DIRECTORY.is_dir(), "the external data sets in ../shared are missing")
    if item.get_closest_marker("landmarks"):
        skip_unless(SYSTEM_MODEL_PATH.exists(), "dlib's landmark model is not installed (Debian: libdlib-data)")
    if item.get_closest_marker("browser"):
        skip_unless(CHROMIUM_PATH, "Chromium is not on the PATH")


@pytest.fixture(autouse=True)
def isolate_media_root(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "stored"


@pytest.fixture(autouse=True)
def disable_heartbeats(monkeypatch):
    """The heartbeat thread would block on the test's open transaction."""
    monkeypatch.setattr(runner, "HEARTBEAT_INTERVAL", timedelta(hours=1))


@pytest.fixture(autouse=True)
def render_draft_figures(request, monkeypatch):
    """Draw figures at 50 dpi, with no layout pass and no PDF: most of a report's time. Subprocesses are unaffected."""
    original_savefig = Figure.savefig

    def save_draft(figure, file, format, **options):
        if format == "png":
            # With "none", Matplotlib keeps a placeholder engine, and draws the figure an extra time for it.
            figure.set_layout_engine(None)
            original_savefig(figure, file, format=format, dpi=50)

    if not request.node.get_closest_marker("print_quality"):
        monkeypatch.setattr(Figure, "savefig", save_draft)
        # Forking a test process, with its gigabytes of libraries, costs more than a draft does.
        monkeypatch.setattr(forking, "CPU_COUNT", 1)


@pytest.fixture(scope="session", autouse=True)
def share_face_detector():
    """Load the installed landmark model once per process. Each job would otherwise spend 0.7 s on it."""
    detector_class = face_detection.FaceDetector
    get_shared_detector = functools.cache(detector_class)

    def get_detector(path):
        return get_shared_detector(path) if path == SYSTEM_MODEL_PATH else detector_class(path)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(face_detection, "FaceDetector", get_detector)
        yield


@pytest.fixture(autouse=True)
def reset_primary_key_sequences(request):
    """Start IDs from 1. Sequences keep their values after a test that commits and, on PostgreSQL, after any test."""
    if "db" not in request.fixturenames:
        return
    request.getfixturevalue("db")
    with connection.cursor() as cursor:
        if postgres:
            # The tables that `migrate` fills keep their rows, so their sequences must not be reset.
            cursor.execute(
                "select setval(oid, 1, false) from pg_class "
                "where relkind = 'S' and relname !~ '^(django_(content_type|migrations)|auth_permission)_'"
            )
        else:
            cursor.execute("update sqlite_sequence set seq = 0")


@pytest.fixture
def project(db):
    return Project.get_or_create_by_name("test")


@pytest.fixture
def image_set(project, tmp_path):
    """Six seeded images, 0.png to 5.png, imported from tmp_path/faces."""
    return import_seeded_images(project, tmp_path / "faces", [f"{index}.png" for index in range(6)])


@pytest.fixture
def owner_client(client, project):
    """A client signed in as "member", who owns `project` and is not a superuser."""
    user = User.objects.create_user("member", is_staff=True)
    project.memberships.create(user=user, role=Role.OWNER)
    client.force_login(user)
    return client


@pytest.fixture
def populated_project(project, tmp_path):
    """`project` with a row of each main model. Each has the primary key 1, and "secret" in its name."""
    from tests.support.projects import populate_project

    populate_project(project, tmp_path / "secret")
    return project


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_audit_command(db, tmp_path, output_directory):
    """Return a function that runs `audit` and returns its summary.json. Its `table` is a data frame for --table."""

    def run_audit_command(*options, table=None):
        if table is not None:
            table.to_csv(tmp_path / "table.csv")
            options = ("--table", tmp_path / "table.csv", *options)
        run_command("audit", *options, "--out", output_directory)
        return json.loads((output_directory / "summary.json").read_text())

    return run_audit_command


@pytest.fixture(scope="session")
def migrated_sqlite_home(tmp_path_factory):
    """A home directory with an empty, migrated database. Copying that saves each installation seconds."""
    home = tmp_path_factory.mktemp("migrated")
    Installation(home).run("migrate", "--skip-checks")
    return home


@pytest.fixture
def installation(tmp_path, request):
    """An installation in its own home directory, on the same kind of database and broker as the test run."""
    environment_overrides = {}
    if postgres:
        redis.create_client().flushdb()
        environment_overrides = {"DATABASE_URL": postgres.create_database(), "REDIS_URL": redis.get_url()}
    elif not request.node.get_closest_marker("first_use"):
        (tmp_path / "home").mkdir(mode=0o700)
        for path in request.getfixturevalue("migrated_sqlite_home").glob("faceaudit.sqlite3*"):
            shutil.copy(path, tmp_path / "home")
    if request.node.get_closest_marker("browser"):
        # One web process is enough for one browser.
        environment_overrides["PYTHON_CPU_COUNT"] = "1"
    with Installation(tmp_path / "home", **environment_overrides) as installation:
        yield installation


@pytest.fixture
def axe_script():
    path = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
    skip_unless(path.exists(), "axe-core is not installed: npm install --no-save --prefix .venv axe-core")
    return path.read_text()


@pytest.fixture(scope="module")
def browser():
    """Module scope: while Playwright's event loop runs, Django refuses to use the database."""
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=flags)


@pytest.fixture(scope="session")
def get_tiny_model(tmp_path_factory):
    """Return a function from a kind of model to its directory, which tests must not change."""
    from tests.support.tiny_models import save_tiny_model

    return functools.cache(lambda kind: save_tiny_model(kind, tmp_path_factory.mktemp("models") / f"tiny-{kind}"))


@pytest.fixture
def fake_hub(monkeypatch, tmp_path):
    from huggingface_hub import constants

    hub = FakeHub()
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield hub
    hub.stop()
