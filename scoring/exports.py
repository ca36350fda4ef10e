"""Scores as a table for export."""

import pandas as pd

from faceaudit.exceptions import InputError
from faceaudit.lib.cache import get_or_compute
from faceaudit.tables.exports import Export
from scoring.models import ColourMeasurement, Scoring
from scoring.score_columns import create_scores_export, format_scores
from scoring.selectors import get_scores_dataframe


def get_exported_scores(scoring: Scoring) -> pd.DataFrame:
    """Return all of a set's scores. A part of them, which could be taken for all, is refused."""
    return _format_scores(scoring, _get_cached_scores(scoring))


def build_scores_export(scoring: Scoring, scores: pd.DataFrame | None = None) -> Export:
    """`scores` is the result of `get_scores_dataframe`, for a caller that must bypass the cache."""
    scores = _format_scores(scoring, _get_cached_scores(scoring) if scores is None else scores)
    return create_scores_export(scores, scoring.description)


def _get_cached_scores(scoring: Scoring) -> pd.DataFrame:
    if not scoring.complete:
        raise InputError("The images have not all been scored yet.")
    state = [scoring.created, scoring.image_set.changed, scoring.scorer_id]
    if scoring.table:
        state.append(ColourMeasurement.objects.filter(project=scoring.image_set.project_id).count())
    return get_or_compute(f"scores:{scoring.pk}", state, lambda: get_scores_dataframe(scoring))


def _format_scores(scoring: Scoring, scores: pd.DataFrame) -> pd.DataFrame:
    simulated = {"simulated": True} if scoring.image_set.simulated else {}
    return format_scores(scores, scoring.description, str(scoring)).assign(**simulated)
