"""Compares headers, and assigns a canonical key to each column."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list

MAX_LISTED_HEADERS = 20
# The header given to a first column that has none, such as a data frame's index.
UNNAMED_HEADER = "column 1"
IMAGE_HEADER_ALIASES = ("file", "filename", "file_name", "path", "image_name", "image_id", "image_path", "stimulus")
IMAGE_EXTENSION_PATTERN = re.compile(r"\.(jpe?g|png|webp|tiff?|bmp|gif|hei[cf]|avif)$", re.IGNORECASE)


def normalize_header(text: str) -> str:
    """Return the form in which headers and options are compared: "Skin tone" becomes "skin_tone"."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text).casefold()).strip("_")


def find_header_indices(headers: Sequence[str], name: str) -> list[int]:
    """Return the indices of the headers that equal `name` or, if none does, that equal it once normalized."""
    exact_indices = [index for index, header in enumerate(headers) if header == name]
    normalized_name = normalize_header(name)
    return exact_indices or [
        index for index, header in enumerate(headers) if normalize_header(header) == normalized_name
    ]


def find_pattern_indices(headers: Sequence[str], name: str) -> list[int]:
    """Return the indices of the headers or sheet names that `name` denotes. A * in it is a wildcard."""
    if name in headers or "*" not in name:
        return find_header_indices(headers, name)
    pattern = re.sub(r"[?\[]", r"[\g<0>]", name.casefold())
    return [index for index, header in enumerate(headers) if fnmatchcase(header.casefold(), pattern)]


def assign_column_keys(
    file_name: str, headers: list[str], aliases: Mapping[str, Sequence[str]], column_mapping: Mapping[str, str]
) -> list[str]:
    """Return a unique key for each of `headers`: from `column_mapping`, else from `aliases`, else the header."""
    keys_by_index: dict[int, str] = {}
    normalized_headers = list(map(normalize_header, headers))

    def find_unassigned_columns(*names: str) -> list[int]:
        normalized_names = set(map(normalize_header, names))
        return [
            index
            for index, header in enumerate(normalized_headers)
            if header in normalized_names and index not in keys_by_index
        ]

    def assign_key(key: str, indices: list[int]) -> None:
        if len(indices) > 1:
            candidates = format_truncated_list(f"“{headers[index]}”" for index in indices)
            is_repeated = len({headers[index] for index in indices}) == 1
            remedy = " in the file" if is_repeated else f", or choose one with --column {key}=HEADER"
            raise InputError(f"{file_name} has more than one column for {key}: {candidates}. Rename one{remedy}.")
        if indices:
            keys_by_index[indices[0]] = key

    for key, header in column_mapping.items():
        if key != header:
            _reject_misspelled_key(key, aliases)
        indices = [index for index, text in enumerate(headers) if text == header] or find_unassigned_columns(header)
        if not indices:
            listed_headers = format_truncated_list(headers, MAX_LISTED_HEADERS)
            raise InputError(f"{file_name} has no column “{header}”. Its columns are {listed_headers}.")
        if indices[0] in keys_by_index:
            raise InputError(f"Column “{header}” is given for both {keys_by_index[indices[0]]} and {key}.")
        assign_key(key, indices)

    for key, key_aliases in aliases.items():
        if key not in column_mapping:
            assign_key(key, find_unassigned_columns(key) or find_unassigned_columns(*key_aliases))

    reserved_keys = {*keys_by_index.values(), *aliases}
    for index, header in enumerate(headers):
        if index not in keys_by_index:
            # Beside a column that is mapped to race, "Race" must not be found under that name.
            is_reserved = header in reserved_keys or normalized_headers[index] in column_mapping
            key = f"table_{header}" if is_reserved else header
            # A number, since a repeated prefix would make the keys' total length quadratic in the number of duplicates.
            while key in reserved_keys:
                key = f"{key}_{index + 1}"
            keys_by_index[index] = key
            reserved_keys.add(key)
    return [keys_by_index[index] for index in range(len(headers))]


def _reject_misspelled_key(key: str, aliases: Mapping[str, Sequence[str]]) -> None:
    if key in aliases:
        return
    similar_keys = difflib.get_close_matches(key, aliases, cutoff=0.85)
    if similar_keys:
        raise InputError(f"“{key}” is not a column key. Did you mean {similar_keys[0]}?")
