"""A Prolific study's life cycle through the REST API."""

from dataclasses import asdict

from rest_framework.test import APIClient

from tests.support.fake_prolific_server import PROJECT_ID
from tests.support.prolific import complete_submission, get_member, make_draft_parameters, run_prolific_jobs


def test_api_from_draft_to_bonus_executes_each_order_once(prolific, study, owner_client, project):
    api_client = APIClient()
    api_client.force_authenticate(get_member())

    def run_order(kind, **fields):
        """Propose an order, confirm it twice, and return its final representation."""
        proposal = api_client.post("/api/orders/", {"study": study.pk, "order": kind, **fields}, format="json").json()
        for _ in range(2):
            api_client.post(f"/api/orders/{proposal['id']}/confirm/")
            run_prolific_jobs()
        study.refresh_from_db()
        return api_client.get(f"/api/orders/{proposal['id']}/").json()

    assert api_client.get("/api/prolific/destinations/").json()["results"][0]["project"] == PROJECT_ID
    run_order("draft", plan=asdict(make_draft_parameters(budget=1000, content_warning="Faces")))
    run_order("publish")
    submission = complete_submission(prolific, study)
    assert api_client.post(f"/api/prolific/{study.pk}/sync/").json()["recruitment"]["status"] == "ACTIVE"
    submission_rows = api_client.get(f"/api/prolific/{study.pk}/submissions/").json()["results"]
    assert submission_rows[0]["recommendation"] == "approve"

    api_client.post(f"/api/studies/{study.pk}/state/", {"state": "closed"})
    run_prolific_jobs()
    assert "waiting to be paid" in owner_client.post(f"/admin/project/{project.pk}/delete/", {"slug": "test"}).text

    incomplete_response = api_client.post("/api/orders/", {"study": study.pk, "order": "bonus"})
    assert "takes cents_each" in incomplete_response.json()["detail"]
    run_order("approve")
    assert run_order("bonus", submission_ids=[submission["id"]], cents_each=50)["outcome"] == "Done"
    assert submission["status"] == "APPROVED"
    assert submission["bonus_payments"] == [50]
    latest_log_entry = api_client.get(f"/api/projects/{project.pk}/log/").json()["results"][0]
    assert latest_log_entry["who"] == "member"
    assert "Pay a bonus of" in latest_log_entry["what"]
