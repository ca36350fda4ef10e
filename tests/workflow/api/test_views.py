"""The REST API's schema, validation and main operations."""

import io
import re

import pandas as pd
import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.models import Study
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.projects.models import Role
from tests.support.api import create_api_client
from tests.support.helpers import encode_image, make_seeded_image, run_command
from tests.support.raters import RaterClient


@pytest.fixture
def api_client(owner_client):
    return create_api_client(User.objects.get(username="member"))


def test_schema_is_valid_and_docs_load_only_local_assets(owner_client, tmp_path):
    run_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    assert "/api/ratings/{id}/export/labels/" in owner_client.get("/api/schema/").json()["paths"]
    links = re.findall(r'(?:src|href)="([^"]+)"', owner_client.get("/api/docs/").text)
    assert len(links) > 3
    assert all(owner_client.get(link).status_code == 200 for link in links)


def test_study_endpoints_create_open_and_review_study(api_client, image_set):
    design = {"image_set": image_set.pk, "slug": "faces", "consent": "Yes?", "images_per_rater": 6}
    assert (
        "only 6 different images" in api_client.post("/api/studies/", design | {"images_per_rater": 7}).json()["detail"]
    )
    study = api_client.post("/api/studies/", design, format="json").json()
    study_url = f"/api/studies/{study['id']}/"
    ratings_url = f"/api/ratings/{study['id']}/"
    extra_question = {"key": "mood", "kind": "text", "prompt": "Mood?", "required": False}
    questions = api_client.put(
        f"{study_url}questions/", {"questions": [*study["questions"], extra_question]}, format="json"
    ).json()
    assert questions["questions"][:-1] == study["questions"]
    assert api_client.post(f"{study_url}state/", {"state": "open"}).json()["state"] == "open"
    for name in "abcd":
        RaterClient(name).complete_session()
    assert "design is fixed" in api_client.patch(study_url, {"images_per_rater": 2}, format="json").json()["detail"]
    assert api_client.patch(study_url, {"min_answers": 4}, format="json").json()["min_answers"] == 4
    assert api_client.get(f"{study_url}progress/").json()["ratings"] == 24

    image = api_client.get("/api/images/", {"image_set": image_set.pk, "path": "3.png"}).json()["results"][0]
    api_client.post(f"{ratings_url}review/", {"image": image["id"], "reason": "A cat"}, format="json")
    page = api_client.get(f"{ratings_url}labels/", {"page_size": 2, "page": 2}).json()
    assert (page["count"], [row["image"] for row in page["results"]]) == (5, ["2.png", "4.png"])
    rater = api_client.get("/api/raters/", {"source": study["id"]}).json()["results"][0]
    api_client.post(f"/api/raters/{rater['id']}/decide/", {"action": "excluded", "reason": "Asked to be"})
    assert api_client.get(f"{ratings_url}labels/", {"status": "too_few_ratings"}).json()["count"] == 5
    assert [row["user"] for row in api_client.get(f"{ratings_url}decisions/").json()["results"]] == ["member"] * 2


def test_import_table_and_scoring_endpoints_produce_scores(api_client, project):
    files = [SimpleUploadedFile("1.png", encode_image(make_seeded_image(seed))) for seed in range(2)]
    form = {"project": project.pk, "files": files, "paths": ["men/1.png", "women/1.png"]}
    image_import = api_client.post("/api/imports/", form).json()
    run_job_chunk(image_import["job"])
    image_set_data = {"image_set": image_import["image_set"]}

    def post_table(text, **fields):
        return api_client.post(
            "/api/tables/", image_set_data | {"file": SimpleUploadedFile("t.csv", text.encode()), **fields}
        ).json()

    assert "could be men/1.png, women/1.png" in post_table("image,score\n1.png,3")["detail"]
    assert post_table("File,logit,x\nMen/1,-3,a", preview=True)["examples"] == {"Men/1": "men/1.png"}
    assert api_client.get("/api/tables/").json()["count"] == 0
    post_table("File,Mine,x\nMen/1,-3,a", columns=["score=Mine"])
    table = api_client.post("/api/tables/from-folders/", image_set_data | {"pattern": "gender"}).json()
    assert api_client.get(f"/api/tables/{table['id']}/rows/").json()["results"] == [
        {"image": "men/1.png", "gender": "man", "score": -3, "x": "a"},
        {"image": "women/1.png", "gender": "woman", "score": None, "x": None},
    ]
    scoring = api_client.post("/api/scorings/", image_set_data | {"model": "untrained-64"}).json()
    assert "not all been scored" in api_client.get(f"/api/scorings/{scoring['id']}/scores/").json()["detail"]
    run_job_chunk(scoring["job"])
    response = api_client.get(
        f"/api/scorings/{scoring['id']}/export/?format=parquet", HTTP_ACCEPT="application/x-parquet"
    )
    assert pd.read_parquet(io.BytesIO(response.getvalue()))["score"][0] == pytest.approx(-0.6455189, abs=1e-4)


def test_api_with_unknown_filter_or_field_names_it(api_client, image_set):
    assert "no filter imageset" in api_client.get("/api/images/?imageset=1").json()["detail"]
    form = {"image_set": image_set.pk, "model": "untrained-64", "range": "bytes"}
    assert "no field range" in api_client.post("/api/scorings/", form).json()["detail"]


def test_api_with_other_projects_ids_rejects_request(api_client, image_set, tmp_path):
    outsider_client = create_api_client(User.objects.create_user("outsider", is_staff=True))
    own_project_id = outsider_client.post("/api/projects/", {"name": "Mine", "slug": "mine"}).json()["id"]
    assert outsider_client.get("/api/images/", {"image_set": image_set.pk}).json()["count"] == 0
    for path, form in {
        "scorings": {"model": "untrained-64"},
        "imports": {"project": own_project_id},
        "studies": {"slug": "s", "consent": "Yes?"},
    }.items():
        assert list(outsider_client.post(f"/api/{path}/", form | {"image_set": image_set.pk}).json()) == ["image_set"]
    assert outsider_client.post("/api/imports/", {"project": own_project_id, "folder": tmp_path}).status_code == 403
    assert outsider_client.get("/api/users/").status_code == 403


def test_report_actions_create_plan_study_and_reports(populated_project, api_client):
    assert "compares two groups" in api_client.post("/api/reports/1/plan/").json()["detail"]
    response = api_client.post("/api/reports/1/extremes/", {"slug": "ends", "consent": "Yes?"})
    assert "too few scored images" in response.json()["detail"]
    response = api_client.post(
        "/api/reports/1/extremes/", {"slug": "ends", "consent": "Yes?", "images_per_rater": 2, "size": 1}
    )
    assert (response.status_code, Study.objects.get(slug="ends").pool.count()) == (201, 2)
    assert api_client.post("/api/reports/1/probes/", {"images": 8}).json()["options"]["probes"] == 8
    report = api_client.post("/api/reports/", {"scoring": 1, "ratings": None, "seed": 3}, format="json").json()
    assert (report["source"], report["table"], report["options"]["seed"]) == (None, 1, 3)


def test_team_actions_invite_revoke_and_change_role(api_client, project):
    url = f"/api/projects/{project.pk}/"
    project.memberships.create(user=User.objects.create_user("colleague"), role=Role.VIEWER)
    api_client.post(f"{url}invite/", {"role": "editor", "note": "A student"})
    api_client.post(f"{url}role/", {"username": "colleague", "role": "editor"})
    team = api_client.get(f"{url}team/").json()
    assert {member["username"]: member["role"] for member in team["members"]} == {
        "member": "owner",
        "colleague": "editor",
    }
    assert team["invitations"] == [{"id": 1, "note": "A student", "role": "editor"}]
    api_client.post(f"{url}uninvite/", {"id": 1})
    api_client.post(f"{url}role/", {"username": "colleague", "role": None}, format="json")
    assert api_client.get(f"{url}team/").json() == {
        "members": [{"username": "member", "role": "owner"}],
        "invitations": [],
    }
