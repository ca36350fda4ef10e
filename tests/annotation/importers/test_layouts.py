import pandas as pd
import pyreadstat
import pytest
from django.core.management import CommandError

from annotation.importers.options import ImportOptions
from annotation.importers.parser import read_ratings, read_ratings_dataframe
from tests.support.labels import list_answers, run_labels_command

pytestmark = pytest.mark.django_db
# The same ratings in each layout, with the options that it needs.
LAYOUTS = {
    "a column per question": ("image,rater,Race,Skin tone\nx,a,Black,6\nx,b,Black,3\nx,c,White,\ny,a,Asian,2\n", []),
    "numbered columns": (
        "image,race,Race.1,Tone_1,Race.2,Tone_2,Race.3,Tone_3\nx,white,Black,6,Black,3,White,NA\ny,white,,,Asian,2,,\n",
        ["--column", "skin_tone=Tone"],
    ),
    "a column per face and question": (
        "rater_age,x_race,x - Skin tone,race_y,skintone_y\n30,Black,6,Asian,2\n41,Black,3,,\n25,White,,,\n",
        [],
    ),
    "a column per face, by pattern": (
        "rater,Q1 x,Q2 x,Q1 y,Q2 y\na,Black,6,Asian,2\nb,Black,3,,\nc,White,,,\n",
        ["--column", "race=Q1 *", "--column", "skin_tone=Q2 *"],
    ),
    "a column per face and a row per question": (
        "rater,question,x,y\na,race,Black,Asian\na,skin_tone,6,2\nb,race,Black,\nb,skin_tone,3,\nc,race,White,\n",
        [],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_import_with_any_layout_gives_same_labels(tmp_path, layout):
    text, options = LAYOUTS[layout]
    labels = run_labels_command(tmp_path, text, *options).labels
    assert labels[["status", "plurality", "votes", "answers", "skin_tone"]].reset_index().to_numpy().tolist() == [
        ["x", "kept", "black", 2, 3, 4.5],
        ["y", "too_few_ratings", "asian", 1, 1, 2],
    ]


def test_import_with_face_names_as_headers_reads_race_and_ignores_rater_attributes(tmp_path):
    text = "participant,race,minutes,x.png\na,White,9,Black\nb,White,7,Black\nc,Asian,8,Asian\n"
    assert run_labels_command(tmp_path, text).labels["race"].to_dict() == {"x.png": "black"}


def test_import_without_race_question_applies_only_min_answers(tmp_path):
    text = "rater_id,rater_age,X01,X02\n1,30,3,7\n2,41,4,\n3,25,8,\n"
    labels = run_labels_command(tmp_path, text, "--column", "appeal=X*").labels
    assert labels[["status", "appeal"]].to_numpy().tolist() == [["kept", 5], ["too_few_ratings", 7]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("image,Race 1,Race 2\nx,White,Purple\n", [], "row 2, column “Race 2”: “Purple” is not an option"),
        ("image,Race 1\nx,White\n", ["--column", "hair_length=Hair"], "no column like “Hair”"),
        ("image,rater,Race 1,Race 2\nx,a,White,White\n", [], "one rater a row"),
        ("image,question,value\nx,Ethnicity,White\n", [], "--value question:ethnicity=race"),
        ("picture,Race 1,Race 2\nx,White,Black\n", [], "could be faces or raters"),
        ("rater,x_skin_tone\na,2\nb,3\nMean,2.5\n", [], "row 4: this looks like a row of totals"),
        ("rater,x,y\na,1,2\n", [], "No ratings were found"),
    ],
)
def test_import_with_unreadable_layout_names_remedy(tmp_path, text, options, message):
    with pytest.raises(CommandError, match=message):
        run_labels_command(tmp_path, text, *options)


def test_read_ratings_dataframe_with_index_and_missing_cells_reads_like_file():
    frame = pd.DataFrame({"kim": [2, None], "lev": [3, 6]}, pd.Index(["x", "y"], name="image"))
    file = read_ratings_dataframe(frame, ImportOptions({"skin_tone": "*"}))
    assert list_answers(file) == [
        ("x", "kim", "skin_tone", 2),
        ("x", "lev", "skin_tone", 3),
        ("y", "lev", "skin_tone", 6),
    ]


def test_read_ratings_with_spss_labels_reads_options_as_labels_and_scale_ends_as_codes(tmp_path):
    frame = pd.DataFrame({"image": list("xyz"), "race": [1, 2, 1], "skin_tone": [1, 7, 7], "warmth": [1, 2, 3]})
    labels = {"race": {1: "White", 2: "Black"}, "skin_tone": {1: "Light", 7: "Dark"}, "warmth": {1: "None"}}
    pyreadstat.write_sav(frame, tmp_path / "ratings.sav", variable_value_labels=labels)
    answers = list_answers(read_ratings(tmp_path / "ratings.sav", {"warmth": "warmth"}, {}))
    assert [answer[3] for answer in answers] == ["white", 1, 1, "black", 7, 2, "white", 7, 3]
