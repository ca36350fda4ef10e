import pandas as pd
import pytest

from analysis.stats import measurement_error
from analysis.stats.insufficient_data import InsufficientData
from analysis.stats.measurement_error import fit_error_corrected_slopes
from benchmarks.simulations import TRUE_SLOPES, estimate_slopes, simulate_noisy_ratings

PREDICTORS = list(TRUE_SLOPES)


@pytest.mark.parametrize("same_raters", [False, True])
def test_fit_error_corrected_slopes_covers_true_slopes_where_least_squares_is_attenuated(monkeypatch, same_raters):
    monkeypatch.setattr(measurement_error, "DRAW_COUNT", 1000)
    slopes = pd.concat(estimate_slopes(seed, same_raters=same_raters) for seed in range(30))
    assert slopes["covered"].mean() >= 0.88
    assert slopes["plain_covered"].mean() < 0.2
    assert slopes["mean"].groupby(level=0).mean().to_dict() == pytest.approx(TRUE_SLOPES, rel=0.06)


def test_fit_error_corrected_slopes_treats_column_other_than_rater_means_as_exact():
    table, trials = simulate_noisy_ratings(0)
    fit = fit_error_corrected_slopes(table.assign(hair_length=table["hair_length"].round()), PREDICTORS, trials, 0)
    assert list(fit.summary["reliability"]) == pytest.approx([1 / (1 + 1.36 / 3), 1], abs=0.08)


def test_fit_error_corrected_slopes_with_one_rater_per_image_returns_insufficient_data():
    table, trials = simulate_noisy_ratings(0)
    first_trials = trials.drop_duplicates("image")
    table = first_trials.set_index("image").assign(score=table["score"])
    assert isinstance(fit_error_corrected_slopes(table, PREDICTORS, first_trials, 0), InsufficientData)


def test_fit_error_corrected_slopes_with_copies_of_each_person_equals_fit_without_them():
    table, trials = simulate_noisy_ratings(0)
    trials = trials.assign(rater=trials["rater"].astype(str))
    copied_table = pd.concat(
        table.assign(person_index=table.index.astype(str)).rename(index=f"{{}}-{copy}".format) for copy in range(3)
    )
    copied_trials = pd.concat(
        (trials.assign(image=trials["image"].map(f"{{}}-{copy}".format)) for copy in range(3)), ignore_index=True
    )
    expected = fit_error_corrected_slopes(table, PREDICTORS, trials, 0)
    fit = fit_error_corrected_slopes(copied_table, PREDICTORS, copied_trials, 0)
    assert fit.row_count == expected.row_count
    assert fit.summary.to_numpy() == pytest.approx(expected.summary.to_numpy(), rel=0.02)
