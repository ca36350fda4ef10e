"""How `build_audit_table` merges the exact copies of a file."""

import shutil

import pytest

from analysis.audit_table import build_audit_table
from analysis.selectors import get_current_scorings
from analysis.services.table_import import get_or_create_table_scoring
from analysis.stats.design import select_scored_rows
from annotation.importers.parser import read_ratings
from annotation.selectors.labels import LabelSettings
from annotation.services.imports import import_ratings
from faceaudit.images.services.imports import import_images_from_path
from tests.support.helpers import encode_image, make_named_file, make_seeded_image, write_seeded_images
from tests.support.stub_results import store_stub_scores, upload_table


@pytest.fixture
def scoring(project, tmp_path):
    """copy.png, which sorts first, is an exact copy of original.png."""
    directory = write_seeded_images(tmp_path / "faces", ["original.png"])
    shutil.copy(directory / "original.png", directory / "copy.png")
    return store_stub_scores(import_images_from_path(project, directory, lambda progress: None))


def get_analysed_values(scoring, csv_text, source=None):
    """Return {path: [site, age]} of the analysed rows, with site as the group."""
    table = upload_table(scoring.image_set, csv_text)
    rows = build_audit_table(scoring, table, source, LabelSettings(), None, ["SITE"]).rows
    return {path: list(values) for path, values in select_scored_rows(rows)[["site", "age"]].fillna("").iterrows()}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("original,lab,30", {"original.png": ["lab", "30"]}),
        ("original,lab,\ncopy,,30", {"copy.png": ["lab", "30"]}),
        ("original,lab,30\ncopy,web,40", {"copy.png": ["", "40"]}),
    ],
    ids=["unlabelled copy", "complementary labels", "conflicting labels"],
)
def test_build_audit_table_with_exact_copy_analyses_file_once_with_agreed_labels(scoring, rows, expected):
    assert get_analysed_values(scoring, f"image,site,age\n{rows}") == expected


def test_build_audit_table_with_rated_copy_takes_table_values_of_original(scoring):
    ratings = make_named_file("image,rater,race\ncopy,a,white\ncopy,b,white\ncopy,c,white")
    source = import_ratings(scoring.image_set, read_ratings(ratings, {}, {}), LabelSettings(), inline=True)
    assert get_analysed_values(scoring, "image,site,age\noriginal,lab,30", source) == {"copy.png": ["lab", "30"]}


def test_build_audit_table_with_same_pixels_in_two_formats_analyses_them_once(project, tmp_path):
    directory = write_seeded_images(tmp_path / "faces", ["a.png", "c.png"])
    (directory / "b.bmp").write_bytes(encode_image(make_seeded_image(0), "BMP"))
    image_set = import_images_from_path(project, directory, lambda progress: None)
    table = upload_table(image_set, "image,score,red,green,blue\na,1,9,8,7\nb,1,9,8,7\nc,2,9,8,7")
    rows = build_audit_table(table.scoring, table, None, LabelSettings(), None).rows
    assert rows["duplicate_of"].dropna().to_dict() == {"b.bmp": "a.png"}
    assert rows["duplicate_group"].notna().tolist() == [True, True, False]


@pytest.mark.parametrize("csv_text", ["image,correct,red,green,blue\noriginal,yes,9,8,7", None])
def test_build_audit_table_with_scoring_without_scores_keeps_columns_and_marks_copies(scoring, csv_text):
    image_set = scoring.image_set
    table = upload_table(image_set, csv_text) if csv_text else None
    table_scoring = get_or_create_table_scoring(image_set, table, "ratings.csv")
    rows = build_audit_table(table_scoring, table, None, LabelSettings(), None).rows
    assert (rows["score"].count(), rows["duplicate_of"].count()) == (0, 1)
    assert (image_set.newest_table, list(get_current_scorings(image_set))) == (table, [scoring])
    if table:
        assert rows.loc["original.png", ["correct", "red"]].tolist() == ["yes", 9]
