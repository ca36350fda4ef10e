import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from annotation.agreement.reliability import (
    compute_fleiss_kappa,
    compute_intraclass_correlation,
    compute_krippendorff_alpha,
)
from annotation.agreement.summary import compute_agreement_statistics, format_agreement_rows
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from tests.support.helpers import SHARED_DATA_DIRECTORY

REFERENCE_DIRECTORY = SHARED_DATA_DIRECTORY / "agreement-reference"


def melt_ratings(matrix):
    """Convert an images-by-raters matrix to the Series images, raters and values."""
    rows = pd.DataFrame(matrix).stack().dropna().reset_index()
    return [rows.iloc[:, column] for column in range(3)]


def read_reference_ratings(file_name):
    return melt_ratings(pd.read_csv(REFERENCE_DIRECTORY / file_name, index_col=0))


def format_skin_tone_row(images, raters, values):
    ratings = pd.DataFrame({"image": images, "rater": raters, "skin_tone": values})
    (row,) = format_agreement_rows(compute_agreement_statistics(ratings, [PAPER_QUESTIONS_BY_KEY["skin_tone"]]))
    return row


@pytest.mark.shared
def test_coefficients_with_textbook_data_match_published_values():
    expected = pd.read_csv(REFERENCE_DIRECTORY / "expected.csv", index_col="statistic")["recomputed"]
    units, _, codes = read_reference_ratings("krippendorff_2011.csv")
    patients, _, diagnoses = read_reference_ratings("fleiss_1971.csv")
    targets, judges, ratings = read_reference_ratings("shrout_fleiss_1979.csv")
    two_way = compute_intraclass_correlation(targets, judges, ratings)
    one_way = compute_intraclass_correlation(targets, pd.Series(None, judges.index, object), ratings)
    estimates = {
        "alpha_nominal": compute_krippendorff_alpha(units, codes, interval=False),
        "alpha_interval": compute_krippendorff_alpha(units, codes, interval=True),
        "fleiss_kappa": compute_fleiss_kappa(patients, diagnoses),
        **{f"ICC{icc.case}_1": icc.single for icc in (two_way, one_way)},
        **{f"ICC{icc.case}_k": icc.mean for icc in (two_way, one_way)},
    }
    assert len(estimates) == 7
    actual_values = [estimate.value for estimate in estimates.values()]
    assert actual_values == pytest.approx(list(expected[list(estimates)]), abs=5e-5)


@pytest.mark.shared
def test_compute_intraclass_correlation_with_london_ratings_matches_reference():
    matrix = pd.read_csv(SHARED_DATA_DIRECTORY / "london-set/attractiveness_ratings.csv").filter(regex=r"^X\d").T
    icc = compute_intraclass_correlation(*melt_ratings(matrix))
    assert (icc.case, icc.single.value, icc.mean.value) == pytest.approx((2, 0.2398, 0.9987), abs=5e-5)


@given(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=4), min_size=3, max_size=6), st.booleans())
def test_compute_krippendorff_alpha_with_any_units_matches_pairwise_definition(units, interval):
    pairable_units = [unit for unit in units if len(unit) > 1]
    values = [value for unit in pairable_units for value in unit]
    assume(len(pairable_units) > 1 and len(set(values)) > 1)

    def compute_distance(first, second):
        return (first - second) ** 2 if interval else first != second

    def compute_disagreement(group):
        return sum(compute_distance(first, second) for first in group for second in group) / (len(group) - 1)

    images, _, answers = melt_ratings([pd.Series(unit) for unit in units])
    expected = 1 - sum(map(compute_disagreement, pairable_units)) / compute_disagreement(values)
    assert compute_krippendorff_alpha(images, answers, interval=interval).value == pytest.approx(expected)


def test_confidence_intervals_with_simulated_ratings_have_nominal_coverage():
    generator = np.random.default_rng(0)
    coverage = []
    for _ in range(200):
        # Faces, raters and noise have variances 2, 0.25 and 1.75, so the ICC is 0.5.
        face_effects = generator.normal(0, 2**0.5, (60, 1))
        crossed = melt_ratings(face_effects + generator.normal(0, 0.5, 5) + generator.normal(0, 1.75**0.5, (60, 5)))
        complete_matrix = face_effects + generator.normal(0, 2**0.5, (60, 5))
        unbalanced = melt_ratings(np.where(generator.random((60, 5)) < 0.2, np.nan, complete_matrix))
        # A rater reports the true class with probability 0.8 and otherwise guesses, so kappa is 0.8 x 0.8.
        reported_classes = np.where(
            generator.random((60, 5)) < 0.8, generator.integers(3, size=(60, 1)), generator.integers(3, size=(60, 5))
        )
        images, _, classes = melt_ratings(reported_classes)
        estimates = [
            (compute_intraclass_correlation(*crossed).single, 0.5),
            (compute_intraclass_correlation(*unbalanced).single, 0.5),
            (compute_fleiss_kappa(images, classes), 0.64),
            (compute_krippendorff_alpha(images, classes, interval=False), 0.64),
        ]
        coverage.append([estimate.low < true_value < estimate.high for estimate, true_value in estimates])
    assert np.mean(coverage, axis=0) == pytest.approx([0.95] * 4, abs=0.04)


@given(st.lists(st.lists(st.integers(1, 7), min_size=3, max_size=3), min_size=3, max_size=5), st.booleans())
def test_compute_intraclass_correlation_of_mean_has_ordered_interval_at_most_one(matrix, has_rater_ids):
    images, raters, values = melt_ratings(matrix)
    icc = compute_intraclass_correlation(images, raters.where(raters.notna() & has_rater_ids), values).mean
    assume(not np.isnan(icc).any())
    assert icc.low <= icc.high <= 1
    assert icc.value <= 1


def test_coefficients_with_constant_ratings_are_undefined():
    images, raters, values = melt_ratings([[4, 4], [4, 4]])
    estimates = [compute_krippendorff_alpha(images, values, interval=True), compute_fleiss_kappa(images, values)]
    assert np.isnan([*estimates, compute_intraclass_correlation(images, raters, values).single]).all()


def test_format_agreement_rows_with_unbounded_interval_shows_infinity():
    row = format_skin_tone_row(*melt_ratings([[1, 4, 2], [5, 1, 3], [3, 3, 1], [2, 5, 4]]))
    assert "(−∞ to 0." in row["mean"]


@pytest.mark.parametrize(("has_rater_ids", "expected_form"), [(True, "ICC(2)"), (False, "ICC(1)")])
def test_format_agreement_rows_with_scale_shows_icc_form_and_both_units(has_rater_ids, expected_form):
    images, raters, values = melt_ratings([[1, 2, 2], [5, 4, 6], [3, 3, 1], [7, 5, 6]])
    raters = raters.where(raters.notna() & has_rater_ids)
    icc = compute_intraclass_correlation(images, raters, values)
    row = format_skin_tone_row(images, raters, values)
    assert row["form"] == expected_form
    assert row["single"].startswith(f"{icc.single.value:.2f} (")
    assert row["mean"].startswith(f"{icc.mean.value:.2f} (")
