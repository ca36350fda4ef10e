from collections import Counter
from dataclasses import replace
from itertools import groupby

import pytest

from annotation.models import Study
from annotation.questions import RACE_QUESTION
from annotation.selectors.labels import get_current_labels
from annotation.selectors.progress import get_rater_summary, get_study_progress
from annotation.selectors.ratings import get_included_ratings
from annotation.services import slots
from annotation.services.decisions import record_image_decision, record_rater_decision
from annotation.services.questions import set_questions
from annotation.services.studies import set_study_state, update_study
from annotation.simulation.services import start_simulation
from faceaudit.exceptions import InputError
from faceaudit.images.models import Image
from faceaudit.jobs.runner import run_job_chunk
from tests.support.studies import (
    MOOD_QUESTION,
    WARMTH_QUESTION,
    add_rater,
    finish_rater,
    make_custom_study,
    make_named_images,
    reload_study,
    start_rater,
)
from workflow.orchestration import schedule_pending_work
from workflow.services.deletion import delete_object

QUESTIONS = RACE_QUESTION, MOOD_QUESTION, WARMTH_QUESTION
ANSWERS = {"race": "black", "mood": "calm", "warmth": 5}


def answer_own_question(trial):
    return {trial.question_key: ANSWERS[trial.question_key]}


def count_coverage(study):
    trials = study.trials.filter(counts=True).exclude(participant__progress="returned")
    return Counter(trials.values_list("image", "question_key"))


def add_image(image_set):
    image = Image.objects.create(image_set=image_set, path="new.png", sha256="f" * 64)
    image_set.mark_changed()
    return image


def test_between_design_in_launch_burst_covers_each_question_and_image_exactly(project):
    # A list of 8 does not divide the 20 images, so lists span two rounds.
    study = make_custom_study(
        make_named_images(project, 20),
        QUESTIONS,
        design="between",
        raters_per_image=4,
        images_per_rater=8,
        repeated_faces=1,
    )
    assert slots.count_remaining_raters(study) == 30
    participants = [start_rater(study, f"r{index}") for index in range(30)]
    assert not slots.has_open_slots(study)
    assert all(participant.trials.values("question_key").distinct().count() == 1 for participant in participants)
    assert Counter(count_coverage(study).values()) == {4: 60}

    record_rater_decision(participants.pop(7), "returned", "", None)
    participants.append(start_rater(study, "replacement"))
    assert Counter(count_coverage(study).values()) == {4: 60}
    for participant in participants:
        finish_rater(participant, answer_own_question)
    progress = get_study_progress(study)
    assert (progress.ratings, progress.ratings_wanted, progress.coverage) == (240, 240, [(4, 20)])
    assert reload_study(study).state == "closed"
    labels = get_current_labels(study)[["status", "answers", *ANSWERS]].drop_duplicates()
    assert labels.to_dict("records") == [{"status": "kept", "answers": 4, **ANSWERS}]


def test_blocked_design_gives_each_question_one_block_in_random_order(image_set):
    study = make_custom_study(
        image_set,
        QUESTIONS,
        design="blocked",
        images_per_rater=6,
        raters_per_image=8,
        repeated_faces=1,
        attention_checks=2,
    )
    block_orders, image_orders = set(), set()
    for index in range(8):
        trials = list(start_rater(study, f"r{index}").trials.order_by("position"))
        blocks = [(key, list(block)) for key, block in groupby(trials, lambda trial: trial.question_key)]
        assert sorted((key, len(block)) for key, block in blocks) == [("mood", 7), ("race", 7), ("warmth", 7)]
        assert sum(bool(trial.expected) for trial in trials) == 2
        block_orders.add(tuple(key for key, _ in blocks))
        image_orders |= {tuple(trial.image_id for trial in block) for _, block in blocks}
    assert len(block_orders) > 2 and len(image_orders) > 20
    assert (study.trials_per_rater, study.answers_per_rater) == (21, 23)


def test_blocked_design_merges_a_raters_answers_and_reopens_partly_rated_image(image_set):
    study = make_custom_study(image_set, QUESTIONS, design="blocked", images_per_rater=6, raters_per_image=1)

    def get_answers(trial):
        return (
            "not_loaded" if (trial.image.path, trial.question_key) == ("0.png", "mood") else answer_own_question(trial)
        )

    finish_rater(start_rater(study, "a"), get_answers)
    ratings = get_included_ratings(study)
    assert (len(ratings), ratings[list(ANSWERS)].count().to_dict()) == (6, {"race": 6, "mood": 5, "warmth": 6})
    assert list(study.pool.filter(held=0).values_list("image__path", flat=True)) == ["0.png"]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("design", ["blocked", "between"])
def test_simulation_with_design_answers_only_each_trials_question(image_set, design):
    study = make_custom_study(
        image_set, [MOOD_QUESTION, WARMTH_QUESTION], design=design, raters_per_image=1, exposure_ms=500
    )
    simulation = start_simulation(study)
    run_job_chunk(simulation.job_id)
    progress = get_study_progress(simulation)
    assert progress.ratings == progress.ratings_wanted == (12 if design == "between" else 6)
    assert all(list(trial.answers) == [trial.question_key] for trial in simulation.trials.exclude(revision=None))
    # An attentive simulated rater takes about 1.6 s a question, and a careless one 0.3 s.
    assert 1.2 < get_rater_summary(simulation).seconds_a_face < 5


def test_between_design_with_changed_questions_and_design_updates_slots(image_set):
    study = make_custom_study(image_set, QUESTIONS, design="between")
    set_questions(study, [RACE_QUESTION, MOOD_QUESTION])
    study = reload_study(study)
    assert Counter(study.pool.values_list("question_key", flat=True)) == {"race": 6, "mood": 6}
    for design, expected_rater_count in [("per_face", 6), ("between", 12)]:
        study.design = design
        update_study(study, ["design"])
        assert slots.count_remaining_raters(study) == expected_rater_count
    start_rater(study, "a")
    set_questions(study, [RACE_QUESTION, MOOD_QUESTION, replace(WARMTH_QUESTION, required=False)])
    assert slots.count_remaining_raters(reload_study(study)) == 17
    study.design = "blocked"
    with pytest.raises(InputError, match="design is fixed"):
        update_study(study, ["design"])


def test_assign_trials_with_too_few_remaining_images_omits_removed_ones(image_set):
    study = make_custom_study(image_set, images_per_rater=6, attention_checks=6, repeated_faces=6)
    record_image_decision(study, image_set.images.get(path="2.png"), remove=True, reason="A cat", user=None)
    paths = start_rater(study, "a").trials.values_list("image__path", flat=True)
    assert Counter(paths) == {f"{index}.png": 2 for index in (0, 1, 3, 4, 5)}


def test_renew_lease_for_returned_rater_leaves_slots_open(study):
    participant = start_rater(study, "a")
    record_rater_decision(participant, "returned", "", None)
    assert not slots.renew_lease(study, participant)
    assert not study.pool.exclude(held=0).exists()
    record_rater_decision(participant, "abandoned", "", None)
    assert slots.renew_lease(study, participant)
    assert study.pool.filter(held=1).count() == 3


@pytest.mark.parametrize("trigger", ["scheduler", "opening", "simulation"])
def test_draft_with_added_image_rates_it(image_set, trigger):
    study = make_custom_study(image_set, state="draft")
    image = add_image(image_set)
    if trigger == "scheduler":
        schedule_pending_work(image_set.project)
    elif trigger == "opening":
        set_study_state(study, Study.State.OPEN)
    else:
        assert start_simulation(study).pool.count() == 7
    assert study.pool.filter(image=image).exists()
    assert slots.count_remaining_raters(study) == 7


def test_started_study_with_added_image_and_its_simulation_keep_their_pool(image_set):
    study = make_custom_study(image_set)
    add_rater(study, "a", {"race": "black"})
    add_image(image_set)
    schedule_pending_work(image_set.project)
    assert (study.pool.count(), study.pool.filter(held=1).count(), start_simulation(study).pool.count()) == (6, 3, 6)


def test_delete_image_from_between_design_counts_it_once(owner_client, image_set):
    study = make_custom_study(image_set, QUESTIONS, design="between", images_per_rater=6, state="draft")
    delete_object(image_set.images.first(), image_set.project.memberships.get().user)
    assert (reload_study(study).images_per_rater, study.pool.count()) == (5, 15)
