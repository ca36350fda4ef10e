"""Exports keep types and text intact in CSV and XLSX."""

import io
import tempfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faceaudit.exceptions import InputError
from faceaudit.tables.exports import Column, Export
from faceaudit.tables.writers import xlsx
from faceaudit.tables.writers.csv import deserialize_csv


@given(st.lists(st.text('=+-@aé1.<&, "', min_size=1), min_size=1, max_size=4))
def test_export_with_formula_like_text_keeps_text_and_numbers(texts):
    table = Export.from_dataframe("t", pd.DataFrame({"=name": texts, "score": -1.5}), {})
    sheet = openpyxl.load_workbook(io.BytesIO(table.to_bytes("xlsx")))["t"]
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=name", *texts]]
    assert {cell.value for cell in sheet["B"][1:]} == {-1.5}
    csv_rows = pd.read_csv(io.BytesIO(table.to_bytes()), dtype=str)
    for cell in csv_rows["'=name"]:
        assert cell[0] not in "=+-@" or float(cell.replace(",", ".")) is not None
    assert set(csv_rows["score"]) == {"-1.5"}
    assert list(deserialize_csv(table.to_bytes())["=name"]) == texts


def test_xlsx_with_control_characters_and_escape_codes_round_trips():
    texts = ["bell\x07", "_x0041_", "a\rb", "two\nlines"]
    data = Export.from_dataframe("t", pd.DataFrame({"text": texts}), {}).to_bytes("xlsx")
    assert list(pd.read_excel(io.BytesIO(data), engine="calamine")["text"]) == texts


def test_xlsx_past_row_limit_continues_on_next_sheet(monkeypatch):
    monkeypatch.setattr(xlsx, "ROWS_PER_SHEET", 2)
    data = Export.from_dataframe("t", pd.DataFrame({"n": [1.0, 2.0, 3.0]}), {}).to_bytes("xlsx")
    assert [list(sheet["n"]) for sheet in pd.read_excel(io.BytesIO(data), ["t", "t 2"]).values()] == [[1, 2], [3]]


def test_xlsx_export_writes_text_without_inferring_formula_url_or_number():
    texts = [
        "=1+1",
        "{=SUM(A1)}",
        "https://example.org",
        "mailto:a@example.org",
        "007",
        "1e3",
        "TRUE",
        "<r>a</r>",
        " a ",
    ]
    data = Export.from_dataframe("t", pd.DataFrame({"text": texts}), {}).to_bytes("xlsx")
    cells = openpyxl.load_workbook(io.BytesIO(data))["t"]["A"][1:]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(text, "s", None) for text in texts]


def test_xlsx_export_keeps_value_types_and_leaves_missing_cells_empty():
    frame = pd.DataFrame(
        {
            "integer": [3, None],
            "number": [np.inf, np.nan],
            "flag": [True, False],
            "mixed": ["x" * 40_000, 1.5],
            "text": [None, "a"],
        }
    )
    data = Export.from_dataframe("t", frame, {key: Column(key, "") for key in frame}).to_bytes("xlsx")
    rows = openpyxl.load_workbook(io.BytesIO(data))["t"].iter_rows(min_row=2)
    assert [[(cell.value, cell.data_type) for cell in row] for row in rows] == [
        [(3, "n"), ("inf", "s"), (True, "b"), ("x" * 32_767, "s"), (None, "n")],
        [(None, "n"), (None, "n"), (False, "b"), (1.5, "n"), ("a", "s")],
    ]


def test_xlsx_export_after_error_leaves_no_temporary_files(tmp_path, monkeypatch):
    def load_chunks():
        yield pd.DataFrame({"text": ["a", "b"]})
        raise InputError("The query failed.")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(InputError, match="query failed"):
        Export("t", {"text": Column("text", "")}, load_chunks).to_bytes("xlsx")
    assert list(tmp_path.iterdir()) == []
