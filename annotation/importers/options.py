"""What a user can state about a ratings file, and the parsing of those rules."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from annotation.aliases import get_question_key
from annotation.questions import RESERVED_KEYS
from annotation.recoding import SCALE_RULE_PATTERN, ScaleRanges, ValueMap
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import normalize_header
from faceaudit.tables.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from faceaudit.tables.reader import IMAGE_HEADER_ALIASES

# The roles that `read_table` finds by header, each with its aliases. It renames a matching column to its role.
ROLE_ALIASES = {
    "image": IMAGE_HEADER_ALIASES,
    "rater": ("rater_id", "participant", "participant_id", "prolific_pid", "worker", "worker_id"),
    "question": ("attribute", "item"),
    "included": (),
    "removed": (),
    "simulated": (),
}
VALUE_ALIASES = ("answer", "response", "rating")
# `votes` is the number of raters who gave a row's answer.
ROLES = (*ROLE_ALIASES, "value", "votes")
DEFAULT_SLIDER_RANGE = (0.0, 100.0)

# By role or question key: one or several headers, stems of numbered headers, or patterns with a *.
type HeaderRules = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class ImportOptions:
    column_mapping: HeaderRules = field(default_factory=dict)
    value_map: ValueMap = field(default_factory=dict)
    scale_ranges: ScaleRanges = field(default_factory=dict)
    # By question key, the range of a numeric question whose values are stored as they are.
    slider_ranges: ScaleRanges = field(default_factory=dict)
    # By question key, the columns that count the votes for one option each.
    vote_columns: HeaderRules = field(default_factory=dict)
    # The headers of columns that describe the rater.
    attribute_headers: Sequence[str] = ()
    # The result of `read_face_mapping`.
    face_mapping: Mapping[str, str] = field(default_factory=dict)
    read_options: ReadOptions = DEFAULT_READ_OPTIONS
    # The command-line flag that maps columns, for error messages.
    column_flag: str = "--column"

    def __post_init__(self) -> None:
        question_keys = {*self.question_headers, *self.vote_headers}
        if reserved_keys := question_keys & {*RESERVED_KEYS, *ROLES}:
            raise InputError(f"{format_truncated_list(reserved_keys)} cannot name a question. Choose another key.")
        if shared_keys := set(self.scale_ranges) & set(self.slider_ranges):
            raise InputError(f"--scale and --slider are both given for {format_truncated_list(shared_keys)}. Give one.")
        for role, headers in _list_headers(self.column_mapping).items():
            if role in ROLES and role != "value" and len(headers) > 1:
                raise InputError(f"Two columns are given for {role}: “{headers[0]}” and “{headers[1]}”.")

    @cached_property
    def role_headers(self) -> dict[str, str]:
        """The header that is named for each role. Several headers or a pattern for `value` are not included."""
        return {
            role: headers[0]
            for role, headers in _list_headers(self.column_mapping).items()
            if role in ROLES and not (role == "value" and self.value_headers)
        }

    @cached_property
    def value_headers(self) -> list[str]:
        """The headers or patterns for `value`, if they denote a column per face or rater."""
        headers = _list_headers(self.column_mapping).get("value", [])
        return headers if len(headers) > 1 or any("*" in header for header in headers) else []

    @cached_property
    def question_headers(self) -> dict[str, list[str]]:
        rules = _list_headers(self.column_mapping)
        return {get_question_key(key): headers for key, headers in rules.items() if key not in ROLES}

    @cached_property
    def vote_headers(self) -> dict[str, list[str]]:
        return {get_question_key(key): headers for key, headers in _list_headers(self.vote_columns).items()}

    def is_named_question(self, key: str) -> bool:
        """Return whether the user named question `key`, by its columns or as the target of a rename."""
        return key in (*self.question_headers, *self.vote_headers, *self.value_map.get("question", {}).values())

    def get_fingerprint_inputs(self) -> list[object]:
        """Return the options that change the answers, apart from `value_map`, which `LabelSettings` has."""
        return [
            _list_headers(self.column_mapping),
            self.scale_ranges,
            self.slider_ranges,
            self.vote_headers,
            list(self.attribute_headers),
            self.face_mapping,
            *self.read_options.get_fingerprint_inputs(),
        ]


def parse_column_rules(rules: Iterable[str]) -> dict[str, list[str]]:
    """Parse KEY=HEADER `rules`, as given to --column and --votes. A key may have several headers."""
    headers_by_key: dict[str, list[str]] = {}
    for rule in rules:
        key, _, header = (part.strip() for part in rule.partition("="))
        if not normalize_header(key) or not header:
            raise InputError(f"“{rule}” should be KEY=HEADER, such as image=Filename.")
        headers = headers_by_key.setdefault(normalize_header(key), [])
        if header not in headers:
            headers.append(header)
    return headers_by_key


def parse_slider_ranges(rules: Iterable[str]) -> dict[str, tuple[float, float]]:
    """Parse KEY or KEY=LOW:HIGH `rules`, as given to --slider."""
    slider_ranges = {}
    for rule in rules:
        match = SCALE_RULE_PATTERN.fullmatch(rule)
        if match and float(match["start"]) < float(match["end"]):
            slider_ranges[get_question_key(match["key"])] = float(match["start"]), float(match["end"])
        elif re.fullmatch(r"[^=]*\w[^=]*", rule):
            slider_ranges[get_question_key(rule)] = DEFAULT_SLIDER_RANGE
        else:
            raise InputError(f"“{rule}” should be KEY or KEY=LOW:HIGH with LOW below HIGH, such as skin_tone=0:100.")
    return slider_ranges


def _list_headers(rules: HeaderRules) -> dict[str, list[str]]:
    return {key: [headers] if isinstance(headers, str) else list(headers) for key, headers in rules.items()}
