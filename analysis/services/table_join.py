"""The join of an image table's rows to images, on the image name or on path fields."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from analysis.services.path_fields import PathFields
from analysis.services.table_parsing import HEADER_ALIASES, TableFile, reject_duplicate_images
from annotation.aliases import get_option_code, get_question_key
from annotation.questions import GROUP_KEYS
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.key_matching import join_on_keys
from faceaudit.tables.path_matching import match_names_to_paths
from faceaudit.tables.pattern_inference import infer_file_pattern


class RowMatches(NamedTuple):
    # Indexed by image path. Images with no row are left out.
    row_numbers: pd.Series
    # Each row's name for its image or person, indexed by row number.
    names: pd.Series
    # The columns that were joined on.
    keys: list[str]


def match_rows(image_set: ImageSet, paths: list[str], file: TableFile, path_fields: Sequence[PathFields]) -> RowMatches:
    """Join on the image column if `file` has one, else on the path fields that it also has as columns."""
    if "image" in file.columns:
        return _match_by_name(image_set, paths, file)
    columns_by_key = {get_question_key(column): column for column in file.raw_table.cells}
    columns_by_key |= {key: key for key in file.columns}
    if "person" in file.columns:
        columns_by_key.setdefault(get_question_key(file.columns["person"]), "person")
    field_texts = {key: values for fields in path_fields for key, values in fields.raw_table.cells.items()}
    if shared_fields := [key for key in field_texts if key in columns_by_key]:
        table_keys = pd.DataFrame({key: file.raw_table.cells[columns_by_key[key]] for key in shared_fields})
        table_keys = table_keys[_select_join_keys(table_keys)]
        for key, values in table_keys.items():
            is_empty = values == ""
            if is_empty.any():
                raise file.raw_table.build_cell_error(
                    is_empty.idxmax(), columns_by_key[key], "this cell needs a value."
                )
        return _match_by_fields(paths, file, table_keys, pd.DataFrame(field_texts))
    if not image_set.has_files and not path_fields:
        return _match_by_name(image_set, paths, file)
    if path_fields:
        field_names = format_truncated_list(field_texts)
        problem = f"{file.name} has no column of image names, and none for a field of the pattern ({field_names})."
        remedy = f"Say which column to join on, as in --column {next(iter(field_texts))}=HEADER."
    else:
        problem = f"{file.name} has no column of image names."
        remedy = "Say which it is, as in --column image=HEADER."
    remedy += f" Its columns are {format_truncated_list(file.raw_table.headers.values(), 20)}."
    raise InputError(f"{problem} {_propose_pattern(paths, file) or remedy}")


def _select_join_keys(table_keys: pd.DataFrame) -> list[str]:
    """Use one field if it identifies the rows, so that the other shared fields are checked for contradictions."""
    identifiers = [key for key in table_keys if key not in GROUP_KEYS] or list(table_keys)
    candidates = ["person"] if "person" in identifiers else identifiers
    for key in candidates:
        if table_keys[key].is_unique:
            return [key]
    return identifiers


def _match_by_name(image_set: ImageSet, paths: list[str], file: TableFile) -> RowMatches:
    names = file.rows["image"]
    matched_paths = names.map(match_names_to_paths(names.tolist(), paths, file.name)).dropna()
    if matched_paths.empty:
        remedy = _propose_pattern(paths, file) or "A name in another directory never matches."
        raise InputError(
            f"No image named in {file.name} is in {image_set.name}. The file has {format_truncated_list(names, 3)}; "
            f"the images are {format_truncated_list(paths, 3)}. {remedy}"
        )
    reject_duplicate_images(file.raw_table, matched_paths, names)
    return RowMatches(pd.Series(matched_paths.index, matched_paths.tolist()), names, ["image"])


def _match_by_fields(
    paths: list[str], file: TableFile, table_keys: pd.DataFrame, field_texts: pd.DataFrame
) -> RowMatches:
    keys = list(table_keys)
    names = _concatenate_keys(table_keys)
    path_keys = field_texts[keys]
    for key in set(keys) & set(GROUP_KEYS):
        spellings = {*table_keys[key], *path_keys[key]}
        codes = {spelling: get_option_code(key, spelling) for spelling in spellings}
        table_keys[key] = table_keys[key].map(codes)
        path_keys[key] = path_keys[key].map(codes)
    row_numbers = join_on_keys(table_keys, path_keys, file.name)
    if row_numbers.empty:
        remedy = _propose_pattern(paths, file) or "Change the pattern, or the column that it is joined on."
        raise InputError(
            f"No row of {file.name} matches an image on {' and '.join(keys)}. "
            f"The file has {format_truncated_list(names, 3)}; "
            f"the pattern reads {format_truncated_list(_concatenate_keys(path_keys).unique(), 3)}. {remedy}"
        )
    return RowMatches(row_numbers, names, keys)


def _concatenate_keys(keys: pd.DataFrame) -> pd.Series:
    return pd.Series([" / ".join(values) for values in keys.to_numpy().tolist()], keys.index)


def _propose_pattern(paths: list[str], file: TableFile) -> str:
    """Return a sentence with the options that would join the table, or "" if no pattern does."""
    columns = [key for key in file.raw_table.cells if key in ("image", "person") or key not in HEADER_ALIASES]
    proposal = infer_file_pattern(file.raw_table.cells[columns], paths)
    if proposal is None:
        return ""
    header = file.raw_table.headers[proposal.column]
    settings = f"the file-name pattern {proposal.pattern}"
    arguments = ["--file-pattern", proposal.pattern]
    if proposal.column != "person":
        settings += f" and the column mapping person={header}"
        arguments += ["--column", f"person={header}"]
    if proposal.column == "image":
        settings += f" (instead of any mapping image={header})"
    return (
        f"Its column “{header}” matches part of the file names, for {proposal.image_count:,} of {len(paths):,} images "
        f"and {proposal.row_count:,} of {len(file.rows):,} rows. Join them with {settings}. "
        f"As command options: {shlex.join(arguments)}"
    )
