from dataclasses import replace

import pytest

from analysis.selectors import get_default_rating_source
from annotation.exports import build_raters_export, build_ratings_export
from annotation.models import RatingSource
from annotation.questions import RACE_QUESTION
from annotation.selectors.comparison import compare_raters
from annotation.selectors.labels import get_current_labels
from annotation.selectors.ratings import get_included_ratings
from annotation.services.decisions import record_image_decision, record_rater_decision
from annotation.services.pooling import pool_sources
from annotation.services.withdrawal import withdraw_participant
from faceaudit.exceptions import InputError
from tests.support.helpers import read_csv
from tests.support.studies import MOOD_QUESTION, WARMTH_QUESTION, add_rater, import_ratings_text, make_custom_study
from workflow.services.deletion import delete_object


def make_rated_study(image_set, slug, answers_by_rater, questions=(RACE_QUESTION,)):
    """Every rater rates all 6 images, and the study closes."""
    study = make_custom_study(
        image_set, questions, slug=slug, images_per_rater=6, raters_per_image=len(answers_by_rater), completion_code=""
    )
    for identifier, answers in answers_by_rater.items():
        add_rater(study, identifier, answers)
    return study


def get_first_label(source, *columns):
    return get_current_labels(source).loc["0.png", list(columns)].tolist()


def add_country_raters(study, countries, prefix="r"):
    for index, country in enumerate(countries):
        answers = {"warmth": (2 if country == "Japan" else 5) + index % 2}
        add_rater(study, f"{prefix}{index}", answers, demographics={"country": country} if country else {})


@pytest.fixture
def two_studies(image_set):
    """The rater "both" is in each, and contradicts themselves on race."""
    first = make_rated_study(image_set, "first", {"a": {"race": "black"}, "both": {"race": "black"}})
    second_answers = {"both": {"race": "white", "mood": "sad"}, "c": {"race": "asian", "mood": "sad"}}
    return first, make_rated_study(image_set, "second", second_answers, [RACE_QUESTION, MOOD_QUESTION])


def test_pool_sources_with_person_in_both_counts_their_first_answer_to_each_question(image_set, two_studies):
    pooled = pool_sources(two_studies)
    assert get_first_label(pooled, "status", "race", "votes", "answers") == ["kept", "black", 2, 3]
    assert get_included_ratings(pooled)["mood"].count() == 12
    assert get_default_rating_source(image_set) == pooled == pool_sources(two_studies)
    answers, raters = (read_csv(build(pooled).to_bytes()) for build in (build_ratings_export, build_raters_export))
    assert (len(answers), len(raters), set(answers["rater"])) == (30, 3, set(raters["rater"]))


def test_pooled_labels_follow_later_decisions_in_members(image_set, two_studies):
    first, second = two_studies
    pooled = pool_sources(two_studies, min_answers=2)
    assert get_first_label(pooled, "votes", "answers") == [2, 3]
    record_rater_decision(first.participants.get(identifier="both"), "excluded", "Careless", None)
    assert get_first_label(pooled, "status", "votes", "answers") == ["low_agreement", 1, 3]
    withdraw_participant(second, "c", None)
    assert get_first_label(pooled, "answers") == [2]
    image = image_set.images.get(path="0.png")
    record_image_decision(second, image, remove=True, reason="A cat", user=None)
    assert get_first_label(pooled, "status") == ["removed"]
    record_image_decision(pooled, image, remove=False, reason="A face after all", user=None)
    assert get_first_label(pooled, "status") == ["low_agreement"]


def test_delete_object_with_pooled_source_keeps_members_and_with_member_deletes_pooled(
    owner_client, image_set, two_studies
):
    owner = image_set.project.memberships.get().user
    delete_object(pool_sources(two_studies), owner)
    assert [study.trials.count() for study in two_studies] == [12, 12]
    pool_sources(two_studies)
    delete_object(two_studies[0], owner, "first")
    assert list(RatingSource.objects.values_list("name", flat=True)) == ["second"]


def test_pool_sources_with_import_of_a_members_export_counts_nobody_twice(image_set):
    study = make_rated_study(image_set, "first", {"a": {"race": "black"}, "b": {"race": "white"}})
    imported = import_ratings_text(image_set, build_ratings_export(study).to_bytes())
    assert get_first_label(pool_sources([study, imported], same_raters=True), "answers") == [2]


@pytest.mark.parametrize(("same_raters", "expected_answer_count"), [(True, 2), (False, 3)])
def test_pool_sources_with_ambiguous_names_requires_same_raters(image_set, same_raters, expected_answer_count):
    rows = "image,rater,race\n0.png,R1,{}\n0.png,A3KQ7ZP2M1XW9B,white\n"
    sources = [import_ratings_text(image_set, rows.format(race)) for race in ("black", "asian")]
    with pytest.raises(InputError, match=r"1 rater name in .* is used more than once"):
        pool_sources(sources)
    assert get_first_label(pool_sources(sources, same_raters=same_raters), "answers") == [expected_answer_count]


def test_pool_sources_with_incompatible_sources_names_the_cause(image_set):
    first = make_rated_study(image_set, "first", {"a": {"warmth": 3}}, [WARMTH_QUESTION])
    second = make_rated_study(image_set, "second", {"b": {"warmth": 3}}, [replace(WARMTH_QUESTION, high=5)])
    with pytest.raises(InputError, match="warmth is a scale from 1 to 7 in first and a scale from 1 to 5 in second"):
        pool_sources([first, second])
    copies = [import_ratings_text(image_set, "image,race\n0.png,white\n", min_answers=count) for count in (1, 2)]
    with pytest.raises(InputError, match="imported twice"):
        pool_sources(copies)
    with pytest.raises(InputError, match="two or more"):
        pool_sources([first, first])


def test_compare_raters_by_source_counts_person_only_in_first(image_set):
    studies = [
        make_rated_study(image_set, slug, {rater: {"warmth": value} for rater in raters}, [WARMTH_QUESTION])
        for slug, raters, value in [("first", "abc", 6), ("second", "cdef", 2)]
    ]
    comparison = compare_raters(studies)
    assert comparison.rater_counts == {"first": 3, "second": 3}
    assert comparison.statistics.set_index("statistic").loc["mean_difference", ["images", "value"]].tolist() == [6, 4]


def test_compare_raters_by_trait_reveals_no_small_group_by_subtraction(image_set):
    options = {"images_per_rater": 6, "raters_per_image": 20}
    first, second = (make_custom_study(image_set, [WARMTH_QUESTION], slug=slug, **options) for slug in "ab")
    add_country_raters(first, ["Japan"] * 4 + ["Brazil"] * 6 + ["Iceland"])
    add_country_raters(second, ["Japan"] + ["Brazil"] * 3 + [None] * 2, prefix="s")
    comparison = compare_raters([first], "demographics:country")
    # Two Brazilian raters are withheld with the Icelandic one.
    assert comparison.rater_counts == {"Brazil": 4, "Japan": 4}
    assert comparison.statistics.set_index("statistic").loc["mean_difference", "value"] == pytest.approx(3, abs=0.3)
    # The second study's only Japanese rater would be the difference between the two results.
    assert compare_raters([first, second], "demographics:country").rater_counts == {"Brazil": 7, "Japan": 4}


def test_comparison_and_pool_through_page_and_api_agree(owner_client, image_set):
    first, second = (
        make_rated_study(
            image_set, slug, {f"{slug}{index}": answers for index in range(3)}, [MOOD_QUESTION, WARMTH_QUESTION]
        )
        for slug, answers in [("us", {"mood": "sad", "warmth": 1}), ("jp", {"mood": "calm", "warmth": 3})]
    )
    page = owner_client.get(f"/admin/set/{image_set.pk}/compare/", {"sources": [first.pk, second.pk], "by": "source"})
    assert "−2.00 (−2.00 to −2.00)" in page.text and "+100.0%" in page.text
    result = owner_client.get(f"/api/ratings/{first.pk}/comparison/", {"sources": second.pk}).json()
    assert result["groups"] == [{"group": "us", "raters": 3}, {"group": "jp", "raters": 3}]
    assert [row["value"] for row in result["statistics"]] == [0, 0, 1, None, -2]
    assert owner_client.get(f"/api/ratings/{first.pk}/comparison/", {"by": "about:age"}).status_code == 400

    response = owner_client.post(f"/admin/set/{image_set.pk}/pool/", {"sources": [first.pk, second.pk]}, follow=True)
    assert "Ratings pooled as us + jp" in response.text and "no longer used" not in response.text
    pooled = owner_client.post(f"/api/ratings/{first.pk}/pool/", {"sources": [second.pk]}, "application/json").json()
    assert (sorted(pooled["members"]), RatingSource.objects.count()) == ([first.pk, second.pk], 3)
    labels = owner_client.get(f"/api/ratings/{pooled['id']}/labels/").json()["results"]
    assert [label["warmth"] for label in labels] == [2] * 6
    assert owner_client.get(f"/admin/ratings/{pooled['id']}/review/").status_code == 200


def test_compare_raters_with_no_ratings_or_unnamed_raters_gives_what_is_known(image_set):
    drafts = [make_custom_study(image_set, slug=slug, state="draft") for slug in "ab"]
    assert compare_raters(drafts).statistics.empty
    sources = [
        import_ratings_text(
            image_set, "image,race\n" + f"0.png,{race}\n" * 3 + "0.png,asian\n", f"{race}.csv", {"race": "race"}
        )
        for race in ("white", "black")
    ]
    comparison = compare_raters(sources)
    assert comparison.rater_counts == {"white.csv": None, "black.csv": None}
    assert comparison.statistics.set_index("statistic").loc["agreement_between", "value"] == 1 / 16
    assert get_first_label(pool_sources(sources), "answers") == [8]
