"""Rules that derive a group from an image's mean ratings: the highest of several scales, or cut points on one."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from annotation.aliases import OPTION_CODES, get_group_code, get_question_key, get_slider_key
from annotation.questions import RESERVED_KEYS, SCALE_KEYS, Question
from annotation.recoding import ValueMap, recode_values
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import normalize_header

# As stored in `RatingSource.group_rules`. Each has `key`, the name of the new column, and `groups`, its levels.
# {"kind": "highest", "questions": [a scale for each group], "minimum": a number or None}
# {"kind": "cut", "questions": [one scale], "points": [a number between each two groups]}
type GroupRule = dict[str, Any]

# Means are compared at this many decimals, so that the order of summation does not decide a tie.
COMPARED_DECIMALS = 9


def parse_group_rules(highest_rules: Iterable[str], cut_rules: Iterable[str]) -> list[GroupRule]:
    """Parse the values of --highest (KEY=SCALE,SCALE[:MINIMUM]) and --cut (KEY=SCALE:GROUP,POINT,GROUP)."""
    rules = [*map(_parse_highest_rule, highest_rules), *map(_parse_cut_rule, cut_rules)]
    keys = [rule["key"] for rule in rules]
    for key in keys:
        if not key or key in (*RESERVED_KEYS, *SCALE_KEYS):
            raise InputError(f"“{key}” cannot name a group. Choose another key for --highest or --cut.")
        if keys.count(key) > 1:
            raise InputError(f"Two rules are given for the groups of {key}.")
    return rules


def validate_group_rules(rules: Sequence[GroupRule], questions: Sequence[Question]) -> None:
    """Raise `InputError` unless each rule refers to scales among `questions`, which are those with answers."""
    scales = {question.key: question for question in questions if question.kind == "scale"}
    for rule in rules:
        key = rule["key"]
        if any(question.key == key for question in questions):
            raise InputError(f"The raters answered {key} themselves, so a rule cannot derive it. Choose another key.")
        if unknown_keys := [name for name in rule["questions"] if name not in scales]:
            raise InputError(
                f"The rule for {key} names {format_truncated_list(unknown_keys)}, but the ratings' scales are "
                f"{format_truncated_list(scales, 40) or 'none'}."
            )
        if rule["kind"] == "cut":
            scale = scales[rule["questions"][0]]
            if not all(scale.low < point <= scale.high for point in rule["points"]):
                raise InputError(f"The cut points for {key} must be within {scale.key}'s {scale.low} to {scale.high}.")


def apply_group_rules(labels: pd.DataFrame, rules: Sequence[GroupRule], value_map: ValueMap) -> pd.DataFrame:
    """Return `labels`, which has each scale's mean by image, with a column for each rule."""
    groups = pd.DataFrame({rule["key"]: _derive_groups(labels, rule) for rule in rules}, labels.index)
    return labels.assign(**dict(recode_values(groups, value_map).items()))


def describe_group_rule(rule: GroupRule) -> str:
    """Return the rule as a sentence for a report's methods."""
    name = rule["key"].replace("_", " ")
    scales = [f"“{key}”" for key in rule["questions"]]
    if rule["kind"] == "highest":
        minimum = "" if rule["minimum"] is None else f", if that was at least {rule['minimum']:g}"
        return (
            f"An image's {name} was the one of the scales {', '.join(scales[:-1])} and {scales[-1]} with the highest "
            f"mean rating{minimum}; a tie gave no group."
        )
    points, groups = rule["points"], rule["groups"]
    ranges = [f"{groups[0]} below {points[0]:g}"]
    ranges += [f"{group} from {point:g}" for point, group in zip(points, groups[1:], strict=True)]
    return f"An image's {name} was taken from its mean rating on {scales[0]}: {', '.join(ranges)}."


def _derive_groups(labels: pd.DataFrame, rule: GroupRule) -> pd.Series:
    """An image that lacks one of the rule's means has no group."""
    means = labels.reindex(columns=rule["questions"]).astype(float).round(COMPARED_DECIMALS)
    groups = pd.Series(rule["groups"], dtype=object)
    is_decided = means.notna().all(axis="columns")
    if rule["kind"] == "cut":
        indices = pd.Index(rule["points"]).searchsorted(means.iloc[:, 0].fillna(0), side="right")
    else:
        highest_means = means.max(axis="columns")
        is_highest = means.eq(highest_means, axis="index")
        is_decided &= is_highest.sum(axis="columns") == 1
        if rule["minimum"] is not None:
            is_decided &= highest_means >= rule["minimum"]
        indices = is_highest.to_numpy().argmax(axis=1)
    return groups.take(indices).set_axis(labels.index).where(is_decided)


def _parse_highest_rule(text: str) -> GroupRule:
    usage = f"“{text}” should be KEY=SCALE,SCALE or KEY=SCALE,SCALE:MINIMUM, such as race=asian,black,white:50."
    name, _, definition = text.partition("=")
    scale_list, separator, minimum_text = definition.partition(":")
    key, scale_names = get_question_key(name), scale_list.split(",")
    minimum = _parse_numbers([minimum_text], usage)[0] if separator else None
    groups = _parse_groups(key, scale_names, usage)
    questions = [get_slider_key(get_question_key(scale_name)) for scale_name in scale_names]
    return {"kind": "highest", "key": key, "questions": questions, "groups": groups, "minimum": minimum}


def _parse_cut_rule(text: str) -> GroupRule:
    usage = f"“{text}” should be KEY=SCALE:GROUP,POINT,GROUP with rising points, such as gender=masculine:woman,50,man."
    name, _, definition = text.partition("=")
    scale_name, _, item_list = definition.partition(":")
    key, items = get_question_key(name), item_list.split(",")
    points, groups = _parse_numbers(items[1::2], usage), _parse_groups(key, items[::2], usage)
    if len(groups) != len(points) + 1 or any(first >= second for first, second in pairwise(points)):
        raise InputError(usage)
    questions = [get_slider_key(get_question_key(scale_name))]
    return {"kind": "cut", "key": key, "questions": questions, "groups": groups, "points": points}


def _parse_groups(key: str, names: Collection[str], usage: str) -> list[str]:
    groups = [get_group_code(key, name) if key in OPTION_CODES else normalize_header(name) for name in names]
    if not all(groups) or not 1 < len(groups) == len(set(groups)):
        raise InputError(usage)
    return groups


def _parse_numbers(texts: Iterable[str], usage: str) -> list[float]:
    try:
        numbers = list(map(float, texts))
    except ValueError:
        raise InputError(usage) from None
    if not all(map(math.isfinite, numbers)):
        raise InputError(usage)
    return numbers
