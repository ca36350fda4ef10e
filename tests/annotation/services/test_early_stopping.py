import random
from collections import Counter
from itertools import count

import pandas as pd
import pytest

from annotation.agreement.consensus import compute_image_labels
from annotation.agreement.rule import AgreementRule
from annotation.questions import RACE_QUESTION
from annotation.selectors.labels import compute_source_labels, get_current_agreement
from annotation.selectors.progress import get_study_progress
from annotation.services.decisions import record_rater_decision
from annotation.services.slots import has_open_slots
from annotation.services.studies import update_study
from faceaudit.exceptions import InputError
from tests.support.raters import make_study
from tests.support.studies import (
    MOOD_QUESTION,
    add_rater,
    finish_rater,
    make_custom_study,
    make_named_images,
    reload_study,
    start_rater,
)


def replay_answers(study, answers_by_path, burst_size):
    """Run the study to its end. The nth rater of an image gives its nth answers, or skips it."""
    remaining_answers = {path: iter(answers) for path, answers in answers_by_path.items()}
    identifiers = map(str, count())
    while has_open_slots(study):
        burst = [start_rater(study, next(identifiers)) for _ in range(burst_size) if has_open_slots(study)]
        for participant in burst:
            finish_rater(participant, lambda trial: next(remaining_answers[trial.image.path]))


def assert_labels_match_full_design(study, answers_by_path):
    rows = [
        {"image": path, **answers}
        for path, image_answers in answers_by_path.items()
        for answers in image_answers
        if isinstance(answers, dict)
    ]
    expected = compute_image_labels(
        pd.DataFrame(rows), sorted(answers_by_path), study.question_list, AgreementRule(), "race"
    )
    columns = ["status", *(question.key for question in study.question_list)]
    assert compute_source_labels(study, None)[columns].equals(expected[columns])
    assert reload_study(study).state == "closed"


@pytest.fixture
def stopping_study(image_set):
    return make_custom_study(image_set, early_stopping=True, raters_per_image=6, images_per_rater=6)


def test_early_stopping_with_two_questions_and_skips_gives_labels_of_full_design(project):
    generator = random.Random(0)

    def draw_answers():
        if generator.random() < 0.05:
            return "no_face"
        return {
            "race": generator.choices(RACE_QUESTION.values[:4], [14, 2, 1, 1])[0],
            "mood": generator.choices(MOOD_QUESTION.values, [8, 1, 1])[0],
        }

    answers_by_path = {f"{index}.png": [draw_answers() for _ in range(6)] for index in range(60)}
    questions = RACE_QUESTION, MOOD_QUESTION
    study = make_custom_study(
        make_named_images(project, 60), questions, early_stopping=True, raters_per_image=6, images_per_rater=12
    )
    replay_answers(study, answers_by_path, burst_size=7)
    assert_labels_match_full_design(study, answers_by_path)
    assert set(Counter(study.trials.values_list("image", flat=True)).values()) == {4, 5, 6}


def test_early_stopping_after_exclusion_reopens_decided_images(stopping_study):
    progress = get_study_progress(stopping_study)
    assert (progress.raters_needed, progress.max_raters_needed, progress.ratings_wanted) == (4, 6, 24)
    first, *_ = [add_rater(stopping_study, identifier, {"race": "black"}) for identifier in "abcd"]
    progress = get_study_progress(stopping_study)
    assert (reload_study(stopping_study).state, progress.ratings, progress.max_raters_needed) == ("closed", 24, 0)
    record_rater_decision(first, "excluded", "A bot", None)
    assert get_study_progress(stopping_study).raters_needed == 1
    record_rater_decision(first, "included", "Not a bot", None)
    assert not has_open_slots(stopping_study)


def test_update_study_with_stricter_threshold_reopens_decided_images(stopping_study):
    for identifier in "abcd":
        add_rater(stopping_study, identifier, {"race": "black"})
    stopping_study.threshold = "5/6"
    update_study(stopping_study, ["threshold"])
    assert get_study_progress(stopping_study).raters_needed == 1


def test_agreement_with_early_stopping_ignores_answers_that_depend_on_votes(stopping_study):
    for identifier, race in zip("abcd", ["black", "black", "white", "white"], strict=True):
        add_rater(stopping_study, identifier, {"race": race})
    add_rater(stopping_study, "e", {"race": "black"})
    kappa = get_current_agreement(stopping_study).set_index("statistic").loc["kappa", "value"]
    # 2 of the 6 pairs among the first four answers agree, and chance agreement is 1/2.
    assert kappa == pytest.approx((2 / 6 - 1 / 2) / (1 - 1 / 2))


def test_create_study_with_early_stopping_and_scales_names_them(image_set):
    with pytest.raises(InputError, match=r"only choice questions.*skin_tone"):
        make_study(image_set, early_stopping=True)
