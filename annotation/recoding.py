"""Value maps (--value) and scale ranges (--scale): parsing the rules, and applying them to answers."""

import difflib
import re
from collections.abc import Iterable, Mapping

import pandas as pd

from annotation.aliases import NUMERIC_CODE_PATTERN, OPTION_CODES, get_group_code, get_option_code, get_question_key
from annotation.questions import PAPER_QUESTIONS_BY_KEY, SCALE_KEYS
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.parsing import OutOfRangeError, parse_numeric_column
from faceaudit.tables.reader import Table, normalize_header

# {question key: {source code: target code}}. The key "question" maps question names to keys. Stored as `merges`.
ValueMap = Mapping[str, Mapping[str, str]]
# {question key: the values in a file that correspond to 1 and to 7}
ScaleRanges = Mapping[str, tuple[float, float]]

# The `difflib` similarity from which a rule's unknown source is rejected as a probable typo.
OPTION_TYPO_CUTOFF = 0.88
# The same for a rule's key, if it is as long as one of the paper's, within one character.
KEY_TYPO_CUTOFF = 0.85
SCALE_RULE_PATTERN = re.compile(r"(?P<key>.+)=\s*(?P<start>-?\d+(?:\.\d+)?)\s*(?::|-|to)\s*(?P<end>-?\d+(?:\.\d+)?)\s*")


def parse_value_map(rules: Iterable[str]) -> dict[str, dict[str, str]]:
    """Parse KEY:FROM=TO rules into a `ValueMap`, with every spelling reduced to its code."""
    value_map: dict[str, dict[str, str]] = {}
    for rule in rules:
        question_name, _, assignment = rule.partition(":")
        source, _, target = assignment.rpartition("=")
        if not all(map(normalize_header, (question_name, source, target))):
            raise InputError(f"“{rule}” should be KEY:FROM=TO, such as race:pacific_islander=asian.")
        key = get_question_key(question_name)
        target_code = _parse_target(rule, key, source, target)
        recodings = value_map.setdefault(key, {})
        if recodings.setdefault(get_source_code(key, source), target_code) != target_code:
            raise InputError(f"“{source}” is mapped to two different values of {key}.")
    return value_map


def get_source_code(key: str, text: str) -> str:
    """Return the form in which a `ValueMap` has `text` as a value of `key`. A number keeps its sign and point."""
    number = text.strip().replace("−", "-")
    if key != "question" and NUMERIC_CODE_PATTERN.fullmatch(number):
        return number.removesuffix(".0")
    return get_option_code(key, text)


def parse_scale_ranges(rules: Iterable[str]) -> dict[str, tuple[float, float]]:
    """Parse KEY=LOW:HIGH rules into `ScaleRanges`. A LOW above HIGH reverses the scale."""
    scale_ranges = {}
    for rule in rules:
        match = SCALE_RULE_PATTERN.fullmatch(rule)
        if not match or float(match["start"]) == float(match["end"]):
            raise InputError(f"“{rule}” should be KEY=LOW:HIGH, such as skin_tone=0:100.")
        key = get_question_key(match["key"])
        if key not in SCALE_KEYS:
            raise InputError(f"“{rule}”: only {format_truncated_list(SCALE_KEYS)} are rescaled to 1 to 7.")
        scale_ranges[key] = float(match["start"]), float(match["end"])
    return scale_ranges


def parse_scale_column(
    table: Table, column: str, key: str, scale_ranges: ScaleRanges, rows: pd.Index | None = None
) -> pd.Series:
    """Return the numbers in `column` for the paper's scale `key`, rescaled linearly if `scale_ranges` has the key."""
    question = PAPER_QUESTIONS_BY_KEY[key]
    if key in scale_ranges:
        start, end = scale_ranges[key]
        values = parse_numeric_column(table, column, min(start, end), max(start, end), rows)
        return question.low + (question.high - question.low) * (values - start) / (end - start)
    try:
        return parse_numeric_column(table, column, question.low, question.high, rows)
    except OutOfRangeError as error:
        raise OutOfRangeError(
            f"{error} If it was asked on another range, say which, as in --scale {key}=0:100."
        ) from None


def merge_value_maps(*value_maps: ValueMap) -> ValueMap:
    """Return the union of `value_maps`, sorted by question key. A later map overrides an earlier one."""
    merged_map: dict[str, dict[str, str]] = {}
    for value_map in value_maps:
        for key, recodings in value_map.items():
            merged_map.setdefault(key, {}).update(recodings)
    return dict(sorted(merged_map.items()))


def recode_values(rows: pd.DataFrame, value_map: ValueMap) -> pd.DataFrame:
    """Return `rows` with `value_map` applied to each column that is named after one of its question keys."""
    recoded_columns = {}
    for key, recodings in value_map.items():
        if key not in rows:
            continue
        replacements = dict(recodings)
        # A rule's source has no slash, whereas a stored compound group does.
        for code in rows[key].dropna().unique():
            if "/" in str(code) and get_option_code(key, code) in recodings:
                replacements[code] = recodings[get_option_code(key, code)]
        recoded_columns[key] = rows[key].replace(replacements)
    return rows.assign(**recoded_columns)


def _parse_target(rule: str, key: str, source: str, target: str) -> str:
    """Return the code of a rule's `target`: a question key, a group, a scale point or a custom option."""
    if key == "question":
        return get_question_key(target)
    if key in OPTION_CODES:
        target_code = get_group_code(key, target)
        # A rule that maps a value to itself confirms that the value is not a typo.
        is_confirmed = normalize_header(source) == normalize_header(target)
        similar_codes = [] if is_confirmed else _find_similar_options(key, source)
        if similar_codes and target_code not in similar_codes:
            raise InputError(f"“{rule}”: “{source}” is not an option for {key}. Did you mean {similar_codes[0]}?")
        return target_code
    target_code = get_source_code(key, target)
    if key in SCALE_KEYS and not NUMERIC_CODE_PATTERN.fullmatch(target_code):
        raise InputError(f"“{rule}”: {key} is a scale, so TO must be a number, as in {key}:II=2.")
    similar_keys = difflib.get_close_matches(key, [*PAPER_QUESTIONS_BY_KEY, "question"], cutoff=KEY_TYPO_CUTOFF)
    if similar_keys and key not in SCALE_KEYS and abs(len(key) - len(similar_keys[0])) <= 1:
        raise InputError(f"“{rule}”: there is no question “{key}”. Did you mean {similar_keys[0]}?")
    return target_code


def _find_similar_options(key: str, text: str) -> list[str]:
    """Return the option codes that `text` may be a typo of, best first. A valid spelling has none."""
    codes_by_spelling = OPTION_CODES.get(key, {})
    spelling = normalize_header(text)
    if spelling in codes_by_spelling:
        return []
    similar_spellings = difflib.get_close_matches(spelling, codes_by_spelling, cutoff=OPTION_TYPO_CUTOFF)
    return [codes_by_spelling[similar_spelling] for similar_spelling in similar_spellings]
