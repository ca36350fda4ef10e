"""Tests of the mapping editor, through the page that adds a table."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from faceaudit.tables.selectors import get_table_dataframe
from tests.faceaudit.tables.test_formats import build_workbook
from tests.support.imports import ImportPageDriver

TABLE = "Face,Eth,Gender,tone,notes,block\n0,whte,F,100,<b>,main\n1,Black,#REF!,0,b,main\n2,Asian,M,50,c,practice\n"


@pytest.fixture
def page(owner_client, image_set):
    return ImportPageDriver(owner_client, "upload_table", image_set)


def get_rows(image_set):
    return get_table_dataframe(image_set.newest_table).fillna("").to_dict("list")


def import_with_choices(page):
    assert "<samp>&lt;b&gt;</samp>" in page.preview(TABLE)
    roles = {"Face": "Image name", "Eth": "Race", "tone": "Skin tone", "notes": "Ignore this column"}
    assert "Found 2 unknown values" in page.preview(choices=roles)
    values = {"“whte” in Eth": "White", "“#REF!” in Gender": "Missing, in this column"}
    assert "--scale" in page.preview(choices=values)
    row_filter = {"filter-column": "5", "filter-test": "is-not", "filter-value": "practice"}
    assert "Skipped: 1 filtered row" in page.preview(**{"low-skin_tone": "0", "high-skin_tone": "100"}, **row_filter)
    page.confirm()


def test_editor_with_chosen_roles_values_and_rows_stores_them(page, image_set):
    import_with_choices(page)
    expected = {"race": ["whte", "black"], "gender": ["woman", ""], "skin_tone": [7, 1], "block": ["main", "main"]}
    assert get_rows(image_set) == expected
    assert image_set.newest_table.merges == {"race": {"whte": "white"}}


def test_editor_with_corrected_file_starts_from_last_mapping_and_numbers_version(page, owner_client, image_set):
    import_with_choices(page)
    page = ImportPageDriver(owner_client, "upload_table", image_set)
    html = page.preview("block,tone,Face,Eth\nmain,50,0,White\npractice,0,1,Black\n")
    assert "It differs from “t.csv”" in html
    page.confirm()
    assert get_rows(image_set) == {"block": ["main"], "skin_tone": [4], "race": ["white"]}
    assert (str(image_set.newest_table), image_set.newest_table.merges) == ("t.csv (version 2)", {})


@pytest.mark.parametrize(
    ("text", "expected_advice"),
    [
        ("Photo,score\n0,1", "as in “Image name” in its drop-down."),
        ("image,score\n0,1\nM,1\nSD,0", "“image is not M” under “Rows and missing values” and the filter “image is"),
        ("image,hat\n0,None\n1,cap", "add “None” under “Rows and missing values”."),
    ],
)
def test_editor_with_advice_names_controls_instead_of_options(page, text, expected_advice):
    assert expected_advice in page.preview(text)


def test_editor_with_reset_forgets_choices(page):
    page.preview("image,a\n0,1")
    assert "Read as <b>score</b>" in page.preview(choices={"a": "Score"})
    assert "Read as <b>score</b>" not in page.preview(reset="1")


def test_editor_with_metadata_role_overrides_recognised_header(page, image_set):
    assert "no group column" not in page.preview("image,Race,subject\n0,5 km,a\n1,10 km,b")
    assert "no group column" in page.preview(choices=dict.fromkeys(["Race", "subject"], "Other data (metadata)"))
    page.confirm()
    assert get_rows(image_set) == {"table_race": ["5 km", "10 km"], "table_subject": ["a", "b"]}


def test_editor_with_one_role_for_two_columns_names_both(page):
    page.preview("image,a,b\n0,1,2")
    assert "“a” and “b” are both read as score" in page.preview(choices={"a": "Score", "b": "Score"})


def test_editor_with_several_sheets_offers_them(page, image_set):
    workbook = build_workbook({"A": [["image", "score"], [0, 1]], "B": [["image", "score"], [1, 2]]})
    assert "Choose the sheets" in page.preview(workbook, name="t.xlsx")
    assert [box["value"] for box in page.page.select("[name=sheet]")] == ["A", "B"]
    assert "<td>1</td><td>1.png</td>" in page.preview(sheet="B")


def test_editor_with_several_files_reads_them_together(page, image_set):
    page.preview(file=[SimpleUploadedFile(f"{index}.csv", f"image,score\n{index},5".encode()) for index in range(2)])
    page.confirm()
    assert get_rows(image_set) == {"score": [5, 5]}
