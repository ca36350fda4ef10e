"""Reads stored tables, and resolves a table's image names to images."""

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.lib.dataframes import query_dataframe
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.models import ImageTable
from faceaudit.tables.path_matching import match_names_to_paths


def match_image_ids(image_set: ImageSet, names: pd.Series, source: str) -> tuple[pd.Series, list[str]]:
    """Return the image IDs of the matched `names`, with the same index labels, and the distinct unmatched names.

    Raises `InputError` if no name matches. `source` names the table in error messages.
    """
    ids_by_path = dict(image_set.images.values_list("path", "pk"))
    distinct_names = list(names.unique())
    paths_by_name = match_names_to_paths(distinct_names, ids_by_path, source)
    if not paths_by_name:
        raise InputError(
            f"No image named in {source} is in {image_set.name}. The file has "
            f"{format_truncated_list(distinct_names, 3)}; the images are {format_truncated_list(ids_by_path, 3)}. "
            "A name in another directory never matches. For ratings, a --faces table can remove a directory, with a "
            "row such as bucket/*,*"
        )
    image_ids = names.map({name: ids_by_path[path] for name, path in paths_by_name.items()}).dropna().astype(int)
    return image_ids, [name for name in distinct_names if name not in paths_by_name]


def get_table_dataframe(table: ImageTable) -> pd.DataFrame:
    """Return the table's columns, indexed by image path."""
    rows = query_dataframe(table.rows.all(), image="image__path", cells="cells")
    return pd.DataFrame(list(rows["cells"]), index=rows["image"], columns=table.columns)
