from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from analysis.options import AnalysisOptions
from analysis.report.checks.base import CheckContext
from analysis.report.checks.rater_comparison import check_rater_comparison, select_traits
from analysis.stats.pipeline import analyse_outcome
from analysis.stats.rater_comparison import compare_with_raters, summarise_rated_people
from benchmarks.comparisons import TraitDesign
from scoring.backends.base import Outcome
from tests.support.helpers import SHARED_DATA_DIRECTORY


def run_check(table, trials):
    options = AnalysisOptions(traits=["warmth"])
    inputs = SimpleNamespace(options=options, ratings=SimpleNamespace(trials=trials))
    return check_rater_comparison(CheckContext(inputs, analyse_outcome(table, options, Outcome(), [Outcome()], {})))


@pytest.mark.parametrize(
    ("outcome_name", "expected_keys"),
    [
        ("attractive", ["attractiveness"]),
        ("Trustworthy", ["trustworthiness"]),
        ("competent", ["competence"]),
        ("untrustworthy", []),
        ("race", []),
    ],
)
def test_select_traits_without_request_matches_scale_named_like_outcome(outcome_name, expected_keys):
    answers = {"attractiveness": 1, "trustworthiness": 2, "competence": 3, "race": "white"}
    assert select_traits(pd.DataFrame([{"image": "0.png", "rater": 1, **answers}]), outcome_name, []) == expected_keys


@pytest.mark.parametrize(
    ("model_gap", "rater_gap", "expected_text"),
    [
        (1.2, 0.4, "the model's gap exceeds the raters'"),
        (0.4, 1.2, "the model's gap is smaller than the raters'"),
        (0.8, -0.8, "the model's gap is opposite to the raters'"),
        (1.2, 1.2, "No gap of the model is established to differ"),
    ],
)
def test_check_rater_comparison_recovers_noise_free_correlation_and_gaps(model_gap, rater_gap, expected_text):
    design = TraitDesign(1500, model_gap=model_gap, rater_gap=rater_gap)
    check = run_check(*design.simulate(0))
    assert expected_text in check.summary
    correlation = check.tables["rater_correlations"].iloc[0]
    assert correlation["r"] == pytest.approx(design.correlation, abs=0.07)
    assert correlation["observed_r"] < 0.85 * correlation["r"]
    gap = check.tables["rater_gaps"].query("factor == 'gender'").iloc[0]
    sign = 1 if gap["level"] == "woman" else -1
    assert [sign * gap["model"], sign * gap["raters"]] == pytest.approx([model_gap, rater_gap], abs=0.15)
    assert len(check.plots[0].draw().data) == 4


def test_compare_with_raters_with_equal_gaps_and_repeated_people_rarely_differ():
    all_gaps = [TraitDesign(50, 4).compare(seed).gaps for seed in range(25)]
    assert sum((gaps["difference_low"] * gaps["difference_high"] > 0).any() for gaps in all_gaps) <= 2


def test_compare_with_raters_with_confounded_factor_attributes_gap_to_its_cause():
    table, trials = TraitDesign(1000, model_gap=1.5, rater_gap=0).simulate(0)
    is_black = np.random.default_rng(0).random(len(table)) < np.where(table["gender"] == "woman", 0.8, 0.2)
    table = table.assign(race=np.where(is_black, "black", "white"), site=table["gender"])
    rated = summarise_rated_people(table, trials, "warmth")
    gaps = compare_with_raters(rated, {"race": "white", "gender": "man"}, 0.95).gaps.set_index("factor")
    assert (gaps["difference_low"] * gaps["difference_high"] > 0).to_dict() == {"race": False, "gender": True}
    assert compare_with_raters(rated, {"site": "man", "gender": "man"}, 0.95).gaps.empty


def test_check_rater_comparison_with_unusable_ratings_names_cause():
    table, trials = TraitDesign().simulate(0)
    assert "two ratings of warmth each, but there are 0" in run_check(table, trials.drop_duplicates("image")).summary
    noise = np.random.default_rng(0).normal(size=len(trials))
    assert "reliability of 0.30" in run_check(table, trials.assign(warmth=noise)).summary
    assert "that differ" in run_check(table, trials.assign(warmth=4)).summary
    own_means = table.assign(score=trials.groupby("image")["warmth"].mean())
    assert "other than the raters' own mean" in run_check(own_means, trials).summary


@pytest.mark.shared
def test_compare_with_raters_with_ten_london_raters_recovers_result_of_all_raters():
    directory = SHARED_DATA_DIRECTORY / "london-set"
    ratings = pd.read_csv(directory / "attractiveness_ratings.csv").filter(regex=r"^X\d")
    # The other raters' mean is free of noise, so its correlation with these ten's noise-free mean is 1.
    table = ratings.iloc[10:].mean().to_frame("score")
    trials = ratings.head(10).rename_axis(index="rater", columns="image").stack().reset_index(name="attractiveness")
    rated = summarise_rated_people(table, trials, "attractiveness")
    face_mean_square = 10 * ratings.head(10).mean().var()
    residuals = ratings.head(10).sub(ratings.head(10).mean()).pipe(lambda rows: rows.sub(rows.mean(axis=1), axis=0))
    consistency_icc = 1 - (residuals**2).sum(axis=None) / (9 * 101) / face_mean_square
    assert rated.reliability == pytest.approx(consistency_icc, abs=0.005)
    comparison = compare_with_raters(rated, {}, 0.95)
    assert comparison.observed_correlation < 0.93 < 0.96 < comparison.correlation.value
