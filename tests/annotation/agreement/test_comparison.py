import numpy as np
import pandas as pd
import pytest
from scipy import stats

from annotation.agreement.comparison import compare_rater_groups
from tests.support.studies import MOOD_QUESTION, WARMTH_QUESTION


def compare_answers(question, first, second):
    """`first` and `second` have a row per rater and a column per image."""
    rows = [
        (group, image, f"{group}{rater}", value)
        for group, answers in {"x": first, "y": second}.items()
        for rater, values in enumerate(answers)
        for image, value in enumerate(values)
    ]
    ratings = pd.DataFrame(rows, columns=["group", "image", "rater", question.key]).set_index("group")
    return compare_rater_groups(ratings, [question], ["x", "y"]).set_index("statistic")


def test_compare_rater_groups_with_crossed_scale_matches_t_interval_of_rater_means():
    generator = np.random.default_rng(0)
    first, second = generator.integers(1, 8, (2, 8, 12))
    result = compare_answers(WARMTH_QUESTION, first, second)
    rater_means = first.mean(axis=1), second.mean(axis=1)
    difference = rater_means[0].mean() - rater_means[1].mean()
    margin = stats.t.ppf(0.975, 7) * np.hypot(*map(stats.sem, rater_means))
    expected = [difference, difference - margin, difference + margin]
    assert result.loc["mean_difference", ["value", "low", "high"]].tolist() == pytest.approx(expected)
    expected_correlation = stats.pearsonr(first.mean(axis=0), second.mean(axis=0)).statistic
    assert result.loc["correlation", "value"] == pytest.approx(expected_correlation)


def test_compare_rater_groups_with_choices_matches_counted_pairs():
    # Image 0: aaa against aab. Image 1: aaa against bbb. Image 2: a tie in the first group, against ccc.
    result = compare_answers(MOOD_QUESTION, ["aaa", "aab", "aac"], ["abc", "abc", "bbc"])["value"]
    between_agreement = (6 / 9 + 0 + 3 / 9) / 3
    within_agreement = ((1 + 1 + 0) / 3 + (1 / 3 + 1 + 1) / 3) / 2
    assert result.tolist() == pytest.approx([1 / 2, between_agreement, within_agreement - between_agreement])


def test_compare_rater_groups_with_two_raters_on_shared_images_returns_nothing():
    assert compare_answers(WARMTH_QUESTION, [[1, 2]] * 3, [[1, 2], [2, 3], [None, None, 5]]).empty


def test_compare_rater_groups_with_alike_groups_rarely_finds_agreement_gap():
    generator = np.random.default_rng(0)
    false_positive_count = 0
    for _ in range(40):
        # Each rater has their own tendency to choose the first option.
        probabilities = generator.uniform(0.1, 0.7, 30) + generator.uniform(0, 0.3, (2, 6, 1))
        gap = compare_answers(MOOD_QUESTION, *(generator.random((2, 6, 30)) < probabilities)).loc["agreement_gap"]
        false_positive_count += gap["low"] * gap["high"] > 0
    assert false_positive_count <= 3
