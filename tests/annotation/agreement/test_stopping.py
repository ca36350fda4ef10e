from collections import Counter
from fractions import Fraction
from itertools import combinations_with_replacement

import pandas as pd
import pytest

from annotation.agreement.rule import AgreementRule
from annotation.agreement.stopping import count_answers_to_decide, is_label_decided
from tests.support.helpers import SHARED_DATA_DIRECTORY

OPTIONS = "abc"
RULES = [
    AgreementRule(Fraction(*ratio), minimum) for ratio, minimum in [((2, 3), 3), ((1, 2), 1), ((1, 1), 4), ((1, 3), 2)]
]


def get_label(votes, rule):
    """The agreement filter, as its documentation states it."""
    if len(votes) < rule.min_answers:
        return "too few"
    (option, top_count), (_, runner_up_count), *_ = [*Counter(votes).most_common(), (None, 0)]
    return option if top_count > runner_up_count and top_count >= rule.threshold * len(votes) else "low agreement"


def list_vote_sets(max_count):
    return [votes for count in range(max_count + 1) for votes in combinations_with_replacement(OPTIONS, count)]


def count_by_option(votes):
    return tuple(votes.count(option) for option in OPTIONS)


@pytest.mark.parametrize("rule", RULES)
def test_is_label_decided_when_true_holds_for_every_remaining_answer_and_abstention(rule):
    decided_count = 0
    for votes in list_vote_sets(6):
        for remaining_count in range(1, 8 - len(votes)):
            if is_label_decided(count_by_option(votes), remaining_count, rule):
                decided_count += 1
                labels = {get_label(votes + further_votes, rule) for further_votes in list_vote_sets(remaining_count)}
                assert len(labels) == 1, (votes, remaining_count)
    assert decided_count > 30


@pytest.mark.parametrize("rule", RULES)
def test_count_answers_to_decide_matches_search_over_all_answers(rule):
    for votes in list_vote_sets(6):
        remaining_count = 6 - len(votes)
        expected = min(
            len(further_votes)
            for further_votes in list_vote_sets(remaining_count)
            if is_label_decided(count_by_option(votes + further_votes), remaining_count - len(further_votes), rule)
        )
        assert count_answers_to_decide(count_by_option(votes), remaining_count, rule) == expected, votes


@pytest.mark.shared
def test_early_stopping_on_paper_ratings_gives_same_labels_with_fewer_raters():
    path = SHARED_DATA_DIRECTORY / "grissom-2024" / "all_face_data.csv"
    races = pd.read_csv(path, usecols=lambda header: header.startswith("Race "), dtype=str).to_numpy()
    options = {race for race in races.flat if isinstance(race, str)}
    answer_lists = [[race for race in row if race in options][:6] for row in races]
    rule = AgreementRule()
    used_counts = []
    for answers in [answers for answers in answer_lists if len(answers) == 6]:
        votes = []
        while added_count := count_answers_to_decide(tuple(map(votes.count, options)), 6 - len(votes), rule):
            votes = answers[: len(votes) + added_count]
        assert get_label(votes, rule) == get_label(answers, rule)
        used_counts.append(len(votes))
    assert sum(used_counts) / len(used_counts) == pytest.approx(4.4, abs=0.05)
