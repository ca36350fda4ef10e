import pytest

from annotation.selectors.demographics import count_demographics
from annotation.services.pooling import pool_sources
from tests.support.studies import add_rater, make_custom_study

WITHHELD = "Not known or withheld"


def make_study_with_sexes(image_set, slug, male_count, female_count):
    study = make_custom_study(image_set, slug=slug, raters_per_image=20)
    for index, sex in enumerate(["Male"] * male_count + ["Female"] * female_count):
        add_rater(study, f"{slug}{index}", {"race": "black"}, demographics={"sex": sex})
    return study


@pytest.mark.parametrize(
    ("female_count", "expected_groups"),
    [
        (0, [["Male", 5]]),
        (1, [["Male", 3], [WITHHELD, 3]]),
        (2, [["Male", 4], [WITHHELD, 3]]),
        (3, [["Female", 3], ["Male", 5]]),
    ],
)
def test_count_demographics_with_small_group_reveals_no_count_under_3(image_set, female_count, expected_groups):
    study = make_study_with_sexes(image_set, "a", 5, female_count)
    assert count_demographics(study) == [{"trait": "Sex", "groups": expected_groups}]


def test_count_demographics_of_pooled_source_does_not_reveal_a_members_small_group(image_set):
    studies = [make_study_with_sexes(image_set, "a", 5, 1), make_study_with_sexes(image_set, "b", 0, 3)]
    [row] = count_demographics(pool_sources(studies))
    assert row["groups"] == [["Female", 3], ["Male", 3], [WITHHELD, 3]]
