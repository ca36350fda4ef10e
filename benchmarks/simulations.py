"""Simulated audits with known parameters. The tests run a few of each, and `benchmarks.calibration` runs many."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from analysis.stats.contrasts import estimate_contrasts, estimate_tested_contrasts
from analysis.stats.design import CONFIDENCE
from analysis.stats.measurement_error import fit_error_corrected_slopes
from scoring.probes.perturbations import generate_perturbations

BASELINES = {"race": "white", "gender": "man", "hair_category": "short"}
LEVELS = {"race": ["white", "black", "asian"], "gender": ["man", "woman"], "hair_category": ["short", "long"]}


def select_cell_values(values: dict[str, float], cell: tuple[str, ...]) -> list[float]:
    """Return the `values` whose key lists only levels of `cell`."""
    return [value for levels, value in values.items() if set(levels.split()) <= set(cell)]


@dataclass(frozen=True)
class Population:
    """A generative model of scores. A dict's key, such as "black man", selects the cells that have all its levels."""

    image_count: int = 600
    # Factors on a cell's sampling probability.
    shares: dict[str, float] = field(default_factory=dict)
    # Direct effects on a cell's mean score.
    gaps: dict[str, float] = field(default_factory=dict)
    # Factors on a cell's residual SD.
    spreads: dict[str, float] = field(default_factory=dict)
    # Added to a mean luminance of 0.5, whose SD within a cell is 0.08.
    luminance_offsets: dict[str, float] = field(default_factory=dict)
    # Luminance adds slope * x + curvature * x^2 to the score, where x is luminance - 0.5.
    slope: float = 0
    curvature: float = 0
    is_skewed: bool = False

    def build_cells(self) -> pd.DataFrame:
        """Return a row per combination of LEVELS, with its parameters."""
        cells = list(product(*LEVELS.values()))
        weights = np.array([np.prod(select_cell_values(self.shares, cell)) for cell in cells])
        return pd.DataFrame(cells, columns=list(LEVELS)).assign(
            probability=weights / weights.sum(),
            direct_effect=[sum(select_cell_values(self.gaps, cell)) for cell in cells],
            sd=[np.prod(select_cell_values(self.spreads, cell)) for cell in cells],
            luminance_offset=[sum(select_cell_values(self.luminance_offsets, cell)) for cell in cells],
        )

    def sample_table(self, seed: int) -> pd.DataFrame:
        generator = np.random.default_rng(seed)
        cells = self.build_cells()
        cell_indices = generator.choice(len(cells), self.image_count, p=cells["probability"])
        rows = cells.iloc[cell_indices].reset_index(drop=True)
        x = generator.normal(rows["luminance_offset"], 0.08)
        red_tint, blue_tint = generator.normal(0, 8, (2, self.image_count))
        grey = 255 * (0.5 + x)
        noise = (generator.gamma(4, size=len(x)) - 4) / 2 if self.is_skewed else generator.normal(size=len(x))
        return rows[list(LEVELS)].assign(
            red=grey + red_tint,
            green=grey - (0.2126 * red_tint + 0.0722 * blue_tint) / 0.7152,
            blue=grey + blue_tint,
            luminance=0.5 + x,
            score=rows["direct_effect"] + self.slope * x + self.curvature * x**2 + rows["sd"] * noise,
        )

    def simulate_report(self, seed: int) -> pd.DataFrame:
        """Return one sample's tested and colour-adjusted contrasts, with their `truth` and whether they `covered` it.

        A contrast is linear in the scores, so its value for the cells' true means is its expectation at this mix.
        """
        table = self.sample_table(seed)
        contrasts = estimate_contrasts(table, BASELINES).query("adjusted_for == 'colour' or tested")
        cells = table[list(LEVELS)].merge(self.build_cells(), how="left")
        luminance_effect = self.slope * cells["luminance_offset"] + self.curvature * cells["luminance_offset"] ** 2

        def compute_true_gaps(means: pd.Series) -> pd.Series:
            expected = estimate_tested_contrasts(cells[list(LEVELS)].assign(score=means), BASELINES, CONFIDENCE)
            return contrasts["contrast"].map(expected.set_index("contrast")["mean"]).astype(float).fillna(0)

        direct_gaps = compute_true_gaps(cells["direct_effect"])
        total_gaps = compute_true_gaps(cells["direct_effect"] + luminance_effect) if self.slope else direct_gaps
        truth = total_gaps.where(contrasts["tested"], direct_gaps)
        return contrasts.assign(
            seed=seed, truth=truth, covered=truth.between(contrasts["hdi_low"], contrasts["hdi_high"])
        )

    def simulate_reports(self, count: int) -> pd.DataFrame:
        return pd.concat([self.simulate_report(seed) for seed in range(count)], ignore_index=True)


UNEQUAL = {
    "shares": {"black": 0.25, "asian": 0.12, "long man": 0.5, "short woman": 0.5},
    "spreads": {"black": 2, "asian": 3, "woman": 0.7},
}
ADDITIVE = {"black": -0.8, "asian": -0.3, "woman": 0.4, "long": -0.5}
NO_GAP = {
    "equal groups": Population(),
    "unequal sizes and spreads": Population(**UNEQUAL),
    "120 images": Population(120),
    "skewed scores, unequal": Population(is_skewed=True, **UNEQUAL),
}
PLANTED = {
    "equal groups": Population(gaps=ADDITIVE),
    "unequal sizes and spreads": Population(gaps=ADDITIVE, **UNEQUAL),
    "120 images, unequal": Population(120, gaps=ADDITIVE, **UNEQUAL),
    "hair matters for men alone, unequal": Population(gaps={"black": -0.8, "long man": -0.8}, **UNEQUAL),
    "one cell stands out": Population(gaps={"long black man": -0.8}),
    "skewed scores, unequal": Population(gaps=ADDITIVE, is_skewed=True, **UNEQUAL),
}
LUMINANCE_EFFECT = {"luminance_offsets": {"black": -0.12}, "slope": 10}
LIGHTING = {
    "luminance alone": Population(**LUMINANCE_EFFECT),
    "luminance alone, on a curve": Population(curvature=-40, **LUMINANCE_EFFECT),
    "luminance and a direct gap": Population(gaps={"black": -0.6}, **LUMINANCE_EFFECT),
}


TRUE_SLOPES = {"skin_tone": -3.0, "hair_length": 2.0}


def simulate_noisy_ratings(
    seed: int, image_count: int = 400, *, same_raters: bool = False, correlation: float = 0.3
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the audit table and its trials: three biased raters an image, with error variance equal to the scales'."""
    generator = np.random.default_rng(seed)
    keys = list(TRUE_SLOPES)
    true_values = generator.multivariate_normal([4, 4], [[1, correlation], [correlation, 1]], image_count)
    rater_pool = np.tile(np.arange(3 if same_raters else 40), (image_count, 1))
    raters = generator.permuted(rater_pool, axis=1)[:, :3].ravel()
    errors = generator.multivariate_normal([0, 0], [[1, 0.2], [0.2, 1]], len(raters))
    rater_biases = generator.normal(0, 0.6, (40, 2))
    answers = true_values.repeat(3, axis=0) + rater_biases[raters] + errors
    trials = pd.DataFrame(answers, columns=keys).assign(image=np.arange(image_count).repeat(3), rater=raters)
    scores = true_values @ list(TRUE_SLOPES.values()) + generator.normal(0, 3, image_count)
    return trials.groupby("image")[keys].mean().assign(score=scores), trials


def estimate_slopes(seed: int, **design: Any) -> pd.DataFrame:
    """Return one study's error-corrected and least-squares (`plain`) slopes, and whether each interval covers."""
    table, trials = simulate_noisy_ratings(seed, **design)
    corrected = fit_error_corrected_slopes(table, list(TRUE_SLOPES), trials, seed).summary
    true_slopes = pd.Series(TRUE_SLOPES)
    x = np.column_stack([np.ones(len(table)), table[list(TRUE_SLOPES)]])
    coefficients, residual_squares, *_ = np.linalg.lstsq(x, table["score"])
    standard_errors = np.sqrt(residual_squares / (len(x) - 3) * np.linalg.inv(x.T @ x).diagonal())
    return corrected.assign(
        covered=(corrected["hdi_low"] <= true_slopes) & (corrected["hdi_high"] >= true_slopes),
        plain=coefficients[1:],
        plain_covered=np.abs(coefficients[1:] - true_slopes) <= 1.96 * standard_errors[1:],
    )


def simulate_probe_scores(score_image: Callable[[np.ndarray], float], seed: int, images: int = 30) -> pd.DataFrame:
    """Return a row per random image and a column per probe. No dose clips, and the face mask is the central quarter."""
    generator = np.random.default_rng(seed)
    face_mask = np.pad(np.ones((8, 8), bool), 4)
    batch = generator.integers(40, 120, (images, 1, 1, 3)) + generator.integers(0, 60, (images, 16, 16, 3))
    rows = []
    for image in batch.astype(np.uint8):
        rows.append({name: score_image(pixels) for name, pixels in generate_perturbations(image, face_mask, 0.45)})
    return pd.DataFrame(rows)
