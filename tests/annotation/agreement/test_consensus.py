from collections import Counter
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.agreement.consensus import compute_image_labels
from annotation.agreement.rule import AgreementRule
from annotation.questions import PAPER_QUESTIONS


def compute_labels(votes_by_image, rule=None, filter_key="race", **options):
    """Each character of an image's string is one vote for a race."""
    rows = [(image, race) for image, votes in votes_by_image.items() for race in votes]
    ratings = pd.DataFrame(rows, columns=["image", "race"])
    return compute_image_labels(
        ratings, list(votes_by_image), PAPER_QUESTIONS, rule or AgreementRule(), filter_key, **options
    )


@pytest.mark.parametrize(
    ("votes", "expected_status"),
    [
        ("aab", "kept"),
        ("aaaabb", "kept"),
        ("aaab", "kept"),
        ("aaabb", "low_agreement"),
        ("abc", "low_agreement"),
        ("aa", "too_few_ratings"),
        ("", "too_few_ratings"),
    ],
)
def test_compute_image_labels_with_default_rule_requires_two_thirds_of_three_answers(votes, expected_status):
    assert compute_labels({"x": votes}).loc["x", "status"] == expected_status


def test_compute_image_labels_with_tie_has_no_plurality():
    row = compute_labels({"x": "aabb"}, AgreementRule(Fraction(1, 2))).loc["x"]
    assert row["status"] == "low_agreement"
    assert row[["race", "plurality"]].isna().all()


def test_compute_image_labels_with_overlapping_conditions_assigns_status_by_precedence():
    votes = {"agrees": "aaa", "differs": "aaa", "unstated": "aaa", "split": "abc", "removed": "aaa"}
    stated_race = pd.Series({"agrees": "a", "differs": "b", "split": "b", "removed": "b"})
    labels = compute_labels(votes, stated_values=stated_race, removed=["removed"])
    assert list(labels["status"]) == ["kept", "label_mismatch", "kept", "low_agreement", "removed"]


@given(
    st.dictionaries(st.sampled_from("pqrs"), st.text("abc", max_size=9), min_size=1),
    st.fractions(Fraction(1, 10), 1, max_denominator=10),
    st.integers(1, 4),
)
def test_compute_image_labels_with_any_votes_matches_reference_count(votes_by_image, threshold, min_answers):
    labels = compute_labels(votes_by_image, AgreementRule(threshold, min_answers))
    for image, votes in votes_by_image.items():
        ranking = [*Counter(votes).most_common(2), (None, 0), (None, 0)]
        top_race, top_count = ranking[0]
        _, second_count = ranking[1]
        is_kept = (
            len(votes) >= min_answers and top_count > second_count and Fraction(top_count, len(votes)) >= threshold
        )
        row = labels.loc[image]
        assert (row["status"] == "kept", row["votes"], row["answers"]) == (is_kept, top_count, len(votes))
        if is_kept:
            assert row["race"] == top_race
        else:
            assert pd.isna(row["race"])


@pytest.mark.parametrize(
    ("filter_key", "expected_statuses", "expected_pluralities"),
    [
        ("race", ["kept", "low_agreement", "kept"], ["a", "", "a"]),
        ("gender", ["low_agreement", "kept", "label_mismatch"], ["", "w", "m"]),
        (None, ["kept", "kept", "kept"], ["a", "", "a"]),
    ],
)
def test_compute_image_labels_with_filter_key_judges_only_that_question(
    filter_key, expected_statuses, expected_pluralities
):
    ratings = pd.DataFrame({"image": list("xxxyyyzzz"), "race": list("aaaabcaaa"), "gender": list("mwowwwmmm")})
    stated_values = None if filter_key == "race" else pd.Series({"y": "w", "z": "w"})
    labels = compute_image_labels(ratings, list("xyz"), PAPER_QUESTIONS, AgreementRule(), filter_key, stated_values)
    assert labels["status"].tolist() == expected_statuses
    assert labels["plurality"].fillna("").tolist() == expected_pluralities
    assert labels[["race", "gender"]].fillna("").sum().tolist() == ["aa", "wm"]
