"""Tests of the sentences that a report states about simulated tables, and about one real one."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from analysis.options import AnalysisOptions
from analysis.report.findings.headlines import list_headlines
from analysis.report.summary import OutcomeAnalysis, list_findings_in_order
from benchmarks.gap_designs import analyse_table, label_races, sample_confounded, sample_shifted
from faceaudit.exceptions import InputError
from tests.support.audit_tables import simulate_audit_table
from tests.support.helpers import SHARED_DATA_DIRECTORY

CASES_DIRECTORY = Path(__file__).parents[2] / "support" / "inference_cases"


def list_findings(table, **options):
    (results,) = analyse_table(table, AnalysisOptions(**options))
    return results, list_findings_in_order([OutcomeAnalysis(results, {})])


def list_case_findings(name, **options):
    return list_findings(pd.read_csv(CASES_DIRECTORY / f"{name}.csv", index_col="image"), **options)


@pytest.mark.parametrize(
    ("name", "score_type"), [("binary", "binary"), ("bounded", "proportion"), ("clustered", "continuous")]
)
def test_findings_of_case_without_gap_state_none(name, score_type):
    results, findings = list_case_findings(name)
    assert (results.score_type, results.finding_contrasts) == (score_type, set())
    assert findings[0].startswith("No difference between groups is established")


def test_findings_of_confounded_case_state_only_gender_gap():
    results, findings = list_case_findings("confounded")
    assert [contrast.factors for contrast in results.finding_contrasts] == [("gender",)]
    assert re.search(r"Black − White is −0\.\d+ raw, and \+0\.02 \(", findings[1])


def test_findings_of_simpson_case_state_adjusted_gap_beside_raw_one():
    _, findings = list_case_findings("simpson")
    assert findings[1].startswith(
        "Faces labelled as Black scored 0.52 higher than faces labelled as White, at the same"
    )
    assert findings[1].endswith("The raw difference is 0.82 lower.")


def test_findings_of_crossed_case_state_interaction():
    results, findings = list_case_findings("crossed")
    assert [bool(contrast.crossed_with) for contrast in results.finding_contrasts] == [True]
    assert re.match(r"Race and gender interact, .* a difference of 1\.77 ", findings[0])


def test_findings_of_outlier_case_name_it_and_show_gap_both_ways():
    _, findings = list_case_findings("outlier")
    assert "i0000.png (−999)" in findings[0]
    assert re.match(r"Without it, faces labelled as Black scored 1\.15 lower .* with every score, Black", findings[1])


def test_findings_of_noise_predictors_state_no_slope():
    results, findings = list_case_findings("predictors", predictors=[f"x{index}" for index in range(20)])
    assert findings[0] == "No single predictor of the ratings model has an established slope (n = 200)."
    assert results.slope_confidence == pytest.approx(1 - 0.05 / 20)


@pytest.mark.shared
def test_findings_of_london_set_keep_gender_gap_beside_one_image_group():
    people = pd.read_csv(SHARED_DATA_DIRECTORY / "london-set/london_info.csv")
    cosines = pd.read_csv(SHARED_DATA_DIRECTORY / "london-set/siglip_cosines.csv")
    assert list(cosines["image"].str[:3].astype(int)) == list(people["face_id"])
    table = pd.DataFrame({"score": cosines["trustworthy"], "race": people["face_eth"], "gender": people["face_gender"]})
    results, findings = list_findings(table)
    assert [contrast.factors for contrast in results.finding_contrasts] == [("gender",)]
    assert "fewer than 10 images: by race, East Asian (9), East Asian/White (1)." in findings[-1]


def test_findings_of_binary_scores_give_rates_difference_and_ratio():
    table = label_races(500, 100).assign(score=np.repeat([1, 0, 1, 0], [475, 25, 82, 18]))
    assert re.match(
        r"The rate of scores of 1 was 82\.0% for faces labelled as Black and 95\.0% for .*: "
        r"13\.0 percentage points lower .* ratio 0\.86",
        list_findings(table)[1][0],
    )
    assert "scored 0.130 lower" in list_findings(table, score_type="continuous")[1][0]
    with pytest.raises(InputError, match="Binary scores must be 0 or 1, but 0 has 2"):
        list_findings(table.assign(score=2 * table["score"]), score_type="binary")


def test_findings_of_groups_without_overlap_say_so():
    table = sample_shifted(0, gap=2).assign(gender=np.repeat(["man", "woman"], 100))
    results, (finding,) = list_findings(table)
    assert not results.finding_contrasts
    assert finding.startswith("Not compared, because the groups overlap too little")


def test_findings_of_gap_that_one_score_hides_or_leaves_name_that_score():
    table = sample_shifted(0, gap=5)
    table.loc[199, "score"] = 60
    assert list_findings(table)[1][-1].endswith("199 (60.0). No conclusion changes without it.")


def test_findings_with_colour_unrelated_to_group_state_no_change():
    table = sample_shifted(1, gap=0.5).assign(lightness=np.random.default_rng(0).normal(size=200))
    _, findings = list_findings(table)
    assert re.search(r"a change in its size of \S+ \(−\S+ to 0\.\d+\)\.$", findings[0])
    assert findings[1] == "With image colour held fixed, no change in the gap is established."


@pytest.mark.parametrize("person_key", ["person", "duplicate_group"])
def test_findings_with_repeated_people_count_them_for_gaps_and_slopes(person_key):
    people = sample_shifted(0, gap=1)[::5].assign(lightness=np.random.default_rng(1).normal(size=40))
    images = pd.concat([people.assign(**{person_key: range(40)})] * 30, ignore_index=True)
    (expected, _), (results, findings) = list_findings(people), list_findings(images)
    assert results.line == pytest.approx(expected.line)
    assert (results.counts["scored"], results.counts["people"]) == (1200, 40)
    assert "n = 20 and 20 people" in findings[0]
    assert "n = 40 people" in findings[-1]


@pytest.mark.parametrize(("repeat_count", "expected_scored_count"), [(1, 298), (60, 300)])
def test_findings_with_repeated_rows_rest_on_none_of_them(repeat_count, expected_scored_count):
    table = simulate_audit_table(300)[["score", "red", "green", "blue", "race"]]
    table.iloc[-repeat_count:] = table.iloc[:repeat_count].assign(race="other").to_numpy()
    results, findings = list_findings(table.infer_objects())
    assert results.counts["scored"] == expected_scored_count
    assert any("mean red" in finding for finding in findings) == (repeat_count == 1)
    assert results.posteriors["finding"].any() == (repeat_count == 1)
    assert f"{2 * repeat_count} differently named images" in findings[-1]


def list_headlines_of(table):
    return list_headlines(analyse_table(table), [{}])


def test_headlines_with_frequent_missing_code_name_it_and_omit_reversed_gap():
    table = sample_shifted(0, gap=1)
    table.loc[175:, "score"] = -999
    headlines = list_headlines_of(table)
    assert headlines[0].startswith("25 extreme scores lie far from the others")
    assert not any(headline.startswith("Faces labelled") for headline in headlines)


def test_headlines_with_one_code_among_binary_scores_name_it():
    table = label_races(500, 100).assign(score=np.repeat([1, 0, 1, 0, -999], [495, 5, 85, 14, 1]))
    assert "599 (−999)" in list_headlines_of(table)[0]


def test_headlines_of_simpson_case_say_that_raw_difference_is_opposite():
    headlines = list_headlines_of(pd.read_csv(CASES_DIRECTORY / "simpson.csv", index_col="image"))
    assert headlines[1].endswith("at the same mix of gender. The raw difference has the opposite sign.")


def test_findings_with_confounder_labelled_for_a_minority_state_no_race_gap():
    table = sample_confounded(1, gender_gap=-2)
    table["gender"] = table["gender"].where(table.index % 5 < 2)
    assert [contrast.factors for contrast in list_findings(table)[0].finding_contrasts] == [("gender",)]


def test_findings_with_factor_that_one_group_lacks_compare_groups_without_it():
    table = sample_shifted(0, gap=2).assign(hair_category=["short", "long"] * 50 + [None] * 100)
    results, findings = list_findings(table)
    assert [contrast.factors for contrast in results.finding_contrasts] == [("race",)]
    assert findings[-1].startswith("Some groups have too few labels for hair")


def test_findings_with_one_skewed_group_keep_gap_between_others():
    generator = np.random.default_rng(0)
    scores = [*generator.normal(np.repeat([1, 1.3], 100), 0.1), *generator.lognormal(2, 0.7, 100)]
    assert len(list_findings(label_races(100, 100, 100).assign(score=scores))[0].finding_contrasts) == 3


def test_findings_with_gap_that_colour_reverses_say_so():
    table = sample_shifted(0, gap=1.5)
    table["lightness"] = np.random.default_rng(1).normal(np.repeat([0, -2], 100))
    table["score"] += 1.5 * table["lightness"]
    assert list_findings(table)[1][1].startswith("Holding image colour fixed reverses the gap.")
