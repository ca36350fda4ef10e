"""Running the statistics and the checks on each outcome of a report."""

from collections.abc import Iterator

from analysis.report.checks.base import CheckContext, CheckResult
from analysis.report.checks.registry import run_checks
from analysis.report.inputs import ReportInputs
from analysis.report.summary import OutcomeAnalysis
from analysis.stats.pipeline import analyse_outcome


def analyse_outcomes(inputs: ReportInputs) -> Iterator[OutcomeAnalysis]:
    """Yield the analysis of each of `inputs.description.outcomes`, in that order."""
    outcomes = inputs.description.outcomes
    checks: dict[str, CheckResult] = {}
    for outcome in outcomes:
        results = analyse_outcome(inputs.audit.rows, inputs.options, outcome, outcomes, inputs.audit.label_sources)
        checks = run_checks(CheckContext(inputs=inputs, results=results), checks)
        yield OutcomeAnalysis(results, checks)
