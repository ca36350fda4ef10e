"""Columns and numbers that are not ratings of the faces are never read as ratings."""

import re
import shlex

import pytest

from annotation.importers.parser import read_ratings
from faceaudit.exceptions import InputError
from faceaudit.tables.read_options import parse_read_options
from tests.support.helpers import make_named_file
from tests.support.labels import list_answers, read_ratings_text

QUALTRICS_HEADERS, QUALTRICS_TEXTS = "ResponseId,Progress,Finished", "Response ID,Progress,Finished"
# Format fields for six images by each of three raters.
TRIALS = [
    {"rater": rater, "image": image, "rating": (rater + image) % 7 + 1} for rater in range(3) for image in range(6)
]


def build_trials(header, get_row):
    return "\n".join([header, *(get_row(**trial) for trial in TRIALS)])


def build_survey(headers, texts, answers):
    return f"{QUALTRICS_HEADERS},{headers}\n{QUALTRICS_TEXTS},{texts}\nR_1,100,True,{answers}\n"


ID_AND_GENDER = build_trials(
    "id,gender,image,r", lambda rater, image, rating: f"{rater},{'MFF'[rater]},{image},{rating}"
)
WHITE_RATERS = build_trials("rater,race,image,r", lambda rater, image, rating: f"{rater},White,{image},{rating}")


@pytest.mark.parametrize(
    ("text", "column_rule", "message"),
    [
        (ID_AND_GENDER, "warmth=r", "--column rater=id --rater-attribute gender or, .* --column gender=gender"),
        (WHITE_RATERS, "warmth=r", "--rater-attribute race or, .* --column race=race"),
        ("image,kim,lev,M\na,1,2,1.33\nb,3,4,3.67\n", "warmth=*", "not in these columns: “M”"),
        ("image,kim,lev,years\na,1,2,31\nb,3,4,45\n", "warmth=*", "--ignore-column years or, .* warmth=years"),
        ("image,r\n" + "a,1\na,4\na,7\n" * 3 + "a,88\n", "warmth=r", "“88” looks like a missing-value code"),
        ("image,r\na,1\na,10\n", "skin_tone=r", "--scale skin_tone=1:10 "),
        (
            build_survey("1_Q1_1,1_Q1_2", "a.jpg - Warm,a.jpg - Able", "1,2"),
            "warmth=*",
            "“1_Q1_1”, “1_Q1_2” are different questions",
        ),
    ],
)
def test_read_ratings_with_extra_column_or_code_names_remedy(text, column_rule, message):
    with pytest.raises(InputError, match=message):
        read_ratings_text(text, column_rule)


def test_read_ratings_with_advised_options_reads_column_as_stated():
    file = read_ratings_text(ID_AND_GENDER, "warmth=r", "rater=id", attribute_headers=["gender"])
    assert (file.answered_keys, file.rater_attributes["0"]) == (["warmth"], {"gender": "M"})
    assert read_ratings_text(WHITE_RATERS, "warmth=r", "race=race").answered_keys == ["race", "warmth"]
    assert len(list_answers(read_ratings_text("image,kim,lev,M\na,1,2,1.3\nb,3,4,3.6", "warmth=*", "warmth=M"))) == 6


@pytest.mark.parametrize(("header", "marked", "unmarked"), [("is_practice", "1", "0"), ("Excluded", "TRUE", "")])
def test_read_ratings_with_boolean_flag_advises_filter_that_skips_marked_rows(header, marked, unmarked):
    text = f"image,race,{header}\na,White,{marked}\nb,Black,{marked}\nc,Asian,{unmarked}\n"
    with pytest.raises(InputError) as error:
        read_ratings_text(text)
    rules = shlex.split(re.search(r"--where (\S+)\.", str(error.value))[1])
    file = read_ratings_text(text, read_options=parse_read_options(where=rules))
    assert file.answers["image"].tolist() == ["c"]


@pytest.mark.parametrize(
    ("text", "column_rules"),
    [
        ("Timestamp,Anna,Max B,What is your race?\n1,White,Black,Asian\n", []),
        ("rater,Anna,Max B,How old are you?\nr,1,2,7\n", ["warmth=*"]),
        (build_survey("Anna,Max B,Q5", "Race?,Race?,Which best describes you?", "White,Black,Asian"), []),
        (build_survey("Anna_gender,Max B_gender,demo_gender", "x,x,x", "F,M,F"), []),
    ],
)
def test_read_ratings_with_question_about_respondent_does_not_read_it_as_face(text, column_rules):
    assert read_ratings_text(text, *column_rules).answers["image"].tolist() == ["Anna", "Max B"]


@pytest.mark.parametrize(
    ("headers", "expected_raters"),
    [("Kim,Max,Mean rating,overall", ["Kim", "Max"]), ("Kim,Lev,min,max", ["Kim", "Lev"])],
)
def test_read_ratings_with_pattern_skips_statistics_and_keeps_names(headers, expected_raters):
    file = read_ratings_text(f"image,{headers}\na,1,3,2,2\n", "warmth=*")
    assert file.answers["rater"].tolist() == expected_raters


def test_read_ratings_with_few_fractions_in_rater_column_reads_column():
    file = read_ratings_text("image,kim,lev,mo\na,1,2,1.33\nb,3,4,3\nc,5,5,6\n", "warmth=*")
    assert ("a", "mo", "warmth", 1.33) in list_answers(file)


def test_read_ratings_with_file_that_lacks_named_column_names_file():
    files = [make_named_file("image,rating\na,1\n", "p1.csv"), make_named_file("image,response\na,2\n", "p2.csv")]
    with pytest.raises(InputError, match=r"No answer was read from p2\.csv"):
        read_ratings(files, {"warmth": "rating"}, {})
