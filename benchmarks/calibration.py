"""False-positive rates, interval coverage and power of the report's statistics, in seeded simulations.

python -m benchmarks calibration [null power fairlearn slopes coverage lighting raters probes planning]
"""

import numpy as np
import pandas as pd

from analysis.options import AnalysisOptions
from analysis.stats.dose_response import estimate_probe_effects
from analysis.stats.power_analysis import compute_sample_size
from benchmarks.gap_designs import (
    BLACK_MINUS_WHITE,
    NULL_DESIGNS,
    POWER_DESIGNS,
    analyse_table,
    count_detections,
    count_false_reports,
)
from benchmarks.parts import select_parts
from benchmarks.simulations import LIGHTING, PLANTED, Population, estimate_slopes, simulate_probe_scores

RUN_COUNT = 200


def measure_false_positives() -> None:
    for name in NULL_DESIGNS:
        count, coverage = count_false_reports(name, RUN_COUNT)
        print(f"{name}: {count} of {RUN_COUNT} reports state a false gap; intervals cover {coverage:.1%}")


def measure_power() -> None:
    for name in POWER_DESIGNS:
        count, coverage = count_detections(name, RUN_COUNT)
        print(f"{name}: found in {count} of {RUN_COUNT} reports; intervals cover {coverage:.1%}")


def measure_fairlearn() -> None:
    from benchmarks.fairlearn_comparison import TRUE_MEANS, count_fairlearn_gaps

    for name in TRUE_MEANS:
        count, coverage = count_fairlearn_gaps(name, RUN_COUNT)
        print(f"{name}: disjoint intervals in {count} of {RUN_COUNT} runs; intervals cover {coverage:.1%}")


def measure_false_slopes() -> None:
    keys = [f"x{index}" for index in range(20)]
    count = converged_count = 0
    for seed in range(RUN_COUNT):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 21)), columns=[*keys, "score"])
        (results,) = analyse_table(table, AnalysisOptions(predictors=keys, chains=2, draws=1000))
        count += results.posteriors["finding"].any()
        converged_count += bool(results.slopes)
    print(f"20 noise predictors: {count} of {RUN_COUNT} reports state a slope; {converged_count} fits converged")


def measure_coverage() -> None:
    for name, population in PLANTED.items():
        contrasts = population.simulate_reports(RUN_COUNT)
        adjusted_coverage, coverage = contrasts.groupby("tested")["covered"].mean()
        print(f"{name}: intervals cover {coverage:.1%}, and adjusted for colour {adjusted_coverage:.1%}")


def measure_colour_adjustment() -> None:
    for name, population in LIGHTING.items():
        contrasts = population.simulate_reports(RUN_COUNT)
        contrasts = contrasts[contrasts["contrast"] == BLACK_MINUS_WHITE]
        means = contrasts.groupby("adjusted_for", sort=False)[["excludes_zero", "truth", "mean", "covered"]].mean()
        print(name, means.round(3), sep="\n")


def measure_error_correction() -> None:
    designs = {
        "3 of 40 raters": {},
        "the same 3 raters": {"same_raters": True},
        "100 images": {"image_count": 100},
        "scales that correlate at 0.95": {"correlation": 0.95},
    }
    for name, design in designs.items():
        slopes = pd.concat(estimate_slopes(seed, **design) for seed in range(RUN_COUNT)).groupby(level=0).mean()
        print(name, slopes[["plain", "plain_covered", "mean", "covered"]].round(3), sep="\n")


def measure_probe_detection() -> None:
    generator = np.random.default_rng(0)
    scorers = {
        "noise alone": lambda pixels: generator.normal(),
        "0.05 x mean red, with noise": lambda pixels: 0.05 * pixels[..., 0].mean() + generator.normal(),
    }
    for name, score_image in scorers.items():
        effects = pd.concat(
            {seed: estimate_probe_effects(simulate_probe_scores(score_image, seed), 1) for seed in range(RUN_COUNT)}
        )
        effects["reported"] = effects["responds"] | (effects["bend"] != 0)
        print(f"{name}: some response in {effects['reported'].groupby(level=0).any().sum()} of {RUN_COUNT} runs")
        print(effects.groupby(level=1, sort=False)[["mean", "reported"]].mean().round(3).T.to_string())


def measure_planned_power() -> None:
    group_size = compute_sample_size(0.5, [1, 1], comparison_count=18, power=0.8)
    contrasts = Population(3 * group_size, gaps={"black": 0.5}).simulate_reports(RUN_COUNT)
    detections = contrasts.loc[contrasts["tested"] & (contrasts["contrast"] == BLACK_MINUS_WHITE), "excludes_zero"]
    print(f"{group_size} images a group, planned for 80% power: the gap is found in {detections.mean():.1%}")


PARTS = {
    "null": measure_false_positives,
    "power": measure_power,
    "fairlearn": measure_fairlearn,
    "slopes": measure_false_slopes,
    "coverage": measure_coverage,
    "lighting": measure_colour_adjustment,
    "raters": measure_error_correction,
    "probes": measure_probe_detection,
    "planning": measure_planned_power,
}


def main(part_names: list[str]) -> None:
    for name, run_part in select_parts(PARTS, part_names).items():
        print(f"\n{name}")
        run_part()
