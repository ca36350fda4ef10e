from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.stats.composition import compare_compositions
from analysis.stats.composition_samples import LabelledSet, build_composition_samples
from benchmarks.comparisons import EQUAL_SETS, UNEQUAL_SETS, SetDesign, simulate_set_comparison


def build_set(**columns):
    table = pd.DataFrame(columns)
    return LabelledSet("set", pd.Series(table.index), table, *[pd.DataFrame()] * 3, {})


def compare_sets(*sets):
    return compare_compositions(build_composition_samples(sets, ["race", "gender"])).set_index(["variable", "level"])


def test_compare_compositions_of_one_measure_gives_welch_interval():
    first, second = np.random.default_rng(0).uniform(1, 7, 30), np.random.default_rng(1).uniform(3, 4, 12)
    result = compare_sets(build_set(skin_tone=first), build_set(skin_tone=second)).iloc[0]
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert [result["low"], result["high"]] == pytest.approx(list(expected))


def test_compare_compositions_of_two_levels_is_near_published_newcombe_interval():
    # Newcombe (1998), Statistics in Medicine 17, table II: 56/70 - 48/80 has the interval 0.0524 to 0.3339.
    first, second = (build_set(gender=["woman"] * women + ["man"] * men) for women, men in ((56, 14), (48, 32)))
    result = compare_sets(first, second).loc["gender", "woman"]
    assert [result["difference"], result["low"], result["high"]] == pytest.approx([0.2, 0.0524, 0.3339], abs=0.008)


def test_compare_compositions_with_copied_images_of_each_person_changes_nothing():
    generator = np.random.default_rng(0)
    first, second = (SetDesign(40).simulate(generator) for _ in range(2))
    rows = first.people.index.repeat(generator.integers(1, 6, 40))
    copies = {name: getattr(first, name).loc[rows].reset_index(drop=True) for name in ("people", "table", "skin")}
    pd.testing.assert_frame_equal(compare_sets(replace(first, **copies), second), compare_sets(first, second))


def test_compare_compositions_with_group_absent_from_one_set_finds_it():
    results = compare_sets(build_set(race=["white"] * 100), build_set(race=["white"] * 75 + ["black"] * 25))
    assert list(results.loc[("race", "black"), ["estimate_1", "low_1", "estimate_2", "differs"]]) == [0, 0, 0.25, True]


@pytest.mark.parametrize("name", UNEQUAL_SETS)
def test_compare_compositions_with_planted_difference_finds_it(name):
    black = simulate_set_comparison(UNEQUAL_SETS[name], 0).set_index("level").loc["black"]
    assert black["differs"]
    assert black["difference"] == pytest.approx(-0.11, abs=0.05)


def test_compare_compositions_with_equal_sets_of_repeated_people_rarely_differ():
    designs = EQUAL_SETS["60 people with 5 images each"]
    assert sum(simulate_set_comparison(designs, seed)["differs"].any() for seed in range(20)) <= 2


def test_compare_compositions_with_filter_that_removes_group_from_one_set_finds_no_difference():
    design = SetDesign(600, race_shares=(0.5, 0, 0.5), raters_per_image=3)
    first, second = (design.simulate(np.random.default_rng(seed)) for seed in range(2))
    is_removed = (first.labels["race"] == "asian") & (np.arange(600) % 2 == 0)
    labels = first.labels.assign(status=first.labels["status"].mask(is_removed, "low_agreement"))
    results = compare_sets(replace(first, labels=labels), second)
    assert results.loc[("race", "asian"), "kept_high"] < 0
    assert not results["differs"].any()


def test_compare_compositions_with_careless_raters_in_one_set_finds_no_difference():
    results = simulate_set_comparison(EQUAL_SETS["one set's raters guess more"], 0)
    assert (results["low"] * results["high"] > 0).any()
    assert not results["differs"].any()


def test_compare_compositions_with_few_raters_includes_their_biases_in_interval():
    rated_set = SetDesign(raters_per_image=5, rater_count=5).simulate(np.random.default_rng(0))
    rater_means = rated_set.trials.groupby("rater")["skin_tone"].mean()
    result = compare_sets(rated_set, rated_set).loc["skin_tone", ""]
    assert result["rater_variance_1"] == pytest.approx(rater_means.sem() ** 2, rel=0.1)
    assert result["high_1"] - result["estimate_1"] > 2 * rater_means.sem()


def test_build_composition_samples_with_different_scale_ranges_omits_scale():
    rated_set = SetDesign(20, raters_per_image=3).simulate(np.random.default_rng(0))
    other_set = replace(rated_set, scale_ranges={"skin_tone": (1, 10)})
    assert list(build_composition_samples([rated_set, other_set], []).quantities["variable"]) == ["skin_lightness"]


def test_compare_compositions_with_group_derived_from_ratings_uses_labels():
    rated_set = SetDesign(20, raters_per_image=3).simulate(np.random.default_rng(0))
    sets = [
        replace(rated_set, labels=rated_set.labels.assign(age=["old"] * old_count + ["young"] * (20 - old_count)))
        for old_count in (5, 12)
    ]
    result = compare_compositions(build_composition_samples(sets, ["age"])).set_index("level").loc["old"]
    assert list(result[["origin_1", "estimate_1", "estimate_2"]]) == ["rule", 0.25, 0.6]
