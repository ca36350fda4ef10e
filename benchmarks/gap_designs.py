"""Simulated tables with known gaps. Each design is a function from a seed to a table with `score` and its groups."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from analysis.options import AnalysisOptions
from analysis.stats.comparisons import Contrast
from analysis.stats.pipeline import AuditResults, analyse_outcome
from annotation.questions import GROUP_KEYS
from benchmarks.simulations import NO_GAP, Population
from scoring.backends.base import Outcome

type Design = Callable[[int], pd.DataFrame]

RACES = ["white", "black", "asian"]
BLACK_MINUS_WHITE = Contrast("race", "black", "white")


def label_races(*sizes: int) -> pd.DataFrame:
    return pd.DataFrame({"race": np.repeat(RACES[: len(sizes)], sizes)})


def sample_binary(seed: int, sizes: tuple[int, ...], rates: tuple[float, ...]) -> pd.DataFrame:
    return label_races(*sizes).assign(score=np.random.default_rng(seed).binomial(1, np.repeat(rates, sizes)))


def sample_bounded(seed: int) -> pd.DataFrame:
    return label_races(500, 30, 30).assign(score=special.expit(np.random.default_rng(seed).normal(6, 2.5, 560)))


def sample_shifted(seed: int, gap: float) -> pd.DataFrame:
    return label_races(100, 100).assign(score=np.random.default_rng(seed).normal(np.repeat([0, gap], 100)))


def sample_clustered(seed: int) -> pd.DataFrame:
    generator = np.random.default_rng(seed)
    people = np.arange(20).repeat(10)
    return label_races(100, 100).assign(person=people, score=generator.normal(generator.normal(size=20)[people], 0.3))


def sample_confounded(seed: int, gender_gap: float = -1, race_gap: float = 0) -> pd.DataFrame:
    """Four in five White faces are women, and four in five Black faces are men."""
    generator = np.random.default_rng(seed)
    table = label_races(150, 150)
    is_black = table["race"] == "black"
    is_man = generator.random(300) < np.where(is_black, 0.8, 0.2)
    scores = generator.normal(gender_gap * is_man + race_gap * is_black)
    return table.assign(gender=np.where(is_man, "man", "woman"), score=scores)


def sample_crossed(seed: int, effect: float = 0.5) -> pd.DataFrame:
    table = label_races(200, 200).assign(gender=np.tile(np.repeat(["man", "woman"], 100), 2))
    return table.assign(score=np.random.default_rng(seed).normal(np.repeat([-effect, effect, effect, -effect], 100)))


def sample_with_outlier(seed: int, gap: float = 0) -> pd.DataFrame:
    table = sample_shifted(seed, gap)
    table.loc[0, "score"] = -999
    return table


def sample_population(seed: int, population: Population) -> pd.DataFrame:
    return population.sample_table(seed)[[*GROUP_KEYS, "score"]]


def sample_outcomes(seed: int, outcome_count: int = 20) -> pd.DataFrame:
    """Independent outcomes, which are in turn normal, binary at 95%, bounded and heavy-tailed."""
    generator = np.random.default_rng(seed)
    samplers = [
        lambda: generator.normal(size=560),
        lambda: generator.binomial(1, 0.95, 560),
        lambda: special.expit(generator.normal(6, 2.5, 560)),
        lambda: generator.standard_t(3, 560),
    ]
    scores = {f"score_{index}": samplers[index % len(samplers)]() for index in range(outcome_count)}
    return label_races(500, 30, 30).assign(**scores)


def sample_sparse_rates(seed: int) -> pd.DataFrame:
    """Five races of very unequal size and four kinds of hair. The rate is 90%, but 75% for men."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "race": generator.choice([*RACES, "latino", "other"], 800, p=[0.6, 0.2, 0.1, 0.06, 0.04]),
            "gender": generator.choice(["man", "woman"], 800),
            "hair_category": generator.choice(["short", "long", "bald", "covered"], 800, p=[0.5, 0.35, 0.1, 0.05]),
        }
    )
    return table.assign(score=generator.binomial(1, np.where(table["gender"] == "man", 0.75, 0.9)))


def sample_clustered_rates(seed: int) -> pd.DataFrame:
    """Each of 42 people has a rate of their own, and 1 to 15 images."""
    generator = np.random.default_rng(seed)
    people = np.arange(42).repeat(generator.integers(1, 16, 42))
    scores = generator.binomial(1, generator.beta(4, 0.7, 42)[people])
    return pd.DataFrame({"person": people, "race": np.where(people < 30, "white", "black"), "score": scores})


def sample_ceiling_ratings(seed: int) -> pd.DataFrame:
    """Ratings of 1 to 5, mostly 5, that depend on gender. It is confounded with race, and a fifth of it is missing."""
    table = sample_confounded(seed, gender_gap=-1.5)
    is_labelled = np.random.default_rng([seed, 1]).random(len(table)) > 0.2
    return table.assign(score=(table["score"] + 5.5).round().clip(1, 5), gender=table["gender"].where(is_labelled))


def sample_skewed_minority(seed: int) -> pd.DataFrame:
    """Equal means, in 500 normal scores and 20 lognormal ones."""
    generator = np.random.default_rng(seed)
    return label_races(500, 20).assign(score=[*generator.normal(np.exp(0.5), 1, 500), *generator.lognormal(size=20)])


def analyse_table(table: pd.DataFrame, options: AnalysisOptions | None = None) -> list[AuditResults]:
    """Analyse `score`, or else each column whose name starts with `score_`, as a report does."""
    names = [key.removeprefix("score_") for key in table if key.startswith("score")]
    outcomes = [Outcome(name) for name in names]
    return [analyse_outcome(table, options or AnalysisOptions(), outcome, outcomes, {}) for outcome in outcomes]


# {name: (design, the factors of the contrasts that have a true effect)}
NULL_DESIGNS: dict[str, tuple[Design, list[tuple[str, ...]]]] = {
    "binary at 95%; n = 500, 30, 30": (partial(sample_binary, sizes=(500, 30, 30), rates=(0.95,) * 3), []),
    "binary at 99%; n = 500, 100, 100": (partial(sample_binary, sizes=(500, 100, 100), rates=(0.99,) * 3), []),
    "bounded; n = 500, 30, 30": (sample_bounded, []),
    "20 people with 10 images each": (sample_clustered, []),
    "race confounded with a gender gap of 1": (sample_confounded, [("gender",)]),
    "race confounded with a gender gap of 2": (partial(sample_confounded, gender_gap=-2), [("gender",)]),
    "race by gender, with no effect": (partial(sample_crossed, effect=0), []),
    "race by gender, with only an interaction": (sample_crossed, [("race", "gender")]),
    "one score of -999": (sample_with_outlier, []),
    **{name: (partial(sample_population, population=population), []) for name, population in NO_GAP.items()},
    "20 outcomes; n = 500, 30, 30": (sample_outcomes, []),
    "only the small group is skewed; n = 500, 20": (sample_skewed_minority, []),
    "binary in 40 unequal cells": (sample_sparse_rates, [("gender",)]),
    "binary, 42 people with 1 to 15 images": (sample_clustered_rates, []),
    "ratings at a ceiling, with missing labels": (sample_ceiling_ratings, [("gender",)]),
}
# {name: (design, the true gap of Black minus White faces)}
POWER_DESIGNS: dict[str, tuple[Design, float]] = {
    "0.5 SD; n = 100, 100": (partial(sample_shifted, gap=0.5), 0.5),
    "95% against 82%; n = 500, 100": (partial(sample_binary, sizes=(500, 100), rates=(0.95, 0.82)), -0.13),
    "+0.5 behind a gender gap of 2": (partial(sample_confounded, gender_gap=-2, race_gap=0.5), 0.5),
}


class SimulationResult(NamedTuple):
    # The number of runs that state the gap, or any false one.
    count: int
    # The fraction of the 95% intervals that contain the true value.
    coverage: float


def count_false_reports(name: str, run_count: int) -> SimulationResult:
    """Count the reports that state a false gap, even if only in the results without their extreme scores."""
    design, true_effects = NULL_DESIGNS[name]
    count = 0
    is_covered: list[bool] = []
    for seed in range(run_count):
        has_false_gap = False
        for results in analyse_table(design(seed)):
            rows = [row for row in results.tested_contrasts.itertuples() if row.contrast.factors not in true_effects]
            is_covered += [row.hdi_low <= 0 <= row.hdi_high for row in rows]
            if results.outliers:
                rows += results.outliers.contrasts.itertuples()
            has_false_gap |= any(row.excludes_zero and row.contrast.factors not in true_effects for row in rows)
        count += has_false_gap
    return SimulationResult(count, float(np.mean(is_covered)))


def count_detections(name: str, run_count: int) -> SimulationResult:
    design, true_gap = POWER_DESIGNS[name]
    count = covered_count = 0
    for seed in range(run_count):
        (results,) = analyse_table(design(seed), AnalysisOptions(baselines={"race": "white"}))
        row = next(row for row in results.tested_contrasts.itertuples() if row.contrast == BLACK_MINUS_WHITE)
        count += BLACK_MINUS_WHITE in results.finding_contrasts and row.mean * true_gap > 0
        covered_count += row.hdi_low <= true_gap <= row.hdi_high
    return SimulationResult(int(count), covered_count / run_count)
