"""Parses and applies patterns such as {race}/{gender} or {person}_*, which read fields from an image's path."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.path_matching import normalize_path

MAX_FIELDS = 6
WILDCARD_PATTERN = re.compile(r"(\{[^{}/]*\}|\*+)")

type PatternTarget = Literal["folder", "file"]
# One value for each field of a pattern.
type FieldValues = tuple[str, ...]
# Takes a name and its possible matches, of which the first is the default, and returns one of them.
type MatchSelector = Callable[[str, list[FieldValues]], FieldValues]


class Segment(NamedTuple):
    """One path component of a pattern: lower-case literals, with a wildcard between each adjacent pair."""

    literals: list[str]
    # Per wildcard, 1 for a field and 0 for `*`.
    min_lengths: list[int]

    def find_matches(self, text: str) -> list[FieldValues]:
        """Return the default match (shortest fields, longest `*`), then those in which one field has another extent.

        Every offset is bounded by `max_ends` before it is chosen, so there is no backtracking.
        """
        lowered = _lower_preserving_length(text)
        if not self.min_lengths:
            return [()] if lowered == self.literals[0] else []
        if not lowered.startswith(self.literals[0]) or not lowered.endswith(self.literals[-1]):
            return []
        # The last offset at which each wildcard can end while the remainder of the pattern still matches.
        max_ends = [len(text) - len(self.literals[-1])]
        for index in range(len(self.min_lengths) - 1, 0, -1):
            limit = max(max_ends[0] - self.min_lengths[index], 0)
            max_ends.insert(0, lowered.rfind(self.literals[index], 0, limit))
        if max_ends[0] < len(self.literals[0]) + self.min_lengths[0]:
            return []

        last_index = len(max_ends) - 1
        matches = [self._extract_values(text, lowered, max_ends, 0, len(self.literals[0]))]
        # The shortest values of the wildcards before `index`.
        values: FieldValues = ()
        start = len(self.literals[0])
        for index, min_length in enumerate(self.min_lengths[:-1]):
            literal = self.literals[index + 1]
            end = min_end = lowered.find(literal, start + min_length)
            while min_length and 0 <= end <= max_ends[index]:
                later_values = self._extract_values(text, lowered, max_ends, index + 1, end + len(literal))
                matches.append((*values, text[start:end].strip(), *later_values))
                end = lowered.find(literal, end + 1)
            if min_length:
                values += (text[start:min_end].strip(),)
            start = min_end + len(literal)
        matches.append(values + self._extract_values(text, lowered, max_ends, last_index, start))
        return list(dict.fromkeys(matches))

    def _extract_values(
        self, text: str, lowered: str, max_ends: list[int], first_index: int, start: int
    ) -> FieldValues:
        """Return the default values of the fields from wildcard `first_index`, which begins at offset `start`."""
        values = []
        for index in range(first_index, len(max_ends)):
            literal, end = self.literals[index + 1], max_ends[index]
            if self.min_lengths[index]:
                if index < len(max_ends) - 1:
                    end = lowered.find(literal, start + 1)
                values.append(text[start:end].strip())
            start = end + len(literal)
        return tuple(values)


@dataclass(frozen=True)
class PathPattern:
    text: str
    # Whether it matches the innermost directories or the file name. The values are stored.
    target: PatternTarget
    fields: list[str]
    segments: list[Segment]

    def get_subject(self, path: str) -> str:
        """Return the part of `path` that the pattern is matched against."""
        if self.target == "file":
            return posixpath.splitext(posixpath.basename(path))[0]
        return "/".join(path.split("/")[:-1][-len(self.segments) :])

    def find_matches(self, subject: str) -> list[FieldValues]:
        """Return the default match, then alternatives that differ from it in one component. Empty if no match."""
        components = subject.split("/")
        if len(components) != len(self.segments):
            return []
        matches: list[FieldValues] = [()]
        for segment, component in zip(self.segments, components, strict=True):
            segment_matches = segment.find_matches(component)
            if not segment_matches:
                return []
            alternatives = [matches[0] + values for values in segment_matches[1:]]
            matches = [values + segment_matches[0] for values in matches] + alternatives
        return matches

    def read_fields(self, paths: Sequence[str], select_match: MatchSelector | None = None) -> pd.DataFrame:
        """Return a text column per field, indexed by path. Raises `InputError` if any of `paths` does not match.

        `select_match` is called for a name that matches in several ways. By default the first match is used.
        """
        subjects = [self.get_subject(path) for path in paths]
        values_by_subject = {}
        for subject in dict.fromkeys(subjects):
            matches = self.find_matches(subject)
            if len(matches) > 1 and select_match:
                values_by_subject[subject] = select_match(subject, matches)
            elif matches:
                values_by_subject[subject] = matches[0]
        mismatches = [path for path, subject in zip(paths, subjects, strict=True) if subject not in values_by_subject]
        if mismatches:
            description = "directories" if self.target == "folder" else "file names, without their extensions,"
            raise InputError(
                f"The {description} of these images do not fit “{self.text}”: {format_truncated_list(mismatches, 5)}."
            )
        return pd.DataFrame([values_by_subject[subject] for subject in subjects], list(paths), self.fields, object)


def parse_directory_pattern(text: str) -> PathPattern:
    """Parse a pattern for the innermost directories: race/gender, */race, or {race}_{gender}."""
    template = text.strip("/ ")
    if "{" not in template and "}" not in template:
        # The short form, in which each component is a bare field name or *.
        components = [component.strip() for component in template.split("/")]
        template = "/".join("*" if component == "*" else "{" + component + "}" for component in components)
    return _parse_template(text, template, "folder", "race/gender or {race}_{gender}")


def parse_file_pattern(text: str) -> PathPattern:
    """Parse a pattern for a file name without its extension: {person}_*."""
    if "/" in text or "\\" in text:
        raise InputError(f"The file-name pattern “{text}” contains a slash. Directory names are read with --folders.")
    return _parse_template(text, text.strip(), "file", "{person}_* or {person}_{expression}_*")


def _parse_template(text: str, template: str, target: PatternTarget, example: str) -> PathPattern:
    """`template` is the normalized form of the user's `text`. `example` is a valid pattern, for error messages."""
    fields, segments = [], []
    for component in normalize_path(template).split("/"):
        tokens = WILDCARD_PATTERN.split(component)
        literals, wildcards = tokens[::2], tokens[1::2]
        if {"{", "}"} & set("".join(literals)):
            raise InputError(f"The pattern “{text}” has an unmatched brace. Write fields as in {example}.")
        if not all(literals[1:-1]):
            raise InputError(f"The pattern “{text}” needs a separator between fields and *, as in {example}.")
        fields += [wildcard[1:-1].strip() for wildcard in wildcards if wildcard.startswith("{")]
        min_lengths = [1 if wildcard.startswith("{") else 0 for wildcard in wildcards]
        segments.append(Segment([_lower_preserving_length(literal) for literal in literals], min_lengths))
    if not all(re.search(r"[^\W_]", field) for field in fields):
        raise InputError(f"The pattern “{text}” has a field with no name. Write fields as in {example}.")
    if not 0 < len(fields) <= MAX_FIELDS:
        raise InputError(f"The pattern “{text}” should name 1 to {MAX_FIELDS} fields, as in {example}.")
    return PathPattern(text, target, fields, segments)


def _lower_preserving_length(text: str) -> str:
    """Lower-case `text` so that offsets into the result are valid for `text`."""
    return text.replace("İ", "i").lower().replace("ς", "σ")
