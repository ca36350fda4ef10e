import io

import pytest
from django.core.exceptions import ValidationError
from django.test import Client
from PIL import ExifTags, Image

from annotation.models import Participant, Trial
from annotation.services.studies import set_study_state, update_study
from faceaudit.images.services.imports import import_images_from_path
from tests.support.answers import make_answers
from tests.support.raters import RaterClient, make_study


def test_session_releases_completion_code_only_after_every_answer(study):
    rater = RaterClient("p1")
    assert b"I agree." in rater.page.content
    start_response = rater.start_session()
    assert [option["value"] for option in start_response.json()["questions"][1]["options"]] == [1, 2, 3, 4, 5, 6, 7]
    for trial in rater.trials:
        finish_response = rater.finish_session()
        assert finish_response.status_code == 409
        assert b"CODE42" not in rater.page.content + start_response.content + finish_response.content
        assert rater.put_answer(trial, answers=make_answers()).status_code == 200
    expected = {"completion_url": "https://app.prolific.com/submissions/complete?cc=CODE42"}
    assert rater.finish_session().json() == rater.finish_session().json() == expected
    reopened_page = RaterClient("p1").page.content
    assert b"already finished" in reopened_page
    assert b"CODE42" in reopened_page


def test_start_session_from_reopened_link_resumes_same_trials(study):
    first_tab = RaterClient("p1")
    second_tab = RaterClient("p1")
    first_tab.start_session()
    first_tab.put_answer(first_tab.trials[0], answers=make_answers(race="asian"))
    second_tab.start_session()
    assert [trial["id"] for trial in second_tab.trials] == [trial["id"] for trial in first_tab.trials]
    assert [trial["answers"].get("race") for trial in second_tab.trials] == ["asian", None, None]
    assert Participant.objects.count() == 1


def test_save_answer_with_lower_revision_keeps_stored_answer(study):
    rater = RaterClient("p1")
    rater.start_session()
    for revision, race in [(1, "white"), (3, "black"), (2, "asian"), (3, "black")]:
        assert rater.put_answer(rater.trials[0], revision, answers=make_answers(race)).status_code == 200
    assert Trial.objects.get(revision__isnull=False).answers["race"] == "black"


def test_save_answer_after_finish_accepts_retry_and_rejects_change(study):
    rater = RaterClient("p1").complete_session()
    assert rater.put_answer(rater.trials[0], 1, answers=make_answers()).status_code == 200
    assert rater.put_answer(rater.trials[0], 2, answers=make_answers("black")).status_code == 409


@pytest.mark.parametrize(
    "body",
    [
        {"answers": make_answers(race="martian")},
        {"answers": make_answers(scale=8)},
        {"answers": make_answers(scale=True)},
        {"answers": {"race": "white"}},
        {"answers": make_answers() | {"extra": 1}},
        {"answers": make_answers("not_listed") | {"race_text": "x" * 501}},
        {"answers": [1]},
        {"answers": make_answers(), "ms": -1},
        {"answers": make_answers(), "revision": "one"},
        {"skip": "bored"},
        {},
    ],
)
def test_save_answer_with_invalid_body_returns_400_with_message(study, body):
    rater = RaterClient("p1")
    rater.start_session()
    response = rater.put_answer(rater.trials[0], **body)
    assert response.status_code == 400
    assert response.json()["message"]
    assert not Trial.objects.filter(revision__isnull=False).exists()


def test_save_answer_with_skip_or_write_in_stores_it(study):
    rater = RaterClient("p1")
    rater.start_session()
    rater.put_answer(rater.trials[0], skip="no_face")
    rater.put_answer(rater.trials[1], answers=make_answers("not_listed") | {"race_text": "Latina"})
    rater.put_answer(rater.trials[2], answers=make_answers("white") | {"race_text": "left over"})
    assert rater.finish_session().status_code == 200
    stored_values = [(trial.skip, trial.answers.get("race_text")) for trial in Trial.objects.order_by("position")]
    assert stored_values == [("no_face", None), ("", "Latina"), ("", None)]


def test_trial_endpoints_without_owner_session_deny_access(study):
    owner = RaterClient("p1")
    other_rater = RaterClient("p2")
    owner.start_session()
    other_rater.start_session()
    url = owner.trials[0]["image_url"]
    assert owner.client.get(url).status_code == 200
    assert (
        other_rater.client.get(url).status_code
        == other_rater.put_answer(owner.trials[0], answers=make_answers()).status_code
        == 404
    )
    assert Client().get(url).status_code == 403
    assert owner.client.post("/s/faces/finish/").status_code == 403  # No CSRF token.


def test_trial_image_of_file_with_metadata_reveals_no_name_or_metadata(project, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "secret description"
    (tmp_path / "in/secret").mkdir(parents=True)
    Image.new("RGB", (2000, 1000)).save(tmp_path / "in/secret/secret.jpg", exif=exif, comment="secret comment")
    make_study(import_images_from_path(project, tmp_path / "in", print), images_per_rater=1)
    rater = RaterClient("p1")
    start_response = rater.start_session()
    image_response = rater.client.get(rater.trials[0]["image_url"])
    assert b"secret" not in start_response.content + image_response.serialize()
    assert Image.open(io.BytesIO(image_response.content)).size == (768, 384)


@pytest.mark.parametrize("completion_code", ["DONE1", ""])
def test_decline_consent_returns_no_consent_code_and_creates_no_trials(image_set, completion_code):
    make_study(image_set, completion_code=completion_code, no_consent_code="NO1")
    rater = RaterClient("p1")
    assert rater.start_session(consent=False).json()["completion_url"].endswith("?cc=NO1")
    assert rater.finish_session().status_code == 409
    assert (Participant.objects.get().progress, Trial.objects.count()) == ("declined", 0)


def test_start_session_after_consent_edit_records_displayed_version(study):
    rater = RaterClient("p1")
    version = rater.page.context["setup"]["consentVersion"]
    study.consent = "New wording."
    update_study(study, ["consent"])
    rater.start_session(consent_version=version)
    participant = Participant.objects.get()
    assert participant.consent.text == "I agree."
    assert participant.consented


@pytest.mark.parametrize(
    ("state", "expected_text"), [("draft", "not opened"), ("paused", "paused"), ("closed", "closed")]
)
def test_study_that_is_not_open_denies_new_raters_and_lets_started_ones_finish(study, state, expected_text):
    started_rater = RaterClient("early").answer_all_trials()
    set_study_state(study, state)
    new_rater = RaterClient("late")
    assert expected_text in new_rater.page.text
    assert new_rater.start_session().status_code == 409
    assert started_rater.finish_session().status_code == 200


@pytest.mark.parametrize("query", [{"PROLIFIC_PID": "{{%PROLIFIC_PID%}}"}, {"PROLIFIC_PID": ""}, {"STUDY_ID": "other"}])
def test_study_page_with_malformed_link_shows_notice(image_set, query):
    make_study(image_set, prolific_study_id="s")
    assert "I agree to take part" in RaterClient("p1").page.text
    assert "link is not complete" in RaterClient("p1", **query).page.text


def test_study_page_with_direct_link_assigns_random_identifier(image_set):
    make_study(image_set, completion_code="")
    client = Client()
    identifiers = [client.get("/s/faces/").context["setup"]["rater"] for _ in range(2)]
    assert identifiers[0] == identifiers[1] != Client().get("/s/faces/").context["setup"]["rater"]
    assert RaterClient("p1").answer_all_trials().finish_session().json() == {"completion_url": None}


def test_study_page_with_html_in_settings_escapes_it(image_set):
    make_study(image_set, name="<i>Title</i>", consent="<script>alert(1)</script>")
    html = RaterClient("p1").page.text
    assert "&lt;script&gt;alert(1)" in html
    assert "<i>" not in html


def test_study_page_with_next_person_parameter_starts_new_session(image_set):
    make_study(image_set, completion_code="")
    client = RaterClient("p1").complete_session().client
    assert "Start as another person" in client.get("/s/faces/").text
    assert "I agree to take part" in client.get("/s/faces/?next-person", follow=True).text


def test_study_clean_with_completion_url_extracts_code(image_set):
    study = make_study(image_set, completion_code="https://app.prolific.com/submissions/complete?cc=C1AB2CD3")
    assert study.completion_code == "C1AB2CD3"
    with pytest.raises(ValidationError, match="the code alone"):
        make_study(image_set, slug="other", completion_code="C1 AB")
