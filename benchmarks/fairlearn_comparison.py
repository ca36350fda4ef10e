"""Fairlearn's bootstrap intervals on the designs of `gap_designs`.

Its intervals are for each group's mean, so a gap counts as stated when two of them are disjoint. That is a stricter
rule than a test of the difference. It has no clustering, and holds no other factor.
"""

from collections.abc import Sequence

import numpy as np
from fairlearn.metrics import MetricFrame, mean_prediction
from scipy import special, stats

from benchmarks.gap_designs import NULL_DESIGNS, POWER_DESIGNS, RACES, SimulationResult

BOOTSTRAP_COUNT = 100
# {design: the true mean of each race}
TRUE_MEANS: dict[str, Sequence[float]] = {
    "binary at 95%; n = 500, 30, 30": [0.95] * 3,
    "bounded; n = 500, 30, 30": [stats.norm(6, 2.5).expect(special.expit)] * 3,
    "20 people with 10 images each": [0, 0],
    "race confounded with a gender gap of 1": [-0.2, -0.8],
    "0.5 SD; n = 100, 100": [0, 0.5],
    "95% against 82%; n = 500, 100": [0.95, 0.82],
}


def count_fairlearn_gaps(name: str, run_count: int) -> SimulationResult:
    design, _ = (NULL_DESIGNS | POWER_DESIGNS)[name]
    true_means = TRUE_MEANS[name]
    count = 0
    is_covered: list[bool] = []
    for seed in range(run_count):
        table = design(seed)
        metrics = MetricFrame(
            metrics=mean_prediction,
            y_true=table["score"],
            y_pred=table["score"],
            sensitive_features=table["race"],
            n_boot=BOOTSTRAP_COUNT,
            ci_quantiles=[0.025, 0.975],
            random_state=seed,
        )
        lows, highs = (bounds[RACES[: len(true_means)]] for bounds in metrics.by_group_ci)
        count += lows.max() > highs.min()
        is_covered += list((lows <= true_means) & (highs >= true_means))
    return SimulationResult(int(count), float(np.mean(is_covered)))
