"""Tests of file formats, of several files, and of rows and sheets that are not data."""

import gzip
import io
import random

import openpyxl
import pandas as pd
import pytest

from faceaudit.exceptions import InputError
from faceaudit.tables import input_files
from faceaudit.tables.converters import limits
from faceaudit.tables.converters.parquet import write_parquet_rows
from faceaudit.tables.dataframes import read_dataframe
from faceaudit.tables.parsing import parse_numeric_column, parse_text_column
from faceaudit.tables.read_options import parse_read_options
from faceaudit.tables.reader import read_table
from tests.support.helpers import build_zip, make_named_file
from tests.support.workbooks import TYPED_TABLE_PATHS

ALIASES = {"image": ("file",), "score": ()}
CSV = "image,score\na.png,1.5\nb.png,-2\n"
CELLS = {"image": ["a.png", "b.png"], "score": ["1.5", "-2"]}


def read_content(content, name="table.csv", **rules):
    return read_table(make_named_file(content, name), ALIASES, options=parse_read_options(**rules))


def build_workbook(rows_by_sheet):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


@pytest.mark.parametrize("path", TYPED_TABLE_PATHS, ids=lambda path: path.suffix)
def test_read_table_with_typed_format_returns_values_and_labels(path):
    table = read_table(path, ALIASES)
    assert table.cells[["image", "score", "race", "age"]].to_numpy().tolist() == [
        ["001", "1.5", "Black", "31"],
        ["Zoë", "-2.25", "White", "99"],
    ]
    assert parse_numeric_column(table, "skin_tone", 1, 7).tolist() == [1, 7]
    assert ("99 = Refused" in " ".join(table.notes)) == (path.suffix != ".parquet")


def test_read_table_with_truncated_parquet_raises_input_error():
    with pytest.raises(InputError, match="cannot be read as Parquet: it is damaged"):
        read_content(TYPED_TABLE_PATHS[0].read_bytes()[:-50])


def test_write_parquet_rows_with_too_many_cells_raises_before_reading(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_CELLS", 9)
    with pytest.raises(limits.FileRejectedError, match="2 rows of 5 columns, more than the limit of 9 cells"):
        write_parquet_rows(TYPED_TABLE_PATHS[0].read_bytes(), tmp_path / "0.csv")


@pytest.mark.parametrize(
    ("content", "skipped_row_counts"),
    [
        (gzip.compress(CSV.encode()), {}),
        (build_zip({"1.csv": "image,score\na.png,1.5", "2.tsv": "score\tfile\n-2\tb.png", "README.txt": "Hi"}), {}),
        ('"image"\t"score"\n"1"\t"a.png"\t1.5\n"7"\t"b.png"\t-2\n', {}),
        ('"image" "score"\n"1" "a.png" 1.5\n"2" "b.png" -2\n', {}),
        ('"score"\t"x"\n"a.png"\t1.5\tNA\n"b.png"\t-2\t"y"\n', {}),
        ("image   score\na.png   1.5 \nb.png  -2\n", {}),
        (",score\na.png,1.5\nb.png,-2\n", {}),
        ("Unnamed: 0,score\na.png,1.5\nb.png,-2\n", {}),
        ("image\tscore\na.png\t1.5\t\nb.png\t-2\t\n", {}),
        (f"Here it is:\n```csv\n{CSV}```\n", {"title row": 1, "Markdown code fence": 2}),
        ("| image | score |\n|---|--:|\n| a.png | 1.5 |\n| b.png | -2 |\n", {"units row": 1}),
        ("image,score\n,-\na.png,1.5\nb.png,-2\n", {"units row": 1}),
        ("image,score\n,logits\na.png,1.5\nb.png,-2\n", {"units row": 1}),
        ("image,score\n(file),[logits]\na.png,1.5\nb.png,-2\n", {"units row": 1}),
    ],
)
def test_read_table_with_other_spelling_of_table_returns_same_cells(content, skipped_row_counts):
    table = read_content(content)
    assert table.cells[list(CELLS)].to_dict("list") == CELLS
    assert table.skipped_row_counts == skipped_row_counts


@pytest.mark.parametrize(
    ("content", "rules", "message"),
    [
        (gzip.compress(CSV.encode())[:-9], {}, "damaged or truncated gzip"),
        (build_zip({"a.png": "x"}), {}, "contains no table file"),
        (build_zip({"1.csv": CSV, "2.csv": "image,age\nc,3"}), {}, "1.csv has a column for score, but 2.csv has none"),
        (build_zip({"1.csv": CSV, "2.csv": "image,score\nc,3\nd,x"}), {}, "2.csv, row 3, column “score”"),
        ('"image","score"\n"a.png",1,5\n"b.png",2,5\n', {}, "3 cells under 2 headers"),
        ("image,score\na.png,high\nb.png,2\nc.png,3\n", {}, "row 2, column “score”: “high”.*--missing high"),
        (f"```\n{CSV}```\nAnything else?\n", {}, "row 6: there is text after the Markdown code fence"),
        (CSV, {"sheets": ["Data"]}, "not a workbook"),
        (CSV, {"ignore_columns": ["age"]}, "no column “age” for --ignore-column"),
        (CSV, {"where": ["age=1"]}, "no column “age” for --where"),
        (CSV, {"where": ["image=c.png"]}, "No row .* --where image=c.png. The column has “a.png”, “b.png”"),
        (CSV, {"where": ["image=a.png", "score=-2"]}, "matches every --where"),
        (CSV, {"where": ["image"]}, "should be HEADER=VALUE"),
    ],
)
def test_read_table_with_unreadable_input_names_cause(content, rules, message):
    with pytest.raises(InputError, match=message):
        parse_numeric_column(read_content(content, **rules), "score")


@pytest.mark.parametrize("content", [gzip.compress(b"a," * 1000), build_zip({"1.csv": "a" * 600, "2.csv": "a" * 600})])
def test_read_table_with_archive_over_size_limit_raises(content, monkeypatch):
    monkeypatch.setattr(input_files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_content(content)


def test_read_table_with_directory_tracks_file_of_each_row(tmp_path):
    for name, text in {"b.csv": "image,score,rt\nc,3,9", "a.csv": CSV, "._a.csv": "\0", "notes.pdf": ""}.items():
        (tmp_path / name).write_text(text)
    table = read_table(tmp_path, ALIASES)
    assert table.get_part_names().tolist() == ["a.csv", "a.csv", "b.csv"]
    assert table.cells["rt"].tolist() == ["", "", "9"]
    assert "notes.pdf" in " ".join(table.notes)
    with pytest.raises(InputError, match=r"a\.csv is given twice"):
        read_table([tmp_path / "a.csv", tmp_path / "a.csv"], ALIASES)


def test_read_table_with_tables_on_two_sheets_needs_sheet_names():
    header = ["image", "score"]
    workbook = build_workbook({"A": [header, ["a.png", 1.5]], "B": [header, ["b.png", "#DIV/0!"]], "About": [["x"]]})
    with pytest.raises(InputError, match=r"more than one sheet. Its sheets are “A”, “B”, “About”.*--sheet"):
        read_content(workbook)
    table = read_content(workbook, "t.xlsx", sheets=["a", "B"])
    assert "Not read: “About”" in " ".join(table.notes)
    with pytest.raises(InputError, match=r"t\.xlsx, sheet B, row 2, column “score”: “#DIV/0!” is not a plain number"):
        parse_numeric_column(table, "score")


def test_read_table_with_expected_header_as_recurring_value_keeps_first_row_as_header():
    table = read_content("face,measure,answer\na,score,1\nb,score,2\n")
    assert list(table.cells) == ["face", "measure", "answer"]


@pytest.mark.parametrize(
    ("content", "rules", "expected"),
    [
        ("image,x\na,None\nb,NA\nc,\n", {}, ["None", "NA", None]),
        ("image,x\na,None\nb,NA\nc,\n", {"missing": ["none"]}, [None, "NA", None]),
        ('"image","x"\n"a","NA"\n"b",NA\n"c","a,NA,b"\n', {}, ["NA", None, "a,NA,b"]),
        ("image,x\na,-1.0\nb,1\n", {"missing": ["-1"]}, [None, "1"]),
        ("image,x,score\na,0,0\n", {"missing": ["score=0"]}, ["0"]),
    ],
)
def test_parse_text_column_reads_only_empty_or_declared_cells_as_missing(content, rules, expected):
    assert parse_text_column(read_content(content, **rules), "x").tolist() == expected


def test_read_table_with_random_options_matches_row_by_row_reference():
    generator = random.Random(0)
    for _ in range(25):
        rows = [[str(index), *generator.choices(["9", "a", "b"], k=3)] for index in range(12)]
        rows[0][1:] = ["a"] * 3
        text = "".join(",".join(row) + "\n" for row in [["image", "site", "score", "note 1"], *rows])
        table = read_content(text, where=["site=A", "score!=b"], missing=["9"], ignore_columns=["note*"])
        expected = [[row[0], row[1], row[2].replace("9", "")] for row in rows if row[1] == "a" and row[2] != "b"]
        assert table.cells.to_numpy().tolist() == expected
        assert sum(table.skipped_row_counts.values()) == len(rows) - len(expected)


def test_read_dataframe_with_index_of_file_names_returns_text_cells():
    frame = pd.DataFrame({"score": [1.5, -2.0], "site": [None, "None"]}, ["a.png", "b.png"])
    assert read_dataframe(frame, "frame", ALIASES).cells.to_dict("list") == CELLS | {"site": ["", "None"]}
