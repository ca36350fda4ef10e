"""Tests of reading a table and parsing its cells."""

import io

import openpyxl
import pandas as pd
import pytest

from faceaudit.exceptions import InputError
from faceaudit.tables.parsing import parse_numeric_column, parse_text_column
from faceaudit.tables.reader import read_table
from tests.support.helpers import make_named_file

ALIASES = {"image": ("file",), "score": ()}
PLAIN_CSV = "image,score\n001,1.5\nZoë,-2.25\n"


def build_two_sheet_workbook():
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        pd.DataFrame({"Notes": ["nothing here"]}).to_excel(writer, sheet_name="About", index=False)
        pd.DataFrame({"image": ["001", "Zoë"], "score": [1.5, -2.25]}).to_excel(writer, startrow=2, index=False)
    return buffer.getvalue()


def build_workbook(values_by_address):
    workbook = openpyxl.Workbook()
    for address, value in values_by_address.items():
        workbook.active[address] = value
    file = io.BytesIO()
    workbook.save(file)
    return make_named_file(file.getvalue(), "table.xlsx")


FILE_VARIANTS = {
    "plain": PLAIN_CSV,
    "semicolons and decimal commas": "image;score\r\n001;1,5\r\nZoë;-2,25\r\n",
    "tabs in UTF-16": PLAIN_CSV.replace(",", "\t").encode("utf-16"),
    "byte-order mark": PLAIN_CSV.encode("utf-8-sig"),
    "Windows": PLAIN_CSV.encode("cp1252"),
    "title and empty rows": "Scores, pilot, March\n\n,,\nImage , SCORE\n001,1.5\n\n,\n Zoë ,−2.25\n,,\n",
    "Excel's sep= line": "sep=;\nfile;score\n001;1.5\nZoë;-2.25",
    "R": '"","image","score"\n"1","001",1.5\n"2","Zoë",-2.25\n',
    "concatenated files": "image,score\n001,1.5\nimage,score\nZoë,-2.25\n",
    "workbook": build_two_sheet_workbook(),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_table_with_any_file_variant_returns_same_values(variant):
    table = read_table(make_named_file(FILE_VARIANTS[variant]), ALIASES)
    assert list(parse_text_column(table, "image")) == ["001", "Zoë"]
    assert list(parse_numeric_column(table, "score")) == [1.5, -2.25]


@pytest.mark.parametrize(
    ("content", "column_mapping", "message"),
    [
        ("", {}, "is empty"),
        ("image,score\n", {}, "no rows"),
        ("image,score\n\na,1,5\n", {}, "row 3: 3 cells under 2 headers"),
        ("image,score\na,1\nb,high\n", {}, "row 3, column “score”: “high” is not a plain number"),
        ("image,score\na,inf\n", {}, "not a plain number"),
        ('image,score\na,"1,234"\nb,12\n', {}, "could be a decimal or thousands"),
        ('image,score\na,"1,234"\nb,1.5\n', {}, "could be a decimal or thousands"),
        ('image,score\na,"−1,234"\nb,12\n', {}, "could be a decimal or thousands"),
        ("image;score\na;1.234\nb;2,5\nc;.\n", {}, "could be a decimal or thousands"),
        ('image,score\n"a,1\nb,2\nc,3\n', {}, "unclosed quote"),
        ("image,score,Score\na,1,2\n", {}, "more than one column for score"),
        (PLAIN_CSV, {"score": "logit"}, "no column “logit”. Its columns are image, score"),
        (PLAIN_CSV, {"scores": "score"}, "Did you mean score"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", {}, "not a text file"),
    ],
)
def test_read_table_with_invalid_or_ambiguous_file_raises_error_with_cause(content, column_mapping, message):
    with pytest.raises(InputError, match=message):
        parse_numeric_column(read_table(make_named_file(content), ALIASES, column_mapping), "score")


def test_read_table_with_column_mapping_renames_conflicting_column():
    table = read_table(make_named_file("image,score,logit\na,1,2\n"), ALIASES, {"score": "Logit"})
    assert table.cells.to_dict("records") == [{"image": "a", "table_score": "1", "score": "2"}]


def test_read_table_with_workbook_keeps_row_numbers_and_rejects_huge_dimension():
    table = read_table(build_workbook({"C4": "image", "C5": 7, "C7": "007"}), {"image": ()})
    assert table.cells["image"].to_dict() == {5: "7", 7: "007"}
    with pytest.raises(InputError, match="extends to XFD1000000"):
        read_table(build_workbook({"A1": "image", "XFD1000000": "x"}), {"image": ()})


@pytest.mark.parametrize("texts", [["1,234.5", "-2.25", "3"], ["1.234,5", "-2,25", "3"]])
def test_parse_numeric_column_with_both_separators_removes_thousands_separator(texts):
    table = read_table(make_named_file("\n".join(["n;x", *(f"{text};a" for text in texts)])), {"n": (), "x": ()})
    assert list(parse_numeric_column(table, "n")) == [1234.5, -2.25, 3]
