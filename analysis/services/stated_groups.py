"""Parsing of the race, gender and hair category in an image table, where any value is a valid group."""

import shlex
from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from annotation.aliases import OPTION_CODES, format_group_name, get_group_code, get_option_code
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from annotation.recoding import ValueMap
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.mapping import MAX_LEVELS, UnknownValue, locate_value
from faceaudit.tables.parsing import (
    MISSING_VALUE_CODES,
    R_MISSING_VALUE,
    SPREADSHEET_ERROR_PATTERN,
    format_missing_advice,
    is_missing,
    is_number,
    parse_column,
)
from faceaudit.tables.path_patterns import FieldValues
from faceaudit.tables.reader import Table, normalize_header

# Shorter words, such as M and F, are one edit apart without being misspelled.
MIN_TYPO_LENGTH = 4
MAX_COMPARED_GROUPS = 100


def parse_stated_groups(table: Table, key: str, value_map: ValueMap) -> pd.Series:
    """Return the group codes of column `key`, not yet recoded. `find_unknown_groups` must have found none."""
    recodings = value_map.get(key, {})
    targets = {get_option_code(key, target): target for target in recodings.values()}
    missing_texts = _find_missing_texts(table, key, value_map)

    def parse_group(text: str) -> str | None:
        if text in missing_texts:
            return None
        code = get_option_code(key, text)
        if code in recodings or code in OPTION_CODES[key].values():
            return code
        return targets.get(code) or get_group_code(key, text)

    return unify_group_codes(key, parse_column(table, key, parse_group))


def find_unknown_groups(table: Table, key: str, value_map: ValueMap) -> list[UnknownValue]:
    """Return the values of column `key` that are probably a typo, from a swapped column, or no group's name."""
    known_codes, missing_texts = _get_known_codes(key, value_map), _find_missing_texts(table, key, value_map)
    unknown_values = []
    for text in table.cells[key].unique():
        if text in missing_texts or get_option_code(key, text) in known_codes:
            continue
        if mistake := _describe_probable_mistake(key, text):
            problem, remedy = mistake
            choices = _list_options(key) if get_option_code(key, text) else []
            unknown_values.append(locate_value(table, key, text, problem, choices, remedy))
            if len(unknown_values) == MAX_COMPARED_GROUPS:
                break
    return unknown_values


def list_stated_values(table: Table, key: str, codes: pd.Series) -> list[UnknownValue]:
    """Return each spelling in column `key` that was read as one of `codes`, with the groups that it could join."""
    cells = table.cells[key][codes.notna()]
    options = dict(_list_options(key))
    options |= {code: format_group_name(code) for code in codes.dropna().unique()[:MAX_LEVELS] if code not in options}
    return [locate_value(table, key, text, "", list(options.items())) for text in cells.unique()[:MAX_LEVELS]]


def _list_options(key: str) -> list[tuple[str, str]]:
    return [(code, label) for code, label in PAPER_QUESTIONS_BY_KEY[key].options]


def _get_known_codes(key: str, value_map: ValueMap) -> set[str]:
    recodings = value_map.get(key, {})
    return {*OPTION_CODES[key].values(), *recodings, *(get_option_code(key, target) for target in recodings.values())}


def _find_missing_texts(table: Table, key: str, value_map: ValueMap) -> set[str]:
    """Return the empty text; every missing-value marker among numeric codes; and R's NA beside known options."""
    texts = set(table.cells[key].unique())
    markers = {text for text in texts if is_missing(text) and get_option_code(key, text) not in value_map.get(key, {})}
    group_texts = texts - markers
    if group_texts and all(map(is_number, group_texts)):
        return {"", *markers}
    known_codes = _get_known_codes(key, value_map)
    if not group_texts or any(get_option_code(key, text) in known_codes for text in group_texts):
        return {"", *(markers & {R_MISSING_VALUE})}
    return {""}


def _describe_probable_mistake(key: str, text: str) -> tuple[str, str] | None:
    """Return the problem with `text` as a group of `key` and its remedy, or None if it is a plausible group."""
    code = get_option_code(key, text)
    if SPREADSHEET_ERROR_PATTERN.fullmatch(text):
        return "is a spreadsheet error", format_missing_advice(text)
    if not code:
        return "has no letter or digit, so it cannot name a group", format_missing_advice(text)
    remedy = f"To keep it as a group, add --value {shlex.quote(f'{key}:{text}={text}')}"
    if code in map(str, MISSING_VALUE_CODES):
        return "looks like a missing-value code", f"{format_missing_advice(text)} {remedy}"
    for spelling, option in OPTION_CODES[key].items():
        if is_probable_typo(code, spelling):
            correction = shlex.quote(f"{key}:{text}={option}")
            return (
                f"is one letter away from “{spelling}”",
                f"If it is a typo, correct it or add --value {correction}. {remedy}",
            )
    for other_key, options in OPTION_CODES.items():
        # Single letters and "other" are plausible in any column.
        if len(code) > 1 and options.get(code) not in (None, "other", "not_listed"):
            return f"is an option for {other_key}, not {key}", f"Are the two swapped? {remedy}"
    return None


def unify_group_codes(key: str, codes: pd.Series) -> pd.Series:
    """Give codes that differ only in separators one spelling: the one with the most slashes."""
    distinct_codes = sorted(codes.dropna().unique(), key=lambda code: (code.count("/"), code))
    spellings = {get_option_code(key, code): code for code in distinct_codes}
    return codes.map({code: spellings[get_option_code(key, code)] for code in distinct_codes}).astype(object)


def is_probable_typo(first: str, second: str) -> bool:
    """Return whether two words differ by one inserted, deleted or replaced letter, or by one transposition."""
    shorter, longer = sorted((first, second), key=len)
    if first == second or len(longer) < MIN_TYPO_LENGTH or any(map(str.isdigit, first + second)):
        return False
    index = 0
    while index < len(shorter) and shorter[index] == longer[index]:
        index += 1
    if len(shorter) != len(longer):
        return shorter[index:] == longer[index + 1 :]
    transposed = shorter[:index] + shorter[index : index + 2][::-1] + shorter[index + 2 :]
    return shorter[index + 1 :] == longer[index + 1 :] or transposed == longer


def describe_similar_groups(key: str, codes: Sequence[str]) -> list[str]:
    """Return a warning per pair of groups one letter apart. They may be distinct, as Latino and Latina are."""
    return [
        f"{key} has both {format_group_name(first)} and {format_group_name(second)}. If they are one group, add "
        f"--value {shlex.quote(f'{key}:{second}={first}')}"
        for first, second in combinations(codes[:MAX_COMPARED_GROUPS], 2)
        if is_probable_typo(first, second)
    ]


def describe_abbreviations(table: Table, key: str, value_map: ValueMap) -> list[str]:
    """Return a warning per letter read as a known option among unknown letters: beside H, M may be "mujer"."""
    letters = {normalize_header(text) for text in table.cells[key].unique() if len(text) == 1 and text.isalpha()}
    letters -= set(value_map.get(key, {}))
    option_letters = letters & set(OPTION_CODES[key])
    if option_letters == letters:
        return []
    return [
        f"In {key}, “{letter.upper()}” is read as {format_group_name(OPTION_CODES[key][letter])}."
        for letter in sorted(option_letters)
    ]


def select_group_match(keys: Sequence[str], value_map: ValueMap, name: str, matches: list[FieldValues]) -> FieldValues:
    """Select how to split a name that fits a pattern in several ways, as east_asian_male fits {race}_{gender}."""

    def get_codes(values: FieldValues) -> dict[str, str]:
        return {
            key: get_option_code(key, value) for key, value in zip(keys, values, strict=True) if key in OPTION_CODES
        }

    def get_mapped_keys(values: FieldValues) -> set[str]:
        return {key for key, code in get_codes(values).items() if code in value_map.get(key, {})}

    def get_unknown_keys(values: FieldValues) -> set[str]:
        unknown_keys = {key for key, code in get_codes(values).items() if code not in OPTION_CODES[key].values()}
        return unknown_keys - get_mapped_keys(values)

    matches = [values for values in matches if get_mapped_keys(values)] or matches
    for values in matches:
        # pacific_islander completes "pacific", whereas "asian" would be a truncation of east_asian.
        extends_default = all(value.startswith(default) for value, default in zip(values, matches[0], strict=True))
        if extends_default and not get_unknown_keys(values):
            return values
    # Race has many values beyond the paper's options; gender and hair category rarely do.
    matches = [values for values in matches if get_unknown_keys(values) <= {"race"}] or matches
    for key in get_codes(matches[0]):
        alternatives = dict.fromkeys(get_codes(values)[key] for values in matches)
        if len(alternatives) > 1:
            groups = format_truncated_list(alternatives)
            raise InputError(
                f"“{name}” fits the pattern in more than one way: {key} could be {groups}. "
                f"Spell out more of the name in the pattern, or confirm the right group with --value {key}:GROUP=GROUP"
            )
    return matches[0]
