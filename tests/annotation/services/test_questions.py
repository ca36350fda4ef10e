from dataclasses import asdict, replace

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from analysis.services.table_import import read_image_table
from annotation.models import Study
from annotation.question_templates import MONK_QUESTION, QUESTION_TEMPLATES
from annotation.questions import MAX_OPTIONS, MAX_QUESTIONS, PAPER_QUESTIONS, Question
from annotation.selectors.labels import get_current_labels
from annotation.services.questions import prepare_questions, set_questions
from faceaudit.exceptions import InputError
from tests.support.answers import make_answers
from tests.support.api import create_api_client
from tests.support.helpers import get_initial_form_data, make_named_file
from tests.support.image_tables import import_table
from tests.support.raters import RaterClient, make_study

RACE, SKIN_TONE, *OTHER_QUESTIONS = PAPER_QUESTIONS
AGE = Question("age", "scale", "How old?", low_label="Young", high_label="Old")
CAPITALISED_RACE = replace(RACE, options=[["White", "White"], ["Black", "Black"]], write_in="")


def submit_editor(client, study, changes, query=""):
    url = reverse("edit_questions", args=[study.pk]) + query
    return client.post(url, get_initial_form_data(client.get(url)) | changes)


def test_editor_submitted_without_changes_keeps_questions(owner_client, study):
    RaterClient("p1").complete_session()
    assert submit_editor(owner_client, study, {}).status_code == 302
    assert Study.objects.get().question_list == PAPER_QUESTIONS


def test_editor_with_stored_option_over_length_limit_saves_started_study(owner_client, study):
    question = Question("mood", "choice", "Their mood?", options=[["calm", "x" * 301], ["cross", "Cross"]])
    Study.objects.update(questions=[*study.questions, asdict(replace(question, required=False))])
    RaterClient("p1").complete_session()
    assert submit_editor(owner_client, study, {}).status_code == 302


def test_editor_with_custom_question_adds_it_to_session_and_labels(owner_client, image_set):
    study = make_study(image_set, images_per_rater=6)
    mood = {"key": "Mood", "prompt": "Their mood?", "required": "on", "ORDER": 0}
    mood |= {"option_0_label": "Calm", "option_1_label": "Very cross", "option_1_code": "cross"}
    changes = {f"form-10-{name}": value for name, value in mood.items()} | {"form-9-DELETE": "on"}
    assert submit_editor(owner_client, study, changes).status_code == 302
    for identifier in "abc":
        rater = RaterClient(identifier)
        questions = rater.start_session().json()["questions"]
        for trial in rater.trials:
            rater.put_answer(trial, answers=make_answers() | {"mood": "cross"})
        rater.finish_session()
    assert questions[0]["options"] == [{"value": "calm", "label": "Calm"}, {"value": "cross", "label": "Very cross"}]
    labels = get_current_labels(Study.objects.get())
    assert (set(labels["mood"]), "gender" in labels) == ({"cross"}, False)


def test_editor_with_invalid_question_shows_service_error(owner_client, study):
    assert "skin_tone: both ends" in submit_editor(owner_client, study, {"form-1-low_label": ""}).text


def test_api_with_capitalised_option_codes_normalises_them_and_detects_label_mismatch(owner_client, image_set):
    rows = "".join(f"{index}.png,{'black' if index == 0 else 'white'}\n" for index in range(6))
    import_table(image_set, read_image_table(make_named_file("image,race\n" + rows), {}, {}))
    study = make_study(image_set, images_per_rater=6)
    url = reverse("api-studies-questions", args=[study.pk])
    response = create_api_client(User.objects.get()).put(url, {"questions": [asdict(CAPITALISED_RACE)]}, format="json")
    assert response.json()["questions"][0]["options"] == [["white", "White"], ["black", "Black"]]
    for identifier in "abc":
        rater = RaterClient(identifier)
        first_option = rater.start_session().json()["questions"][0]["options"][0]
        for trial in rater.trials:
            rater.put_answer(trial, answers={"race": first_option["value"]})
        rater.finish_session()
    assert list(get_current_labels(Study.objects.get())["status"]) == ["label_mismatch"] + ["kept"] * 5


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ([], "at least one question"),
        ([RACE, AGE, AGE], "age is used twice"),
        ([RACE, SKIN_TONE, replace(SKIN_TONE, key="skintone")], "skin_tone is used twice"),
        ([RACE, replace(SKIN_TONE, high=9)], "a scale from 1 to 7"),
        ([RACE, replace(AGE, key="status")], "name of a column"),
        ([RACE, replace(AGE, key="1st")], "must start with a letter"),
        ([RACE, replace(AGE, low_label="")], "both ends"),
        ([RACE, replace(AGE, low=7)], "must be greater than the minimum"),
        ([replace(AGE, low=0, high=100)], "must be a slider"),
        ([replace(AGE, high=10**9, slider=True)], "between -1000 and 1000"),
        ([replace(AGE, colours=["#000000"])], "each of the 7 answers, not 1"),
        ([replace(AGE, high=2, colours=["#000000", "url(x)"])], "six hexadecimal digits"),
        ([replace(MONK_QUESTION, slider=True)], "slider cannot have colours"),
        ([replace(AGE, key="none")], "uses no question"),
        ([RACE, replace(AGE, prompt="x" * 301)], "prompt must have at most 300"),
        ([replace(RACE, options=[["a", "A"], ["a", "B"]])], "different code"),
        ([replace(RACE, options=[["white", "A"], ["Caucasian", "B"]])], "different code"),
        ([RACE, *(replace(AGE, key=f"q{index}") for index in range(MAX_QUESTIONS))], "at most 40 questions"),
    ],
)
def test_set_questions_with_invalid_questions_raises(study, questions, message):
    with pytest.raises(InputError, match=message):
        set_questions(study, questions)


@pytest.mark.parametrize(
    "questions",
    [
        [RACE, replace(SKIN_TONE, low_label="Very dark", high_label="Very light"), *OTHER_QUESTIONS],
        [RACE, replace(SKIN_TONE, prompt="How tanned?"), *OTHER_QUESTIONS],
        [replace(RACE, options=RACE.options[:3]), SKIN_TONE, *OTHER_QUESTIONS],
        [RACE, *OTHER_QUESTIONS],
        [*PAPER_QUESTIONS, AGE],
    ],
)
def test_set_questions_after_raters_started_accepts_only_compatible_changes(study, questions):
    RaterClient("p1").answer_all_trials()
    with pytest.raises(InputError, match="raters have started"):
        set_questions(study, questions)
    compatible_questions = [replace(SKIN_TONE, required=False), RACE, *OTHER_QUESTIONS, replace(AGE, required=False)]
    set_questions(study, compatible_questions)
    assert Study.objects.get().question_list == compatible_questions


def test_set_questions_after_raters_started_keeps_stored_unnormalised_codes(study):
    aliased_scale = replace(SKIN_TONE, key="skintone")
    Study.objects.update(questions=[asdict(CAPITALISED_RACE), asdict(aliased_scale)])
    RaterClient("p1").start_session()
    reordered_questions = [replace(aliased_scale, required=False), CAPITALISED_RACE]
    set_questions(study, reordered_questions)
    assert Study.objects.get().question_list == reordered_questions


@pytest.mark.parametrize(
    ("labels", "expected_codes"),
    [
        (["Age <= 25", "Age > 25"], ["age_le_25", "age_gt_25"]),
        (["-2", "2", "−1", "+1", "1.5"], ["-2", "2", "-1", "1", "1.5"]),
        (["-2 (cold)", "2 (cold)", "18-24", "65+"], ["minus_2_cold", "2_cold", "18_24", "65_plus"]),
        (["a = b", "笑顔"], ["a_b", "笑顔"]),
    ],
)
def test_prepare_questions_with_symbols_in_labels_keeps_labels_and_derives_stable_codes(labels, expected_codes):
    questions = prepare_questions([Question("q", "choice", "Which?", options=[["", label] for label in labels])])
    assert questions[0].options == [list(option) for option in zip(expected_codes, labels, strict=True)]
    assert prepare_questions(questions) == questions


@pytest.mark.parametrize("name", QUESTION_TEMPLATES)
def test_editor_with_template_replaces_questions_only_when_saved(owner_client, study, name):
    owner_client.get(reverse("edit_questions", args=[study.pk]), {"template": name})
    assert Study.objects.get().question_list == PAPER_QUESTIONS
    assert submit_editor(owner_client, study, {}, f"?template={name}").status_code == 302
    assert Study.objects.get().question_list == QUESTION_TEMPLATES[name].questions


def test_editor_with_added_template_and_deleted_race_keeps_other_questions(owner_client, study):
    assert submit_editor(owner_client, study, {"form-0-DELETE": "on"}, "?add=monk").status_code == 302
    assert Study.objects.get().question_list == [SKIN_TONE, *OTHER_QUESTIONS, MONK_QUESTION]


def test_editor_with_over_1000_fields_saves_questions(owner_client, study):
    options = [[f"o{index}", f"Option {index}"] for index in range(MAX_OPTIONS)]
    questions = [
        Question(f"q{index}", "choice", "Which?", options=options, colours=["#808080"] * MAX_OPTIONS)
        for index in range(11)
    ]
    set_questions(study, questions)
    assert submit_editor(owner_client, study, {}).status_code == 302
    assert Study.objects.get().question_list == questions


def test_signed_scale_and_slider_store_zero_and_negative_answers_and_give_means(image_set):
    study = make_study(image_set, images_per_rater=6)
    set_questions(study, [replace(AGE, low=-3, high=3), replace(AGE, key="trust", low=0, high=100, slider=True)])
    for identifier, age, trust in [("a", "-3", 0), ("b", 0, "100"), ("c", -3, 20)]:
        rater = RaterClient(identifier)
        rater.start_session()
        response = rater.put_answer(rater.trials[0], answers={"age": 0, "trust": 101})
        assert response.json()["message"] == "trust must be an integer from 0 to 100."
        for trial in rater.trials:
            rater.put_answer(trial, answers={"age": age, "trust": trust})
        rater.finish_session()
    labels = get_current_labels(Study.objects.get())
    assert labels[["age", "trust", "status"]].to_numpy().tolist() == [[-2, 40, "kept"]] * 6


def test_editor_with_swatch_scale_changed_to_choice_keeps_points_and_colours(owner_client, image_set):
    study = make_study(image_set, questions=[asdict(MONK_QUESTION)])
    assert submit_editor(owner_client, study, {"form-0-kind": "choice"}).status_code == 302
    [question] = Study.objects.get().question_list
    assert (question.values, question.colours) == ([str(point) for point in range(1, 11)], MONK_QUESTION.colours)
