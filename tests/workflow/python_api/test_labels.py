"""`faceaudit.compute_labels`, on simulated ratings."""

import io

import numpy as np
import pandas as pd
import pytest

import faceaudit
from tests.support.helpers import run_command


@pytest.fixture
def ratings():
    races = ["White", "White", "Black", "White", "Black", "Asian"]
    return pd.DataFrame(
        {
            "image": ["a.png"] * 3 + ["b.png"] * 3,
            "rater": list("xyzxyz"),
            "race": races,
            "skin_tone": [1, 2, 6, 4, 4, 7],
        }
    )


def test_compute_labels_float_threshold_keeps_two_of_three(ratings):
    labels = faceaudit.compute_labels(ratings, threshold=2 / 3, cuts="shade=skin_tone:light,4,dark")

    assert labels["status"].to_dict() == {"a.png": "kept", "b.png": "low_agreement"}
    assert labels["skin_tone"].tolist() == [3, 5]
    assert labels["shade"].tolist() == ["light", "dark"]
    assert labels.loc["a.png", "race"] == "white"


def test_compute_labels_too_few_answers_names_python_parameter(ratings):
    with pytest.raises(faceaudit.InputError, match="min_answers=3"):
        faceaudit.compute_labels(ratings, min_answers=4)


def test_compute_labels_random_ratings_equal_labels_command(db, tmp_path):
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame(
        {
            "image": [f"{number}.png" for number in rng.integers(30, size=200)],
            "rater": [f"r{number}" for number in rng.integers(40, size=200)],
            "race": rng.choice(["white", "black", "pacific_islander", None], 200, p=[0.6, 0.2, 0.1, 0.1]),
            "skin_tone": rng.integers(101, size=200),
            "included": rng.random(200) < 0.9,
        }
    )
    ratings["removed"] = ratings["image"] == "3.png"
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    flags = "--value", "race:pacific_islander=asian", "--scale", "skin_tone=0:100", "--min-answers", 4
    run_command("labels", tmp_path / "ratings.csv", *flags, "--out", tmp_path / "labels.csv")
    expected = pd.read_csv(tmp_path / "labels.csv")
    assert set(expected["status"]) == {"kept", "low_agreement", "too_few_ratings", "removed"}

    for source in (ratings, tmp_path / "ratings.csv"):
        with pytest.warns(UserWarning, match="Only the first answer counts"):
            labels = faceaudit.compute_labels(
                source, values={"race": {"pacific_islander": "asian"}}, scales={"skin_tone": (0, 100)}, min_answers=4
            )

        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(labels.to_csv())), expected)
