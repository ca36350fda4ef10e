"""Infers a file-name pattern that joins a table to images, when the table has no column of image names."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.tables.key_matching import filter_matches, join_on_keys, normalize_key
from faceaudit.tables.path_patterns import parse_file_pattern

SAMPLE_SIZE = 20
MAX_TOKENS = 12
MAX_ATTEMPTS = 12
MIN_JOINED_ROWS = 10
MIN_JOINED_FRACTION = 0.5
TOKEN_PATTERN = re.compile(r"\d+|[^\W\d_]+")


class PatternProposal(NamedTuple):
    pattern: str
    # The table's column that contains {person}.
    column: str
    image_count: int
    row_count: int


def infer_file_pattern(cells: pd.DataFrame, paths: Sequence[str]) -> PatternProposal | None:
    """Return a pattern that joins the table's text `cells` to the image `paths`, or None if there is none.

    It must join all rows or all images, and either `MIN_JOINED_FRACTION` of the other side or `MIN_JOINED_ROWS` rows.
    """
    sample = paths[:: max(len(paths) // SAMPLE_SIZE, 1)]
    candidates = []
    for column in cells:
        if cells[column].is_unique and cells[column].ne("").all():
            candidates += [(rank, pattern, column) for rank, pattern in _rank_patterns(cells[column].tolist(), sample)]
    candidates.sort(key=lambda candidate: candidate[0], reverse=True)
    for _, pattern, column in candidates[:MAX_ATTEMPTS]:
        try:
            fields = _read_persons(pattern, paths, set(map(normalize_key, cells[column])))
            row_numbers = join_on_keys(cells[column].to_frame("person"), fields, column)
        except InputError:
            continue
        image_count, row_count = len(row_numbers), row_numbers.nunique()
        joined_fractions = image_count / len(paths), row_count / len(cells)
        if max(joined_fractions) == 1 and (
            min(joined_fractions) >= MIN_JOINED_FRACTION or row_count >= MIN_JOINED_ROWS
        ):
            return PatternProposal(pattern, column, image_count, row_count)
    return None


def _read_persons(pattern: str, paths: Sequence[str], keys: set[str]) -> pd.DataFrame:
    return parse_file_pattern(pattern).read_fields(paths, lambda name, matches: filter_matches(matches, 0, keys)[0])


def _rank_patterns(keys: list[str], paths: Sequence[str]) -> Iterator[tuple[tuple[int, ...], str]]:
    """Yield (rank, pattern) for each pattern that matches all `paths` and extracts one of `keys`. Higher is better."""
    exact_keys, normalized_keys = set(keys), set(map(normalize_key, keys))
    stems = [posixpath.splitext(posixpath.basename(path))[0] for path in paths]
    for text in dict.fromkeys(text for stem in stems for text in _generate_patterns(stem, normalized_keys)):
        try:
            values = set(_read_persons(text, paths, normalized_keys)["person"])
        except InputError:
            continue
        match_count = sum(normalize_key(value) in normalized_keys for value in values)
        # A row index column matches 001 too, so a column with the exact spelling ranks higher.
        yield (match_count, len(values & exact_keys), not text.startswith("*"), -len(text)), text


def _generate_patterns(stem: str, keys: set[str]) -> Iterator[str]:
    """Yield patterns that put {person} on each proper substring of `stem` that is one of `keys`."""
    tokens = list(TOKEN_PATTERN.finditer(stem))[:MAX_TOKENS]
    for first, last in combinations(range(len(tokens) + 1), 2):
        start, end = tokens[first].start(), tokens[last - 1].end()
        if end - start == len(stem) or normalize_key(stem[start:end]) not in keys:
            continue
        prefix, suffix = stem[:start], stem[end:]
        prefixes = [prefix, f"*{prefix[-1]}"] if prefix else [""]
        suffixes = [f"{suffix[0]}*", re.sub(r"[^\W_]+", "*", suffix), suffix] if suffix else [""]
        yield from (f"{before}{{person}}{after}" for before in prefixes for after in suffixes)
