"""Matches the image names in a table to image paths. An ambiguous match is an error."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.key_matching import fold_case


def normalize_path(name: str) -> str:
    """Return `name` in NFC, with forward slashes and no leading "./"."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def reject_confusable_names(names: Iterable[str], source: str) -> None:
    """Raise `InputError` if two `names` are equal after `fold_case`: without files, they may be one image or two."""
    first_spellings: dict[str, str] = {}
    for name in names:
        first_spelling = first_spellings.setdefault(fold_case(name), name)
        if first_spelling != name:
            raise InputError(
                f"{source} has both {first_spelling!r} and {name!r}. If they are one image, spell them alike."
            )


def match_names_to_paths(names: Iterable[str], paths: Iterable[str], source: str) -> dict[str, str]:
    """Map each of `names` to the one of `paths` that it denotes, omitting the names that match none.

    An exact match takes precedence. Otherwise letter case is ignored, and a name may omit leading directories, the
    extension or a number's leading zeros, or add leading directories. A different directory never matches: b/1.png
    is not a/1.png. `source` names the table in the `InputError` for an ambiguous match.
    """
    names, paths = list(names), set(paths)
    matches = {name: normalize_path(name) for name in names if normalize_path(name) in paths}
    if len(matches) == len(names):
        return matches
    index = PathIndex(paths)
    # For each path, a name per distinct extra prefix. Two different prefixes denote two different files.
    names_by_prefix_by_path: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if name in matches:
            candidates, prefix = {matches[name]}, ""
        else:
            candidates, prefix = index.find_candidates(name)
        if len(candidates) > 1:
            raise InputError(
                f"{source}: “{name}” could be {format_truncated_list(sorted(candidates))}. "
                "Write each image's full path."
            )
        if candidates:
            (path,) = candidates
            matches[name] = path
            names_by_prefix_by_path[path][prefix] = name
    for path, names_by_prefix in names_by_prefix_by_path.items():
        if len(names_by_prefix) > 1:
            conflicting_names = format_truncated_list(names_by_prefix.values())
            raise InputError(f"{source}: {conflicting_names} cannot all be the image {path}.")
    return matches


class PathIndex:
    """Looks up paths by their case-folded trailing components, with or without the extension."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_full_path: dict[str, set[str]] = defaultdict(set)
        self._by_suffix: dict[str, set[str]] = defaultdict(set)
        # A spreadsheet converts 007 to 7.
        self._by_unpadded_number: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            for spelling in (fold_case(path), fold_case(posixpath.splitext(path)[0])):
                self._by_full_path[spelling].add(path)
                for suffix in _iter_path_suffixes(spelling):
                    self._by_suffix[suffix].add(path)
                    if suffix.isdigit():
                        self._by_unpadded_number[suffix.lstrip("0") or "0"].add(path)

    def find_candidates(self, name: str) -> tuple[set[str], str]:
        """Return the paths that `name` may denote, and the leading directories that `name` adds to them."""
        folded_name = fold_case(normalize_path(name))
        candidates = self._by_suffix.get(folded_name) or self._by_unpadded_number.get(folded_name)
        if candidates:
            return candidates, ""
        for suffix in _iter_path_suffixes(folded_name):
            if suffix in self._by_full_path:
                return self._by_full_path[suffix], folded_name.removesuffix(suffix)
        return set(), ""


def _iter_path_suffixes(path: str) -> Iterator[str]:
    """For a/b/c.png, yield a/b/c.png, b/c.png and c.png."""
    components = path.split("/")
    return ("/".join(components[start:]) for start in range(len(components)))
