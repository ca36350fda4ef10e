"""Schemathesis generates valid and invalid requests from the OpenAPI schema. None may cause a 500 or a traceback.

Requests go through WSGI in this process, and each is rolled back. Their jobs never run.
"""

import logging
import random
import socket
import traceback
from collections import Counter

import pytest
import schemathesis
from django.contrib.auth.models import User
from django.core import signals
from django.db import close_old_connections, connections, transaction
from schemathesis.engine import events, from_schema
from schemathesis.transport.serialization import Binary
from werkzeug.test import run_wsgi_app

from annotation.prolific.services.drafts import propose_draft
from annotation.prolific.services.recruitment import propose_publish, propose_stop
from annotation.prolific.services.sync import sync_study
from faceaudit import wsgi
from faceaudit.images.services.uploads import create_upload
from faceaudit.projects.services import set_recruitment_access
from tests.annotation.prolific.conftest import prolific  # noqa: F401
from tests.support.fake_prolific_server import PROJECT_ID
from tests.support.fuzzing import FUZZ_SCALE, FUZZ_SEED
from tests.support.helpers import encode_image, make_seeded_image
from tests.support.projects import populate_project
from tests.support.prolific import complete_submission, confirm_and_run, get_member, make_draft_parameters
from tests.support.raters import make_study
from tests.support.stub_pipeline import STUB_MODEL, install_stub_pipeline
from workflow.api.views import images as image_views
from workflow.services.api_tokens import create_api_token

EXAMPLES_PER_OPERATION = 2 * FUZZ_SCALE
# Random values seldom pass the lookups and parsers in front of a service, so most requests start from valid ones.
VALID_ID_PROBABILITY = 0.9
VALID_BODY_PROBABILITY = 0.7
ROW_COUNTS = {"studies": 3, "prolific": 3, "orders": 3, "raters": 4, "imports": 2, "images": 2, "jobs": 4, "users": 2}
IMAGE_FILE = Binary(encode_image(make_seeded_image(9)))
STUDY_FIELDS = {"slug": "new", "consent": "Yes?", "images_per_rater": 2}
PLAN = {"project": PROJECT_ID, "description": "Rate.", "places": 3, "minutes": 5, "reward": 75}
VALID_BODIES = {
    "imports/": [{"project": 1, "files": [IMAGE_FILE]}, {"project": 1, "folder": "faces"}],
    "imports/{id}/files/": [{"files": [IMAGE_FILE]}],
    "images/{id}/crop/": [{"framing": "centre", "crop": "0,0,32"}],
    "images/{id}/file/": [{"file": IMAGE_FILE, "cascade": True}],
    "tables/": [{"image_set": 1, "file": Binary(b"image,race,score\nsecret1,white,1\nsecret2,black,2")}],
    "tables/from-file-names/": [{"image_set": 1, "pattern": "secret{person}"}],
    "tables/from-folders/": [{"image_set": 1, "pattern": "race"}],
    "studies/": [{"image_set": 1, **STUDY_FIELDS}],
    "studies/{id}/demographics/": [{"file": Binary(b"Participant id,Age\nsecret-id0,25")}],
    "ratings/": [{"image_set": 1, "file": Binary(b"rater,image,race\na,secret1,white")}],
    "ratings/{id}/review/": [{"image": 1, "reason": "Blurred"}],
    "ratings/{id}/withdraw/": [{"identifier": "secret-id0"}],
    "orders/": [
        {"study": 2, "order": "draft", "plan": PLAN},
        *({"study": 3, "order": kind} for kind in ("recruit", "approve", "stop")),
    ],
    "scorings/": [{"image_set": 1, "model": name} for name in (STUB_MODEL, "untrained-64", "hf:lab/missing")],
    "reports/": [{"scoring": 1}],
    "reports/{id}/plan/": [{}],
    "reports/{id}/extremes/": [{"size": 1, **STUDY_FIELDS}],
    "projects/{id}/role/": [{"username": "member", "role": "owner"}],
    "projects/{id}/delete/": [{"slug": "test"}],
    "users/": [{"username": "new", "password": "correct horse battery"}],
}


class RollbackApplication(logging.Handler):
    """A WSGI application that rolls back each request. As a log handler, it collects the tracebacks."""

    def __init__(self):
        super().__init__()
        self.application = wsgi.application
        # Schemathesis calls from its own thread, which must see the test's uncommitted rows.
        self.connection = connections["default"]
        self.status_counts = Counter()
        self.successful_operations = set()
        self.current_case = None
        # {distinct traceback: the first request that caused it}
        self.failures = {}

    def __call__(self, environ, start_response):
        connections["default"] = self.connection
        with transaction.atomic():
            body, status, headers = run_wsgi_app(self.application, environ, buffered=True)
            self.connection.check_constraints()
            transaction.set_rollback(True)
        self.status_counts[status] += 1
        if status.startswith("5"):
            self.record_failure(status)
        elif status.startswith("4") and headers["Content-Type"] != "application/json":
            self.record_failure(f"{status} as {headers['Content-Type']}")
        elif status.startswith("2") and self.current_case:
            self.successful_operations.add(self.current_case.operation.label)
        start_response(status, headers.to_wsgi_list())
        return body

    def emit(self, record):
        if record.exc_info:
            self.record_failure("".join(traceback.format_exception(record.exc_info[1], limit=-6)))

    def record_failure(self, description):
        case = self.current_case
        request = case and (case.method, case.path, case.path_parameters, case.query, case.media_type, case.body)
        self.failures.setdefault(description, f"{request!a:.1500}")


@pytest.fixture
def application(db):
    application = RollbackApplication()
    application.connection.inc_thread_sharing()
    logging.getLogger().addHandler(application)
    # As in Django's test client: the connection must stay open for the test's transaction.
    signals.request_started.disconnect(close_old_connections)
    signals.request_finished.disconnect(close_old_connections)
    yield application
    signals.request_started.connect(close_old_connections)
    signals.request_finished.connect(close_old_connections)
    logging.getLogger().removeHandler(application)
    application.connection.dec_thread_sharing()


@pytest.fixture
def blocked_addresses(prolific, fake_hub, settings, monkeypatch):  # noqa: F811
    """Confine sockets to the fake servers, and return the list of any other addresses that were requested."""
    settings.OFFICIAL_MODELS_URL = fake_hub.url
    allowed_urls = fake_hub.url + "/", prolific.url
    original_getaddrinfo = socket.getaddrinfo
    blocked_addresses = []

    def resolve_fake_server(host, port, *arguments, **options):
        if not any(url.startswith(f"http://{host}:{port}/") for url in allowed_urls):
            blocked_addresses.append((host, port))
            raise socket.gaierror(f"{host}:{port} is not a fake server")
        return original_getaddrinfo(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_fake_server)
    return blocked_addresses


@pytest.fixture
def confine_server_paths(tmp_path, monkeypatch):
    """Map each `folder` of a request to an entry of one temporary directory."""
    root = tmp_path / "server"
    (root / "entry-faces").mkdir(parents=True)
    create_directory_import = image_views.create_directory_import

    def create_confined_import(project, path, **options):
        return create_directory_import(project, root / f"entry-{path}".replace("/", "_"), **options)

    monkeypatch.setattr(image_views, "create_directory_import", create_confined_import)


@pytest.fixture
def fuzzed_project(blocked_addresses, project, owner_client, prolific, monkeypatch, settings, tmp_path):  # noqa: F811
    """A populated project, plus an open upload, a draft study, and a Prolific study with a submission and orders."""
    install_stub_pipeline(monkeypatch, settings)
    populate_project(project, tmp_path / "secret", STUB_MODEL)
    image_set = project.image_sets.get()
    create_upload(project)
    set_recruitment_access(get_member())
    options = {"state": "draft", "images_per_rater": 2, "completion_code": ""}
    make_study(image_set, slug="draft", **options)
    study = make_study(image_set, slug="live", **options)
    confirm_and_run(propose_draft(study, make_draft_parameters(places=3)))
    confirm_and_run(propose_publish(study))
    complete_submission(prolific, study)
    sync_study(study)
    propose_stop(study)


def substitute_valid_values(case, generator):
    """Usually give `case` an ID that exists, and a valid body in which one generated field remains."""
    path = case.path.removeprefix("/api/")
    if "id" in case.path_parameters and generator.random() < VALID_ID_PROBABILITY:
        case.path_parameters = {"id": generator.randint(1, ROW_COUNTS.get(path.partition("/")[0], 1))}
    if path in VALID_BODIES and isinstance(case.body, dict) and generator.random() < VALID_BODY_PROBABILITY:
        generated_fields = generator.sample(list(case.body.items()), min(1, len(case.body)))
        case.body = generator.choice(VALID_BODIES[path]) | dict(generated_fields)
        if case.body.keys() & {"file", "files"}:
            case.media_type = "multipart/form-data"
        elif not any(isinstance(value, Binary) for _, value in generated_fields):
            case.media_type = "application/json"


@pytest.mark.usefixtures("fuzzed_project", "confine_server_paths")
def test_api_with_generated_requests_has_no_server_error(application, blocked_addresses):
    user = User.objects.create_superuser("administrator")
    headers = {"Authorization": f"Token {create_api_token(user)}"}
    config = schemathesis.Config.from_dict(
        {
            "seed": FUZZ_SEED,
            "headers": headers,
            "cache": {"enabled": False},
            # Literals from the imported modules would make the requests depend on which other tests have run.
            "analysis": {"constants": {"enabled": False}},
            "suppress-health-check": ["all"],
            "checks": {"enabled": False, "not_a_server_error": {"enabled": True}},
            "continue-on-failure": True,
            "generation": {
                "max-examples": EXAMPLES_PER_OPERATION,
                "database": "none",
                "no-shrink": True,
                "with-security-parameters": False,
            },
            # The coverage phase sends every boundary value of every field, which takes minutes.
            "phases": {"coverage": {"enabled": FUZZ_SCALE > 1}, "stateful": {"enabled": False}},
        }
    )
    schema = schemathesis.openapi.from_wsgi("/api/schema/", application, config=config, headers=headers)
    generator = random.Random(FUZZ_SEED)

    @schemathesis.hook
    def before_call(context, case, kwargs):
        substitute_valid_values(case, generator)
        application.current_case = case

    try:
        errors = [event for event in from_schema(schema).execute() if isinstance(event, events.NonFatalError)]
    finally:
        schemathesis.hooks.unregister(before_call)

    operations = {result.ok().label for result in schema.get_all_operations()}
    print(f"{application.status_counts.total():,} requests: {dict(application.status_counts)}")
    print("Operations with no successful request:", sorted(operations - application.successful_operations))
    assert not application.failures, "\n".join(f"{request}\n{text}" for text, request in application.failures.items())
    assert not errors, "\n".join(f"{error.label}: {error.info}" for error in errors)
    assert not blocked_addresses
    # Otherwise the requests stop at authentication or validation, and test little.
    assert len(application.successful_operations) > len(operations) / 2
