"""Tests of the CSV writer."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from faceaudit.tables.parsing import is_missing, parse_numeric_column, parse_text_column
from faceaudit.tables.reader import read_table
from faceaudit.tables.writers.csv import deserialize_csv, serialize_csv
from tests.support.helpers import make_named_file

ALIASES = {"image": ("file",), "score": ()}
IMAGE_NAMES = st.text('aZé0=+-@,;"\n _', min_size=1).filter(lambda text: text == text.strip() and not is_missing(text))


def test_serialize_csv_escapes_formulas_but_not_numbers():
    frame = pd.DataFrame({"image": ["=1+1", "-a.png"], "score": [-1.5, 2.0]})
    assert serialize_csv(frame) == b"image,score\n'=1+1,-1.5\n'-a.png,2.0\n"


@given(st.lists(st.tuples(IMAGE_NAMES, st.floats(allow_nan=False, allow_infinity=False)), min_size=1, max_size=8))
def test_serialize_csv_with_any_rows_round_trips(rows):
    data = serialize_csv(pd.DataFrame(rows, columns=["image", "score"]))
    assert list(deserialize_csv(data, ["image"], ["score"]).itertuples(index=False, name=None)) == rows
    table = read_table(make_named_file(data), ALIASES)
    assert list(zip(parse_text_column(table, "image"), parse_numeric_column(table, "score"), strict=True)) == rows
