"""Reads the columns that describe the raters, such as their age."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from annotation.importers.base import ATTRIBUTE_REASON, PreparedTable
from annotation.importers.long_table import LongTable
from annotation.importers.names import RATER_ATTRIBUTE_PATTERN, split_words
from annotation.questions import MAX_TEXT_LENGTH
from faceaudit.exceptions import InputError
from faceaudit.tables.parsing import R_MISSING_VALUE

# The prefix of a platform's answer column, as in Answer.age or response.age.
FIELD_PREFIX_PATTERN = re.compile(r"^(answer|output|responses?)_")


class RaterAttribute(NamedTuple):
    name: str
    column: str
    # The text by rater identifier, for the raters who have one.
    values: pd.Series


def read_rater_attributes(
    prepared: PreparedTable, long_table: LongTable, answer_columns: Collection[str]
) -> list[RaterAttribute]:
    """Return the columns that the user named, and unread demographic ones that have one value for each rater."""
    table, raters = prepared.table, long_table.row_raters
    attributes: dict[str, RaterAttribute] = {}
    for column, header in table.headers.items():
        is_named = prepared.unread_reasons.get(column) == ATTRIBUTE_REASON
        words = FIELD_PREFIX_PATTERN.sub("", split_words(header))
        match = RATER_ATTRIBUTE_PATTERN.fullmatch(words)
        if not is_named and (not match or column in answer_columns or column not in prepared.free_headers):
            continue
        texts = table.cells[column][~table.cells[column].isin(["", R_MISSING_VALUE]) & (raters != "")]
        by_rater = texts.groupby(raters[texts.index], sort=False)
        is_constant = len(texts) > 0 and by_rater.nunique().max() == 1
        if is_named and not is_constant:
            problem = "has several values for one rater" if len(texts) else "has no value for any identified rater"
            raise InputError(f"{table.name}: “{header}” {problem}, so it cannot be a --rater-attribute.")
        if not is_constant:
            continue
        values = by_rater.first().str[:MAX_TEXT_LENGTH]
        prefix = (match and match["prefix"]) or ""
        # Beside an image column, "age" and "subject_age" may describe the person pictured.
        is_ambiguous = "image" in prepared.roles and prefix in ("", "subject_", "subj_")
        if is_named or not is_ambiguous or _varies_within_images(long_table.answers, values):
            name = words.removeprefix(prefix) or header
            name = header if name in attributes else name
            attributes.setdefault(name, RaterAttribute(name, column, values))
    return list(attributes.values())


def group_attributes_by_rater(attributes: list[RaterAttribute]) -> dict[str, dict[str, str]]:
    attributes_by_rater: dict[str, dict[str, str]] = defaultdict(dict)
    for attribute in attributes:
        for rater, text in attribute.values.items():
            attributes_by_rater[str(rater)][attribute.name] = text
    return dict(attributes_by_rater)


def _varies_within_images(answers: pd.DataFrame, values_by_rater: pd.Series) -> bool:
    pairs = answers[["image", "rater"]].drop_duplicates()
    return bool(pairs["rater"].map(values_by_rater).groupby(pairs["image"].to_numpy()).nunique().max() > 1)
