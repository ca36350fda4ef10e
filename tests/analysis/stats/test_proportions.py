import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from analysis.stats.proportions import estimate_proportions, find_rate_disparities


def test_find_rate_disparities_detects_true_difference_with_few_false_positives():
    generator = np.random.default_rng(0)
    groups = pd.Series(generator.choice(["a", "b", "c", "d"], 600, p=[0.6, 0.3, 0.08, 0.02]))

    def simulate_disparities(rates):
        events = pd.Series(generator.random(600) < rates)
        return find_rate_disparities(estimate_proportions(events, {"group": groups}))

    assert sum(bool(simulate_disparities(0.1)) for _ in range(50)) <= 1
    (disparity,) = simulate_disparities(groups.map({"a": 0.05, "b": 0.3, "c": 0.1, "d": 0.1}))
    assert (disparity.highest["level"], disparity.lowest["level"]) == ("b", "a")


def test_estimate_proportions_with_repeated_people_has_interval_of_people():
    events = pd.Series(np.repeat([True, False], [30, 90]))
    rates = estimate_proportions(events, {"all": pd.Series("all", events.index)}, pd.Series(events.index // 10))
    expected = proportion_confint(3, 12, method="jeffreys")
    assert list(rates.loc[0, ["images", "low", "high"]]) == pytest.approx([120, *expected])
