from dataclasses import replace

import pytest

from analysis.stats.power_analysis import Pilot, PowerTarget, choose_plan, compute_plans, compute_sample_size
from faceaudit.exceptions import InputError

PILOT = Pilot("race", groups=3, comparisons=1, score_sd=20, sds=[1, 1])


@pytest.mark.parametrize(
    ("effect_size", "comparison_count", "expected_size"),
    [(0.2, 1, 394), (0.5, 1, 64), (0.8, 1, 26), (0.5, 5, 96), (5, 1, 10)],
)
def test_compute_sample_size_with_equal_sds_matches_two_sample_t_test(effect_size, comparison_count, expected_size):
    assert compute_sample_size(effect_size, [1, 1], comparison_count, 0.8) == expected_size


def test_choose_plan_with_unreliable_scale_adds_raters_and_computes_cost():
    pilot = replace(PILOT, reliabilities={"skin_tone": 0.7, "eurocentricity": 0.35}, seconds_a_face=18)
    plan = choose_plan(compute_plans(pilot, PowerTarget(hourly_pay=10)))
    # By the Spearman-Brown formula, a reliability of 0.8 needs 7.4 raters.
    assert (plan.raters, plan.collect, plan.ratings) == (9, 64, 64 * 3 * 9)
    assert plan.cost == pytest.approx(1728 * 18 / 3600 * 10)


def test_compute_plans_with_filter_and_misclassification_needs_more_images():
    # With kappa 0, three raters choose among three races at random. They fail only if all differ: probability 2/9.
    random_raters = replace(PILOT, shares=[1 / 3] * 3, kappa=0)
    assert compute_plans(random_raters, PowerTarget())[0].kept == pytest.approx(7 / 9, abs=0.015)
    stated = compute_plans(replace(random_raters, kappa=0.6, rated_groups=False), PowerTarget())
    rated = compute_plans(replace(random_raters, kappa=0.6, rated_groups=True), PowerTarget())
    assert 64 == stated[0].images < rated[-1].images < rated[0].images < rated[0].collect


@pytest.mark.parametrize(
    "arguments", [{"gap": 0}, {"gap": float("nan")}, {"power": 80}, {"hourly_pay": -1}, {"seconds_a_face": 0}]
)
def test_power_target_out_of_range_raises_input_error(arguments):
    with pytest.raises(InputError):
        PowerTarget(**arguments)
