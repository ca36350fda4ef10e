"""Malformed requests get a 4xx response that names the cause, and under /api/ it is JSON."""

import json

import pytest
import werkzeug
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from faceaudit import wsgi
from faceaudit.projects.models import Project
from tests.support.api import create_api_client
from tests.support.raters import make_study
from workflow.api.urls import VIEW_SETS_BY_PREFIX
from workflow.api.views.projects import ProjectViewSet

QUESTION = {"key": "mood", "kind": "text", "prompt": "Mood?"}


@pytest.fixture
def api_client(admin_user):
    client = create_api_client(admin_user)
    client.raise_request_exception = False
    return client


def post_json_text(client, url, text):
    return client.post(url, text, content_type="application/json")


def test_list_filter_with_id_beyond_64_bits_matches_no_row(api_client, image_set):
    make_study(image_set)
    urls = [
        f"/api/{prefix}/?{name}="
        for prefix, view_set in VIEW_SETS_BY_PREFIX.items()
        for name in getattr(view_set, "filterset_fields", [])
        if view_set.queryset.model._meta.get_field(name).is_relation
    ]
    assert "/api/studies/?image_set=" in urls
    for url in [*urls, "/api/images/?image_set="]:
        for row_id in (2**63, -(2**63) - 1):
            assert api_client.get(f"{url}{row_id}").json()["count"] == 0, url


def test_id_field_with_invalid_id_is_rejected(api_client, image_set):
    study = make_study(image_set)
    assert "image_set" in api_client.get("/api/images/", {"image_set": image_set.pk + 0.5}).json()
    for study_id in (2**63, study.pk + 0.5, [study.pk], True):
        response = api_client.post("/api/orders/", {"study": study_id, "order": "stop"}, format="json")
        assert (response.status_code, list(response.json())) == (400, ["study"])


def test_json_parser_with_unstorable_value_names_cause(api_client):
    expected_messages = {
        r'{"name": "a\ud800", "slug": "a"}': r"a\ud800",
        r'{"\udfff": 1}': "lone surrogate",
        r'{"name": [{"a": "\ud800"}]}': "lone surrogate",
        '{"name": 1e999}': "64-bit float",
        "[" * 500_000: "nested too deeply",
    }
    for body, expected_message in expected_messages.items():
        response = post_json_text(api_client, "/api/projects/", body)
        assert (response.status_code, expected_message in response.json()["detail"]) == (400, True), body[:50]
    response = post_json_text(api_client, "/api/projects/", json.dumps({"name": "\U0001f600", "slug": "pair"}))
    assert response.json()["name"] == "\U0001f600"


def test_request_over_django_limit_gets_json_error_without_traceback(api_client, admin_client, project, caplog):
    def build_form(file_count):
        files = [SimpleUploadedFile(f"{index}.png", b"x") for index in range(file_count)]
        return {"project": project.pk, "files": files, "more": True}

    assert api_client.post("/api/imports/", build_form(100)).status_code == 201
    for client in (api_client, admin_client):
        responses = {
            "at most 100 files": client.post("/api/imports/", build_form(101)),
            "at most 5,000 fields": client.get("/api/images/?" + "path=a&" * 5001),
            "at most 2,621,440 bytes": post_json_text(client, "/api/projects/", json.dumps({"name": "a" * 3_000_000})),
        }
        for expected_message, response in responses.items():
            assert (response.status_code, expected_message in response.json()["detail"]) == (400, True)
    assert not [record for record in caplog.records if record.exc_info]


@pytest.mark.django_db(transaction=True)
def test_wsgi_application_with_unparsable_content_type_responds_in_json():
    client = werkzeug.Client(wsgi.application)
    for query, parameter, expected_message in [
        ("a=b", "charset=hex", "hex"),
        ("a=b&" * 5001, "charset=utf-8", "at most 5,000 fields"),
        ("", "charset*=unknown''%41", "Content-Type"),
    ]:
        response = client.post(f"/api/projects/?{query}", data="{}", content_type=f"application/json; {parameter}")
        assert (response.status_code, expected_message in response.json["detail"]) == (400, True)


def test_error_outside_api_view_is_json(api_client, monkeypatch):
    responses = [
        api_client.get("/api/projects/", HTTP_HOST="other.invalid"),
        api_client.get("/api/unknown/"),
        api_client.get(f"/api/studies/{2**63}/"),
    ]
    monkeypatch.setattr(ProjectViewSet, "get_queryset", lambda view: 1 / 0)
    responses.append(api_client.get("/api/projects/"))
    assert [response.status_code for response in responses] == [400, 404, 404, 500]
    assert all(list(response.json()) == ["detail"] for response in responses)


def test_body_with_unknown_nested_field_names_its_path(api_client, image_set):
    study = make_study(image_set, state="draft")
    body = {"questions": [QUESTION, QUESTION | {"key": "age", "requierd": False}]}
    response = api_client.put(f"/api/studies/{study.pk}/questions/", body, format="json")
    assert "no field questions[1].requierd." in response.json()["detail"]
    response = api_client.post("/api/orders/", {"study": study.pk, "order": "draft", "plan": {"cap": 1}}, format="json")
    assert "no field plan.cap." in response.json()["detail"]


def test_model_endpoint_with_unknown_field_changes_nothing(api_client, project, admin_user):
    responses = [
        api_client.post("/api/projects/", {"name": "New", "slug": "new", "title": "x"}),
        api_client.patch(f"/api/projects/{project.pk}/", {"name": "New", "title": "x"}, format="json"),
        api_client.patch(f"/api/users/{admin_user.pk}/", {"username": "New", "title": "x"}, format="json"),
    ]
    assert all("no field title" in response.json()["detail"] for response in responses)
    assert not Project.objects.filter(name="New") and not User.objects.filter(username="New")
