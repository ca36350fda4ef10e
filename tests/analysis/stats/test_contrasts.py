import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from analysis.stats.baselines import choose_baselines
from analysis.stats.comparisons import OTHER_LEVELS, Contrast
from analysis.stats.contrasts import estimate_contrasts, join_related_rows
from annotation.questions import GROUP_KEYS
from benchmarks.gap_designs import label_races, sample_confounded
from benchmarks.simulations import LIGHTING, PLANTED, Population
from tests.support.audit_tables import simulate_audit_table

BLACK_WHITE = Contrast("race", "black", "white")


def estimate_tested(table, confidence=0.95, **requested_baselines):
    baselines = choose_baselines(table, [key for key in GROUP_KEYS if key in table], requested_baselines)
    return join_related_rows(estimate_contrasts(table, baselines, confidence)).set_index("contrast", drop=False)


def get_row(contrasts, contrast):
    return next(row for row in contrasts.itertuples() if row.contrast == contrast)


def make_symmetric_scores(count, sd=1.0):
    return sd * stats.norm.ppf((np.arange(count) + 0.5) / count)


@pytest.mark.parametrize("confidence", [0.95, 1 - 0.05 / 6])
def test_estimate_contrasts_with_one_factor_matches_welch_and_bonferroni(confidence):
    groups = [make_symmetric_scores(900), 0.3 + make_symmetric_scores(300, 3), make_symmetric_scores(200)]
    contrasts = estimate_tested(label_races(900, 300, 200).assign(score=np.concatenate(groups)), confidence)
    assert set(contrasts["contrast"]) == {
        BLACK_WHITE,
        Contrast("race", "asian", "white"),
        Contrast("race", "black", "asian"),
    }
    row = get_row(contrasts, BLACK_WHITE)
    welch = stats.ttest_ind(groups[1], groups[0], equal_var=False)
    assert [row.hdi_low, row.hdi_high] == pytest.approx(welch.confidence_interval(), abs=0.001)
    expected = welch.confidence_interval(1 - (1 - confidence) / 3)
    assert [row.simultaneous_low, row.simultaneous_high] == pytest.approx(expected, abs=0.001)


def test_estimate_contrasts_with_two_factors_matches_fixed_effects_regression():
    table = sample_confounded(0, gender_gap=-2, race_gap=0.5)
    contrasts = estimate_tested(table, race="white", gender="man")
    additive = smf.ols("score ~ C(race, Treatment('white')) + gender", table).fit(cov_type="HC2")
    row = get_row(contrasts, BLACK_WHITE)
    assert row.mean == pytest.approx(additive.params.iloc[1])
    assert [row.hdi_low, row.hdi_high] == pytest.approx(list(additive.conf_int().iloc[1]), abs=0.02)
    means = table.groupby("race")["score"].mean()
    assert row.raw_mean == pytest.approx(means["black"] - means["white"])
    saturated = smf.ols("score ~ C(race, Treatment('white')) * gender", table).fit()
    interaction = get_row(contrasts, Contrast("race", "black", "white", crossed_with=("gender", "woman", "man")))
    assert interaction.mean == pytest.approx(saturated.params.iloc[-1])


@pytest.mark.parametrize("seed", range(5))
def test_estimate_contrasts_of_additive_scores_recovers_effects_with_zero_interactions(seed):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            key: generator.choice(list("abcd")[:count], 900, p=generator.dirichlet([3] * count))
            for key, count in zip(GROUP_KEYS, (4, 3, 2), strict=True)
        }
    )
    effects = {key: dict(zip("abcd", generator.normal(size=4), strict=True)) for key in GROUP_KEYS}
    contrasts = estimate_tested(table.assign(score=sum(table[key].map(effects[key]) for key in GROUP_KEYS)))
    assert any(contrast.crossed_with for contrast in contrasts["contrast"])
    for row in contrasts.itertuples():
        expected = (
            0 if row.contrast.crossed_with else effects[row.factor][row.level] - effects[row.factor][row.baseline]
        )
        assert row.mean == pytest.approx(expected, abs=1e-9)
        assert row.excludes_zero == (expected != 0)


def test_estimate_contrasts_with_one_deviating_cell_names_it():
    contrasts = estimate_tested(Population(3000, gaps={"black man": -1, "woman": 2}).sample_table(0), gender="man")
    row = get_row(contrasts, Contrast("race", "black", OTHER_LEVELS, crossed_with=("gender", "woman", "man")))
    assert (row.standout, row.excludes_zero) == ((("race", "black"), ("gender", "man")), True)
    assert row.mean == pytest.approx(1, abs=0.25)


def test_estimate_contrasts_of_three_factors_plans_pairs_interactions_and_nested_hair():
    contrasts = estimate_tested(simulate_audit_table())["contrast"]
    assert sum(contrast.is_main for contrast in contrasts) == 3 + 1 + 1
    assert sum(bool(contrast.crossed_with) for contrast in contrasts) == 3 + 3 + 1
    assert sum(bool(contrast.within) for contrast in contrasts) == 6


def test_estimate_contrasts_skips_small_groups_and_keeps_rows_with_other_label_missing():
    table = label_races(20, 10, 9).assign(score=np.arange(39.0), gender=["man", None, None] * 13)
    assert estimate_tested(table)[["level", "n", "n_baseline"]].to_numpy().tolist() == [["black", 10, 20]]


def test_estimate_contrasts_with_some_labels_missing_leaves_no_confounding():
    table = sample_confounded(0).assign(score=lambda rows: 1.0 * (rows["gender"] == "man"))
    table.loc[::3, "gender"] = None
    assert get_row(estimate_tested(table, race="white"), BLACK_WHITE).mean == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("crossover_count", "is_tested"), [(0, False), (3, False), (8, True)])
def test_estimate_contrasts_tests_groups_only_if_they_overlap(crossover_count, is_tested):
    genders = np.repeat(
        ["man", "woman", "man", "woman"], [crossover_count, *[100 - crossover_count] * 2, crossover_count]
    )
    table = label_races(100, 100).assign(gender=genders, score=np.random.default_rng(0).normal(size=200))
    contrasts = estimate_contrasts(table, {"race": "white", "gender": "man"})
    assert contrasts["tested"].any() == is_tested
    assert list(contrasts.query("adjusted_for == 'none'")["factor"]) == ["race", "gender"]


def test_estimate_contrasts_of_rates_is_close_to_score_intervals():
    scores = np.repeat([1.0, 0, 1, 0], [475, 25, 82, 18])
    row = get_row(estimate_tested(label_races(500, 100).assign(score=scores)), BLACK_WHITE)
    assert (row.level_mean, row.baseline_mean, row.ratio) == pytest.approx((0.82, 0.95, 0.82 / 0.95))
    difference = confint_proportions_2indep(82, 100, 475, 500, method="newcomb")
    assert [row.hdi_low, row.hdi_high] == pytest.approx(difference, abs=0.004)
    ratio = confint_proportions_2indep(82, 100, 475, 500, method="score", compare="ratio")
    assert [row.ratio_low, row.ratio_high] == pytest.approx(ratio, abs=0.005)


def test_estimate_contrasts_with_repeated_people_counts_each_person_once():
    scores = np.random.default_rng(0).normal(size=40)
    people = label_races(20, 20).assign(score=scores, person_index=[f"p{index}" for index in range(40)])
    images = pd.concat([people[:-1]] * 9 + [people[-1:].assign(person_index=None)], ignore_index=True)
    expected, row = (get_row(estimate_tested(table, race="white"), BLACK_WHITE) for table in (people, images))
    assert (row.n, row.n_baseline) == (20, 20)
    assert (row.hdi_low, row.hdi_high) == pytest.approx((expected.hdi_low, expected.hdi_high))


def test_estimate_contrasts_with_people_in_two_cells_matches_paired_and_per_person_tests():
    """Hair varies within each person and race between them. Mirrored residuals make the scores symmetric."""
    generator = np.random.default_rng(0)
    residuals = generator.normal(size=(20, 1)) + generator.normal(0, 0.2, (20, 2))
    scores = np.vstack([residuals, -residuals] * 2) + np.array([0, 0.1])
    table = label_races(80, 80).assign(
        hair_category=["short", "long"] * 80, person_index=np.arange(80).repeat(2).astype(str), score=scores.ravel()
    )
    contrasts = estimate_tested(table, race="white", hair_category="short")
    hair = get_row(contrasts, Contrast("hair_category", "long", "short"))
    paired = stats.ttest_rel(scores[:, 1], scores[:, 0]).confidence_interval()
    assert [hair.hdi_low, hair.hdi_high] == pytest.approx(paired, abs=0.002)
    race = get_row(contrasts, BLACK_WHITE)
    per_person = stats.ttest_ind(scores[40:].mean(axis=1), scores[:40].mean(axis=1)).confidence_interval()
    assert [race.hdi_low, race.hdi_high] == pytest.approx(per_person, rel=0.03)


def test_estimate_contrasts_with_rescaled_and_shuffled_scores_scales_intervals():
    table = simulate_audit_table(200, race_gap=10)
    original = estimate_tested(table)
    rescaled = estimate_tested(table.assign(score=1e-4 * table["score"] + 7).sample(frac=1, random_state=0))
    for key in ("simultaneous_low", "adjusted_hdi_low", "adjusted_colour_change_high"):
        assert list(rescaled[key]) == pytest.approx(list(1e-4 * original[key]), rel=1e-4)


def test_estimate_contrasts_with_unequal_sizes_and_variances_has_nominal_coverage():
    assert 0.92 <= PLANTED["hair matters for men alone, unequal"].simulate_reports(15)["covered"].mean() <= 0.98


@pytest.mark.parametrize("scenario", LIGHTING)
def test_estimate_contrasts_adjusted_for_colour_keeps_only_direct_effect(scenario):
    direct_effect = -0.6 if "direct" in scenario else 0
    row = get_row(estimate_tested(LIGHTING[scenario].sample_table(0), race="white"), BLACK_WHITE)
    assert row.excludes_zero
    assert row.adjusted_simultaneous_low < direct_effect < row.adjusted_simultaneous_high
    assert row.adjusted_excludes_zero == bool(direct_effect)
    assert row.adjusted_colour_change == pytest.approx(row.adjusted_mean - row.mean)
    assert row.adjusted_colour_change_low > 0.5


def test_estimate_contrasts_with_scores_determined_by_colour_has_zero_adjusted_contrasts():
    table = LIGHTING["luminance alone"].sample_table(0)
    contrasts = estimate_tested(table.assign(score=3 * table["luminance"]), race="white")
    assert get_row(contrasts, BLACK_WHITE).excludes_zero
    assert not contrasts["adjusted_excludes_zero"].any()
    assert contrasts["adjusted_mean"].abs().max() < 1e-4
