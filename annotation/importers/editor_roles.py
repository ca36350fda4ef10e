"""The roles that the mapping editor offers for a ratings file's columns, and their translation to and from options."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from annotation.aliases import OPTION_CODES, get_question_key
from annotation.importers.base import QUESTION_CHOICES
from annotation.importers.options import ROLES
from annotation.questions import PAPER_QUESTIONS_BY_KEY, RESERVED_KEYS
from faceaudit.tables.editor.messages import OptionDescribers, describe_role

ATTRIBUTE_ROLE = "rater-attribute"
# Stands for the question that the form's field `question_name` names.
CUSTOM_KEY = "*"
VOTES_PREFIX = "votes:"
ROLE_LABELS = {
    "image": "Image name",
    "rater": "Rater",
    "question": "Question of each row",
    "value": "Answer to each row's question",
    "votes": "Number of raters who gave the answer",
    "included": "Whether the answer counts",
    "removed": "Whether the image is removed",
    ATTRIBUTE_ROLE: "Attribute of the rater",
}
ANSWER_LABELS = {key: f"Answers: {label.lower()}" for key, label in QUESTION_CHOICES} | {
    CUSTOM_KEY: "Answers: your own question"
}
VOTE_LABELS = {f"{VOTES_PREFIX}{key}": f"Vote counts: {key.replace('_', ' ')}" for key in OPTION_CODES} | {
    f"{VOTES_PREFIX}{CUSTOM_KEY}": "Vote counts: your own question"
}
# For a series of columns, each of which is one face, rater or option.
SERIES_LABELS = ANSWER_LABELS | {"value": "Answers to each row's question"} | VOTE_LABELS
# Between two words, or between a letter and a digit.
BOUNDARY_PATTERN = re.compile(r"(?<=[\W_])(?=[^\W_])|(?<=[^\W_])(?=[\W_])|(?<=[^\W\d_])(?=\d)")
MAX_BOUNDARY_COUNT = 12


class ColumnRules(NamedTuple):
    """The field names are parameters of `prepare_ratings_import`."""

    columns: dict[str, list[str]]
    votes: dict[str, list[str]]
    rater_attributes: list[str]


def list_roles_by_header(headers: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return {role: label} for each header. The first column of a series also has the roles ROLE=PATTERN."""
    patterns_by_header = _find_series_patterns(headers)
    roles_by_header = {}
    for header in headers:
        roles = ROLE_LABELS | ANSWER_LABELS | _list_derived_roles(header)
        for pattern, count in patterns_by_header.get(header, {}).items():
            roles |= {
                f"{role}={pattern}": f"All {count:,} like {pattern}. {label}"
                for role, label in (SERIES_LABELS | _list_derived_roles(pattern)).items()
            }
        roles_by_header[header] = roles
    return roles_by_header


def build_column_rules(roles: Mapping[str, str], other_columns_role: str, question_name: str) -> ColumnRules:
    """Translate {header: role}. `other_columns_role`, a key of `SERIES_LABELS` or empty, is that of all others."""
    rules = ColumnRules(defaultdict(list), defaultdict(list), [])
    role_pairs = [*roles.items(), *([("*", other_columns_role)] if other_columns_role else [])]
    for header, role in role_pairs:
        name, _, pattern = role.partition("=")
        key = name.removeprefix(VOTES_PREFIX)
        if role == ATTRIBUTE_ROLE:
            rules.rater_attributes.append(header)
        else:
            headers_by_key = rules.columns if key == name else rules.votes
            headers_by_key[question_name if key == CUSTOM_KEY else key].append(pattern or header)
    return ColumnRules(dict(rules.columns), dict(rules.votes), rules.rater_attributes)


def _describe_column_option(rule: str, label: str = "") -> str:
    key, _, header = rule.partition("=")
    label = label or (ROLE_LABELS | ANSWER_LABELS).get(key, "Answers")
    return f"“{label}” under “Read all other columns as”" if header == "*" else describe_role(label, header)


OPTION_DESCRIBERS: OptionDescribers = {
    "column": _describe_column_option,
    "votes": lambda rule: _describe_column_option(rule, "Vote counts"),
    "rater-attribute": lambda header: describe_role(ROLE_LABELS[ATTRIBUTE_ROLE], header),
    "faces": lambda _: "“Face-to-image mapping”",
    "min-answers": lambda count: f"“Answers needed” set to {count}",
}


def _list_derived_roles(header: str) -> dict[str, str]:
    """Return the role of a custom question that is named after `header`, if that gives a valid key."""
    key = get_question_key(header)
    is_valid = key and key not in (*ROLES, *RESERVED_KEYS, *PAPER_QUESTIONS_BY_KEY, "ignore")
    return {key: f"Answers: a question called {key}"} if is_valid else {}


def _find_series_patterns(headers: Sequence[str]) -> dict[str, dict[str, int]]:
    """Return the column count by pattern, such as Q2_* or *_tone, for the first header that each pattern matches."""
    headers_by_pattern = defaultdict(list)
    for header in headers:
        for match in list(BOUNDARY_PATTERN.finditer(header))[:MAX_BOUNDARY_COUNT] if "*" not in header else []:
            prefix, suffix = header[: match.start()], header[match.start() :]
            if suffix[0].isalnum():
                headers_by_pattern[f"{prefix}*"].append(header)
            else:
                headers_by_pattern[f"*{suffix}"].append(header)
    # Of the prefixes, or the suffixes, that match the same columns, the longest leaves only the name.
    longest_patterns = {
        (tuple(matches), pattern.startswith("*")): pattern
        for pattern, matches in sorted(headers_by_pattern.items(), key=lambda item: len(item[0]))
        if len(matches) > 1
    }
    patterns_by_header: dict[str, dict[str, int]] = defaultdict(dict)
    for (matches, _), pattern in longest_patterns.items():
        patterns_by_header[matches[0]][pattern] = len(matches)
    return patterns_by_header
