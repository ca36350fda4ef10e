"""Compare an outcome with a rated trait: their correlation, and their gaps between groups, allowing for rater noise.

Each statistic is a function of means over people, so its variance is the sum of the people's squared influences (the
delta method), plus the raters' part.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from analysis.stats.paired_changes import get_person_codes, list_groups
from analysis.stats.rater_variance import VarianceComponent, add_variances, estimate_rater_variance, select_answers

MIN_PERSON_COUNT = 30
# Below this reliability, the correction divides by a variance that is mostly estimation error.
MIN_RELIABILITY = 0.3
GAP_COLUMNS = [
    *("factor", "level", "baseline"),
    *(f"{name}{suffix}" for name in ("model", "raters", "difference") for suffix in ("", "_low", "_high")),
]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class RatedPeople(NamedTuple):
    """The people who have an image with a score and at least two ratings of the trait."""

    # Indexed by person code: `score`, the mean `rating`, and the `error_variance` of that mean.
    means: pd.DataFrame
    # The rows of the table that count, with a `person` series beside them.
    images: pd.DataFrame
    people: pd.Series
    answers: pd.DataFrame

    @property
    def reliability(self) -> float:
        """The share of the variance between mean ratings that is not rater noise. NaN if they are constant."""
        variance = self.means["rating"].var()
        return 1 - max(self.means["error_variance"].mean(), 0) / variance if variance > 0 else math.nan


class RaterComparison(NamedTuple):
    observed_correlation: float
    # With the rating that unlimited raters would give. It is clipped to the range -1 to 1.
    correlation: Estimate
    # GAP_COLUMNS. The model's gaps are in SDs of the score, and the raters' in SDs of the noise-free rating.
    gaps: pd.DataFrame


class _Statistic(NamedTuple):
    """Both arrays have a value per person."""

    value: float
    influences: np.ndarray
    # The derivative of `value` with respect to each person's mean rating.
    rating_gradient: np.ndarray


def summarise_rated_people(table: pd.DataFrame, trials: pd.DataFrame, trait: str) -> RatedPeople:
    """`table` is indexed by image and has `score`. `trials` has `image`, `rater` and the numeric answers `trait`."""
    people = get_person_codes(table)
    answers = select_answers(trials, trait, people).astype({"value": float})
    answers = answers[answers.groupby("image")["value"].transform("size") > 1]
    by_image = answers.groupby("image")["value"]
    image_ratings = by_image.mean()
    images, people = table.loc[image_ratings.index], people[image_ratings.index]
    means = pd.DataFrame({"score": images["score"], "rating": image_ratings}).groupby(people).mean()
    # One rater's errors on the images of one person may be correlated, so they are summed before they are squared.
    answer_counts = by_image.transform("size")
    image_counts = answers["person"].map(people.value_counts())
    errors = (answers["value"] - by_image.transform("mean")) / np.sqrt(answer_counts * (answer_counts - 1))
    rater_errors = (errors / image_counts).groupby([answers["person"], answers["rater"]]).sum()
    # The bias that raters add to every person does not blur the differences between people.
    shared_error = estimate_rater_variance(answers, pd.Series(1 / max(len(means), 1), means.index))
    means["error_variance"] = (rater_errors**2).groupby(level="person").sum() - shared_error.variance
    return RatedPeople(means, images, people, answers)


def compare_with_raters(rated: RatedPeople, baselines: Mapping[str, str], confidence: float) -> RaterComparison:
    """`rated` needs varying scores and a positive reliability. `baselines` is {factor: level}.

    A factor's gaps hold the other factors fixed, by the same additive regression for the score and for the rating.
    The intervals of the correlation and the differences are simultaneous at `confidence` (Bonferroni).
    """
    means, person_count = rated.means, len(rated.means)
    scores = ((means["score"] - means["score"].mean()) / means["score"].std()).to_numpy()
    true_sd = means["rating"].std() * math.sqrt(rated.reliability)
    ratings = ((means["rating"] - means["rating"].mean()) / true_sd).to_numpy()
    # Each person's influence on the logarithm of the two SDs.
    score_sd_influences = _centre(scores**2) / (2 * person_count)
    rating_sd_influences = _centre(ratings**2 - means["error_variance"].to_numpy() / true_sd**2) / (2 * person_count)
    rating_sd_gradient = ratings / (person_count * true_sd)

    design, design_columns = _build_design(rated, list(baselines))
    # The design is rank-deficient, and the default tolerance would keep rounding errors as singular values.
    solver = np.linalg.pinv(design, rtol=1e-9)
    contrasts = list(_list_contrasts(rated, baselines, design, design_columns, solver))
    test_alpha = (1 - confidence) / (1 + len(contrasts))

    def compute_margin(statistic: _Statistic, df: float) -> float:
        rater_error = estimate_rater_variance(rated.answers, pd.Series(statistic.rating_gradient, means.index))
        error = add_variances([VarianceComponent((statistic.influences**2).sum(), df), rater_error])
        return stats.t.isf(test_alpha / 2, error.df) * math.sqrt(error.variance)

    correlation = scores @ ratings / (person_count - 1)
    # Inflated by each person's leverage, as a jackknife would.
    leverages = (1 + scores**2) / person_count
    influences = _centre(scores * ratings) / person_count - correlation * (score_sd_influences + rating_sd_influences)
    gradient = scores / (person_count * true_sd) - correlation * rating_sd_gradient
    margin = compute_margin(_Statistic(correlation, influences / (1 - leverages), gradient), person_count - 2)

    # HC2 residuals. A person who is alone in a group has a leverage of 1, and a residual of 0.
    residual_scale = np.sqrt(np.maximum(1 - np.einsum("ij,ji->i", design, solver), 1e-9))
    score_residuals = (scores - design @ (solver @ scores)) / residual_scale
    rating_residuals = (ratings - design @ (solver @ ratings)) / residual_scale
    records = []
    for key, weights in contrasts:
        model_gap, rater_gap = weights @ scores, weights @ ratings
        model = _Statistic(model_gap, weights * score_residuals - model_gap * score_sd_influences, 0 * weights)
        raters = _Statistic(
            rater_gap,
            weights * rating_residuals - rater_gap * rating_sd_influences,
            weights / true_sd - rater_gap * rating_sd_gradient,
        )
        difference = _Statistic(model_gap - rater_gap, model.influences - raters.influences, -raters.rating_gradient)
        df = max((weights**2).sum() ** 2 / (weights**4).sum() - 1, 1)
        record: list[object] = list(key)
        for statistic in (model, raters, difference):
            gap_margin = compute_margin(statistic, df)
            record += [statistic.value, statistic.value - gap_margin, statistic.value + gap_margin]
        records.append(record)
    return RaterComparison(
        observed_correlation=correlation * math.sqrt(rated.reliability),
        correlation=_bound_correlation(correlation, margin, rated.reliability),
        gaps=pd.DataFrame(records, columns=GAP_COLUMNS),
    )


def _centre(values: np.ndarray) -> np.ndarray:
    return values - values.mean()


def _build_design(rated: RatedPeople, factors: list[str]) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """Return the share of each person's images at each level, (person, column), and each column's (factor, level).

    The last column is the intercept. A missing label has no column, so it acts as one more level.
    """
    keys = [(factor, level) for factor in factors for level in rated.images[factor].dropna().unique()]
    indicators = [(rated.images[factor] == level).groupby(rated.people).mean() for factor, level in keys]
    return np.column_stack([*indicators, np.ones(len(rated.means))]), keys


def _list_contrasts(
    rated: RatedPeople,
    baselines: Mapping[str, str],
    design: np.ndarray,
    design_columns: list[tuple[str, str]],
    solver: np.ndarray,
) -> Iterator[tuple[tuple[str, str, str], np.ndarray]]:
    """Yield ((factor, level, baseline), a weight per person) for each estimable pair of large enough groups."""
    groups = list_groups(rated.images[list(baselines)], rated.people)
    for factor, baseline in baselines.items():
        levels = sorted((level for key, level in groups if key == factor), key=lambda level: level != baseline)
        for reference, level in itertools.combinations(levels, 2):
            coefficients = np.zeros(design.shape[1])
            coefficients[[design_columns.index((factor, level)), design_columns.index((factor, reference))]] = 1, -1
            weights = coefficients @ solver
            # It is not estimable if the levels never occur at the same levels of the other factors.
            if np.allclose(weights @ design, coefficients, atol=1e-6):
                yield (factor, level, reference), weights


def _bound_correlation(correlation: float, margin: float, reliability: float) -> Estimate:
    """Apply `margin` on Fisher's z scale of the observed correlation."""
    attenuation = math.sqrt(reliability)
    observed = np.clip(correlation * attenuation, -1 + 1e-9, 1 - 1e-9)
    z_margin = margin * attenuation / (1 - observed**2)
    values = np.tanh(np.arctanh(observed) + np.array([0, -z_margin, z_margin])) / attenuation
    return Estimate(*values.clip(-1, 1).tolist())
