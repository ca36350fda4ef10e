"""Who may start, resume and change a session."""

import time

import pytest
from django.test import Client

from annotation.models import Participant, Study, Trial
from annotation.rater import services
from annotation.rater.exceptions import RaterRequestError
from annotation.rater.identity import RaterIdentity
from annotation.services.decisions import record_rater_decision
from annotation.services.slots import count_remaining_raters
from annotation.services.studies import set_study_state
from tests.support.answers import make_answers
from tests.support.raters import RaterClient, make_prolific_id, make_study

RATER_ID, SESSION_ID, OTHER_SESSION_ID = map(make_prolific_id, ["rater", "session", "other session"])


@pytest.fixture
def rater(study):
    """A rater who has answered every trial, and not finished."""
    return RaterClient(RATER_ID, SESSION_ID=SESSION_ID).answer_all_trials()


def list_stored_races():
    return [trial.answers.get("race") for trial in Trial.objects.order_by("position")]


@pytest.mark.parametrize("session_id", [OTHER_SESSION_ID, ""])
def test_study_page_with_participant_id_alone_denies_access(rater, session_id):
    visitor = RaterClient(RATER_ID, SESSION_ID=session_id)
    assert (visitor.page.status_code, "started with another link" in visitor.page.text) == (403, True)
    assert visitor.start_session().status_code == 403
    rater.finish_session()
    assert "CODE42" not in RaterClient(RATER_ID, SESSION_ID=session_id).page.text


def test_endpoints_with_cookie_issued_before_participant_started_deny_access(study):
    visitor = RaterClient(RATER_ID, SESSION_ID=OTHER_SESSION_ID)
    visitor.start_session(consent=False)
    rater = RaterClient(RATER_ID, SESSION_ID=SESSION_ID).answer_all_trials()
    assert visitor.start_session().json()["error"] == visitor.finish_session().json()["error"] == "other_session"
    assert visitor.put_answer(rater.trials[0], 2, answers=make_answers("black")).status_code == 404
    assert list_stored_races() == ["white"] * 3


def test_study_page_with_stored_session_id_or_cookie_resumes(rater):
    assert RaterClient(RATER_ID, SESSION_ID=SESSION_ID).page.context["setup"]["started"]
    setup = rater.client.get("/s/faces/", {"PROLIFIC_PID": RATER_ID, "SESSION_ID": OTHER_SESSION_ID}).context["setup"]
    assert (setup["started"], setup["confirmResume"]) == (True, False)
    assert rater.finish_session().status_code == 200


def test_study_page_of_participant_without_session_id_resumes_only_with_cookie(study):
    rater = RaterClient(RATER_ID, SESSION_ID="").answer_all_trials()
    assert RaterClient(RATER_ID, SESSION_ID="").page.status_code == 403
    assert rater.client.get("/s/faces/", {"PROLIFIC_PID": RATER_ID}).context["setup"]["started"]


def test_study_page_with_cookie_alone_asks_before_resuming(rater):
    assert "Start as another person" in rater.client.get("/s/faces/").text
    assert "link is not complete" in rater.client.get("/s/faces/?next-person", follow=True).text
    assert list_stored_races() == ["white"] * 3


def test_returned_participant_cannot_reacquire_slots_until_return_is_undone(study, rater):
    record_rater_decision(Participant.objects.get(), "returned", "", None)
    assert "has ended" in RaterClient(RATER_ID, SESSION_ID=SESSION_ID).page.text
    responses = rater.put_answer(rater.trials[0], 2, answers=make_answers("black")), rater.finish_session()
    assert [response.json()["error"] for response in (*responses, rater.start_session())] == ["ended"] * 3
    assert (Participant.objects.get().progress, count_remaining_raters(study)) == ("returned", 6)
    record_rater_decision(Participant.objects.get(), "abandoned", "", None)
    assert rater.start_session().status_code == 200
    assert count_remaining_raters(study) == 5


def test_start_session_of_returned_participant_with_new_verified_submission_resumes(study, rater):
    record_rater_decision(Participant.objects.get(), "returned", "", None)
    with pytest.raises(RaterRequestError, match="was returned"):
        services.start_session(study.pk, RaterIdentity(RATER_ID, SESSION_ID, "signed"), None)
    participant = services.start_session(study.pk, RaterIdentity(RATER_ID, OTHER_SESSION_ID, "signed"), None)
    assert (participant.progress, participant.submission_id) == ("rating", OTHER_SESSION_ID)


def test_save_answer_with_huge_revision_is_rejected_and_blocks_no_edit(rater):
    assert rater.put_answer(rater.trials[0], 2**53, answers=make_answers("asian")).status_code == 400
    # Release 0.1.0 stored such a revision.
    Trial.objects.filter(pk=rater.trials[1]["id"]).update(revision=2**53)
    assert [trial["revision"] for trial in rater.start_session().json()["trials"]] == [1, 0, 1]
    for trial in rater.trials[:2]:
        rater.put_answer(trial, int(time.time() * 1000), answers=make_answers("black"))
    assert list_stored_races() == ["black", "black", "white"]


@pytest.mark.parametrize("state", ["closed", "paused", "draft"])
def test_decline_consent_in_study_that_is_not_open_stores_nothing(image_set, state):
    study = make_study(image_set, no_consent_code="NO1")
    rater = RaterClient("p1")
    set_study_state(study, state)
    assert rater.start_session(consent=False).json()["completion_url"].endswith("NO1")
    assert not Participant.objects.exists()


@pytest.mark.parametrize("identifier", ["x1", "undefined", RATER_ID[:-1]])
def test_study_page_with_malformed_prolific_id_shows_notice(study, identifier):
    response = Client().get("/s/faces/", {"PROLIFIC_PID": identifier, "SESSION_ID": SESSION_ID})
    assert (response.status_code, "link is not complete" in response.text) == (400, True)


def test_save_answer_in_block_accepts_only_that_question(image_set):
    make_study(image_set, design="blocked")
    rater = RaterClient("p1")
    rater.start_session()
    trial = next(trial for trial in rater.trials if trial["question_key"] == "skin_tone")
    bodies = [make_answers(), {"race": "white"}, {"skin_tone": 2}]
    assert [rater.put_answer(trial, answers=answers).status_code for answers in bodies] == [400, 400, 200]


def test_session_with_questions_and_requests_of_release_0_1_0_finishes(study):
    new_fields = "slider", "colours"
    questions = [{name: fields[name] for name in fields if name not in new_fields} for fields in study.questions]
    Study.objects.update(questions=questions)
    # The cookie of a page that was loaded before the upgrade, with an ID that a link no longer admits.
    rater = RaterClient("x1", SESSION_ID="")
    rater.start_session()
    # That page sends its own clock's time as the revision, and the points of a scale as strings.
    revision = int((time.time() + 3600) * 1000)
    answers = {key: str(value) for key, value in make_answers().items()}
    rater.put_answer(rater.trials[0], revision, answers={}, skip="no_face")
    for trial in rater.trials[1:]:
        rater.put_answer(trial, revision, answers=answers, skip=None)
    assert rater.finish_session(about={}).json()["completion_url"].endswith("CODE42")
    assert list_stored_races() == [None, "white", "white"]


def test_participant_detail_shows_write_in_as_text_and_links_to_study(owner_client, study, rater):
    rater.put_answer(rater.trials[0], 2, answers=make_answers("not_listed") | {"race_text": "<b>Latina"})
    html = owner_client.get(Participant.objects.get().get_absolute_url()).text
    assert "not_listed: &lt;b&gt;Latina" in html
    assert f'href="{study.get_absolute_url()}">Back to' in html
