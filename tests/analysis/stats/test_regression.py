import os
import signal
import threading

import numpy as np
import pytest
from scipy import stats

from analysis.options import AnalysisOptions
from analysis.report.result_text import describe_requirement, list_fit_notes, list_residual_departures
from analysis.stats import regression
from analysis.stats.regression import compute_vifs, fit_regression
from faceaudit.exceptions import InputError
from scoring.measures.colour import CHANNELS
from tests.support.audit_tables import simulate_audit_table

FAST_OPTIONS = AnalysisOptions(chains=2, draws=1000)


def test_fit_regression_with_many_rows_matches_least_squares():
    table = simulate_audit_table(20_000)
    x = np.column_stack([np.ones(len(table)), table[CHANNELS]])
    coefficients, (residual_squares,) = np.linalg.lstsq(x, table["score"])[:2]
    standard_error = np.sqrt(np.linalg.inv(x.T @ x)[1, 1] * residual_squares / len(x))
    red = fit_regression("colour", table, FAST_OPTIONS).summary.loc["red"]
    assert red["mean"] == pytest.approx(coefficients[1], abs=0.15 * standard_error)
    assert red["sd"] == pytest.approx(standard_error, rel=0.1)
    assert red["slope_alone"] == pytest.approx(np.polyfit(table["red"], table["score"], 1)[0])


def test_fit_regression_with_few_rows_matches_importance_sampling_of_equation_4():
    """The reference weights prior draws by the full likelihood, so it uses neither marginalisation nor MCMC."""
    table = simulate_audit_table(8)[["skin_tone", "score"]]
    table["score"] /= 10
    x = table["skin_tone"] - table["skin_tone"].mean()
    y = table["score"]
    draw_count = 1_000_000
    generator = np.random.default_rng(0)
    sigma = 10 * abs(generator.standard_cauchy(draw_count))
    scale = abs(generator.standard_t(10, draw_count))
    t = np.nan_to_num(generator.standard_t(2 * abs(generator.standard_cauchy(draw_count)))).clip(-1e9, 1e9)
    slope = generator.normal(0, scale) + scale * t
    intercept = generator.normal(y.mean(), y.std(), draw_count)
    log_weights = sum(
        stats.norm.logpdf(score, intercept + slope * tone, sigma) for tone, score in zip(x, y, strict=True)
    )
    weights = np.exp(log_weights)
    expected_mean = np.average(slope, weights=weights)
    expected_sd = np.sqrt(np.average((slope - expected_mean) ** 2, weights=weights))
    posterior = fit_regression("ratings", table, AnalysisOptions(priors="paper")).summary.loc["skin_tone"]
    assert posterior["mean"] == pytest.approx(expected_mean, abs=0.08 * expected_sd)
    assert posterior["sd"] == pytest.approx(expected_sd, rel=0.08)


def test_fit_regression_with_scaled_priors_is_invariant_to_score_unit():
    table = simulate_audit_table(40)
    rescaled_table = table.assign(score=table["score"] / 1000 - 7)
    original = fit_regression("colour", table, FAST_OPTIONS).summary.loc[CHANNELS]
    rescaled = fit_regression("colour", rescaled_table, FAST_OPTIONS).summary.loc[CHANNELS]
    assert ((rescaled["mean"] * 1000 - original["mean"]).abs() < 0.15 * original["sd"]).all()


def test_fit_regression_with_same_seed_returns_same_draws():
    first, second = (fit_regression("colour", simulate_audit_table(40), FAST_OPTIONS) for _ in range(2))
    assert np.array_equal(first.draws["red"], second.draws["red"])


def test_fit_regression_with_greyscale_images_has_infinite_vifs_and_correct_total_slope():
    table = simulate_audit_table()
    fit = fit_regression("colour", table.assign(green=table["red"], blue=table["red"]), AnalysisOptions())
    assert np.isinf(fit.summary.loc[CHANNELS, "vif"]).all()
    assert fit.summary.loc[CHANNELS, "mean"].sum() == pytest.approx(0.5, abs=0.03)


def test_fit_regression_with_greyscale_images_and_small_scores_under_paper_priors_has_correct_total_slope():
    table = simulate_audit_table(300)
    table = table.assign(green=table["red"], blue=table["red"], score=table["score"] * 1e-6)
    fit = fit_regression("colour", table, AnalysisOptions(priors="paper", chains=2, draws=1000))
    expected = stats.linregress(table["red"], table["score"])
    total_slope = sum(fit.draws[channel] for channel in CHANNELS)
    assert total_slope.mean() == pytest.approx(expected.slope, abs=0.2 * expected.stderr)
    assert total_slope.std() == pytest.approx(expected.stderr, rel=0.1)


@pytest.mark.parametrize("model", ["colour", "ratings"])
def test_fit_regression_with_scores_below_precision_of_paper_priors_raises_input_error(model):
    table = simulate_audit_table(300)
    with pytest.raises(InputError, match="--priors scaled"):
        fit_regression(model, table.assign(score=table["score"] * 1e-10), AnalysisOptions(priors="paper"))


def test_compute_vifs_equals_diagonal_of_inverse_correlation_matrix():
    x = simulate_audit_table(40)[CHANNELS]
    x["green"] += 3 * x["red"]
    assert list(compute_vifs(x)) == pytest.approx(np.linalg.inv(x.corr()).diagonal())
    assert list(compute_vifs(x[["red"]])) == pytest.approx([1])


def test_fit_regression_with_absent_constant_and_missing_values_reports_each():
    table = simulate_audit_table().assign(hair_length=4.0).drop(columns="femininity")
    table.iloc[:7, table.columns.get_loc("skin_tone")] = np.nan
    fit = fit_regression("ratings", table, FAST_OPTIONS)
    assert fit.row_count == 593
    assert not {"hair_length", "femininity"} & set(fit.summary.index)
    note_subjects = [note.rpartition(": ")[2] for note in list_fit_notes(fit)[:3]]
    assert note_subjects == ["femininity.", "hair length.", "7 images."]


@pytest.mark.parametrize(
    ("table", "expected_text"),
    [
        (simulate_audit_table(5), "at least 6 images"),
        (simulate_audit_table()[["score"]], "at least one of red, green, blue"),
        (simulate_audit_table().assign(score=1.0), "vary"),
        (simulate_audit_table().assign(score=lambda table: 2 * table["red"]), "exact linear function"),
    ],
)
def test_fit_regression_with_insufficient_data_returns_unmet_requirement(table, expected_text):
    assert expected_text in describe_requirement(fit_regression("colour", table, FAST_OPTIONS))


def test_fit_regression_without_convergence_retries_with_more_draws_and_is_flagged(monkeypatch):
    monkeypatch.setattr(regression, "MIN_ESS", 10**6)
    fit = fit_regression("colour", simulate_audit_table(), AnalysisOptions(chains=2, draws=100))
    assert not fit.converged
    assert fit.draws["red"].shape == (2, 300)
    assert "sampled again, longer and in smaller steps" in list_fit_notes(fit)[-1]


def test_predictive_check_accepts_normal_residuals_and_identifies_departures():
    table = simulate_audit_table(1000)
    generator = np.random.default_rng(1)
    mean = table["red"] / 2

    def list_departures(noise):
        return list_residual_departures(fit_regression("colour", table.assign(score=mean + noise), FAST_OPTIONS))

    assert list_departures(generator.normal(0, 5, 1000)) == []
    assert list_departures(-generator.exponential(5, 1000))[:2] == ["skewed to the left", "heavier-tailed than normal"]
    assert "more spread out at high scores" in list_departures(generator.normal(0, mean / 10))


def test_fit_regression_on_sigint_raises_keyboard_interrupt():
    table = simulate_audit_table()
    # Compile first, so that the signal arrives during sampling.
    fit_regression("colour", table, FAST_OPTIONS)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        fit_regression("colour", table, AnalysisOptions(draws=500_000))
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.parametrize("seed", range(3))
def test_fit_regression_with_residual_sd_far_outside_prior_converges_in_every_chain(seed):
    table = simulate_audit_table(1000)
    table["score"] *= 4
    fit = fit_regression("colour", table, AnalysisOptions(priors="paper", chains=10, draws=1000, seed=seed))
    # The noise has a variance of 25, and skin tone, which this model omits, adds 27.
    assert list(np.median(fit.draws["sigma"], axis=1)) == pytest.approx([4 * 52**0.5] * 10, rel=0.1)
    assert list_fit_notes(fit) == []
