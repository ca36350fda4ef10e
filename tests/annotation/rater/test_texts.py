"""The catalogues, and the wording of the rater's pages."""

import gettext
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils.translation import to_locale

import annotation
from annotation.languages import LANGUAGE_NAMES, SOURCE_LANGUAGE
from annotation.models import Study, Trial
from annotation.questions import PAPER_QUESTIONS, Question
from annotation.rater.pages import render_notice
from annotation.rater.texts import PLACEHOLDER_PATTERN, list_message_ids, translate_question, validate_texts
from faceaudit.exceptions import InputError
from tests.support.api import create_api_client
from tests.support.helpers import get_initial_form_data
from tests.support.raters import RaterClient, make_study

LOCALE_DIRECTORY = Path(annotation.__file__).parent / "locale"
NOTICE_REASONS = "mangled expired unconfirmed unknown other_session ended withdrawn finished draft paused full closed"


def read_po_file(path):
    """Return {message ID: translation}, without the header."""
    strings = r'((?:".*"\n)+)'
    entries = re.findall(f"^msgid {strings}msgstr {strings}", path.read_text(), re.MULTILINE)
    pairs = [["".join(map(json.loads, lines.splitlines())) for lines in entry] for entry in entries]
    return {message_id: text for message_id, text in pairs if message_id}


def submit_form(client, url_name, study, changes):
    url = reverse(url_name, args=[study.pk])
    return client.post(url, get_initial_form_data(client.get(url)) | changes)


@pytest.mark.parametrize("language", sorted(set(LANGUAGE_NAMES) - {SOURCE_LANGUAGE}))
def test_catalogue_translates_every_text_and_is_compiled(language):
    path = LOCALE_DIRECTORY / to_locale(language) / "LC_MESSAGES/django.po"
    translations = read_po_file(path)
    assert "Model-made" in path.read_text()
    assert set(translations) == list_message_ids()
    with path.with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for message_id, text in translations.items():
        assert compiled.gettext(message_id) == text, "Run `django-admin compilemessages --ignore .venv`."
        assert sorted(PLACEHOLDER_PATTERN.findall(text)) == sorted(PLACEHOLDER_PATTERN.findall(message_id))
        if language == "ja":
            assert not re.search("[A-Za-z]", PLACEHOLDER_PATTERN.sub("", text))


@pytest.mark.parametrize(
    ("language", "expected_label"),
    [("es", "Blanca"), ("pt-br", "Branca"), ("fr", "Blanche"), ("de", "Weiß"), ("ja", "白人"), ("zh-hans", "白人")],
)
def test_translate_question_changes_labels_and_keeps_codes(language, expected_label):
    question = translate_question(PAPER_QUESTIONS[0], language)
    assert question.options[0] == ["white", expected_label]
    assert question.values == PAPER_QUESTIONS[0].values


def test_translate_question_with_own_question_changes_nothing():
    question = Question("nez", "choice", "Son nez ?", options=[["court", "Court"], ["long", "Long"]])
    assert translate_question(question, "fr") == question


def test_notices_of_japanese_study_have_no_english(rf, image_set):
    study = make_study(image_set, language="ja", name="調査")
    for reason in NOTICE_REASONS.split():
        response = render_notice(rf.get("/"), study, reason, completion_code="42", offers_next_person=True)
        assert set(re.findall("[A-Za-z]+", BeautifulSoup(response.text, "html.parser").text)) <= {"Prolific"}


def test_researcher_page_after_japanese_rater_request_is_english(owner_client, image_set):
    study = make_study(image_set, language="ja")
    assert "同意して参加する" in RaterClient("p1").page.text
    url = reverse("edit_study", args=[study.pk])
    assert "This field is required" in owner_client.post(url, {}, headers={"Accept-Language": "ja"}).text


def test_question_editor_in_german_study_stores_only_reworded_texts_in_german(owner_client, image_set):
    study = make_study(image_set, language="de")
    assert 'value="Asiatisch"' in owner_client.get(reverse("edit_questions", args=[study.pk])).text
    submit_form(owner_client, "edit_questions", study, {"form-1-low_label": "Ganz hell"})
    race, skin_tone, *other_questions = PAPER_QUESTIONS
    expected = [race, replace(skin_tone, low_label="Ganz hell"), *other_questions]
    assert Study.objects.get().question_list == expected
    question = RaterClient("p1").start_session().json()["questions"][1]
    assert (question["low_label"], question["high_label"]) == ("Ganz hell", "Sehr dunkel")
    assert submit_form(owner_client, "edit_questions", study, {}).status_code == 302


def test_wording_page_changes_rater_texts_and_restores_emptied_ones(owner_client, image_set):
    study = make_study(image_set, language="de", attention_checks=1, ask_about_raters=True)
    changes = {"agree": "<b>Ja", "attention_check": "Wähle {number}!", "about_gender_other": "Divers"}
    assert submit_form(owner_client, "edit_texts", study, changes).status_code == 302
    assert Study.objects.get().texts == changes
    rater = RaterClient("p1")
    assert "&lt;b&gt;Ja" in rater.page.text
    session = rater.start_session().json()
    prompts = [trial["question"]["prompt"] for trial in rater.trials if "question" in trial]
    assert prompts == [f"Wähle {Trial.objects.get(expected__isnull=False).expected}!"]
    assert session["about_questions"][1]["options"][2] == {"value": "other", "label": "Divers"}
    submit_form(owner_client, "edit_texts", study, {"agree": ""})
    assert "Ich stimme der Teilnahme zu" in RaterClient("p2").page.text


def test_texts_api_with_its_own_response_stores_only_changes(owner_client, study):
    client, url = create_api_client(User.objects.get()), reverse("api-studies-texts", args=[study.pk])
    texts = client.get(url).json()["texts"] | {"next": "Onward"}
    assert client.put(url, {"texts": texts}, format="json").json() == {"texts": texts}
    assert Study.objects.get().texts == {"next": "Onward"}


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([], "must be an object"),
        ({"nxet": "Go"}, "not the key of a text"),
        ({"next": 1}, "must be text"),
        ({"next": "x" * 1001}, "at most 1000"),
        ({"attention_check": "Choose 3."}, "must contain {number}"),
        ({"next": "Go to {number}"}, "no placeholder {number}"),
    ],
)
def test_validate_texts_with_invalid_wording_raises(texts, message):
    with pytest.raises(InputError, match=re.escape(message)):
        validate_texts(texts)
