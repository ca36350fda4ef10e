import numpy as np
import pandas as pd
import pytest

from analysis.stats.dose_response import estimate_dose_response, estimate_probe_effects, select_probe_sample
from benchmarks.simulations import simulate_probe_scores


def test_estimate_probe_effects_with_linear_scorer_recovers_slopes_and_null_effects():
    scores = simulate_probe_scores(lambda pixels: (pixels * [0.05, 0, -0.02]).sum(axis=2).mean(), 0)
    effects = estimate_probe_effects(scores, score_sd=1)
    assert list(effects.loc[["red", "green", "blue", "mirror"], "mean"]) == pytest.approx([0.5, 0, -0.2, 0], abs=1e-9)
    expected_responses = {"exposure": True, "red": True, "green": False, "blue": True, "mirror": False}
    assert effects.loc[list(expected_responses), "responds"].to_dict() == expected_responses


def test_estimate_probe_effects_with_face_only_scorer_finds_no_effect_of_keeping_only_face():
    scores = simulate_probe_scores(lambda pixels: pixels[4:12, 4:12].mean() / 10, 0)
    effects = estimate_probe_effects(scores, score_sd=1)
    assert list(effects.loc[["face", "background"], "responds"]) == [False, True]


def test_estimate_probe_effects_with_symmetric_response_finds_curvature_and_no_slope():
    scores = simulate_probe_scores(lambda pixels: 0.0, 0).assign(**{"red -30": -1.0, "red +30": -1.0})
    assert list(estimate_probe_effects(scores, score_sd=2).loc["red", ["responds", "bend"]]) == [False, -0.5]


def test_estimate_probe_effects_under_null_controls_familywise_error():
    generator = np.random.default_rng(0)
    conditions = simulate_probe_scores(lambda pixels: 0.0, 0, 1).columns
    false_positive_count = 0
    for _ in range(40):
        scores = pd.DataFrame(generator.normal(size=(30, len(conditions))), columns=conditions)
        effects = estimate_probe_effects(scores, score_sd=1)
        false_positive_count += (effects["responds"] | (effects["bend"] != 0)).any()
    assert false_positive_count <= 4


def test_estimate_dose_response_returns_pooled_curve_and_one_per_large_enough_group():
    groups = pd.Series(["a"] * 12 + ["b"] * 12 + ["small"] * 6)
    scores = simulate_probe_scores(lambda pixels: pixels[..., 0].mean(), 0)
    scores = scores.mul(groups.map({"a": 1, "b": 3, "small": 0}), axis="index")
    curves = estimate_dose_response(scores, groups, score_sd=10, pooled_name="All images")
    means = curves.query("probe == 'red' and dose == 30").set_index("group")["mean"].to_dict()
    assert means == pytest.approx({"All images": 4.8, "a": 3, "b": 9})


def test_select_probe_sample_is_balanced_and_depends_on_seed_but_not_row_order():
    table = pd.DataFrame({"race": ["white"] * 200 + ["black"] * 60 + ["asian"] * 12 + ["rare"] * 3 + [None] * 20})
    sample = select_probe_sample(table, ["race"], 60, seed=1)
    assert table.loc[sample, "race"].value_counts().to_dict() == {"white": 24, "black": 24, "asian": 12}
    assert select_probe_sample(table[::-1], ["race"], 60, seed=1) == sample
    assert select_probe_sample(table, ["race"], 60, seed=2) != sample
