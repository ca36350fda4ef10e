"""The API token page."""

from rest_framework.test import APIClient


def test_token_page_shows_key_once_and_revokes_it(owner_client):
    key = owner_client.post("/admin/token/", {"action": "create"}).context["new_key"]
    assert key not in owner_client.get("/admin/token/").text
    assert APIClient().get("/api/projects/", HTTP_AUTHORIZATION=f"Token {key}").json()["count"] == 1
    owner_client.post("/admin/token/", {"action": "revoke"})
    assert APIClient().get("/api/projects/", HTTP_AUTHORIZATION=f"Token {key}").status_code == 401
