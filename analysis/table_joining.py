"""The steps of building an audit table that need no database."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from analysis.services.table_parsing import has_label_statuses
from analysis.stats.people import DUPLICATE_GROUP, PERSON_INDEX
from annotation.questions import GROUP_KEYS, SCALE_KEYS
from annotation.recoding import ValueMap, recode_values
from faceaudit.tables.label_sources import PERCEIVED, UNSPECIFIED
from scoring.measures.colour import MEASURE_RANGES

# A table's column of one of these names is renamed, even if the audit table has no such column yet.
RESERVED_COLUMNS = [
    *("image", "score", *MEASURE_RANGES, "sha256", "status", "duplicate_of", "plurality", "answers"),
    *("caveat", PERSON_INDEX, DUPLICATE_GROUP, "extremes_plurality", "extremes_answers"),
]
LABEL_COLUMNS = (*GROUP_KEYS, *SCALE_KEYS)


class JoinedTable(NamedTuple):
    rows: pd.DataFrame
    # {group or scale column: "table"}
    origins: dict[str, str]
    # The `status` and `duplicate_of` of faceaudit's own exports. They are not in `rows`.
    stated_statuses: pd.Series | None = None
    stated_originals: pd.Series | None = None


def join_table(
    rows: pd.DataFrame, table_values: pd.DataFrame, value_map: ValueMap, imported_columns: pd.Index | None
) -> JoinedTable:
    """Left-join the recoded `table_values` to `rows`.

    If the scores in `rows` are this table's, `imported_columns` are those that are not joined again.
    """
    table_values = recode_values(table_values, value_map).dropna(axis=1, how="all")
    if imported_columns is not None:
        rows = rows.fillna(table_values.filter(list(MEASURE_RANGES)))
        table_values = table_values.drop(columns=imported_columns, errors="ignore")
    stated_statuses = stated_originals = None
    if "status" in table_values and has_label_statuses(table_values["status"]):
        stated_statuses = table_values.pop("status")
    if "duplicate_of" in table_values:
        stated_originals = table_values.pop("duplicate_of")
    origins = {column: "table" for column in LABEL_COLUMNS if column in table_values}
    rows = join_with_prefix(rows, table_values, "table_", RESERVED_COLUMNS)
    return JoinedTable(rows, origins, stated_statuses, stated_originals)


def apply_stated_statuses(rows: pd.DataFrame, stated_statuses: pd.Series) -> pd.DataFrame:
    return rows.assign(status=stated_statuses.reindex(rows.index).fillna("too_few_ratings"))


def mark_stated_duplicates(rows: pd.DataFrame, stated_originals: pd.Series) -> pd.DataFrame:
    """Apply a table's `duplicate_of` where the original is analysed. Files that are exact copies are marked already."""
    originals = rows["duplicate_of"] if "duplicate_of" in rows else pd.Series(None, rows.index, object)
    stated_originals = stated_originals.reindex(rows.index)
    analysed_paths = rows.index[has_outcome(rows) & originals.isna() & stated_originals.isna()]
    has_exact_copy = originals.notna() | rows.index.isin(originals.dropna())
    is_duplicate = stated_originals.isin(analysed_paths) & ~has_exact_copy
    return rows.assign(duplicate_of=originals.astype(object).mask(is_duplicate, stated_originals))


def get_label_sources(origins: dict[str, str], table_label_source: str) -> dict[str, str]:
    label_sources = {}
    for column in GROUP_KEYS:
        if origins.get(column) == "raters":
            label_sources[column] = PERCEIVED
        elif column in origins and table_label_source != UNSPECIFIED:
            label_sources[column] = table_label_source
    return label_sources


def join_with_prefix(
    left: pd.DataFrame, right: pd.DataFrame, prefix: str, reserved_names: Collection[str] = ()
) -> pd.DataFrame:
    """Left-join on the index. A column of `right` whose name is taken gets `prefix`, repeated until it is unique."""
    new_names = {}
    for name in right.columns:
        if name in left or name in reserved_names:
            new_name = prefix + name
            while new_name in left or new_name in right:
                new_name = prefix + new_name
            new_names[name] = new_name
    return left.join(right.rename(columns=new_names))


def has_outcome(rows: pd.DataFrame) -> pd.Series:
    """Return which rows have a score. If none has, the outcomes are other columns, and any row may have one."""
    return rows["score"].notna() | rows["score"].isna().all()
