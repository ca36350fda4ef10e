"""Checking a report's options against its data before its job is queued."""

import numpy as np

from analysis.audit_table import build_audit_table
from analysis.options import AnalysisOptions
from analysis.stats.outcome_table import prepare_outcome_table
from analysis.stats.outcomes import derive_outcomes, replace_outcomes
from annotation.models import RatingSource
from annotation.selectors.labels import LabelSettings
from faceaudit.tables.models import ImageTable
from scoring.measures.colour import MEASURE_RANGES
from scoring.measures.skin import SKIN_KEYS
from scoring.models import Scoring


def validate_options_against_data(
    scoring: Scoring,
    table: ImageTable | None,
    source: RatingSource | None,
    options: AnalysisOptions,
    label_settings: LabelSettings,
) -> None:
    """Raise the InputError that the job would, if `options` name a column, level or score type that cannot work."""
    names_data = options.groups or options.baselines or options.predictors or options.against or options.compare
    if not (names_data or options.replaces_outcomes or options.score_type != "auto"):
        return
    rows = build_audit_table(scoring, table, source, label_settings, None, options.groups).rows
    if scoring.image_set.has_files:
        # The job measures these. Until then, placeholders let the options name them.
        pending_keys = [*MEASURE_RANGES, *(SKIN_KEYS if options.skin_images else ())]
        rows = rows.assign(**{key: np.linspace(0, 1, len(rows)) for key in pending_keys if key not in rows})
    outcomes = scoring.description.outcomes
    if derived := derive_outcomes(rows, outcomes, options):
        rows, outcomes = replace_outcomes(rows, derived), [source.outcome for source in derived]
    for outcome in outcomes:
        prepare_outcome_table(rows, options, outcome, outcomes)
