"""Tests of path patterns, their inference, and joins on the fields that they read."""

import re
import time

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faceaudit.exceptions import InputError
from faceaudit.tables.key_matching import join_on_keys
from faceaudit.tables.path_patterns import parse_directory_pattern, parse_file_pattern
from faceaudit.tables.pattern_inference import infer_file_pattern


@settings(max_examples=300)
@given(st.data())
def test_find_matches_with_any_pattern_agrees_with_regex(data):
    wildcards = data.draw(
        st.lists(st.sampled_from(["{x}", "*"]), min_size=1, max_size=4).filter(lambda tokens: "{x}" in tokens)
    )
    pattern = expression = name = data.draw(st.text("a_", max_size=1))
    for index, wildcard in enumerate(wildcards, 1):
        literal = data.draw(st.text("a_-", min_size=1 if index < len(wildcards) else 0, max_size=2))
        pattern += wildcard + literal
        expression += (".*" if wildcard == "*" else "(.+?)") + literal
        name += data.draw(st.text("aA_-", max_size=3)) + data.draw(st.sampled_from([literal] * 5 + [""]))
    expected = re.fullmatch(expression, name, re.IGNORECASE)
    matches = parse_file_pattern(pattern).find_matches(name)
    assert matches[:1] == ([expected.groups()] if expected else [])
    for values in matches:
        assert re.fullmatch(expression.replace("(.+?)", "{}").format(*values), name, re.IGNORECASE)


def test_find_matches_with_many_wildcards_does_not_backtrack():
    pattern = parse_file_pattern("{a}_" + "*_" * 40 + "x_{b}")
    start = time.process_time()
    assert pattern.find_matches("_" * 250) == []
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{person_*", "unmatched brace"),
        ("person_*", "1 to 6 fields"),
        ("{}_*", "no name"),
        ("{race}{gender}", "separator"),
        ("{person}*", "separator"),
        ("{race}/{person}", "--folders"),
    ],
)
def test_parse_file_pattern_with_malformed_pattern_names_cause(pattern, message):
    with pytest.raises(InputError, match=message):
        parse_file_pattern(pattern)


@pytest.mark.parametrize("pattern", ["race/*/gender", "{race}/*/{gender}/"])
def test_parse_directory_pattern_with_deep_paths_reads_innermost_directories(pattern):
    fields = parse_directory_pattern(pattern).read_fields(["zip/Black/x/men/1.png", "Asian/y/women/1.png"])
    assert fields.to_dict("list") == {"race": ["Black", "Asian"], "gender": ["men", "women"]}
    with pytest.raises(InputError, match=r"do not fit .*: men/1\.png"):
        parse_directory_pattern(pattern).read_fields(["men/1.png"])


@given(st.lists(st.integers(0, 999), min_size=1, max_size=8, unique=True), st.sampled_from(["{}", "{}.0", "{:05}"]))
def test_join_on_keys_with_reformatted_integers_finds_each_row(numbers, number_format):
    table_keys = pd.DataFrame({"person": map(number_format.format, numbers)}, numbers)
    expected = {f"{number:03}_{view}": number for number in sorted(numbers) for view in "ab"}
    path_keys = pd.DataFrame({"person": [path[:3] for path in expected]}, list(expected))
    assert join_on_keys(table_keys, path_keys, "t").to_dict() == expected


@pytest.mark.parametrize(
    ("paths", "keys", "expected"),
    [
        (["001_03.jpg", "002_03.jpg", "002_04.jpg"], ["001", "002"], "{person}_*"),
        (["a/img7.png", "b/img8.png"], ["7", "8"], "img{person}"),
        (["CFD-WF-011-N.jpg", "CFD-BM-012-HC.jpg"], ["WF-011", "BM-012"], "CFD-{person}-*"),
        (["Anna_Lee_01.jpg", "Ben_de_Vos_01.jpg"], ["anna_lee", "ben_de_vos"], "{person}_*"),
        (["011_03.jpg", "012_03.jpg", "013_03.jpg"], ["21", "22", "23"], None),
    ],
)
def test_infer_file_pattern_with_row_index_column_finds_key_column(paths, keys, expected):
    cells = pd.DataFrame({"counter": map(str, range(1, len(keys) + 1)), "id": keys})
    proposal = infer_file_pattern(cells, paths)
    if expected is None:
        assert proposal is None
    else:
        assert (proposal.pattern, proposal.column) == (expected, "id")


def test_infer_file_pattern_for_subset_of_large_table_proposes_pattern():
    cells = pd.DataFrame({"face_id": [f"{index:03}" for index in range(100)]})
    assert infer_file_pattern(cells, [f"{index:03}_x.jpg" for index in range(12)]) == ("{person}_*", "face_id", 12, 12)
