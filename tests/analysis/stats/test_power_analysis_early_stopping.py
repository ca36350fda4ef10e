from dataclasses import replace

import pytest

from analysis.stats.power_analysis import Pilot, PowerTarget, compute_plans, estimate_ratings_per_image

PILOT = Pilot("race", groups=2, comparisons=1, score_sd=1, sds=[1, 1], shares=[0.5, 0.5], early_stopping=True)


@pytest.mark.parametrize(
    ("kappa", "expected_count"),
    # With coin flips, 2/16 of images are decided by 4 answers, and 12/32 by 5 (a split of 5-0 or 4-1).
    [(1, 4), (0, 4 + 14 / 16 + 20 / 32)],
)
def test_estimate_ratings_per_image_at_extreme_agreement_matches_binomial(kappa, expected_count):
    assert estimate_ratings_per_image(replace(PILOT, kappa=kappa), 6) == pytest.approx(expected_count, abs=0.05)


def test_compute_plans_with_early_stopping_needs_same_images_and_less_pay():
    stopped, full = (compute_plans(replace(PILOT, early_stopping=value), PowerTarget())[1] for value in (True, False))
    assert (stopped.raters, stopped.collect) == (6, full.collect)
    assert stopped.cost == pytest.approx(full.cost * 4 / 6, rel=0.01)
