from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest

from analysis.stats.selection_bias import (
    THRESHOLDS,
    AgreementFilter,
    apply_threshold,
    compute_pass_probability,
    estimate_removal_rates,
    select_filter_eligible_rows,
)
from annotation.agreement.consensus import compute_image_labels
from annotation.agreement.rule import AgreementRule
from annotation.questions import RACE_QUESTION
from tests.support.studies import MOOD_QUESTION


@pytest.mark.parametrize("threshold", [Fraction(1, 5), Fraction(1, 2), Fraction(2, 3), Fraction(1)])
@pytest.mark.parametrize("answer_count", [1, 3, 6])
def test_compute_pass_probability_matches_enumeration(answer_count, threshold):
    shares = [0.5, 0.25, 0.15, 0.1]
    expected = 0
    for answers in product(range(len(shares)), repeat=answer_count):
        winner_votes, runner_up_votes, *_ = [*sorted(Counter(answers).values(), reverse=True), 0]
        if winner_votes > runner_up_votes and winner_votes >= threshold * answer_count:
            expected += np.prod([shares[option] for option in answers])
    assert compute_pass_probability(answer_count, shares, AgreementRule(threshold)) == pytest.approx(expected)


@pytest.mark.parametrize("question", [RACE_QUESTION, MOOD_QUESTION], ids=["race", "mood"])
@pytest.mark.parametrize("is_from_table", [False, True])
def test_apply_threshold_matches_rerunning_agreement_filter(is_from_table, question):
    generator = np.random.default_rng(0)
    key, options = question.key, question.values
    paths = [f"{index}.png" for index in range(150)]
    ratings = pd.DataFrame(
        {"image": generator.choice(paths, 700), key: generator.choice(options[:3], 700, p=[0.6, 0.3, 0.1])}
    )
    stated_values = pd.Series(generator.choice([*options[:2], None], 150), paths) if is_from_table else None

    def compute_labels(threshold):
        rule = AgreementRule(threshold)
        labels = compute_image_labels(ratings, paths, [question], rule, key, stated_values, removed=paths[:5])
        return labels.assign(**{key: stated_values}) if is_from_table else labels

    agreement_filter = AgreementFilter(
        AgreementRule(), key, dict.fromkeys(options, 1 / len(options)), {}, is_from_table
    )
    eligible = select_filter_eligible_rows(compute_labels(Fraction(2, 3)))
    for threshold in THRESHOLDS:
        expected = compute_labels(threshold).query("status == 'kept'")[key]
        assert apply_threshold(eligible, eligible["votes"], threshold, agreement_filter)[key].equals(expected)


def test_estimate_removal_rates_with_repeated_people_counts_each_once():
    eligible = pd.DataFrame(
        {"status": ["kept"] * 30 + ["low_agreement"] * 10, "person_index": np.arange(40) // 10}
    ).assign(plurality="white", answers=3)
    agreement_filter = AgreementFilter(AgreementRule(), "race", {"white": 1}, {"white": 1}, is_from_table=False)
    rates = estimate_removal_rates(eligible, [], agreement_filter, "low_agreement")
    assert rates[["images", "share", "effective_size"]].to_numpy().tolist() == [[40, 0.25, 4]] * 2
