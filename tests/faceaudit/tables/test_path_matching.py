"""Tests of matching a table's image names to paths."""

import pytest

from faceaudit.exceptions import InputError
from faceaudit.tables.path_matching import match_names_to_paths

PATHS = ["asian/1.png", "black/1.png", "black/2.png", "3.jpg"]


@pytest.mark.parametrize(
    ("name", "expected_path"),
    [
        ("asian/1.png", "asian/1.png"),
        ("Black\\1.PNG", "black/1.png"),
        ("2.png", "black/2.png"),
        ("2", "black/2.png"),
        ("C:\\faces\\3.jpg", "3.jpg"),
        ("white/2.png", None),
        ("12.png", None),
    ],
)
def test_match_names_to_paths_with_partial_name_matches_only_unambiguous_path(name, expected_path):
    assert match_names_to_paths([name], PATHS, "t.csv").get(name) == expected_path


def test_match_names_to_paths_with_name_in_several_directories_lists_candidates():
    with pytest.raises(InputError, match=r"“1\.png” could be asian/1\.png, black/1\.png"):
        match_names_to_paths(["1.png"], PATHS, "t.csv")


def test_match_names_to_paths_with_two_prefixes_for_one_image_raises_error():
    with pytest.raises(InputError, match="cannot all be the image"):
        match_names_to_paths(["a/3.jpg", "b/3.jpg"], PATHS, "t.csv")


def test_match_names_to_paths_without_leading_zeros_matches_unless_ambiguous():
    assert match_names_to_paths(["7"], ["a/007.png", "70.png"], "t") == {"7": "a/007.png"}
    with pytest.raises(InputError, match="could be"):
        match_names_to_paths(["7"], ["007.png", "07.png"], "t")
