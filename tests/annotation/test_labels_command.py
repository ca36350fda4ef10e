import pandas as pd
import pytest
from django.core.management import CommandError

from annotation.exports import build_ratings_export
from annotation.models import RatingSource
from annotation.services.decisions import record_image_decision
from tests.support.helpers import run_command
from tests.support.labels import run_labels_command
from tests.support.raters import RaterClient, make_study

pytestmark = pytest.mark.django_db
HEADER = "image,rater,question,value\n"
RATINGS = """\
001,a,race,Black
001,b,Race,Black or African-American
001,c,race,white
001,a,skin_tone,6
001,b,Skin tone,3
001,c,skin_tone,NA
002,a,race,Asian
002,b,race,Native Hawaiian or Other Pacific Islander
002,c,race,Not listed
"""


@pytest.fixture
def compute_labels(tmp_path):
    return lambda text, *options: run_labels_command(tmp_path, text, *options).labels


def test_labels_with_long_layout_writes_consensus_and_means(compute_labels):
    labels = compute_labels(HEADER + RATINGS)
    assert list(labels.loc["001", ["status", "race", "votes", "answers", "skin_tone"]]) == ["kept", "black", 2, 3, 4.5]
    assert labels.loc["002", "status"] == "low_agreement"


def test_labels_with_value_map_recodes_before_counting_votes(compute_labels):
    labels = compute_labels(HEADER + RATINGS, "--value", "race:Pacific Islander=Asian")
    assert list(labels.loc["002", ["status", "race", "votes"]]) == ["kept", "asian", 2]


def test_labels_with_misspelled_value_map_source_suggests_option(compute_labels):
    with pytest.raises(CommandError, match="Did you mean pacific_islander"):
        compute_labels(HEADER + RATINGS, "--value", "race:pacifc_islander=asian")


def test_labels_with_column_mapping_and_threshold_applies_both(compute_labels):
    options = "--column", "image=Face", "--column", "value=Said", "--threshold", "3/4"
    assert set(compute_labels("Face,rater,question,Said\n" + RATINGS, *options)["status"]) == {"low_agreement"}


def test_labels_with_repeated_answers_counts_first_per_rater_and_all_anonymous(compute_labels):
    rows = "x,{0},race,white\nx,{0},race,black\nx,{0},race,black\n"
    assert list(compute_labels(HEADER + rows.format("a"), "--min-answers", 1).loc["x", ["plurality", "answers"]]) == [
        "white",
        1,
    ]
    assert list(compute_labels(HEADER + rows.format("")).loc["x", ["plurality", "answers"]]) == ["black", 3]


def test_labels_with_same_file_twice_stores_one_source(compute_labels):
    assert compute_labels(HEADER + RATINGS).equals(compute_labels(HEADER + RATINGS))
    assert RatingSource.objects.count() == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,a,race,Latino", "row 11, column “value”: “Latino” is not an option.*--value race:Latino=OPTION"),
        ("x,a,skin_tone,9", "row 11, column “value”: “9” is outside 1 to 7"),
        ("x,a,skin_tnoe,3", "--value question:skin_tnoe=skin_tone"),
        ("a b,a,race,white\nA\xa0b,b,race,white", "If they are one image, spell them alike"),
        (",a,race,white", "row 11, column “image”: this cell needs a value"),
    ],
)
def test_labels_with_invalid_row_names_it_and_stores_nothing(compute_labels, row, message):
    with pytest.raises(CommandError, match=message):
        compute_labels(HEADER + RATINGS + row)
    assert not RatingSource.objects.exists()


def test_labels_with_input_as_output_raises(tmp_path):
    (tmp_path / "r.csv").write_text(HEADER + RATINGS)
    with pytest.raises(CommandError, match="also an input"):
        run_command("labels", tmp_path / "r.csv", "--out", tmp_path / "r.csv")


def test_labels_with_exported_study_ratings_reproduces_exported_labels(study, compute_labels, tmp_path):
    RaterClient("unfinished").answer_all_trials(race="asian")
    for index in range(5):
        RaterClient(f"r{index}").complete_session(race="black" if index else "white", scale=index + 1)

    def export_csv(kind, file_name, *options):
        run_command("export", kind, "faces", *options, "--out", tmp_path / file_name)
        return pd.read_csv(tmp_path / file_name)

    ratings = export_csv("ratings", "exported.csv")
    kept_labels = export_csv("labels", "kept.csv")
    all_labels = export_csv("labels", "all.csv", "--all")
    assert (len(ratings), ratings["included"].sum()) == (6 * 3 * 9, 5 * 3 * 9)
    assert not set(ratings["rater"]) & {"unfinished", "r0"}
    assert (list(kept_labels["status"]), len(all_labels)) == (["kept"] * 3, 6)
    pd.testing.assert_frame_equal(compute_labels(tmp_path / "exported.csv"), all_labels.set_index("image"))


def test_labels_with_exported_removal_keeps_image_removed(image_set, compute_labels):
    study = make_study(image_set, images_per_rater=6)
    for identifier in "abc":
        RaterClient(identifier).complete_session()
    record_image_decision(study, image_set.images.get(path="0.png"), remove=True, reason="A cat", user=None)
    labels = compute_labels(build_ratings_export(study).to_bytes().decode())
    assert list(labels["status"]) == ["removed"] + ["kept"] * 5
