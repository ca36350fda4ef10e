import hashlib
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from analysis.services.table_import import prepare_path_fields_import, prepare_table_upload
from annotation.recoding import parse_value_map, recode_values
from faceaudit.exceptions import InputError
from faceaudit.images.services.imports import import_image_names
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.tables.selectors import get_table_dataframe
from tests.support.helpers import make_named_file

PATHS = ["001_a.jpg", "001_b.jpg", "002_a.jpg", "Bo_a.jpg", "bo_b.jpg"]


@pytest.fixture
def prepare_import(project):
    def prepare_upload(text, paths=PATHS, columns=None, rules=(), **options):
        image_set = import_image_names(project, "faces", paths)
        image_set.has_files = True
        if text is None:
            return prepare_path_fields_import(image_set, parse_value_map(rules), **options)
        return prepare_table_upload(
            image_set, make_named_file(text), columns or {}, parse_value_map(rules), {}, **options
        )

    return prepare_upload


def get_column(table, key):
    return get_table_dataframe(table)[key].dropna().to_dict()


def prepare_races(prepare_import, races, rules=()):
    text = "image;race\n" + "".join(f"{index};{race}\n" for index, race in enumerate(races))
    return prepare_import(text, [f"{index}.png" for index in range(len(races))], rules=rules)


def test_prepare_table_upload_with_row_per_person_applies_it_to_each_image(prepare_import):
    prepared = prepare_import("id,age\nBO,50\n1,20\n9,90", columns={"person": "id"}, file_pattern="{person}_*")
    preview, table = prepared.build_preview(), prepared.store()
    assert get_column(table, "age") == {"001_a.jpg": "20", "001_b.jpg": "20", "Bo_a.jpg": "50", "bo_b.jpg": "50"}
    assert get_column(table, "person") == dict(zip(PATHS, ["001", "001", "002", "Bo", "Bo"], strict=True))
    assert (preview.matched_images, preview.images_without_rows, table.unmatched) == (4, 1, ["9"])
    assert "No row in table.csv for 1 image: 002_a.jpg." in preview.notes


@pytest.mark.parametrize(
    ("text", "paths", "options"),
    [
        ("person,View,n\n1,b,y\n1,A,x", ["1_a.png", "1_b.png"], {"file_pattern": "{person}_{view}"}),
        ("Site,n\nb,y\na,x", ["a_1.png", "b_1.png"], {"file_pattern": "{site}_*"}),
        ("gender,n\nfemale,y\nmale,x", ["m_1.png", "women_1.png"], {"file_pattern": "{gender}_*"}),
        ("person,n\nNA,y\nKA,x", ["KA.HA1.png", "NA.HA1.png"], {"file_pattern": "{person}.*"}),
        ("person,n\nann_lee,y\nann,x", ["ann_1.png", "ann_lee_1_2.png"], {"file_pattern": "{person}_*"}),
        ("person,n\n1,y\n01,x", ["01_a.png", "1_a.png"], {"file_pattern": "{person}_*"}),
        ("person,n\nb,y\na,x", ["a/1.png", "b/1.png"], {"folder_pattern": "person"}),
    ],
)
def test_prepare_table_upload_with_shared_fields_joins_on_them(prepare_import, text, paths, options):
    assert get_column(prepare_import(text, paths, **options).store(), "n") == {paths[0]: "x", paths[1]: "y"}


@pytest.mark.parametrize(
    ("text", "paths", "pattern", "message"),
    [
        ("person,n\n001,x\n2,y\n1,z", PATHS, "{person}_*", "rows 2 and 4 are both about person “001”"),
        ("person,n\n1,x", ["01_a.png", "001_a.png"], "{person}_*", "“1” could be 001, 01"),
        ("person,n\n1,x\n,y", PATHS, "{person}_*", "row 3, column “person”: this cell needs a value"),
        ("person,n\n1,x", ["1_a.png", "2.png"], "{person}_*", r"do not fit “\{person\}_\*”: 2.png"),
        ("person,gender\n1,F\n2,F", ["1_f.png", "2_m.png"], "{person}_{gender}", "on gender for 1 image: 2_m.png"),
        ("image,age\n1_30,31", ["1_30.png"], "*_{age}", "“30” by the pattern .* but “31” in table.csv"),
        ("person,n\n7,x", PATHS, "{person}_*", "The file has 7; the pattern reads 001, 002, Bo"),
        ("id,n\n7,x", PATHS, "{person}_*", "--column person=HEADER"),
        ("id,n\n7,x", PATHS, "", "--column image=HEADER"),
        ("Face ID,n\n1,x\n2,x\nbo,x", PATHS, "", r"--file-pattern '\{person\}_\*' --column 'person=Face ID'$"),
        ("file,n\n1,x\n2,x\nbo,x", PATHS, "", r"No image named.*'\{person\}_\*' --column person=file$"),
        (None, PATHS, "{race}_{Perceived race}", "names a field twice"),
        (None, PATHS, "{image}_*", "field called image"),
        (None, ["male_white.png"], "{race}_{gender}", r"image male_white.png, column “\{race\}”.*swapped"),
        (None, ["east_asian_1.png"], "{race}_*", "race could be east, east_asian"),
    ],
)
def test_prepare_table_upload_with_invalid_join_names_cause(prepare_import, text, paths, pattern, message):
    with pytest.raises(InputError, match=message):
        prepare_import(text, paths, file_pattern=pattern)


def test_prepare_path_fields_import_with_separator_inside_race_keeps_race_whole(prepare_import):
    paths = ["east_asian_male_1.png", "white_female_1_2.png"]
    table = prepare_import(None, paths, file_pattern="{race}_{gender}_*").store()
    assert get_table_dataframe(table).to_numpy().tolist() == [["east_asian", "man"], ["white", "woman"]]
    table = prepare_import(None, paths, rules=["race:east_asian=east_asian"], file_pattern="{race}_*").store()
    assert get_table_dataframe(table)["race"].tolist() == ["east_asian", "white"]
    table = prepare_import(None, ["pacific_islander_1_2.png"], file_pattern="{race}_*").store()
    assert get_table_dataframe(table)["race"].tolist() == ["pacific_islander"]


def test_prepare_path_fields_import_with_stored_table_keeps_description_and_replaces_earlier_fields(prepare_import):
    description = {"label_source": "self-reported", "score_name": "trust", "higher_means": "more trusted"}
    prepare_import("image,score,person\n001_a,1,001", **description).store()
    prepare_import(None, file_pattern="{view}_*").store()
    table = prepare_import(None, file_pattern="{person}_{view}").store()
    assert {name: getattr(table, name) for name in description} == description
    assert (table.name, list(get_column(table, "view").values())) == ("table.csv and file names", [*"abaab"])
    with pytest.raises(InputError, match="contradict"):
        prepare_import(None, file_pattern="*_{person}")


@pytest.mark.parametrize(
    ("races", "rules", "expected"),
    [
        (["west_asian", "West Asian", "WEST-ASIAN", "Caucasian"], [], {"West Asian": 3, "White": 1}),
        (["east_asian/white", "East Asian / White", "east asian white"], [], {"East Asian/White": 3}),
        (["east_asian/white", "west_asian"], ["race:east_asian/white=asian"], {"Asian": 1, "West Asian": 1}),
        (["mixed", "Black/White"], ["race:mixed=black/white"], {"Black/White": 2}),
        (["1", "1.0", "-1", "1,2", "12"], [], {"Group 1": 2, "Group -1": 1, "Group 1/2": 1, "Group 12": 1}),
        (["1", "-1"], ["race:1=white"], {"White": 1, "Group -1": 1}),
        (["whit", "white"], ["race:whit=whit"], {"Whit": 1, "White": 1}),
    ],
)
def test_prepare_table_upload_with_stated_races_previews_each_group(prepare_import, races, rules, expected):
    groups = prepare_races(prepare_import, races, rules).build_preview().groups
    assert {group.name: group.image_count for group in groups} == expected


def test_recode_values_with_rule_added_after_import_matches_group_with_slash(prepare_import):
    rows = get_table_dataframe(prepare_races(prepare_import, ["east_asian/white"]).store())
    assert recode_values(rows, parse_value_map(["race:East Asian/White=mixed"]))["race"].tolist() == ["mixed"]


def test_prepare_table_upload_with_ambiguous_groups_warns(prepare_import):
    notes = prepare_import("image,race,gender\n001_a,west_asian,H\n001_b,west_asain,M").build_preview().notes
    assert "In gender, “M” is read as men." in notes
    assert any("both West Asian and West Asain" in note for note in notes)


@pytest.mark.parametrize(
    ("header", "label_source", "expected"),
    [
        ("race", "", "unspecified"),
        ("Perceived race", "", "perceived"),
        ("perceived_race", "unspecified", "unspecified"),
        ("self-perceived race", "", "unspecified"),
    ],
)
def test_prepare_table_upload_with_race_header_sets_label_source(prepare_import, header, label_source, expected):
    prepared = prepare_import(f"image,{header}\n001_a,white", columns={"race": header}, label_source=label_source)
    assert prepared.store().label_source == expected


def test_prepare_table_upload_with_score_name_and_no_scores_raises(prepare_import):
    with pytest.raises(InputError, match=r"table\.csv has no scores"):
        prepare_import("image,score\n001_a,NA", score_name="trust")


def test_store_with_default_description_keeps_version_0_1_fingerprints(prepare_import):
    text = "image,person,score\n001_a,1,2"
    inputs = [hashlib.sha256(text.encode()).hexdigest(), {"image": "image", "score": "score"}, {}, {}, 5]
    assert prepare_import(text).store().fingerprint == compute_fingerprint(inputs)
    inputs = [compute_fingerprint(["race", None]), {"image": "image", "race": "race"}, {}, {}, 1]
    assert prepare_import(None, ["white/1.png"], folder_pattern="race").store().fingerprint == compute_fingerprint(
        inputs
    )


@pytest.mark.parametrize(
    "option", [{"label_source": "perceived"}, {"score_name": "a"}, {"higher_means": "a"}, {"file_pattern": "{a}_*"}]
)
def test_store_with_changed_option_creates_one_new_table(prepare_import, option):
    ids = [prepare_import("image,score\n001_a,2", **options).store().pk for options in ({}, option, option)]
    assert ids[0] != ids[1] == ids[2]


def test_migration_with_stored_directory_table_lets_new_pattern_replace_columns(prepare_import):
    paths = ["a/b/1.png"]
    table = prepare_import(None, paths, folder_pattern="site/*").store()
    table.name = "Folder names"
    table.path_columns = []
    table.save()
    migration = import_module("faceaudit.tables.migrations.0002_description_and_path_columns")
    migration.mark_path_columns(apps, SimpleNamespace(connection=connection))
    assert get_column(prepare_import(None, paths, folder_pattern="site").store(), "site") == {"a/b/1.png": "b"}


def test_prepare_path_fields_import_with_repeated_target_names_it_once(prepare_import):
    paths = ["a/b_1.png"]
    assert prepare_import(None, paths, folder_pattern="site").store().name == "Directory names"
    for options in ({"file_pattern": "{view}_*"}, {"folder_pattern": "lab"}, {"file_pattern": "*_{take}"}):
        assert prepare_import(None, paths, **options).store().name == "Directory names and file names"


@pytest.mark.parametrize(
    ("stored_name", "expected_name"),
    [
        ("Folder names", "Folder names"),
        ("table.csv and folder names", "table.csv and folder names"),
        ("table.csv", "table.csv and directory names"),
    ],
)
def test_migration_with_stored_table_name_records_pattern_targets(prepare_import, stored_name, expected_name):
    paths = ["a/1.png"]
    table = prepare_import("image,age\na/1.png,30", paths).store()
    table.name = stored_name
    table.save()
    migration = import_module("faceaudit.tables.migrations.0003_pattern_targets")
    migration.record_pattern_targets(apps, SimpleNamespace(connection=connection))
    assert prepare_import(None, paths, folder_pattern="site").store().name == expected_name


def test_store_with_uploaded_table_sends_project_changed(prepare_import, django_capture_on_commit_callbacks):
    prepared = prepare_import("image,score\n001_a,2")
    with django_capture_on_commit_callbacks() as callbacks:
        prepared.store()
    assert len(callbacks) == 1
