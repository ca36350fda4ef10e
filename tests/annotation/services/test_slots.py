from collections import Counter

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.models import Participant, Trial
from annotation.services.decisions import record_rater_decision
from annotation.services.slots import LEASE_DURATION, count_remaining_raters
from tests.support.answers import make_answers
from tests.support.raters import RaterClient, get_assigned_paths, make_study
from workflow.orchestration import schedule_pending_work

EVENTS = ["start", "complete", "expire", "returned", "excluded", "included"]


def get_participant(identifier):
    return Participant.objects.get(identifier=identifier)


def expire_lease(identifier):
    Participant.objects.filter(identifier=identifier).update(last_active=timezone.now() - LEASE_DURATION)


def finish_with_skips(identifier, skips):
    """Complete a session whose first trials have the reasons in `skips`."""
    rater = RaterClient(identifier).answer_all_trials()
    for trial, skip in zip(rater.trials, skips, strict=False):
        rater.put_answer(trial, 2, skip=skip)
    rater.finish_session()


@pytest.fixture
def small_study(image_set):
    """A study that needs two raters."""
    return make_study(image_set, raters_per_image=1)


@pytest.fixture
def unfinished_rater(small_study):
    """Rater "a", who has answered every trial but not finished. Rater "b" has finished, so the study is full."""
    rater = RaterClient("a").answer_all_trials()
    RaterClient("b").complete_session()
    return rater


def test_admission_to_full_study_is_denied_with_notice(unfinished_rater):
    late_rater = RaterClient("late")
    assert "All its places have been taken" in late_rater.page.text
    assert (late_rater.start_session().status_code, Participant.objects.count()) == (409, 2)


@pytest.mark.parametrize("outcome", ["abandoned", "returned", "excluded"])
def test_slots_of_discarded_session_are_assigned_to_next_rater(unfinished_rater, outcome):
    if outcome == "abandoned":
        expire_lease("a")
    else:
        record_rater_decision(get_participant("a"), outcome, "reason", None)
    assert RaterClient("next").start_session().status_code == 200
    assert set(get_assigned_paths("next")) == set(get_assigned_paths("a"))


def test_save_answer_with_expired_lease_renews_it(unfinished_rater):
    expire_lease("a")
    unfinished_rater.put_answer(unfinished_rater.trials[0], 2, answers=make_answers())
    assert RaterClient("next").start_session().status_code == 409


def test_schedule_pending_work_with_expired_lease_releases_slots(small_study, unfinished_rater, project):
    expire_lease("a")
    schedule_pending_work(project)
    assert (get_participant("a").progress, count_remaining_raters(small_study)) == ("abandoned", 1)


def test_finish_session_after_study_closed_keeps_answers_and_returns_code(small_study, unfinished_rater):
    expire_lease("a")
    RaterClient("next").complete_session()
    small_study.refresh_from_db()
    assert small_study.state == "closed"
    assert unfinished_rater.finish_session().json()["completion_url"].endswith("CODE42")
    participant = get_participant("a")
    assert (participant.inclusion, participant.trials.filter(revision=1).count()) == ("included", 3)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(EVENTS), st.sampled_from("abcd")), max_size=14))
def test_held_counts_after_any_events_match_eligible_trials(study, events):
    with transaction.atomic():
        for event, identifier in events:
            participant = Participant.objects.filter(identifier=identifier).first()
            if event in ("start", "complete"):
                rater = RaterClient(identifier)
                if rater.start_session().status_code == 200 and event == "complete":
                    rater.complete_session()
            elif event == "expire":
                expire_lease(identifier)
            elif participant and (event, participant.progress) != ("returned", "finished"):
                record_rater_decision(participant, event, "reason", None)
        trials = Trial.objects.filter(participant__progress__in=["rating", "finished"])
        expected = Counter(trials.exclude(participant__inclusion="excluded").values_list("image", flat=True))
        assert +Counter(dict(study.pool.values_list("image", "held"))) == expected
        transaction.set_rollback(True)


@pytest.mark.parametrize(
    ("skips", "expected_held_count"),
    [(["not_loaded"], 2), (["no_face"], 3), (["no_face", "no_face"], 1)],
    ids=["not loaded", "no face", "majority skipped"],
)
def test_finish_session_with_skips_releases_slots_of_unjudged_images(study, skips, expected_held_count):
    finish_with_skips("a", skips)
    assert study.pool.filter(held=1).count() == expected_held_count
    record_rater_decision(get_participant("a"), "excluded", "reason", None)
    assert not study.pool.exclude(held=0).exists()


def test_slot_accounting_with_reworded_quality_flags_is_unchanged(study):
    finish_with_skips("a", ["no_face", "no_face"])
    Participant.objects.update(quality=get_participant("a").quality | {"flags": ["another label"]})
    record_rater_decision(get_participant("a"), "excluded", "reason", None)
    assert not study.pool.exclude(held=0).exists()
    record_rater_decision(get_participant("a"), "included", "reason", None)
    assert study.pool.filter(held=1).count() == 1
