"""Select and validate the data of one outcome. This finds every fault of the options, and fits nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from analysis.options import AnalysisOptions
from analysis.stats.baselines import choose_baselines
from analysis.stats.design import (
    Design,
    get_nonempty_columns,
    prepare_analysis_table,
    select_kept_rows,
    select_outcome,
    select_scored_rows,
)
from analysis.stats.join_integrity import ConflictingRows, detect_join_error
from analysis.stats.score_types import ScoreType, resolve_score_type
from annotation.questions import GROUP_KEYS
from faceaudit.exceptions import InputError
from scoring.backends.base import Outcome


class OutcomeTable(NamedTuple):
    """The fields are those of `AuditResults`."""

    table: pd.DataFrame
    design: Design
    scored: pd.DataFrame
    labelled: pd.DataFrame
    conflicts: ConflictingRows | None
    score_type: ScoreType
    factors: list[str]
    baselines: dict[str, str]


def prepare_outcome_table(
    table: pd.DataFrame, options: AnalysisOptions, outcome: Outcome, outcomes: Sequence[Outcome]
) -> OutcomeTable:
    table = select_outcome(table, outcome, outcomes)
    if options.outcomes:
        table = _drop_outcome_sources(table, options, outcomes)
    table, design = prepare_analysis_table(table, options)
    scored = select_scored_rows(table)
    if scored.empty:
        raise InputError("No image has a score.")
    conflicts = detect_join_error(scored, get_nonempty_columns(scored, dict.fromkeys([*GROUP_KEYS, *design.factors])))
    if conflicts and conflicts.is_isolated:
        scored = scored.drop(conflicts.paths)
    score_type = resolve_score_type(scored["score"], options.score_type)
    labelled = select_kept_rows(scored)
    factors = get_nonempty_columns(labelled, design.factors)
    baselines = choose_baselines(labelled, factors, options.baselines)
    return OutcomeTable(table, design, scored, labelled, conflicts, score_type, factors, baselines)


def _drop_outcome_sources(table: pd.DataFrame, options: AnalysisOptions, outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """Drop the columns that outcomes were read from, so that none is a default factor or predictor of itself."""
    keys = [outcome.name for outcome in outcomes if outcome.is_named and outcome.name in table]
    for key in keys:
        if key in (*options.groups, *options.predictors, options.against):
            raise InputError(f"{key} is an outcome, so it cannot also be a group or a predictor.")
    return table.drop(columns=keys)
