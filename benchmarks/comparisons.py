"""False-positive rates, coverage and power of the comparisons with another set and with raters, in seeded simulations.

python -m benchmarks comparisons [sets raters]
"""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from analysis.stats.composition import compare_compositions
from analysis.stats.composition_samples import LabelledSet, build_composition_samples
from analysis.stats.people import PERSON_INDEX
from analysis.stats.rater_comparison import RaterComparison, compare_with_raters, summarise_rated_people
from annotation.agreement.consensus import compute_image_labels
from annotation.agreement.rule import AgreementRule
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from benchmarks.parts import select_parts

RUN_COUNT = 200
RACES = np.array(["white", "black", "asian"])
MEAN_SKIN_TONES = np.array([2.5, 5.5, 3.5])


@dataclass(frozen=True)
class SetDesign:
    person_count: int = 300
    images_per_person: int = 1
    race_shares: tuple[float, ...] = (0.7, 0.1, 0.2)
    # With 0, the races are in a table instead.
    raters_per_image: int = 0
    rater_count: int = 40
    # For each race, the probability that a rater guesses.
    guess_rates: tuple[float, ...] = (0.05, 0.2, 0.4)

    def simulate(self, generator: np.random.Generator, name: str = "Simulated") -> LabelledSet:
        people = np.arange(self.person_count).repeat(self.images_per_person)
        paths = pd.Index([f"{index}.png" for index in range(len(people))], name="image")
        races = generator.choice(len(RACES), self.person_count, p=self.race_shares)[people]
        genders = generator.choice(["man", "woman"], self.person_count)[people]
        tones = MEAN_SKIN_TONES[races] + generator.normal(0, 0.6, self.person_count)[people]
        table = pd.DataFrame({"race": RACES[races], "gender": genders}, paths)
        skin = pd.DataFrame({"skin_lightness": generator.normal(85 - 8 * tones, 3)}, paths)
        trials = labels = pd.DataFrame()
        if self.raters_per_image:
            table = table[["gender"]]
            images, raters = assign_raters(generator, len(paths), self.rater_count, self.raters_per_image)
            is_guess = generator.random(len(images)) < np.array(self.guess_rates)[races[images]]
            answers = np.where(is_guess, generator.integers(len(RACES), size=len(images)), races[images])
            tone_answers = generator.normal(tones[images] + generator.normal(0, 0.5, self.rater_count)[raters], 0.7)
            trials = pd.DataFrame({"image": paths[images], "rater": raters, "race": RACES[answers]})
            trials["skin_tone"] = tone_answers.round().clip(1, 7)
            questions = [PAPER_QUESTIONS_BY_KEY["race"], PAPER_QUESTIONS_BY_KEY["skin_tone"]]
            labels = compute_image_labels(trials, list(paths), questions, AgreementRule(Fraction(2, 3), 3), "race")
        return LabelledSet(name, pd.Series(people, paths), table, skin, trials, labels, {})


EQUAL_SETS = {
    "tables of 300 and 300": (SetDesign(), SetDesign()),
    "tables of 40 and 5,000, a group of 1%": (
        SetDesign(40, race_shares=(0.89, 0.01, 0.1)),
        SetDesign(5000, race_shares=(0.89, 0.01, 0.1)),
    ),
    "60 people with 5 images each": (SetDesign(60, 5), SetDesign(60, 5)),
    "3 and 5 raters an image, so the filter differs": (
        SetDesign(1000, raters_per_image=3),
        SetDesign(1000, raters_per_image=5),
    ),
    "one set's raters guess more": (
        SetDesign(600, raters_per_image=6, guess_rates=(0.05,) * 3),
        SetDesign(600, raters_per_image=6, guess_rates=(0.3,) * 3),
    ),
    "5 raters for each whole set": (SetDesign(raters_per_image=5, rater_count=5),) * 2,
}
UNEQUAL_SETS = {
    "tables of 300, Black 5% and 18%": (
        SetDesign(race_shares=(0.75, 0.05, 0.2)),
        SetDesign(race_shares=(0.62, 0.18, 0.2)),
    ),
    "500 rated, Black 5% and 15%": (
        SetDesign(500, race_shares=(0.75, 0.05, 0.2), raters_per_image=3),
        SetDesign(500, race_shares=(0.65, 0.15, 0.2), raters_per_image=6),
    ),
}


@dataclass(frozen=True)
class TraitDesign:
    """The score and the noise-free rating both have an SD of 1. Half of the people are women."""

    person_count: int = 100
    images_per_person: int = 1
    raters_per_image: int = 4
    rater_count: int = 40
    # Women minus men.
    model_gap: float = 0.8
    rater_gap: float = 0.8
    # Within each gender.
    partial_correlation: float = 0.5
    # The SD between raters of the gap in their own ratings.
    rater_gap_sd: float = 0
    # Of a factor that affects nothing.
    race_shares: list[float] = field(default_factory=lambda: [0.7, 0.15, 0.15])

    @property
    def correlation(self) -> float:
        residual_variances = (1 - self.model_gap**2 / 4) * (1 - self.rater_gap**2 / 4)
        return self.model_gap * self.rater_gap / 4 + self.partial_correlation * residual_variances**0.5

    def simulate(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the table, and the trials with the question `warmth`."""
        generator = np.random.default_rng(seed)
        people = np.arange(self.person_count).repeat(self.images_per_person)
        genders = generator.choice([-0.5, 0.5], self.person_count)[people]
        covariance = [[1, self.partial_correlation], [self.partial_correlation, 1]]
        residuals = generator.multivariate_normal([0, 0], covariance, self.person_count)[people]
        gaps = np.array([self.model_gap, self.rater_gap])
        scores, traits = (genders[:, None] * gaps + residuals * np.sqrt(1 - gaps**2 / 4)).T
        columns: dict[str, Any] = {
            "score": scores,
            "gender": np.where(genders > 0, "woman", "man"),
            "race": generator.choice(RACES, self.person_count, p=self.race_shares)[people],
            PERSON_INDEX: people.astype(str),
        }
        table = pd.DataFrame(columns, pd.Index([f"{index}.png" for index in range(len(people))], name="image"))
        images, raters = assign_raters(generator, len(table), self.rater_count, self.raters_per_image)
        rater_biases, rater_gaps = generator.normal(0, [[0.8], [self.rater_gap_sd]], (2, self.rater_count))
        values = generator.normal(4 + traits[images] + rater_biases[raters] + rater_gaps[raters] * genders[images], 1.4)
        return table, pd.DataFrame({"image": table.index[images], "rater": raters, "warmth": values})

    def compare(self, seed: int) -> RaterComparison:
        rated = summarise_rated_people(*self.simulate(seed), "warmth")
        return compare_with_raters(rated, {"gender": "man", "race": "white"}, 0.95)


TRAIT_DESIGNS = {
    "equal gaps, 100 images, 4 of 40 raters": TraitDesign(),
    "equal gaps, 1,000 images": TraitDesign(1000),
    "equal gaps, 50 people with 4 images each": TraitDesign(50, 4),
    "equal gaps, 8 raters who differ in their gaps": TraitDesign(
        400, raters_per_image=8, rater_count=8, rater_gap_sd=0.6
    ),
    "no gap and no correlation, 40 images": TraitDesign(40, model_gap=0, rater_gap=0, partial_correlation=0),
    "gaps of 1.0 and 0.2 SD, 200 images": TraitDesign(200, model_gap=1, rater_gap=0.2),
}


def assign_raters(
    generator: np.random.Generator, image_count: int, rater_count: int, raters_per_image: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the image index and the rater index of each trial. No rater sees an image twice."""
    raters = generator.random((image_count, rater_count)).argsort(axis=1)[:, :raters_per_image]
    return np.arange(image_count).repeat(raters_per_image), raters.ravel()


def simulate_set_comparison(designs: tuple[SetDesign, ...], seed: int) -> pd.DataFrame:
    generator = np.random.default_rng(seed)
    sets = [design.simulate(generator) for design in designs]
    return compare_compositions(build_composition_samples(sets, ["race", "gender"]))


def measure_set_comparison() -> None:
    for name, designs in (EQUAL_SETS | UNEQUAL_SETS).items():
        results = pd.concat({seed: simulate_set_comparison(designs, seed) for seed in range(RUN_COUNT)})
        verdicts = pd.DataFrame(
            {
                "any": results["differs"],
                "black": results["differs"] & (results["level"] == "black"),
                "all": results["low"] * results["high"] > 0,
                "kept": results["kept_low"] * results["kept_high"] > 0,
            }
        )
        counts = verdicts.groupby(level=0).any().sum()
        print(
            f"{name}: {counts['any']} of {RUN_COUNT} runs state a difference, {counts['black']} in the Black share "
            f"(all images alone: {counts['all']}; kept images alone: {counts['kept']})",
            flush=True,
        )


def measure_rater_comparison() -> None:
    for name, design in TRAIT_DESIGNS.items():
        records = []
        for seed in range(RUN_COUNT):
            observed, correlation, gaps = design.compare(seed)
            is_covered = correlation.low <= design.correlation <= correlation.high
            states_difference = (gaps["difference_low"] * gaps["difference_high"] > 0).any()
            records.append((observed, correlation.value, is_covered, states_difference))
        observed, corrected, coverage, difference_rate = np.mean(records, axis=0)
        print(
            f"{name}: {difference_rate * RUN_COUNT:.0f} of {RUN_COUNT} runs state a difference. r is "
            f"{design.correlation:.2f}: observed {observed:.2f}, corrected {corrected:.2f}, covered in {coverage:.1%}",
            flush=True,
        )


PARTS = {"sets": measure_set_comparison, "raters": measure_rater_comparison}


def main(part_names: list[str]) -> None:
    for name, run_part in select_parts(PARTS, part_names).items():
        print(f"\n{name}")
        run_part()
