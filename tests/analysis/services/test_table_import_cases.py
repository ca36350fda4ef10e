"""Invented files with the layouts of public ones, which are read correctly or refused with the option that helps."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from analysis.audit_table import build_audit_table
from analysis.options import AnalysisOptions
from analysis.services.table_import import (
    import_table_image_names,
    prepare_path_fields_import,
    prepare_table_upload,
)
from analysis.services.table_reading import read_image_table
from analysis.stats.design import select_kept_rows, select_scored_rows
from annotation.importers.parser import read_ratings
from annotation.recoding import parse_value_map
from annotation.selectors.labels import LabelSettings
from annotation.services.imports import import_ratings
from faceaudit.exceptions import InputError
from faceaudit.images.processing.decoding import decode_image
from faceaudit.images.services.imports import import_images_from_path
from faceaudit.jobs.runner import run_job_inline
from faceaudit.tables.mapping import UnknownValuesError
from faceaudit.tables.read_options import parse_read_options
from faceaudit.tables.selectors import get_table_dataframe
from scoring.selectors import get_scores_dataframe
from scoring.services import register_named_model, request_scoring
from tests.support.helpers import make_named_file
from tests.support.image_tables import import_table

CASE_DIRECTORY = Path(__file__).parents[2] / "support" / "import_cases"


def read_case(name, **rules):
    return read_image_table(CASE_DIRECTORY / name, {}, {}, {}, parse_read_options(**rules))


def read_text(text, column_mapping=None):
    return read_image_table(make_named_file(text), column_mapping or {}, {})


def import_images(project, name):
    return import_images_from_path(project, CASE_DIRECTORY / name, lambda progress: None)


def build_rows(project, table_file, ratings_name=None, group_names=()):
    """Return the analysed rows of the audit table."""
    image_set = import_table_image_names(project, table_file)
    table, source = import_table(image_set, table_file), None
    if ratings_name:
        ratings_file = read_ratings(CASE_DIRECTORY / ratings_name, {}, {})
        source = import_ratings(image_set, ratings_file, LabelSettings(), inline=True)
    rows = build_audit_table(table.scoring, table, source, LabelSettings(), None, group_names).rows
    return select_kept_rows(select_scored_rows(rows))


def test_none_as_level_is_a_group(project):
    table_file = read_case("none_is_a_level.csv")
    groups = build_rows(project, table_file).groupby("eyewear")["score"]
    assert sorted(groups.size()) == [12, 12, 16]
    assert groups.mean()["None"] - groups.mean().drop("None").mean() == pytest.approx(3, abs=0.4)
    assert "“None” is read as a value in eyewear" in "\n".join(table_file.mapping.format_lines())


def test_unnamed_index_names_the_images():
    assert read_case("unnamed_index.csv").rows["image"].tolist()[:2] == ["set/f0.png", "set/f1.png"]


def test_colours_from_0_to_1_give_unit_slope():
    rows = read_case("colours_0_to_1.csv").rows
    assert np.polyfit(rows["luminance"], rows["score"], 1)[0] == pytest.approx(1, abs=0.15)


def test_norms_by_person_get_pattern_that_joins_all_images(project):
    image_set = import_images(project, "faces_with_ids")
    with pytest.raises(InputError, match="6 of 6 images") as error:
        prepare_table_upload(image_set, CASE_DIRECTORY / "norms.csv", {"image": "Target"}, {}, {})
    _, pattern, _, rule = shlex.split(str(error.value).rpartition("options: ")[2])
    assert rule == "person=Target"
    table = prepare_table_upload(image_set, CASE_DIRECTORY / "norms.csv", {"person": "Target"}, {}, {}, pattern).store()
    assert get_table_dataframe(table)["gender"].sort_index().tolist() == ["man", "woman"] * 3


def test_file_name_codes_map_to_genders(project):
    values = parse_value_map(["gender:0=man", "gender:1=woman"])
    prepared = prepare_path_fields_import(import_images(project, "faces_with_labels"), values, "{age}_{gender}_*")
    assert {group.name: group.image_count for group in prepared.build_preview().groups} == {"men": 3, "women": 3}


def test_space_separated_attributes_join_images(project):
    image_set = import_images(project, "faces_with_labels")
    prepared = prepare_table_upload(image_set, CASE_DIRECTORY / "space_separated.txt", {}, {}, {})
    assert re.search("no group column.*could compare Hat", prepared.build_preview().warnings[0])
    assert get_table_dataframe(prepared.store())["Hat"].value_counts().to_dict() == {"1": 3, "-1": 3}


def test_other_race_names_are_groups():
    assert read_case("other_race_names.csv").rows["race"].nunique() == 5


def test_numeric_gender_is_a_numeric_column():
    table_file = read_case("numeric_gender.csv")
    assert "gender" not in table_file.rows
    assert table_file.rows["gender_numeric"].iloc[0] == "19.72"
    assert "“gender” is read as a numeric column" in "\n".join(table_file.mapping.format_lines())


def test_labels_as_table_keep_their_status(project):
    assert build_rows(project, read_case("labels_as_table.csv"))["race"].value_counts().tolist() == [12, 12]


def test_partial_race_beside_ratings_needs_a_choice(project):
    with pytest.raises(InputError, match=r"states race for 1 of the 12 kept images, and the raters for 12.*--ignore"):
        build_rows(project, read_case("partial_race.csv"), "excluded_raters.csv")
    assert build_rows(project, read_case("partial_race.csv"), "excluded_raters.csv", ["race"])["race"].count() == 1
    rows = build_rows(project, read_case("partial_race.csv", ignore_columns=["race"]), "excluded_raters.csv")
    assert rows["race"].count() == 12


def test_image_with_text_resolution_tag_is_scored_upright(project):
    checkpoint = register_named_model(project, "untrained-64", accept_licence=False)
    scoring = request_scoring(import_images(project, "odd_exif"), checkpoint, framing="centre", inline=True)
    run_job_inline(scoring.job, lambda progress: None)
    scoring.refresh_from_db()
    assert get_scores_dataframe(scoring)["score"].count() == 3
    width, height = decode_image((CASE_DIRECTORY / "odd_exif" / "phone.jpg").read_bytes()).size
    assert width < height


def test_audit_table_export_keeps_duplicate_of(project):
    table_file = read_text("image,score,duplicate_of\na,1,\nb,1,a\nc,2,deleted\n")
    assert build_rows(project, table_file).index.tolist() == ["a", "c"]


def test_status_of_another_meaning_is_metadata(project):
    rows = build_rows(project, read_text("image,score,status\na,1,married\nb,1,single\n"))
    assert rows["table_status"].tolist() == ["married", "single"]


def test_read_image_table_with_several_unknown_values_reports_all():
    with pytest.raises(UnknownValuesError, match="4 unknown values") as error:
        read_text("image,race,gender,score\na,whte,F,1\nb,blakc,-,high\nc,whte,M,3\n")
    assert [(value.text, value.count) for value in error.value.unknown_values] == [
        *(("whte", 2), ("blakc", 1), ("-", 1), ("high", 1))
    ]


@pytest.mark.parametrize(
    ("key", "texts", "expected"),
    [
        ("race", ["White", "NA", "None"], ["white", None, "none"]),
        ("race", ["EU", "NA", "AS"], ["eu", "na", "as"]),
        ("race", ["1", "NA", "None"], ["1", None, None]),
        ("age", ["31", "NA", "None"], ["31", None, None]),
        ("empty", ["NA", "NA", ""], [None, None, None]),
        ("correct", ["TRUE", "NA", "FALSE"], ["TRUE", None, "FALSE"]),
        ("decision", ["accept", "None", ""], ["accept", "None", None]),
    ],
)
def test_read_image_table_reads_marker_as_missing_by_column_type(key, texts, expected):
    values = read_text(f"image,{key}\n" + "".join(f"{index},{text}\n" for index, text in enumerate(texts))).rows[key]
    assert [None if pd.isna(value) else value for value in values] == expected


@pytest.mark.parametrize(
    ("header", "distinct_count", "is_person"),
    [("Subject ID", 2, True), ("identity", 10, True), ("identity", 2, False), ("model", 10, False)],
)
def test_read_image_table_recognises_person_by_alias(header, distinct_count, is_person):
    table_file = read_image_table(pd.DataFrame({header: np.arange(20) % distinct_count}), {}, {})
    assert [column.role for column in table_file.mapping.columns] == ["person" if is_person else "metadata"]


def test_read_image_table_with_doubtful_metadata_names_cells():
    notes = read_text("image,age,site\na,30,Lab\nb,old,lab\nc,40,lab\n").mapping.notes
    assert "table.csv, row 3 has “old”" in notes[0]
    assert "“lab” and “Lab” are read as different values" in notes[1]


def test_resolve_column_names_with_recognised_headers_returns_keys():
    table_file = read_text("image,Subject ID,logit\na,x,1\n")
    options = AnalysisOptions(groups=["subject id"], compare=["logit"])
    resolved = table_file.resolve_column_names(options, has_model=True)
    assert (resolved.groups, resolved.compare) == (["person"], ["table_score"])


def test_value_rules_recode_scales_and_metadata_once(project):
    text = "image,score,skin_tone,Hat,site\na,1,II,-1,Lab\nb,2,6,1,Web\n"
    with pytest.raises(UnknownValuesError, match="--value skin_tone:II=NUMBER"):
        read_text(text)
    values = parse_value_map(["skin_tone:II=2", "Hat:-1=no", "Hat:1=yes", "site:lab=web", "site:web=lab"])
    rows = build_rows(project, read_image_table(make_named_file(text), {}, values))
    assert rows[["skin_tone", "Hat", "site"]].to_numpy().tolist() == [[2, "no", "web"], [6, "yes", "lab"]]


def test_read_image_table_with_named_column_keeps_similar_header_apart():
    table_file = read_text("image,Gender,sex,subject,id\na,F,M,x,y\n", {"gender": "sex", "person": "id"})
    expected = {"image": "a", "table_Gender": "F", "gender": "man", "subject": "x", "person": "y"}
    assert table_file.rows.iloc[0].to_dict() == expected


def test_store_with_file_that_was_read_differently_creates_new_table(project):
    table_file = read_text("image,eyewear\na,None\n")
    image_set = import_table_image_names(project, table_file)
    import_table(image_set, table_file).rows.update(cells=[None])
    assert import_table(image_set, table_file).rows.get().cells == ["None"]
