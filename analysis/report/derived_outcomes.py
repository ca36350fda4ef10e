"""Replacing the scorer's outcomes in a report's inputs with those that its options derive."""

from dataclasses import replace

from analysis.report.inputs import ReportInputs
from analysis.stats.outcomes import derive_outcomes, replace_outcomes
from faceaudit.tables.writers.csv import serialize_csv


def apply_outcome_options(inputs: ReportInputs) -> ReportInputs:
    """Probes, reference prompts and other scorings describe the scorer's own outcomes, so they are dropped."""
    scored_outcomes = inputs.description.outcomes
    derived = derive_outcomes(inputs.audit.rows, scored_outcomes, inputs.options)
    if not derived:
        return inputs
    outcomes = [source.outcome for source in derived]
    rows = replace_outcomes(inputs.audit.rows, derived)
    exports = inputs.exports
    if "scores.csv" not in exports:
        scores = rows[["score"]].assign(**{source.outcome.name: source.values for source in derived})
        exports = exports | {"scores.csv": serialize_csv(scores.reset_index())}
    provenance = inputs.provenance | {
        "scorer": inputs.provenance["scorer"] | {"outcomes": [outcome._asdict() for outcome in outcomes]},
        "outcome_definitions": {source.outcome.name: source.definition for source in derived},
        "probes": None,
    }
    return replace(
        inputs,
        audit=inputs.audit._replace(rows=rows),
        description=replace(inputs.description, outcomes=outcomes, references=[]),
        probes=None,
        comparison_scores={outcome.name: [] for outcome in outcomes},
        provenance=provenance,
        exports=exports,
    )
