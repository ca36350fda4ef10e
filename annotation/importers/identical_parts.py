"""Finds a participant's file that is a copy of another, and would count as a second rater."""

import posixpath
import re

import pandas as pd

from annotation.importers.long_table import LongTable
from annotation.importers.names import split_words
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.table import Table

# What file managers and browsers add to the name of a copy.
COPY_MARKER_PATTERN = re.compile(r"^copy of |[ _-]+copy( ?\(?\d+\)?)?$| ?\(\d+\)$", re.IGNORECASE)
TIMING_HEADER_PATTERN = re.compile(r"(.*_)?(rt|time|timestamp|time_elapsed|duration|ms)")
# Two raters do not agree by chance on this many answers on a scale, if those have `MIN_DISTINCT_VALUE_COUNT` values.
MIN_SCALE_ANSWER_COUNT = 15
MIN_DISTINCT_VALUE_COUNT = 3


def check_identical_parts(table: Table, long_table: LongTable) -> list[str]:
    """Raise `InputError` for a copied file or sheet. Return a note on identical ones that two raters could write."""
    if len(table.parts) < 2:
        return []
    row_hashes = pd.util.hash_pandas_object(table.cells, index=False)
    raters = long_table.row_raters
    first_parts: dict[bytes, tuple[str, set[str]]] = {}
    identical_pairs = []
    for part_name, hashes in row_hashes.groupby(table.get_part_names(), sort=False):
        name, part_raters = str(part_name), set(raters[hashes.index]) - {""}
        first_name, first_raters = first_parts.setdefault(hashes.to_numpy().tobytes(), (name, part_raters))
        # If the cells name the rater, the copy's answers are repeats, which do not count.
        if first_name == name or part_raters & first_raters:
            continue
        if _are_names_of_copies(first_name, name) or _is_chance_match_implausible(table, long_table, hashes.index):
            raise InputError(
                f"{first_name} and {name} have identical cells, so one is probably a copy, whose answers would count "
                "twice. Leave it out or, if they are by different raters, add a column “rater” to every file."
            )
        identical_pairs.append(f"{name} and {first_name}")
    if not identical_pairs:
        return []
    return [f"Identical, but counted as different raters' answers: {format_truncated_list(identical_pairs)}."]


def _are_names_of_copies(*names: str) -> bool:
    """Return whether one name is the other with a copy marker. "data (1)" and "data (2)" may be any two downloads."""
    first, second = (posixpath.splitext(posixpath.basename(name.removesuffix(".gz")))[0] for name in names)
    return first != second and (
        COPY_MARKER_PATTERN.sub("", first) == second or COPY_MARKER_PATTERN.sub("", second) == first
    )


def _is_chance_match_implausible(table: Table, long_table: LongTable, rows: pd.Index) -> bool:
    """Return whether `rows` have response times, or many varied answers on a scale."""
    for column, header in table.headers.items():
        is_timing = TIMING_HEADER_PATTERN.fullmatch(split_words(header))
        if is_timing and table.cells.loc[rows, column].nunique() >= MIN_DISTINCT_VALUE_COUNT:
            return True
    answers = long_table.answers
    scale_keys = [parsed.question.key for parsed in long_table.questions if parsed.question.kind == "scale"]
    answers = answers[answers.index.isin(rows)]
    values = answers.loc[answers["question"].isin(scale_keys), "value"].dropna()
    return len(values) >= MIN_SCALE_ANSWER_COUNT and values.nunique() >= MIN_DISTINCT_VALUE_COUNT
