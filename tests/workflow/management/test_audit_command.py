"""The `audit` command, from its inputs to the report's files."""

import re
import shutil

import pandas as pd
import pytest
from django.core.management import CommandError

from analysis.models import Report
from annotation.services.studies import set_study_state
from tests.support.audit_tables import simulate_audit_table
from tests.support.helpers import (
    SHARED_DATA_DIRECTORY,
    build_zip,
    import_seeded_images,
    make_seeded_image,
    run_command,
    write_seeded_images,
)
from tests.support.raters import RaterClient, make_study

pytestmark = pytest.mark.django_db


@pytest.mark.print_quality
def test_audit_with_table_only_writes_complete_report(run_audit_command, output_directory):
    table = simulate_audit_table(race_gap=20).replace({"race": {"black": "<b>$x^$"}})
    summary = run_audit_command(
        "--value", "race:<b>$x^$=Mine", "--baseline", "gender=Female", "--chains", 2, table=table
    )
    assert summary["findings"][0].startswith("Faces labelled as Asian scored 2")
    assert any("lower for each point of darker rated skin" in finding for finding in summary["findings"])
    assert (summary["divergences"], summary["caveats"], summary["baselines"]["gender"]) == (0, {}, "woman")
    posteriors = pd.read_csv(output_directory / "posteriors.csv").set_index(["model", "parameter"])
    assert posteriors.loc[("colour", "red"), "hdi_low"] < 0.5 < posteriors.loc[("colour", "red"), "hdi_high"]
    means = table.groupby("race")["score"].mean()
    gaps = pd.read_csv(output_directory / "gaps.csv").query("level == 'asian' and baseline == 'white'")
    gaps = gaps.set_index("adjusted_for")
    assert gaps.loc["none", "mean"] == pytest.approx(means["asian"] - means["white"], abs=0.2)
    assert gaps.loc["colour", "mean"] == pytest.approx(20, abs=2.5)
    html = (output_directory / "report.html").read_text()
    assert [source[:14] for source in re.findall(r'(?:src|href)="([^"#][^"]*)', html)] == ["data:image/png"] * 14
    assert "<b>$x" not in html
    assert [len(list(output_directory.glob(f"figures/*.{suffix}"))) for suffix in ("png", "pdf")] == [14, 14 + 4]
    assert len(list(output_directory.glob("figures/*.csv"))) == len(re.findall(r'alt="[^"]{12,}"', html)) == 14
    assert Report.objects.get().summary == summary

    # A second report in the same directory leaves no file of the first.
    run_audit_command(table=simulate_audit_table(3)[["score"]])
    assert not list(output_directory.glob("figures/*"))


def test_audit_with_five_images_explains_omissions_and_marks_untrained_model(
    run_audit_command, output_directory, tmp_path
):
    images = write_seeded_images(tmp_path / "faces", [f"{index}.png" for index in range(5)])
    shutil.copy(images / "0.png", images / "copy.png")
    table = pd.DataFrame(
        {"image": ["0", "1", "copy", "stray"], "race": ["White", "Black", "Asian", "White"], "score": 9}
    )
    summary = run_audit_command("--images", images, "--model", "untrained-64", "--probes", table=table)
    assert list(summary["caveats"]) == ["Untrained model"]
    assert summary["counts"] == {"images": 6, "scored": 5, "kept": 5, "people": 5, "kept_people": 5}
    rows = pd.read_csv(output_directory / "audit_table.csv").set_index("image")
    assert rows.loc["0.png", "score"] == pytest.approx(-0.6455189, abs=1e-4)
    assert (rows.loc["0.png", "table_score"], rows.loc["copy.png", "duplicate_of"]) == (9, "0.png")
    assert rows["race"].dropna().to_dict() == {"1.png": "black"}
    html = (output_directory / "report.html").read_text()
    assert "Not run, for lack of inputs: gaps between groups; the colour regression" in html
    assert "1 name in the table matched no image" in html

    shutil.copy(output_directory / "scores.csv", tmp_path / "scores.csv")
    assert list(run_audit_command("--table", tmp_path / "scores.csv")["caveats"]) == ["Untrained model"]


def test_audit_with_ratings_analyses_only_kept_images(run_audit_command, output_directory, tmp_path):
    table = pd.DataFrame({"image": [*"abcde"], "score": [1, 2, 3, 4, 5], "race": [*["white"] * 4, "West Asian"]})
    votes = {"a": "white white black", "b": "black black black", "c": "white black asian", "e": "asian asian asian"}
    rows = [f"{image},race,{race}" for image in votes for race in votes[image].split()]
    (tmp_path / "ratings.csv").write_text("\n".join(["image,question,value", *rows]))
    run_audit_command("--ratings", tmp_path / "ratings.csv", table=table)
    statuses = ["kept", "label_mismatch", "low_agreement", "too_few_ratings", "kept"]
    assert list(pd.read_csv(output_directory / "labels.csv")["status"]) == statuses
    assert pd.read_csv(output_directory / "groups.csv").set_index("race")["mean"].to_dict() == {
        "white": 1,
        "west_asian": 5,
    }


def test_audit_with_closed_study_of_same_images_uses_its_ratings(
    run_audit_command, output_directory, tmp_path, image_set
):
    make_study(image_set, images_per_rater=6)
    for index in range(3):
        RaterClient(f"p{index}").complete_session(race="asian")
    (tmp_path / "faces.zip").write_bytes(
        build_zip({f"faces/{path.name}": path.read_bytes() for path in (tmp_path / "faces").iterdir()})
    )
    run_audit_command("--images", tmp_path / "faces.zip", "--model", "untrained-64", "--project", "test", "--chains", 2)
    assert list(pd.read_csv(output_directory / "labels.csv")["race"]) == ["asian"] * 6


def test_audit_with_study_of_same_files_in_other_directories_ignores_it(run_audit_command, project, tmp_path):
    study = make_study(import_seeded_images(project, tmp_path / "rated", ["a/1.png", "b/1.png"]), images_per_rater=2)
    set_study_state(study, "closed")
    swapped_directory = write_seeded_images(tmp_path / "swapped", ["b/1.png", "a/1.png"])
    assert (
        run_audit_command("--images", swapped_directory, "--model", "untrained-64", "--project", "test")["provenance"][
            "ratings"
        ]
        is None
    )


@pytest.mark.parametrize(
    ("table_columns", "options", "message"),
    [
        ({"race": "Whtie"}, [], "row 2.*one letter away.*--value race:Whtie=white"),
        ({}, ["--file-pattern", "{person}_*"], "--file-pattern .* needs --images"),
        ({}, ["--model", "untrained-64", "--score-name", "x"], "cannot be used with --model"),
        ({"luminance": 120}, [], "120 is outside 0 to 1.*--column 'NAME=luminance'"),
        ({"Name": [*map(str, range(49)), "Total"]}, ["--column", "image=Name"], "row 51: .* row of totals"),
        ({"score": None}, [], "has no scores"),
        ({"Image": "same.png"}, ["--column", "image=Image"], "rows 2 and 3 are both about “same.png”"),
        ({}, ["--baseline", "race=american_indian"], "cannot be the baseline.*white"),
        ({}, ["--model", "untrained-64"], "--model needs --images"),
        ({}, ["--group", "red"], "both as groups and as numbers"),
        ({}, ["--group", "femininity", "--predictor", "skin_tone"], "50 different values"),
        ({}, ["--predictor", "age"], "no single column “age”.*skin_tone"),
        ({"age": "old"}, ["--against", "age"], "column “age”: “old” is not a plain number"),
        ({}, ["--probes"], "needs --images and --model"),
        ({}, ["--compare-model", "untrained-64"], "needs --images"),
        ({}, ["--compare-column", "other"], "no single column “other”"),
        ({}, ["--chains", 1], "at least 2 chains"),
    ],
)
def test_audit_with_invalid_input_names_cause(run_audit_command, table_columns, options, message):
    with pytest.raises(CommandError, match=message):
        run_audit_command(*options, table=simulate_audit_table(50).assign(**table_columns))


@pytest.mark.shared
@pytest.mark.sqlite
def test_audit_with_unedited_london_set_keeps_stated_groups(output_directory):
    london = SHARED_DATA_DIRECTORY / "london-set"
    output = run_command(
        *("audit", "--images", london / "neutral_front", "--file-pattern", "{person}_*", "--model", "untrained-64"),
        *("--table", london / "london_info.csv", "--column=person=face_id", "--column=race=face_eth"),
        *("--column=gender=face_gender", "--label-source=self-reported", "--out", output_directory),
    )
    # The counts are those of the set's SOURCE.md.
    assert "race: White (69), Black (13), West Asian (10), East Asian (9), East Asian/White (1)" in output
    assert "gender: men (53), women (49)" in output
    report = Report.objects.get()
    assert (report.summary["counts"]["scored"], report.table.label_source) == (102, "self-reported")
    rows = pd.read_csv(output_directory / "audit_table.csv", dtype=str).set_index("image")
    assert rows.loc["004_03.jpg", ["person", "face_age", "gender"]].tolist() == ["004", "30", "man"]
    assert set(pd.read_csv(output_directory / "gaps.csv")["level"]) == {"black", "west_asian", "woman"}


def test_audit_with_score_description_stores_it_and_prints_groups(output_directory, tmp_path):
    images = write_seeded_images(tmp_path / "faces", ["men/01_a.png", "men/01_b.png", "women/02_a.png"])
    (tmp_path / "people.csv").write_text("person,score\n1,0.5\n3,0.7\n")
    output = run_command(
        *("audit", "--images", images, "--table", tmp_path / "people.csv", "--out", output_directory),
        *("--folders=gender", "--file-pattern={person}_*", "--score-name=trust", "--higher-means=more trusted"),
    )
    table = Report.objects.get().table
    assert (table.label_source, table.score_name, table.higher_means) == ("unspecified", "trust", "more trusted")
    assert "Images by gender: men (2), women (1)" in output
    assert "No row in people.csv for 1 image: women/02_a.png" in output
    assert "matched no image: 3" in output
    assert "not independent" in output


def test_audit_with_directory_pattern_and_table_joins_both(run_audit_command, tmp_path, output_directory):
    image_directory = write_seeded_images(tmp_path / "faces", ["Black_men/1.png", "Asian_women/1.png"])
    table = pd.DataFrame({"image": ["Black_men/1", "Asian_women/1"], "logit": [1, 2], "skin_tone": [100, 50]})
    run_audit_command(
        "--images", image_directory, "--folders", "{race}_{gender}", "--scale", "skin_tone=0:100", table=table
    )
    rows = pd.read_csv(output_directory / "audit_table.csv")[["race", "gender", "score", "skin_tone"]]
    assert rows.to_numpy().tolist() == [["asian", "woman", 2, 4], ["black", "man", 1, 7]]


def test_audit_with_same_file_name_in_two_directories_keeps_images_distinct(
    run_audit_command, tmp_path, output_directory
):
    image_directory = write_seeded_images(tmp_path / "faces", ["a/1.png", "b/1.png"])
    ratings_path = tmp_path / "r.csv"
    ratings_path.write_text("image,race\n" + "a/1.png,asian\nb/1.png,black\n" * 3)
    options = "--images", image_directory, "--model", "untrained-64", "--ratings", ratings_path
    with pytest.raises(CommandError, match=r"“1.png” could be a/1.png, b/1.png"):
        run_audit_command(*options, table=pd.DataFrame({"image": ["1.png"], "age": [30]}))
    run_audit_command(
        *options, table=pd.DataFrame({"image": ["b/1.png", "a/1.png"], "code": ["007", "=1"], "lean": ["-2,5", "1"]})
    )
    run_command("export", "table", "--out", tmp_path / "table.parquet")
    table = pd.read_parquet(tmp_path / "table.parquet")
    assert table[["image", "race", "code", "lean"]].to_numpy().tolist() == [
        ["a/1.png", "asian", "=1", 1],
        ["b/1.png", "black", "007", -2.5],
    ]
    assert list(table["red"]) == pytest.approx([make_seeded_image(seed)[..., 0].mean() for seed in range(2)])
    assert table["score"][0] == pytest.approx(-0.6455189, abs=1e-4) != table["score"][1]


def test_audit_with_reading_flags_applies_each_to_file_that_has_its_header(output_directory, tmp_path):
    (tmp_path / "t.csv").write_text("image,score,site,status\na,1,lab,kept\nb,-99,lab,kept\nc,3,web,kept\n")
    (tmp_path / "r.csv").write_text("image,race,block\n" + "a,asian,main\nb,black,main\n" * 3 + "a,white,practice\n")
    flags = ["--where", "site=lab", "--where", "block=main", "--missing", "-99", "--ignore-column", "status"]
    output = run_command(
        "audit", "--table", tmp_path / "t.csv", "--ratings", tmp_path / "r.csv", *flags, "--out", output_directory
    )
    assert "2 rows in t.csv, read as a row per image. Skipped: 1 filtered row. Read as missing: 1 cell." in output
    assert "status -> ignored" in output
    assert pd.read_csv(output_directory / "labels.csv")["answers"].tolist() == [3, 3]
