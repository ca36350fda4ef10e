"""The ratings regression, corrected for measurement error in predictors that are means over few raters.

Error in the predictors inflates their covariance but not their covariance with the score, which attenuates the slopes.
The variation among each image's raters estimates the error covariance, which is then subtracted.
The unit is the person: their images are averaged first.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.stats.descriptive import estimate_hdi
from analysis.stats.insufficient_data import InsufficientData, Requirement
from analysis.stats.people import encode_people

DRAW_COUNT = 6000
MIN_IMAGE_COUNT = 30
# Of a standardised slope. It matters only along directions that the data do not identify.
SLOPE_PRIOR_SD = 1
# In scale points. It allows for means that were rounded to two decimals.
MEAN_TOLERANCE = 0.006


class ErrorCorrectedFit(NamedTuple):
    row_count: int
    median_rater_count: float
    # Indexed by predictor: `mean`, `hdi_low` and `hdi_high` in score units per predictor unit, and `reliability`.
    summary: pd.DataFrame
    # The same model and priors with zero error covariance, so that a difference is due to the correction alone.
    uncorrected: pd.DataFrame


def fit_error_corrected_slopes(
    table: pd.DataFrame, predictors: list[str], trials: pd.DataFrame, seed: int
) -> ErrorCorrectedFit | InsufficientData:
    """Regress `table["score"]` on `predictors`. `trials` has a row per trial: `image`, `rater` and the answers.

    A predictor whose values are not the means of the answers in `trials` is treated as free of error.
    """
    data = table[["score", *predictors]].dropna().astype(float)
    trials = trials[trials["image"].isin(data.index)]
    image_indices = data.index.get_indexer(trials["image"])
    answers = trials.reindex(columns=predictors).apply(pd.to_numeric, errors="coerce").astype(float)
    # Both have shape (image, predictor).
    means = answers.groupby(image_indices).mean().reindex(range(len(data))).to_numpy()
    counts = answers.groupby(image_indices).count().reindex(range(len(data))).to_numpy()
    # A column of the researcher's table also counts as rated if it holds the raters' means.
    equals_mean = np.isclose(means, data[predictors], atol=MEAN_TOLERANCE) | np.isnan(means)
    is_rated = equals_mean.all(axis=0) & (counts > 1).any(axis=0)
    is_usable = (counts[:, is_rated] > 1).all(axis=1)
    person_codes = encode_people(table.loc[data.index[is_usable]])
    person_means = data[is_usable].groupby(person_codes).mean()
    has_enough_people = len(person_means) >= max(MIN_IMAGE_COUNT, 3 * len(predictors))
    if not is_rated.any() or not has_enough_people or (person_means.nunique() < 2).any():
        return InsufficientData(Requirement.REPEATED_RATINGS, min_count=MIN_IMAGE_COUNT)

    x = person_means[predictors]
    y = person_means["score"]
    with np.errstate(all="ignore"):
        # Scaled so that their products sum to the error covariance of an image's standardised means.
        deviations = answers.to_numpy() - means[image_indices]
        deviations = deviations / np.sqrt(counts * (counts - 1))[image_indices] / x.std().to_numpy()
    deviations = np.where(is_rated & np.isfinite(deviations), deviations, 0)
    is_usable_trial = is_usable[image_indices]
    trial_people = person_codes[(np.cumsum(is_usable) - 1)[image_indices[is_usable_trial]]]
    # Each image's weight in its person's mean.
    deviations = deviations[is_usable_trial] / np.bincount(person_codes)[trial_people, None]
    raters = trials["rater"].to_numpy()[is_usable_trial]
    error_covariances = _estimate_error_covariances(deviations, trial_people, raters, len(y))
    reliability = np.clip(1 - error_covariances.mean(axis=0).diagonal(), 0, 1)
    return ErrorCorrectedFit(
        row_count=len(y),
        median_rater_count=float(np.median(counts[is_usable][:, is_rated])),
        summary=_estimate_slopes(x, y, error_covariances, seed).assign(reliability=reliability),
        uncorrected=_estimate_slopes(x, y, np.zeros_like(error_covariances[:1]), seed),
    )


def _estimate_error_covariances(
    deviations: np.ndarray, person_codes: np.ndarray, raters: np.ndarray, person_count: int
) -> np.ndarray:
    """Return an array of shape (person, predictor, predictor), from `deviations` of shape (trial, predictor).

    A rater's bias that is common to all images does not attenuate differences between people, so it is subtracted.
    """
    rater_codes = pd.factorize(raters)[0]
    # Each anonymous trial is another rater's.
    rater_codes = np.where(rater_codes < 0, -1 - np.arange(len(rater_codes)), rater_codes)
    # A rater's errors on the images of one person may be correlated, so they are summed first.
    sums = pd.DataFrame(deviations).groupby([person_codes, rater_codes]).sum()
    people, columns = sums.index.get_level_values(0), sums.to_numpy().T
    covariances = np.array(
        [[np.bincount(people, first * second, person_count) for first in columns] for second in columns]
    ).T
    rater_biases = pd.DataFrame(deviations).groupby(raters).sum().to_numpy() / person_count
    return covariances - rater_biases.T @ rater_biases


def _estimate_slopes(x: pd.DataFrame, y: pd.Series, error_covariances: np.ndarray, seed: int) -> pd.DataFrame:
    standardised_x = ((x - x.mean()) / x.std()).to_numpy()
    standardised_y = ((y - y.mean()) / y.std()).to_numpy()
    draws = _sample_slopes(standardised_x, standardised_y, error_covariances, np.random.default_rng(seed))
    draws = draws * (y.std() / x.std()).to_numpy()
    records = [(slope_draws.mean(), *estimate_hdi(slope_draws)) for slope_draws in draws.T]
    return pd.DataFrame(records, pd.Index(x.columns, name="parameter"), ["mean", "hdi_low", "hdi_high"])


def _sample_slopes(
    x: np.ndarray, y: np.ndarray, error_covariances: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Return draws of shape (draw, predictor) for standardised `x`, (person, predictor), and `y`, (person,).

    Each draw solves the corrected normal equations, with their moments and the prior both perturbed.
    """
    row_count, predictor_count = x.shape
    rows, columns = np.triu_indices(predictor_count)
    corrected_products = x[:, rows] * x[:, columns] - error_covariances[:, rows, columns] * (row_count - 1) / row_count
    image_moments = np.hstack([corrected_products, x * y[:, None]])
    df_correction = row_count / (row_count - predictor_count - 1)
    moments = generator.multivariate_normal(
        image_moments.mean(axis=0),
        np.cov(image_moments.T) / row_count * df_correction,
        DRAW_COUNT,
        check_valid="ignore",
        method="eigh",
    )
    true_covariance = np.empty((DRAW_COUNT, predictor_count, predictor_count))
    true_covariance[:, rows, columns] = true_covariance[:, columns, rows] = moments[:, :-predictor_count]
    observed_precision = np.linalg.pinv(x.T @ x / row_count, 1e-9, hermitian=True)
    residual_variance = max(np.var(y - x @ (observed_precision @ x.T @ y / row_count)), 1e-6)
    weights = true_covariance @ observed_precision * row_count / residual_variance
    prior_noise = generator.standard_normal((DRAW_COUNT, predictor_count, 1)) / SLOPE_PRIOR_SD
    precision = weights @ true_covariance + np.eye(predictor_count) / SLOPE_PRIOR_SD**2
    return np.linalg.solve(precision, weights @ moments[:, -predictor_count:, None] + prior_noise)[..., 0]
