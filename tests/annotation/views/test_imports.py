"""The ratings import page: every mapping is made with the editor's controls."""

from html import unescape

import pytest

from annotation.selectors.labels import get_current_labels
from annotation.services.withdrawal import withdraw_participant
from tests.support.imports import ImportPageDriver

TONES = "face,kim_tone,lev_tone\n0,2,3\n1,6,7\n"


@pytest.fixture
def page(owner_client, image_set):
    return ImportPageDriver(owner_client, "upload_ratings", image_set)


def get_labels(image_set):
    return get_current_labels(image_set.rating_sources.latest("pk"))


def test_ratings_page_with_drop_downs_reads_column_per_rater_and_reuses_mapping(page, owner_client, image_set):
    assert "“Image name” for “face”" in page.preview(TONES)
    choices = {"face": "Image name", "kim_tone": "All 2 like *_tone. Answers: skin tone"}
    assert "“Answers needed” set to 2" in page.preview(choices=choices)
    assert "Read as <b>skin_tone by lev</b>" in page.preview(min_answers="2", threshold="1/2")
    assert not image_set.rating_sources.exists()
    page.confirm()
    assert list(get_labels(image_set)["skin_tone"][:2]) == [2.5, 6.5]
    next_page = ImportPageDriver(owner_client, "upload_ratings", image_set)
    next_page.preview(TONES.replace("2,3", "2,4"))
    next_page.confirm()
    assert get_labels(image_set)["skin_tone"]["0.png"] == 3
    assert list(image_set.rating_sources.values_list("threshold", "min_answers")) == [("1/2", 2)] * 2


def test_ratings_page_with_unknown_question_and_options_offers_drop_downs(page, image_set):
    answers = ["White", "White", "White", "Black", "Latino", "skip it"]
    page.preview("image,question,value\n" + "".join(f"0,Ethnicity,{answer}\n" * 2 for answer in answers))
    assert "Found 2 unknown values" in page.preview(choices={"“Ethnicity” in question": "Race"})
    page.preview(choices={"“Latino” in value": "White", "“skip it” in value": "Missing, anywhere"})
    page.confirm()
    assert list(get_labels(image_set).loc["0.png", ["race", "votes", "answers"]]) == ["white", 8, 10]


def test_ratings_page_with_column_per_face_and_cut_point_derives_groups(page, image_set):
    fields = {"other_columns_role": "*", "question_name": "Perceived age"}
    assert "no groups to compare" in page.preview("rater,0,1\na,20,60\nb,30,70\nc,40,80\n", **fields)
    assert "Fill in every part" in page.preview(cut_0="band")
    html = page.preview(cut_1="perceived age", cut_2="young", cut_3="50", cut_4="old")
    assert "“perceived_age”: young below 50, old from 50" in unescape(html)
    page.confirm()
    assert list(get_labels(image_set)["band"][:2]) == ["young", "old"]


def test_ratings_page_with_vote_counts_counts_each_vote(page, image_set):
    page.preview("image,White,Black\n0,4,1\n", other_columns_role="votes:race")
    page.confirm()
    assert list(get_labels(image_set).loc["0.png", ["race", "votes", "answers"]]) == ["white", 4, 5]


def test_withdrawal_of_rater_named_in_saved_mapping_discards_mapping(page, image_set):
    page.preview(TONES)
    page.preview(choices={"face": "Image name", "kim_tone": "All 2 like *_tone. Answers: skin tone"}, min_answers="2")
    page.confirm()
    withdraw_participant(image_set.rating_sources.get(), "kim", None)
    assert image_set.rating_sources.get().mapping_choices == {}
