"""The findings and headline numbers of a report, as stored in summary.json."""

from collections.abc import Collection
from typing import Any, NamedTuple

from analysis.formatting import prefix_outcome_name
from analysis.report.checks.base import CheckResult
from analysis.report.checks.registry import OUTCOME_INDEPENDENT_CHECKS
from analysis.report.findings.data_quality import describe_blocking_fault, list_data_notes, list_data_warnings
from analysis.report.findings.gaps import list_gap_findings, list_gap_notes, list_label_notes
from analysis.report.findings.headlines import list_headlines
from analysis.report.findings.slopes import list_slope_findings
from analysis.report.inputs import ReportInputs
from analysis.report.methods_text import build_methods_text
from analysis.report.outline import list_skipped_analyses
from analysis.stats.comparisons import Contrast
from analysis.stats.linear_fit import LinearFit
from analysis.stats.pipeline import AuditResults
from analysis.stats.trees import RegressionTrees


class OutcomeAnalysis(NamedTuple):
    results: AuditResults
    # By the check's key in summary.json.
    checks: dict[str, CheckResult]

    def list_main_findings(self) -> list[str]:
        """Return the sentences about gaps, and about how those depend on the reference prompt."""
        if fault := describe_blocking_fault(self.results):
            return [fault]
        sentences = list_data_warnings(self.results) + list_gap_findings(self.results)
        if not self.results.contrasts.empty:
            sentences += list_gap_notes(self.results)
        return sentences + self._list_notable_summaries(["reference_prompt"])

    def list_further_findings(self) -> list[str]:
        """Return the sentences about slopes, and the other notable checks of this outcome."""
        if describe_blocking_fault(self.results):
            return []
        sentences = list_slope_findings(self.results)
        if self.results.contrasts.empty:
            sentences += list_gap_notes(self.results)
        names = [name for name in self.checks if name not in ("reference_prompt", *OUTCOME_INDEPENDENT_CHECKS)]
        return sentences + list_data_notes(self.results) + self._list_notable_summaries(names)

    @property
    def qualifiers(self) -> dict[Contrast, str]:
        return {contrast: text for check in self.checks.values() for contrast, text in check.qualifiers.items()}

    def list_common_checks(self) -> list[str]:
        """Return the sentences of the notable checks that do not depend on the outcome."""
        return self._list_notable_summaries(OUTCOME_INDEPENDENT_CHECKS)

    def _list_notable_summaries(self, check_names: Collection[str]) -> list[str]:
        # Nothing is concluded from scores that may be joined to the wrong images.
        if self.results.join_error:
            return []
        return [check.summary for name, check in self.checks.items() if name in check_names and check.is_notable]


class ArrangedFindings(NamedTuple):
    # By outcome.
    main: list[list[str]]
    further: list[list[str]]
    # The sentences that hold for every outcome.
    common: list[str]


def arrange_findings(analyses: list[OutcomeAnalysis]) -> ArrangedFindings:
    """A note on the labels is stated once if it holds for every outcome."""
    notes = [[] if describe_blocking_fault(results) else list_label_notes(results) for results, _ in analyses]
    common_notes = [note for note in notes[0] if all(note in other_notes for other_notes in notes)]
    main = [
        analysis.list_main_findings() + [note for note in own_notes if note not in common_notes]
        for analysis, own_notes in zip(analyses, notes, strict=True)
    ]
    further = [analysis.list_further_findings() for analysis in analyses]
    return ArrangedFindings(main, further, common_notes + analyses[0].list_common_checks())


def build_summary(inputs: ReportInputs, analyses: list[OutcomeAnalysis]) -> dict[str, Any]:
    """Return the content of summary.json. The keys of the first entry of `outcomes` are repeated at the top level."""
    outcome_summaries = [_summarise_outcome(analysis) for analysis in analyses]
    all_results = [analysis.results for analysis in analyses]
    check_methods = [[check.method for check in analysis.checks.values()] for analysis in analyses]
    return {
        "headlines": list_headlines(all_results, [analysis.qualifiers for analysis in analyses]),
        "findings": list_findings_in_order(analyses),
        "caveats": inputs.caveats,
        "baselines": all_results[0].baselines,
        **outcome_summaries[0],
        **_select_pilot(analyses),
        "outcomes": [
            results.outcome._asdict() | outcome_summary
            for results, outcome_summary in zip(all_results, outcome_summaries, strict=True)
        ],
        "methods": build_methods_text(all_results, inputs.provenance, inputs.caveats, check_methods),
        "provenance": inputs.provenance,
    }


def list_findings_in_order(analyses: list[OutcomeAnalysis]) -> list[str]:
    """Return the main findings of every outcome, then their further findings, then those common to all outcomes."""
    findings = arrange_findings(analyses)
    return [
        prefix_outcome_name(sentence, analysis.results.outcome)
        for sentences_by_outcome in (findings.main, findings.further)
        for analysis, sentences in zip(analyses, sentences_by_outcome, strict=True)
        for sentence in sentences
    ] + findings.common


def _select_pilot(analyses: list[OutcomeAnalysis]) -> dict[str, Any]:
    """Return what `plan` reads: the pilot of the first outcome that compares two groups, and that outcome's name."""
    for analysis in analyses:
        pilot_fields = analysis.checks["planning"].summary_fields
        if pilot_fields:
            return pilot_fields | {"pilot_outcome": analysis.results.outcome.name}
    return {}


def _summarise_outcome(analysis: OutcomeAnalysis) -> dict[str, Any]:
    results = analysis.results
    scores = results.scored["score"]
    return {
        "checks": {name: check.summary for name, check in analysis.checks.items()},
        "not_run": list_skipped_analyses(results, analysis.checks),
        "divergences": sum(fit.divergence_count for fit in results.fits),
        "converged": {fit.model: fit.converged for fit in results.fits},
        "counts": results.counts,
        "score_type": results.score_type.value,
        "score": {"mean": scores.mean(), "sd": scores.std() if len(scores) > 1 else None},
        "line": results.line._asdict() if isinstance(results.line, LinearFit) else None,
        "tree_roots": results.trees.root_counts.to_dict() if isinstance(results.trees, RegressionTrees) else None,
        **{key: value for check in analysis.checks.values() for key, value in check.summary_fields.items()},
    }
