import re

import pytest

from annotation.exports import build_raters_export
from annotation.models import Participant, Trial
from annotation.questions import PAPER_QUESTIONS, SCALE_KEYS
from annotation.rater.quality import assess_quality
from annotation.selectors.labels import get_current_labels
from annotation.services.decisions import record_rater_decision
from annotation.services.slots import count_remaining_raters
from faceaudit.exceptions import InputError
from tests.support.answers import make_answers
from tests.support.helpers import read_csv
from tests.support.raters import RaterClient, make_study


@pytest.mark.parametrize(
    ("check_count", "failure_count", "expected_inclusion"),
    [(2, 0, "included"), (2, 1, "included"), (2, 2, "excluded"), (1, 1, "excluded")],
)
def test_finish_session_with_failed_checks_sets_inclusion_and_returns_code(
    image_set, check_count, failure_count, expected_inclusion
):
    study = make_study(image_set, attention_checks=check_count)
    rater = RaterClient("p1")
    rater.start_session()
    assert sum("question" in trial for trial in rater.trials) == check_count
    remaining_failures = failure_count
    for trial in rater.trials:
        answers = make_answers()
        if attention_check := trial.get("question"):
            assert rater.put_answer(trial, answers=answers).status_code == 400
            correct_answer = int(re.search(r"please choose (\d)", attention_check["prompt"])[1])
            wrong_answer = correct_answer % 7 + 1
            answers[attention_check["key"]] = wrong_answer if remaining_failures > 0 else correct_answer
            remaining_failures -= 1
        assert rater.put_answer(trial, answers=answers).status_code == 200
    assert rater.finish_session().json()["completion_url"].endswith("CODE42")
    participant = Participant.objects.get()
    assert (participant.progress, participant.payment) == ("finished", "unreviewed")
    assert participant.inclusion == expected_inclusion
    assert count_remaining_raters(study) == (6 if expected_inclusion == "excluded" else 5)


def test_repeated_image_with_different_answers_counts_once_and_sets_repeat_difference(image_set):
    study = make_study(image_set, images_per_rater=6, repeated_faces=2)
    rater = RaterClient("p1")
    rater.start_session()
    assert len({trial["image_url"] for trial in rater.trials}) == 8
    rated_image_ids = set()
    for trial in rater.trials:
        image_id = Trial.objects.get(pk=trial["id"]).image_id
        rater.put_answer(trial, answers=make_answers(scale=5 if image_id in rated_image_ids else 2))
        rated_image_ids.add(image_id)
    rater.finish_session()
    assert get_current_labels(study)[["answers", "skin_tone"]].to_numpy().tolist() == [[1, 2]] * 6
    assert Participant.objects.get().quality["repeat_difference"] == 0.5


def make_trials(get_answer, ms=15_000, count=10):
    """Return unsaved trials whose scale answers are `get_answer(image_id, scale_index)`."""
    return [
        Trial(
            image_id=image_id, ms=ms, answers={key: get_answer(image_id, index) for index, key in enumerate(SCALE_KEYS)}
        )
        for image_id in range(count)
    ]


def get_varied_answer(image_id, scale_index):
    return 1 + (image_id + 2 * scale_index) % 7


@pytest.mark.parametrize(
    ("trials", "expected_flags"),
    [
        (make_trials(get_varied_answer), []),
        (make_trials(get_varied_answer, ms=2000), ["speeding"]),
        (make_trials(lambda image_id, scale_index: 1 + image_id % 7), ["straight-lining"]),
        (make_trials(lambda image_id, scale_index: 1 + scale_index), ["straight-lining"]),
        (make_trials(get_varied_answer, count=3) + [Trial(skip="no_face")] * 4, ["skipped most"]),
    ],
)
def test_assess_quality_for_answer_pattern_returns_expected_flags(trials, expected_flags):
    assert assess_quality(trials, PAPER_QUESTIONS).flags == expected_flags


def test_finish_session_with_flags_or_minority_answers_includes_participant(image_set):
    make_study(image_set, images_per_rater=6)
    for identifier, race in [("a", "white"), ("b", "white"), ("c", "asian")]:
        RaterClient(identifier).complete_session(race=race)
    outcomes = {(participant.inclusion, *participant.quality["flags"]) for participant in Participant.objects.all()}
    assert outcomes == {("included", "straight-lining")}


def test_record_rater_decision_on_inclusion_updates_labels_but_not_progress_or_payment(image_set):
    study = make_study(image_set, images_per_rater=6)
    for identifier in "abc":
        RaterClient(identifier).complete_session()
    participant = Participant.objects.first()
    assert set(get_current_labels(study)["status"]) == {"kept"}
    with pytest.raises(InputError, match="reason"):
        record_rater_decision(participant, "excluded", " ", None)
    record_rater_decision(participant, "approved", "", None)
    record_rater_decision(participant, "excluded", "Straight-lining", None)
    assert set(get_current_labels(study)["status"]) == {"too_few_ratings"}
    assert (participant.progress, participant.payment) == ("finished", "approved")
    record_rater_decision(participant, "included", "A mistake", None)
    assert set(get_current_labels(study)["status"]) == {"kept"}
    actions = [decision.action for decision in participant.decisions.order_by("pk")]
    assert actions == ["approved", "excluded", "included"]


@pytest.mark.parametrize(
    ("ask_about_raters", "expected_question_count", "expected_ages"), [(True, 3, ["25-34"]), (False, 0, [])]
)
def test_demographic_answers_are_optional_and_stored_only_if_requested(
    image_set, ask_about_raters, expected_question_count, expected_ages
):
    study = make_study(image_set, ask_about_raters=ask_about_raters)
    rater = RaterClient("p1").answer_all_trials()
    assert len(rater.start_session().json()["about_questions"]) == expected_question_count
    assert rater.finish_session(about={"age": "25-34"}).status_code == 200
    assert RaterClient("p2").answer_all_trials().finish_session().status_code == 200
    raters = read_csv(build_raters_export(study).to_bytes())
    ages = list(raters["own_age"].dropna()) if "own_age" in raters else []
    assert ages == expected_ages
    assert "p1" not in raters.to_csv()


def test_finish_session_with_check_evaded_by_skip_counts_it_as_failed_until_included_again(image_set):
    make_study(image_set, attention_checks=1, failed_checks_code="FAILED")
    rater = RaterClient("p1")
    rater.start_session()
    for trial in rater.trials:
        rater.put_answer(trial, **{"skip": "no_face"} if "question" in trial else {"answers": make_answers()})
    assert rater.finish_session().json()["completion_url"].endswith("FAILED")
    assert Participant.objects.get().inclusion == "excluded"
    record_rater_decision(Participant.objects.get(), "included", "An honest skip", None)
    assert rater.finish_session().json()["completion_url"].endswith("CODE42")
    assert "CODE42" in RaterClient("p1").page.text


def test_finish_session_with_check_answered_on_skipped_trial_includes_participant(image_set):
    make_study(image_set, attention_checks=1)
    rater = RaterClient("p1")
    rater.start_session()
    check = {"attention": Trial.objects.get(expected__isnull=False).expected}
    for trial in rater.trials:
        assert rater.put_answer(trial, skip="no_face", answers=make_answers() | check).status_code == 400
        body = {"skip": "not_loaded", "answers": check} if "question" in trial else {"answers": make_answers()}
        assert rater.put_answer(trial, **body).status_code == 200
    rater.finish_session()
    participant = Participant.objects.get()
    assert (participant.inclusion, participant.quality["failed_checks"]) == ("included", 0)


def test_finish_session_with_every_face_skipped_excludes_participant_and_returns_code(study):
    rater = RaterClient("p1")
    rater.start_session()
    for trial in rater.trials:
        rater.put_answer(trial, skip="no_face")
    assert rater.finish_session().json()["completion_url"].endswith("CODE42")
    participant = Participant.objects.get()
    assert (participant.inclusion, participant.decisions.get().reason) == ("excluded", "Skipped every face.")


def make_block(key, values, **fields):
    return [
        Trial(image_id=image_id, question_key=key, answers={key: value}, ms=1000, **fields)
        for image_id, value in enumerate(values)
    ]


def test_assess_quality_with_blocks_judges_each_question_separately():
    varied_block = make_block("skin_tone", [1, 2, 3, 4, 5] * 2)
    constant_block = make_block("hair_length", [7] * 10)
    repeats = make_block("skin_tone", [4], counts=False)
    quality = assess_quality(varied_block + constant_block + repeats, PAPER_QUESTIONS)
    assert (quality.flags, quality.repeat_difference) == (["inconsistent"], 0.5)
    assert assess_quality(constant_block, PAPER_QUESTIONS).flags == ["straight-lining"]


@pytest.mark.parametrize(("answers", "expected_code"), [({}, "CODE42"), ({"attention": 2}, "FAILED")])
def test_finish_session_started_before_upgrade_fails_only_answered_check_of_skipped_face(
    image_set, answers, expected_code
):
    make_study(image_set, attention_checks=1, failed_checks_code="FAILED")
    rater = RaterClient("p1")
    rater.start_session()
    Trial.objects.filter(expected__isnull=False).update(expected=1)
    Participant.objects.update(skips_waive_checks=True)
    for trial in rater.trials:
        body = {"skip": "not_loaded", "answers": answers} if "question" in trial else {"answers": make_answers()}
        assert rater.put_answer(trial, **body).status_code == 200
    assert rater.finish_session().json()["completion_url"].endswith(expected_code)
