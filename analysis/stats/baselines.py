"""Choose the baseline (reference) level that the other levels of each factor are compared with."""

from collections.abc import Mapping

import pandas as pd

from analysis.stats.descriptive import MIN_GROUP_SIZE, is_comparable
from annotation.aliases import get_option_code, get_question_key
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list


def choose_baselines(table: pd.DataFrame, factors: list[str], requested: Mapping[str, str]) -> dict[str, str]:
    """Return {factor: level}: the `requested` level, in the spelling of `table`, or else the largest group.

    Ties are broken by level name, so the result does not depend on the row order.
    """
    resolved = {}
    for factor_name, level_name in requested.items():
        factor = _resolve_factor(factors, factor_name)
        resolved[factor] = _resolve_level(table, factor, level_name)
    return {factor: resolved.get(factor) or table.groupby(factor).size().idxmax() for factor in factors}


def _resolve_factor(factors: list[str], name: str) -> str:
    for factor in factors:
        if get_question_key(factor) == get_question_key(name):
            return factor
    raise InputError(f"Groups are not compared by {name}, but by: {format_truncated_list(factors) or 'nothing'}.")


def _resolve_level(table: pd.DataFrame, factor: str, name: str) -> str:
    levels = [level for level, scores in table.groupby(factor)["score"] if is_comparable(scores)]
    matches = [level for level in levels if get_option_code(factor, level) == get_option_code(factor, name)]
    if not matches:
        raise InputError(
            f"{name} cannot be the baseline for {factor}: a baseline needs {MIN_GROUP_SIZE} images. "
            f"Groups that have them: {format_truncated_list(levels) or 'none'}."
        )
    return name if name in matches else matches[0]
