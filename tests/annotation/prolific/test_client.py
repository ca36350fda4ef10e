"""The API client: error messages, retries, pagination and input validation."""

import time
from types import SimpleNamespace

import pytest

from annotation.prolific import transport
from annotation.prolific.client import ProlificClient
from annotation.prolific.transport import ProlificError
from tests.support.fake_prolific_server import TOKEN, WORKSPACE_ID, Fault
from tests.support.prolific import create_empty_submissions


@pytest.mark.parametrize(
    ("body", "expected_detail"),
    [
        ({"error": {"status": 400, "title": "Bad.", "detail": "No funds."}}, "Bad; No funds."),
        ({"error": {"title": "Bad", "detail": ["One", "Two"]}}, "Bad; One; Two."),
        ({"error": {"detail": {"reward": ["Too low"], "name": "Missing"}}}, "reward: Too low; name: Missing."),
        ({"message": "Flat", "detail": "Also flat"}, "Flat; Also flat."),
        (b"<html>A proxy's page</html>", "Bad Request."),
        ({"detail": f"You sent {TOKEN}"}, "You sent [hidden]."),
    ],
)
def test_request_with_400_response_raises_flattened_detail_without_retry(prolific, body, expected_detail):
    prolific.inject_faults("workspaces", (400, body))
    with pytest.raises(ProlificError) as exc_info:
        ProlificClient().list_workspaces()
    assert str(exc_info.value) == f"Prolific returned HTTP 400: {expected_detail}"
    assert len(prolific.requests) == 1


def test_read_request_with_transient_errors_retries_with_exponential_backoff(prolific, monkeypatch):
    sleep_durations = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=sleep_durations.append, time=time.time))
    monkeypatch.setattr(transport, "INITIAL_BACKOFF_SECONDS", 0.5)
    prolific.inject_faults(
        "workspaces", (429, {}, {"Retry-After": "7"}), (429, {}), (503, b""), Fault.EXECUTE_THEN_DISCONNECT
    )
    assert [workspace["id"] for workspace in ProlificClient().list_workspaces()] == [WORKSPACE_ID]
    assert sleep_durations == [7, 1, 2, 4]

    prolific.inject_faults("workspaces", Fault.HANG, Fault.HANG)
    with pytest.raises(ProlificError, match="ReadTimeout"):
        ProlificClient(max_attempts=2, timeout=0.05).list_workspaces()


@pytest.mark.parametrize("body", [b"<html>", [], {"results": [{"title": "No ID"}]}])
def test_list_request_with_malformed_body_raises_instead_of_returning_empty_list(prolific, body):
    prolific.inject_faults("workspaces", (200, body))
    with pytest.raises(ProlificError, match="Prolific's response"):
        ProlificClient().list_workspaces()


def test_list_workspaces_with_several_pages_paginates_by_offset(prolific):
    prolific.workspace_count = 41
    prolific.max_page_size = 20
    assert len({workspace["id"] for workspace in ProlificClient().list_workspaces()}) == 41


def test_list_submissions_with_404_on_next_page_returns_earlier_pages(prolific, live_study):
    create_empty_submissions(prolific, live_study, 20)
    _, page = prolific.list_submissions({"study": live_study.prolific_study_id})
    prolific.inject_faults("GET .*/submissions/$", (200, page | {"_links": {"next": {"href": prolific.url}}}))
    assert len(ProlificClient().list_submissions(live_study.prolific_study_id)) == 20


@pytest.mark.parametrize("study_id", ["", "../users/me"])
def test_list_submissions_with_invalid_id_sends_no_request(prolific, study_id):
    with pytest.raises(ProlificError, match="not a Prolific ID"):
        ProlificClient().list_submissions(study_id)
    assert not prolific.requests


@pytest.mark.parametrize("token", ["a-wrong-token", "two\nlines", "naïve"])
def test_request_with_invalid_token_names_the_variable_but_not_its_value(prolific, settings, token):
    settings.PROLIFIC_TOKEN = token
    with pytest.raises(ProlificError, match="FACEAUDIT_PROLIFIC_TOKEN") as exc_info:
        ProlificClient().list_workspaces()
    assert token not in str(exc_info.value)
