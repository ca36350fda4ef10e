"""Tables as people save them are read correctly, or refused with an option that reads them."""

import pytest

from analysis.services.table_reading import read_image_table
from annotation.recoding import parse_value_map
from faceaudit.exceptions import InputError
from faceaudit.tables.read_options import parse_read_options
from tests.faceaudit.tables.test_formats import build_workbook
from tests.support.helpers import make_named_file

TABLE = "image,score,race,age\na,0.5,White,20\nb,1.5,Black,30\n"


def read_rows(content, values=(), **read_options):
    file = [make_named_file(text, name) for name, text in content.items()] if isinstance(content, dict) else None
    table = read_image_table(
        file or make_named_file(content), {}, parse_value_map(values), read_options=parse_read_options(**read_options)
    )
    return table.rows.astype(object).fillna("").to_dict("list")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "Mean,1,,25\nSD,0.7,,7\n", "row 4: .* add --where 'image!=Mean' --where 'image!=SD'$"),
        (TABLE + "M,1,,25\nSD,0.7,,7\n", "row 4: .* add --where 'image!=M' --where 'image!=SD'$"),
        (TABLE + "Average:,1,,25\n" + "".join(f"{index},2,Asian,40\n" for index in range(12)), "row 4: .* totals"),
        (TABLE + "c,-999.0,White,25\n", "“score”: “-999.0” looks like a missing-value code.*--missing -999.0"),
        (TABLE + "c,1,White,999\n", "“age”: “999” looks like a missing-value code.*--value age:999=999"),
        (TABLE + "c,1,-99,25\n", "“race”: “-99” looks like a missing-value code"),
        ("a.jpg,0.5\nb.jpg,1.5\n", "has no header row"),
        ('[\n {"image": "a", "score": 1}\n]', "is JSON"),
        ('{"image": "a", "score": 1}\n{"image": "b", "score": 2}\n', "is JSON"),
        ("image,score,score\na,1,2\n", r"Rename one in the file\.$"),
        ("image,score\na,tensor(1.5)\nb,tensor(2.5)\n", "row 2, .* without units or brackets"),
    ],
)
def test_read_image_table_with_ambiguous_file_names_remedy(text, message):
    with pytest.raises(InputError, match=message):
        read_rows(text)


def test_read_image_table_with_advised_options_reads_file():
    text = TABLE + "c,-999.0,-99,999\nMean,1,,25\nSD,0.7,,7\n"
    rows = read_rows(text, ["age:999=999"], missing=["-999.0", "-99"], where=["image!=Mean", "image!=SD"])
    assert (rows["score"], rows["race"][2], rows["age"]) == ([0.5, 1.5, ""], "", ["20", "30", "999"])


@pytest.mark.parametrize(
    ("text", "key", "expected_values"),
    [
        ("name,score,eyes,hair\na,1,brown,black\nb,2,green,red\nc,3,brown,black\n", "score", [1, 2, 3]),
        ("name,kind,pose\na,statue,up\nb,person,up\nc,doll,down\n", "name", ["a", "b", "c"]),
        ("person,12\nsite,3\n\nname,score\na,1\n", "score", [1]),
        ("level,score\nlow,1\nAverage,2\nlow,3\nAverage,4\n", "score", [1, 2, 3, 4]),
        ("image,score\nSD,1\nMax,2\nN,3\n", "image", ["SD", "Max", "N"]),
        ("image,age\na,20\nb,60\nc,99\n", "age", ["20", "60", "99"]),
    ],
)
def test_read_image_table_with_value_that_resembles_header_or_code_keeps_every_row(text, key, expected_values):
    assert read_rows(text)[key] == expected_values


def test_read_image_table_with_headers_in_two_letter_cases_joins_columns():
    rows = read_rows({"a.csv": "image,Age\na,20\n", "b.csv": "image,age\nb,30\n"})
    assert rows == {"image": ["a", "b"], "Age": ["20", "30"]}


def test_read_image_table_with_sheet_pattern_reads_matching_sheets():
    sheets = {name: [["image", "score"], [name, 1]] for name in ("Wave 1", "Pilot", "Wave 2")}
    assert read_rows(build_workbook(sheets), sheets=["wave *"])["image"] == ["Wave 1", "Wave 2"]
