"""Tests of corrupt and sparse tables, and of the limits that apply before their cells are allocated."""

import json
import subprocess
import sys

import pytest

from faceaudit.exceptions import InputError
from faceaudit.tables import conversion
from faceaudit.tables.reader import read_table
from tests.support.helpers import build_zip, make_named_file
from tests.support.workbooks import XLS_PATH, build_ods, build_xlsx, format_ods_cell, format_ods_gap, read_zip_members

ALIASES = {"image": (), "score": ()}
ROWS = [["image", "score"], ["001", 1.5], ["Zoë", -2.25]]
READ_UNDER_MEMORY_LIMIT_SCRIPT = """
import json, os, pathlib, resource, sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
from faceaudit.exceptions import InputError
from faceaudit.tables.reader import read_table

results = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        results[path.name] = "{} x {}".format(*read_table(path, {"image": (), "score": ()}).cells.shape)
    except InputError as error:
        results[path.name] = str(error)
print(json.dumps(results))
"""


def replace_in_sheet(workbook, old_xml, new_xml):
    members = read_zip_members(workbook)
    assert old_xml in members["xl/worksheets/sheet1.xml"]
    members["xl/worksheets/sheet1.xml"] = members["xl/worksheets/sheet1.xml"].replace(old_xml, new_xml)
    return build_zip(members)


def test_read_table_with_sparse_files_under_memory_limit_reads_or_rejects_each(tmp_path):
    far_cell_xlsx = build_xlsx({"A1": "image", "A2": "a", "XFD1000000": 1})
    data_rows = "".join(f"{index}.png,1\n" for index in range(20_000)).encode()
    # {file name: (content, a part of the expected shape or error)}
    cases = {
        "far.ods": (build_ods(ROWS, format_ods_gap(90_000, 999, format_ods_cell(1))), "extends to ALL90004"),
        "far.xlsx": (far_cell_xlsx, "extends to XFD1000000"),
        # The scan of the XML does not recognize single quotes, so these reach calamine's own limit and its allocator.
        "abort.xlsx": (replace_in_sheet(far_cell_xlsx, b'"XFD1000000"', b"'CB1000000'"), "exceeds the memory limit"),
        "quoted.xlsx": (replace_in_sheet(far_cell_xlsx, b'"XFD1000000"', b"'XFD1000000'"), "exceeds the memory limit"),
        "trailing_commas.csv": (b"image,score" + b"," * 16_000 + b"\n" + data_rows, "20000 x 2"),
        "duplicate_headers.csv": (b"image,score" + b",x" * 20_000 + b"\na,1\n", "1 x 20002"),
        "short_rows.csv": (b"image,score" + b",x" * 16_000 + b"\n" + data_rows, "omit more than the limit"),
        "wide.csv": (b"image,score" + b",x" * 50_000 + b"\na,1\n", "50,002 columns, more than the limit"),
        "long_line.csv": (b"image,score\n" + b"," * 6 * 10**6, "line longer than the limit of 5 MB"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    results = json.loads(subprocess.check_output([sys.executable, "-c", READ_UNDER_MEMORY_LIMIT_SCRIPT, tmp_path]))
    for name, (_, expected_text) in cases.items():
        assert expected_text in results[name]


@pytest.mark.parametrize(
    "content",
    [
        XLS_PATH.read_bytes(),
        build_ods(ROWS, format_ods_gap(1_048_000, 16_384)),
        replace_in_sheet(
            build_xlsx({"A1": "image", "B1": "score", "A2": "001", "B2": 1.5, "A3": "Zoë", "B3": -2.25, "D3": "note"}),
            b"</sheetData>",
            b'<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>',
        ),
    ],
    ids=["xls", "ods with empty cells", "xlsx with a styled cell"],
)
def test_read_table_with_workbook_ignores_cells_without_value_or_header(content):
    table = read_table(make_named_file(content), ALIASES)
    assert table.cells.to_dict("list") == {"image": ["001", "Zoë"], "score": ["1.5", "-2.25"]}


@pytest.mark.parametrize(
    "content",
    [XLS_PATH.read_bytes()[:700], build_ods(ROWS).replace(b"PK\1\2\x14\3\x14", b"PK\1\2\x14\3\xff")],
    ids=["truncated xls", "unknown ZIP version"],
)
def test_read_table_with_corrupt_workbook_raises_input_error(content):
    with pytest.raises(InputError, match="is damaged"):
        read_table(make_named_file(content), ALIASES)


def test_read_table_with_workbook_past_timeout_raises_input_error(monkeypatch):
    monkeypatch.setattr(conversion, "CONVERSION_TIMEOUT_SECONDS", 0)
    with pytest.raises(InputError, match="timeout of 0 s"):
        read_table(make_named_file(build_ods(ROWS)), ALIASES)
