"""Pins the names that users, scripts and stored data depend on, against the snapshots in public_contract/.

Many Python names reach the API, CSV files and the database through `asdict` and `**`, so a rename can change them.
The tests use public interfaces only. After a deliberate change, run them with UPDATE_PUBLIC_CONTRACT=1, review the
diff of the snapshots, and describe it in the changelog.
"""

import csv
import difflib
import importlib
import io
import json
import os
import re
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import BaseCommand, call_command, get_commands, load_command_class
from django.db.models import JSONField
from django.test import Client
from django.urls import get_resolver
from PIL import Image
from pyarrow import parquet

from faceaudit.celery import app as celery_app

pytestmark = pytest.mark.sqlite

SNAPSHOT_DIRECTORY = Path(__file__).parent / "public_contract"
FIRST_RELEASE_BACKUP = Path(__file__).parent / "support" / "stored" / "0.1.0.zip"
PACKAGES = ("faceaudit", "annotation", "scoring", "analysis", "workflow")
SCHEMA_PROSE_KEYS = {"description", "title", "example", "examples"}
# The keys under these are image or column names, which depend on the data.
DATA_KEYS = {"tree_roots", "examples"}
IMAGE_COUNT = 48


def assert_matches_snapshot(name, contract):
    path = SNAPSHOT_DIRECTORY / f"{name}.json"
    actual = json.dumps(contract, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
    if os.environ.get("UPDATE_PUBLIC_CONTRACT"):
        path.write_text(actual)
    diff = difflib.unified_diff(path.read_text().splitlines(), actual.splitlines(), path.name, "actual", lineterm="")
    if message := "\n".join(diff):
        pytest.fail(f"The public contract has changed:\n{message}", pytrace=False)


def list_key_paths(*documents):
    """Return the sorted path of every key in the JSON `documents`, such as "scorer.outcomes[].name"."""

    def iterate_paths(value, prefix):
        if isinstance(value, dict):
            for key, child in value.items():
                yield f"{prefix}.{key}".lstrip(".")
                if key not in DATA_KEYS:
                    yield from iterate_paths(child, f"{prefix}.{key}")
        elif isinstance(value, list):
            for child in value:
                yield from iterate_paths(child, f"{prefix}[]")

    return sorted({path for document in documents for path in iterate_paths(document, "")})


def read_csv_header(data):
    return ", ".join(next(csv.reader(io.StringIO(data.decode("utf-8-sig"))), []))


def describe_argument(action):
    """Return what the user can observe of an argparse action, other than its help text."""
    if action.nargs == 0:
        return "switch"
    parts = ["required" if action.required else "optional"]
    if action.nargs:
        parts.append(f"nargs={action.nargs}")
    if type(action).__name__ == "_AppendAction":
        parts.append("repeatable")
    if action.choices:
        parts.append(f"choices={'|'.join(sorted(map(str, action.choices)))}")
    if action.default not in (None, "", [], ()):
        parts.append(f"default={action.default}")
    return ", ".join(parts)


def test_commands_and_flags_match_snapshot():
    django_flags = set(BaseCommand().create_parser("faceaudit", "")._option_string_actions)
    contract = {}
    for name, app_name in get_commands().items():
        if app_name.split(".")[0] in PACKAGES:
            actions = load_command_class(app_name, name).create_parser("faceaudit", name)._actions
            positionals = [action for action in actions if not action.option_strings]
            contract[name] = {
                flag: describe_argument(action)
                for action in actions
                for flag in action.option_strings
                if flag not in django_flags
            }
            for position, action in enumerate(positionals, 1):
                contract[name][f"argument {position}"] = describe_argument(action)
    assert_matches_snapshot("commands", contract)


def iterate_url_paths(patterns, prefix="/"):
    """Yield every route with * for each parameter, whose name is not public."""
    for pattern in patterns:
        path = prefix + re.sub(r"\(\?P<\w+>.*?\)|<[\w:]+>", "*", str(pattern.pattern)).strip("^$")
        if hasattr(pattern, "url_patterns"):
            yield from iterate_url_paths(pattern.url_patterns, path)
        else:
            yield path


def test_url_paths_match_snapshot():
    assert_matches_snapshot("urls", sorted(set(iterate_url_paths(get_resolver().url_patterns))))


def test_job_kinds_and_task_name_match_snapshot():
    for module_name in celery_app.conf.include:
        importlib.import_module(module_name)
    contract = {
        "queue_by_kind": {kind: queue for kind, (_, queue) in settings.JOB_KINDS.items()},
        "tasks": sorted(name for name in celery_app.tasks if not name.startswith("celery.")),
    }
    assert_matches_snapshot("jobs", contract)


def describe_schema(schema):
    """Return an OpenAPI schema without properties as one line, leaving out its prose."""
    parts = []
    for key, value in sorted(schema.items()):
        if key in SCHEMA_PROSE_KEYS:
            continue
        if key == "$ref":
            parts.append(value.rpartition("/")[2])
        elif key == "enum":
            parts.append(f"enum={'|'.join(sorted(map(str, value)))}")
        elif key in ("allOf", "oneOf", "anyOf"):
            parts.append(f"{key}({'; '.join(map(describe_schema, value))})")
        elif key in ("items", "additionalProperties"):
            parts.append(f"{key}({describe_schema(value)})")
        else:
            parts.append(f"{key}={value}")
    return ", ".join(parts)


def describe_component(schema):
    if "properties" not in schema:
        return describe_schema(schema)
    required_names = schema.get("required", [])
    return {
        name: describe_schema(field) + (", required" if name in required_names else "")
        for name, field in schema["properties"].items()
    }


def describe_content(body):
    content = sorted(body.get("content", {}).items())
    return "; ".join(f"{media_type}: {describe_schema(entry['schema'])}" for media_type, entry in content)


def describe_operation(operation):
    description = {"id": operation["operationId"]}
    for parameter in operation.get("parameters", []):
        suffix = ", required" if parameter.get("required") else ""
        description[f"{parameter['in']} {parameter['name']}"] = describe_schema(parameter["schema"]) + suffix
    if "requestBody" in operation:
        description["request"] = describe_content(operation["requestBody"])
    for status, response in operation["responses"].items():
        description[f"response {status}"] = describe_content(response)
    return description


def test_openapi_schema_matches_snapshot(subtests):
    output = io.StringIO()
    call_command("spectacular", "--format", "openapi-json", stdout=output)
    schema = json.loads(output.getvalue())
    operations = {
        f"{path} {method.upper()}": describe_operation(operation)
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    }
    components = {name: describe_component(component) for name, component in schema["components"]["schemas"].items()}
    for name, contract in {"api_operations": operations, "api_components": components}.items():
        with subtests.test(name):
            assert_matches_snapshot(name, contract)


def call_faceaudit(*arguments):
    call_command(*map(str, arguments), stdout=io.StringIO())


def write_audit_inputs(directory):
    """Write faces/, table.csv and ratings.csv, with enough images in each group for every model to be fitted."""
    generator = np.random.default_rng(0)
    (directory / "faces").mkdir()
    table_rows, rating_rows = [], []
    for index in range(IMAGE_COUNT):
        name = f"{index:02}.png"
        pixels = generator.integers(0, 120, (8, 8, 3)) + generator.integers(0, 120, 3)
        Image.fromarray(pixels.astype(np.uint8)).resize((64, 64)).save(directory / "faces" / name)
        table_rows.append({"image": name, "gender": "man" if index % 4 < 2 else "woman", "other": generator.normal()})
        skin_tone, hair_length = generator.integers(2, 7, 2)
        for rater_index, race in enumerate(["asian", "black", "white"]):
            # The raters disagree about the first four images, so that the agreement filter removes some.
            rating = {"image": name, "rater": f"r{rater_index}", "race": race}
            if index >= 4:
                rating["race"] = "black" if index % 2 else "white"
            noise = generator.integers(-1, 2, 2)
            rating_rows.append(rating | {"skin_tone": skin_tone + noise[0], "hair_length": hair_length + noise[1]})
    pd.DataFrame(table_rows).to_csv(directory / "table.csv", index=False)
    pd.DataFrame(rating_rows).to_csv(directory / "ratings.csv", index=False)


def describe_stored_json():
    """Return the key paths in each JSON column, by app label and field name: model names are not stored in it."""
    documents = defaultdict(list)
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, JSONField):
                documents[f"{model._meta.app_label}.{field.name}"] += model.objects.values_list(field.name, flat=True)
    # The first is pinned as summary.json, and the keys of the second are image paths.
    del documents["analysis.summary"], documents["scoring.images"]
    return {column: paths for column, values in documents.items() if (paths := list_key_paths(*values))}


def create_admin_client():
    client = Client()
    client.force_login(User.objects.get(username="admin"))
    return client


def fetch_response(client, url, data=None):
    response = client.get(url) if data is None else client.post(url, data)
    assert response.status_code in (200, 201), (url, response.getvalue())
    return response


def describe_download(response):
    """Return the file name of a download, with its CSV header or the names in its ZIP archive."""
    file_name = re.search(r'filename="?([^";]+)', response["Content-Disposition"])[1]
    if file_name.endswith(".zip"):
        names = zipfile.ZipFile(io.BytesIO(response.getvalue())).namelist()
        return {file_name: sorted({re.sub(r"\d\d\.png", "*.png", name) for name in names})}
    return {file_name: read_csv_header(response.getvalue())}


def describe_report_files(directory):
    files = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*.*")}
    with zipfile.ZipFile(files["bundle.zip"]) as bundle:
        return {
            "files": {
                name: read_csv_header(path.read_bytes()) if name.endswith(".csv") else ""
                for name, path in files.items()
            },
            "bundle": {
                name: read_csv_header(bundle.read(name)) if name.endswith(".csv") else "" for name in bundle.namelist()
            },
            "bundle_manifest": sorted(json.loads(bundle.read("manifest.json"))),
        }


def test_audit_outputs_match_snapshot(db, settings, tmp_path, monkeypatch, subtests):
    # The result must not depend on whether dlib's model is installed, and only the figures' names matter.
    settings.LANDMARK_MODEL = tmp_path / "missing.dat"
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **kwargs: None)
    write_audit_inputs(tmp_path)
    report_directory = tmp_path / "report"
    call_faceaudit(
        *("audit", "--images", tmp_path / "faces", "--model", "untrained-64", "--out", report_directory),
        *("--table", tmp_path / "table.csv", "--ratings", tmp_path / "ratings.csv", "--compare-column", "other"),
        *("--probes", "--probe-images", 4, "--chains", 2, "--draws", 500),
    )
    client = create_admin_client()
    with (tmp_path / "table.csv").open() as table_file:
        preview = fetch_response(client, "/api/tables/", {"image_set": 1, "file": table_file, "preview": True})
    responses = {"/api/tables/ preview": preview, "/api/reports/1/plan/": client.post("/api/reports/1/plan/")}
    for path in ("ratings/1/labels", "ratings/1/agreement", "tables/1/rows", "scorings/1/scores"):
        responses[f"/api/{path}/"] = fetch_response(client, f"/api/{path}/")
    responses["/api/sets/1/crops/"] = fetch_response(client, "/api/sets/1/crops/?framing=centre")
    download_urls = [
        *(f"/api/ratings/1/export/{subject}/" for subject in ("ratings", "labels", "raters", "images")),
        "/api/ratings/1/export/labels/?all=1",
        "/api/ratings/1/export/labels/?format=codebook",
        "/api/scorings/1/export/",
        "/api/reports/1/export/",
    ]
    exports = {url: describe_download(fetch_response(client, url)) for url in download_urls}
    parquet_data = fetch_response(client, "/api/scorings/1/export/?format=parquet").getvalue()
    score_field = parquet.read_schema(io.BytesIO(parquet_data)).field("score")
    exports["Parquet field metadata"] = sorted(key.decode() for key in score_field.metadata)
    contracts = {
        "audit_report_files": describe_report_files(report_directory),
        "audit_summary": list_key_paths(json.loads((report_directory / "summary.json").read_text())),
        "audit_stored_json": describe_stored_json(),
        "audit_api_responses": {name: list_key_paths(response.json()) for name, response in responses.items()},
        "audit_exports": exports,
    }
    for name, contract in contracts.items():
        with subtests.test(name):
            assert_matches_snapshot(name, contract)


def build_valid_answers(questions):
    return {question["key"]: question["options"][0]["value"] for question in questions if question["required"]}


def test_study_outputs_match_snapshot(db, tmp_path, subtests):
    write_audit_inputs(tmp_path)
    (tmp_path / "consent.txt").write_text("Do you agree?")
    call_faceaudit(
        *("create_study", "faces", "--images", tmp_path / "faces", "--consent", tmp_path / "consent.txt"),
        *("--images-per-rater", 3, "--attention-checks", 1, "--repeated-faces", 1),
    )
    admin, rater = create_admin_client(), Client()
    assert admin.patch("/api/studies/1/", {"ask_about_raters": True}, "application/json").status_code == 200
    fetch_response(admin, "/api/studies/1/state/", {"state": "open"})

    def send_json(method, path, body):
        return getattr(rater, method)(f"/s/faces/{path}", body, "application/json").json()

    errors = [send_json("post", "start/", {"consent": True})]
    page = fetch_response(rater, f"/s/faces/?PROLIFIC_PID={1:024x}")
    started = send_json("post", "start/", {"consent": True})
    errors += [
        send_json("post", "finish/", {}),
        send_json("put", "trials/999/", {"skip": "no_face", "ms": 1, "revision": 1}),
    ]
    errors.append(send_json("post", "start/", {"consent": "yes"}))
    for trial in started["trials"]:
        questions = started["questions"] + ([trial["question"]] if "question" in trial else [])
        body = {"answers": build_valid_answers(questions), "ms": 20_000, "revision": 1}
        saved = send_json("put", f"trials/{trial['id']}/", body)
    finished = send_json("post", "finish/", {"about": {}})
    fetch_response(rater, f"/s/faces/?PROLIFIC_PID={2:024x}")
    rater_contract = {
        "cookies": sorted(page.cookies),
        "setup": list_key_paths(json.loads(re.search(r'id="setup"[^>]*>(.*?)</script>', page.text)[1])),
        "start": list_key_paths(started),
        "answer": list_key_paths(saved),
        "finish": list_key_paths(finished),
        "decline": list_key_paths(send_json("post", "start/", {"consent": False})),
        "errors": {error["error"]: list_key_paths(error) for error in errors},
    }
    download_urls = [
        f"/api/ratings/1/export/{subject}/{query}" for subject in ("ratings", "raters") for query in ("", "?identify=1")
    ]
    contracts = {
        "study_rater_json": rater_contract,
        "study_stored_json": describe_stored_json(),
        "study_exports": {url: describe_download(fetch_response(admin, url)) for url in download_urls},
        "study_progress": list_key_paths(fetch_response(admin, "/api/studies/1/progress/").json()),
    }
    for name, contract in contracts.items():
        with subtests.test(name):
            assert_matches_snapshot(name, contract)


def test_team_and_prolific_outputs_match_snapshot(transactional_db):
    call_faceaudit("restore", FIRST_RELEASE_BACKUP)
    client = create_admin_client()
    study_id = client.get("/api/studies/?slug=paid").json()["results"][0]["id"]
    contract = {
        "submissions.csv": describe_download(
            fetch_response(client, f"/admin/study/{study_id}/prolific/submissions.csv")
        )
    }
    for url in ("/api/projects/1/log/", f"/api/prolific/{study_id}/submissions/"):
        contract[url] = list_key_paths(fetch_response(client, url).json())
    # The backup's own invitation expires.
    fetch_response(client, "/api/projects/1/invite/", {"role": "viewer"})
    contract["/api/projects/1/team/"] = list_key_paths(fetch_response(client, "/api/projects/1/team/").json())
    demographics = io.StringIO("Participant id,Age\nfirst,25\nsecond,30\nthird,34")
    demographics.name = "demographics.csv"
    response = fetch_response(client, "/api/studies/1/demographics/", {"file": demographics})
    contract["/api/studies/1/demographics/"] = sorted(response.json())
    assert_matches_snapshot("team_and_prolific", contract)
