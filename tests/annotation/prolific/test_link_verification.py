"""Verification of study links: signatures, API lookups, outages and previews."""

import time

import pytest
from django.test import Client, override_settings

from annotation.models import Participant, Trial
from annotation.prolific import deadline
from annotation.prolific.selectors.reconciliation import reconcile_submissions
from annotation.prolific.services.drafts import propose_draft
from annotation.prolific.services.recruitment import propose_publish
from annotation.prolific.services.sync import sync_study
from tests.support.answers import make_answers
from tests.support.fake_prolific_server import Fault
from tests.support.prolific import answer_trials, confirm_and_run, get_participant, make_draft_parameters, open_link
from tests.support.raters import RaterClient, make_study

PREVIEW_QUERY = {"SESSION_ID": "0kpm7ou2w7bq"}


@pytest.fixture
def signed_submission(prolific, study):
    """A submission to a study with signed links."""
    prolific.supports_signed_links = True
    confirm_and_run(propose_draft(study, make_draft_parameters()))
    confirm_and_run(propose_publish(study))
    return prolific.create_submission(study.prolific_study_id)


@pytest.fixture
def submission(prolific, live_study):
    return prolific.create_submission(live_study.prolific_study_id)


def get_denial_page(link):
    """Assert that `link` is denied and creates no participant, and return the page's HTML."""
    rater = open_link(link)
    assert rater.page.status_code == 403
    assert rater.start_session().status_code == 403
    assert Participant.objects.count() == 0
    return rater.page.text


def assert_preview_stores_nothing(rater):
    assert "Preview: nothing is stored" in rater.page.text
    rater.start_session()
    assert len(rater.trials) == 3
    for trial in rater.trials:
        assert rater.client.get(trial["image_url"]).content.startswith(b"\xff\xd8")
        assert rater.put_answer(trial, answers=make_answers()).status_code == 200
    assert rater.finish_session().json() == {"completion_url": None}
    assert Participant.objects.count() == 0
    assert Trial.objects.count() == 0


def test_signed_link_after_first_verification_relies_on_cookie(prolific, signed_submission):
    rater = answer_trials(open_link(prolific.build_link(signed_submission)), trial_count=1)
    assert get_participant(signed_submission).entry == "signed"
    assert prolific.count_requests(f"submissions/{signed_submission['id']}") == 0
    expired_link = prolific.build_link(signed_submission, exp=int(time.time()) - 60)
    assert rater.client.get(expired_link).context["setup"]["started"]
    assert Client().get(expired_link.replace(signed_submission["id"], "c" * 24)).status_code == 403
    # The page's resume link works without cookies.
    assert Client().get(f"/s/faces/?{rater.page.context['setup']['link']}").context["setup"]["started"]
    assert Client().get("/s/faces/?resume=made-up").status_code == 400


def test_signed_link_when_expired_is_admitted_only_if_api_confirms_it(prolific, signed_submission):
    expired_link = prolific.build_link(signed_submission, exp=int(time.time()) - 60)
    prolific.inject_faults("submissions", (503, b""), (404, {}))
    for _ in range(2):
        assert "has expired" in get_denial_page(expired_link)
    with override_settings(PROLIFIC_TOKEN=""):
        assert "has expired" in get_denial_page(expired_link)
    forged_link = prolific.build_link(signed_submission, signing_key_id="second", exp=int(time.time()) - 60)
    assert "could not confirm" in get_denial_page(forged_link)
    answer_trials(open_link(expired_link))
    assert get_participant(signed_submission).entry == "confirmed"


def test_signed_link_with_wrong_signature_or_claims_is_denied(prolific, signed_submission):
    link = prolific.build_link(signed_submission)
    unsigned_link = link.partition("&prolific_token")[0]
    invalid_links = [
        prolific.build_link(signed_submission, signing_key_id="second"),
        prolific.build_link(signed_submission, iss="someone else"),
        prolific.build_link(signed_submission, aud="http://localhost/s/faces/"),
        prolific.build_link(signed_submission, aud="http://127.0.0.1:8007/s/other/"),
        prolific.build_link(signed_submission, sub="c" * 24),
        link.replace(signed_submission["participant"], "c" * 24, 1),
        unsigned_link,
        link[:-40],
        unsigned_link + "&prolific_token=x",
    ]
    for invalid_link in invalid_links:
        assert "could not confirm" in get_denial_page(invalid_link)


def test_signing_keys_are_cached_until_key_id_changes(prolific, signed_submission):
    for key_id in ("first", "first", "second"):
        prolific.key_id = key_id
        assert open_link(prolific.build_link(signed_submission)).page.status_code == 200
    assert prolific.count_requests("jwks") == 2


def test_signed_link_with_keys_unavailable_is_admitted_as_unchecked(prolific, signed_submission):
    prolific.inject_faults("jwks|submissions", *[(503, b"")] * 4)
    assert "has expired" in get_denial_page(prolific.build_link(signed_submission, exp=int(time.time()) - 60))
    answer_trials(open_link(prolific.build_link(signed_submission)))
    assert get_participant(signed_submission).entry == "unchecked"


def test_unsigned_link_with_api_token_is_verified_by_lookup(prolific, submission):
    link = prolific.build_link(submission)
    assert "could not confirm" in get_denial_page(link.replace(submission["participant"], "c" * 24))
    assert "Open a preview" in get_denial_page(link.replace(submission["id"], "c" * 24))
    prolific.set_status(submission["id"], "RETURNED")
    assert "has ended" in get_denial_page(link)
    prolific.set_status(submission["id"], "ACTIVE")
    answer_trials(open_link(link))
    participant = get_participant(submission)
    assert participant.entry == "confirmed"
    assert participant.flags == []


@pytest.mark.parametrize("fault", [Fault.HANG, (503, b""), (429, {}), (401, {})], ids=str)
def test_unsigned_link_during_api_failure_is_admitted_and_verified_by_next_sync(
    prolific, live_study, submission, fault, monkeypatch
):
    monkeypatch.setattr(deadline, "LOOKUP_TIMEOUT_SECONDS", 0.2)
    prolific.inject_faults(r"submissions/\w+", fault, fault)
    unknown_submission = submission | {"id": "c" * 24, "participant": "d" * 24}
    for link in (prolific.build_link(submission), prolific.build_link(unknown_submission)):
        assert answer_trials(open_link(link)).finish_session().json()["completion_url"]
    assert get_participant(submission).flags[-1] == "not yet checked with Prolific"
    if fault is Fault.HANG:
        # The first timeout opens the circuit breaker, so the second rater causes no lookup.
        assert prolific.count_requests(r"submissions/\w+") <= 1

    sync_study(live_study)
    assert get_participant(submission).entry == "confirmed"
    assert get_participant(unknown_submission).flags[-1] == "unknown to Prolific"
    first_row = reconcile_submissions(live_study)[0]
    assert first_row.participant == get_participant(unknown_submission)
    assert first_row.submission is None
    assert first_row.recommendation.is_mismatch is True


def test_preview_of_draft_is_repeatable_and_stores_nothing(draft_study):
    for query in (PREVIEW_QUERY, PREVIEW_QUERY, {"SESSION_ID": "e" * 24}):
        assert_preview_stores_nothing(RaterClient("f" * 24, STUDY_ID=draft_study.prolific_study_id, **query))
    assert not draft_study.pool.exclude(held=0).exists()


def test_links_without_api_token_admit_previews_and_raters_without_requests(prolific, image_set, settings):
    settings.PROLIFIC_TOKEN = ""
    make_study(image_set, prolific_study_id="e" * 24)
    make_study(image_set, slug="unopened", state="draft")
    assert "not opened" in RaterClient("f" * 24, "unopened", STUDY_ID="e" * 24, **PREVIEW_QUERY).page.text
    assert_preview_stores_nothing(RaterClient("f" * 24, STUDY_ID="e" * 24, **PREVIEW_QUERY))
    rater = RaterClient("f" * 24, STUDY_ID="e" * 24, SESSION_ID="d" * 20).answer_all_trials()
    assert rater.finish_session().json()["completion_url"].endswith("CODE42")
    assert Participant.objects.get().entry == ""
    assert prolific.requests == []
