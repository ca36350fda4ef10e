"""Files that resemble ordinary ones are read correctly, or refused with options that read them."""

from argparse import ArgumentParser

import pytest

from analysis.services.table_reading import read_image_table
from annotation.importers.editor_roles import OPTION_DESCRIBERS
from annotation.importers.parser import read_ratings
from faceaudit.exceptions import InputError
from faceaudit.tables.editor.messages import rephrase_options
from faceaudit.tables.read_options import parse_read_options
from tests.annotation.importers.test_extra_columns import build_survey, build_trials
from tests.support.helpers import make_named_file
from tests.support.labels import list_answers, read_ratings_text
from workflow.management.audit_read_arguments import add_audit_read_arguments, split_read_options

SCALE_FILE = "image,r\n" + "".join(f"{index}.jpg,{index % 7 + 1}\n" for index in range(15))
RACE_FILE = "image,race\na.jpg,White\nb.jpg,Black\n"


def build_conditions(*levels):
    return build_trials(
        "rater,condition,image,r", lambda rater, image, rating: f"{rater},{levels[rater]},{image},{rating}"
    )


def read_files(texts_by_name, column_mapping):
    return read_ratings([make_named_file(text, name) for name, text in texts_by_name.items()], column_mapping, {})


@pytest.mark.parametrize(
    ("text", "rule", "value_rule"),
    [
        (build_conditions("trust", "trust", "dominance"), "warmth=r", "value=r"),
        ("rater,condition,a.jpg,b.jpg\n0,trust,1,2\n1,trust,2,3\n2,dominance,3,4\n", "warmth=*", "value=*"),
    ],
)
def test_read_ratings_with_trait_conditions_advises_options_that_separate_traits(text, rule, value_rule):
    with pytest.raises(InputError, match=r"names different traits.*condition=trust.*question=condition") as error:
        read_ratings_text(text, rule)
    assert value_rule in str(error.value)
    assert set(read_ratings_text(text, "question=condition", value_rule).answered_keys) == {"trust", "dominance"}
    file = read_ratings_text(text, rule, read_options=parse_read_options(where=["condition=trust"]))
    assert set(file.answers["rater"]) == {"0", "1"}


@pytest.mark.parametrize("levels", ["ABA", ("trust_first", "dominance_first", "trust_first")])
def test_read_ratings_with_counterbalanced_conditions_reads_every_row(levels):
    assert len(list_answers(read_ratings_text(build_conditions(*levels), "warmth=r"))) == 18


@pytest.mark.parametrize(
    ("text", "name", "column_mapping"),
    [
        (SCALE_FILE, "p2.csv", {"warmth": "r"}),
        (RACE_FILE, "p1 (1).csv", {}),
        (RACE_FILE, "p1 - Copy.csv", {}),
        ("image,race,rt\na,White,512\nb,White,730\nc,Black,498\n", "p2.csv", {}),
    ],
)
def test_read_ratings_with_copied_file_names_both_files(text, name, column_mapping):
    with pytest.raises(InputError, match=r"p1\.csv and p.* have identical cells"):
        read_files({"p1.csv": text, name: text}, column_mapping)
    header, *rows = text.splitlines()
    texts = {f"{rater}.csv": "\n".join([f"{header},rater", *(f"{row},{rater}" for row in rows)]) for rater in "xy"}
    assert set(read_files(texts, column_mapping).answers["rater"]) == {"x", "y"}


def test_read_ratings_with_unanimous_raters_counts_both():
    file = read_files({"p1.csv": RACE_FILE, "p2.csv": RACE_FILE}, {})
    assert set(file.answers["rater"]) == {"p1", "p2"}
    assert any(note.startswith("Identical") for note in file.mapping.notes)


@pytest.mark.parametrize(
    ("queries", "face_mapping", "expected_images"),
    [
        (("id=1&token=a", "id=2&token=b"), {}, ["face.jpg?id=1", "face.jpg?id=2"]),
        (("id=1", "id=2"), {"face.jpg?id=1": "a.jpg", "face.jpg?id=2": "b.jpg"}, ["a.jpg", "b.jpg"]),
        (("X-Amz-Signature=a&Expires=1", "X-Amz-Signature=b&Expires=2"), {}, ["face.jpg", "face.jpg"]),
    ],
)
def test_read_ratings_with_link_queries_distinguishes_only_identifying_ones(queries, face_mapping, expected_images):
    rows = [
        f"H{index},A{index},W{index},Approved,https://x.test/face.jpg?{text},White"
        for index, text in enumerate(queries)
    ]
    text = "\n".join(["HITId,AssignmentId,WorkerId,AssignmentStatus,Input.image_url,Answer.race", *rows])
    assert read_ratings_text(text, face_mapping=face_mapping).answers["image"].tolist() == expected_images


def test_read_ratings_with_own_race_in_answer_rows_advises_filter():
    races = ["White", "Black", "Asian"]
    text = build_trials(
        "rater,image,question,value",
        lambda rater, image, rating: f"{rater},{image},Race,{races[rater]}\n{rater},{image},warmth,{rating}",
    )
    with pytest.raises(InputError, match=r"constant within each rater.* --where 'question!=Race'"):
        read_ratings_text(text)
    file = read_ratings_text(text, read_options=parse_read_options(where=["question!=Race"]))
    assert file.answered_keys == ["warmth"]


def test_read_ratings_with_code_on_bipolar_scale_advises_missing_value():
    text = "image,r\na,-3\na,0\na,3\na,-9\n"
    with pytest.raises(InputError, match=r"“-9” looks like a missing-value code.*--missing -9"):
        read_ratings_text(text, "warmth=r")
    assert len(list_answers(read_ratings_text(text, "warmth=r", read_options=parse_read_options(missing=["-9"])))) == 3
    assert len(list_answers(read_ratings_text(text, "warmth=r", slider_ranges={"warmth": (-9, 3)}))) == 4
    assert len(list_answers(read_ratings_text(text + "a,8\n", "warmth=r"))) == 5


def test_read_ratings_with_jspsych_buttons_without_zero_requires_range():
    text = "trial_type,stimulus,response\nimage-button-response,a.jpg,1\nimage-button-response,b.jpg,6\n"

    def read_values(text, **fields):
        return read_ratings_text(text, "skin_tone=response", **fields).answers["value"].tolist()

    with pytest.raises(InputError, match=r"--scale skin_tone=0:6.*--scale skin_tone=1:7"):
        read_values(text)
    assert read_values(text, scale_ranges={"skin_tone": (0, 6)}) == [2, 7]
    assert read_values(text, scale_ranges={"skin_tone": (1, 7)}) == [1, 6]
    assert read_values(text.replace("button", "keyboard")) == [1, 6]
    assert read_values(text.replace("6", "7")) == [1, 7]


@pytest.mark.parametrize(("description", "names"), [("Filename", ["a.jpg", "b.jpg"]), ("Name of the file", ["a", "b"])])
def test_read_image_table_with_description_row_advises_filter(description, names):
    text = f"image,eyewear\n{description},What is worn\n{names[0]},None\n{names[1]},Glasses\n"
    with pytest.raises(InputError, match=f"row 2: .*describes the columns.*--where 'image!={description}'"):
        read_image_table(make_named_file(text), {}, {})
    options = parse_read_options(where=[f"image!={description}"])
    assert read_image_table(make_named_file(text), {}, {}, read_options=options).rows["image"].tolist() == names


@pytest.mark.parametrize("name", ["Anna Lee", "face 1", "my photo.jpg"])
def test_read_image_table_with_unusual_first_name_reads_row(name):
    file = read_image_table(make_named_file(f"image,race\n{name},White\nb.jpg,Black\n"), {}, {})
    assert file.rows["image"].tolist() == [name, "b.jpg"]


def test_read_ratings_with_pattern_over_unrelated_question_advises_options():
    prompts = "How warm is this man?,How warm is this woman?,How warm is Anna?,How much did you enjoy this study?"
    text = build_survey("Q1,Q2,Q3,Q4", prompts, "1,2,3,4")
    with pytest.raises(InputError, match=r"ask another question.*: “Q4”\. .*--ignore-column Q4 or.*warmth=Q4"):
        read_ratings_text(text, "warmth=Q*")
    file = read_ratings_text(text, "warmth=Q*", read_options=parse_read_options(ignore_columns=["Q4"]))
    assert file.answers["value"].tolist() == [1, 2, 3]
    assert read_ratings_text(text, "warmth=Q*", "warmth=Q4").answers["value"].tolist() == [1, 2, 3, 4]


def test_read_ratings_with_missing_rule_for_unknown_header_lists_columns():
    text = "image,r\na,1\na,9=Refused\n"
    with pytest.raises(InputError, match=r"no column “typo” for --missing typo=1\. Its columns are image"):
        read_ratings_text(text, "warmth=r", read_options=parse_read_options(missing=["typo=1"]))
    file = read_ratings_text(text, "warmth=r", read_options=parse_read_options(missing=["9=Refused"]))
    assert list_answers(file) == [("a", "", "warmth", 1)]


def test_split_read_options_with_missing_rules_rejects_only_header_that_no_input_has(tmp_path):
    table_path = tmp_path / "table.csv"
    table_path.write_text("image,age\na,20\n")
    parser = ArgumentParser()
    parser.set_defaults(table=[table_path], ratings=["ratings.csv"], column=[], folders="", file_pattern="{site}_*")
    add_audit_read_arguments(parser)

    def read_inputs(*rules):
        table_options, ratings_options = split_read_options(parser.parse_args([f"--missing={rule}" for rule in rules]))
        read_image_table([table_path], {}, {}, read_options=table_options)
        return read_ratings_text("image,r\na,1\na,2\n", "warmth=r", read_options=ratings_options)

    assert list_answers(read_inputs("age=0", "r=2", "site=x")) == [("a", "", "warmth", 1)]
    with pytest.raises(InputError, match="no column “typo”"):
        read_inputs("typo=0")


def test_rephrase_options_with_scale_and_faces_names_controls():
    assert rephrase_options("Add --scale skin_tone=0:6, with --faces FILE.", OPTION_DESCRIBERS) == (
        "Add 0 to 6 for skin_tone under “Scale ranges other than 1 to 7”, with “Face-to-image mapping”."
    )
