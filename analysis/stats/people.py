"""The independent units of an analysis. Images of one person, and near duplicates, are one unit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

# An anonymous code that replaces the `person` column, since the replication bundle must not identify anyone.
PERSON_INDEX = "person_index"
# Equal for the near duplicates of one photograph.
DUPLICATE_GROUP = "duplicate_group"


def link_people(identifiers: pd.DataFrame) -> pd.Series:
    """Return a PERSON_INDEX column, in which rows that share a value in any column of `identifiers` are one person."""
    # The web process imports this module at startup.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    row_count = len(identifiers)
    sources, targets = [], []
    for _, column in identifiers.items():
        codes = pd.factorize(column)[0]
        rows = np.flatnonzero(codes >= 0)
        first_rows = rows[np.unique(codes[rows], return_index=True)[1]]
        sources.append(rows)
        targets.append(first_rows[codes[rows]])
    edges = np.concatenate(sources), np.concatenate(targets)
    graph = coo_array((np.ones(len(edges[0]), bool), edges), (row_count, row_count))
    components = connected_components(graph, directed=False)[1]
    return pd.Series(components.astype(str), identifiers.index, object).where(identifiers.notna().any(axis="columns"))


def has_repeated_people(table: pd.DataFrame) -> bool:
    return PERSON_INDEX in table and bool(table[PERSON_INDEX].dropna().duplicated().any())


def encode_people(table: pd.DataFrame) -> np.ndarray:
    """Return a code from 0 for each row's person. A row with no person has a code of its own."""
    if PERSON_INDEX not in table:
        return np.arange(len(table))
    codes, people = pd.factorize(table[PERSON_INDEX])
    is_unknown = codes < 0
    codes[is_unknown] = len(people) + np.arange(is_unknown.sum())
    return codes


def count_people(table: pd.DataFrame) -> int:
    return int(encode_people(table).max(initial=-1)) + 1


def count_people_by_level(table: pd.DataFrame, factor: str) -> pd.Series:
    return pd.Series(encode_people(table), table.index).groupby(table[factor]).nunique()


def average_within_people(
    table: pd.DataFrame, keys: Sequence[str] = (), complete_keys: Sequence[str] = ()
) -> pd.DataFrame:
    """Return a row per person and combination of the columns `keys`, with the means of the numeric columns.

    The index and the other columns are those of the person's first image. If people repeat, an image that lacks one of
    `complete_keys` is left out first, so that the means of those columns and of the score are over the same images.
    """
    if not has_repeated_people(table):
        return table
    table = table.dropna(subset=list(complete_keys))
    groups = table.groupby([encode_people(table), *keys], dropna=False, sort=False)
    averaged = table.copy()
    numeric_keys = [key for key in table.select_dtypes("number") if key not in keys]
    averaged[numeric_keys] = groups[numeric_keys].transform("mean")
    return averaged[groups.cumcount() == 0]
