"""Which sections a report has, what it did not run, and how its figures map to those of Grissom et al. (2024)."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from analysis.formatting import capitalise_first, format_column_name
from analysis.report.checks.base import CheckResult
from analysis.report.result_text import describe_requirement
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.linear_fit import LinearFit
from analysis.stats.pipeline import AuditResults
from analysis.stats.trees import RegressionTrees
from annotation.questions import SCALE_KEYS
from scoring.backends.base import Task

# {figure name: the paper's figure}
PAPER_FIGURES = {
    "extreme_faces": "1a, 1b",
    "extreme_make_up": "1c",
    "line": "2",
    "distribution": "3",
    "colour_points": "4a",
    "colour_histogram": "4b",
    "densities": "5",
    "colour_model": "6",
    "ratings_model": "7",
    "tone_and_redness": "8",
}
# {section key: (title, the checks that it holds)}. The other checks are in the section "checks".
CHECK_SECTIONS = {
    "raters": ("Raters beside the model", ("raters",)),
    "probes": ("What changes the score", ("probes", "regions")),
    "planning": ("The next study", ("planning",)),
}


class Section(NamedTuple):
    # Also the name of its template in report/sections/, unless it has `check_names`.
    key: str
    title: str
    check_names: Sequence[str] = ()


def follows_paper(provenance: Mapping[str, Any], results: AuditResults) -> bool:
    """Return whether the audit has the paper's kind of model, its priors, or all of its rating scales."""
    return (
        provenance["scorer"].get("task") == Task.DISCRIMINATOR
        or provenance["options"]["priors"] == "paper"
        or set(SCALE_KEYS) <= set(results.table)
    )


def list_sections(
    results: AuditResults, checks: Mapping[str, CheckResult], figure_names: Collection[str]
) -> list[Section]:
    """Return the sections of one outcome that have content, in order."""
    completed = [name for name, check in checks.items() if not check.is_skipped]
    reserved = {name for _, names in CHECK_SECTIONS.values() for name in names}

    def list_check_section(key: str) -> list[Section]:
        title, names = CHECK_SECTIONS[key]
        names = tuple(name for name in names if name in completed)
        return [Section(key, title, names)] if names else []

    sections = []
    if not results.contrasts.empty:
        sections.append(Section("gaps", "Gaps between groups"))
    if results.factors:
        sections.append(Section("groups", "Scores by group"))
    sections += list_check_section("raters") + list_check_section("probes")
    if other_checks := [name for name in completed if name not in reserved]:
        sections.append(
            Section("checks", "Are the gaps real?", sorted(other_checks, key=lambda name: not checks[name].is_notable))
        )
    if {"extreme_faces", "extreme_make_up"} & set(figure_names):
        sections.append(Section("extremes", "The highest and lowest scores"))
    if isinstance(results.line, LinearFit):
        name = format_column_name(results.line.against)
        sections.append(
            Section("colour", capitalise_first(f"{name} and colour" if "colour_points" in figure_names else name))
        )
    if results.fits:
        sections.append(Section("regressions", "Regressions"))
    if isinstance(results.trees, RegressionTrees):
        sections.append(Section("trees", "Regression trees"))
    return sections + list_check_section("planning")


def list_skipped_analyses(results: AuditResults, checks: Mapping[str, CheckResult]) -> dict[str, str]:
    """Return {lower-case name: a sentence on what it lacked} for each analysis of one outcome that did not run."""
    analyses = {
        f"the line on {format_column_name(results.design.against)}": results.line,
        **{f"the {name} regression": fit for name, fit in results.models.items()},
        "regression trees": results.trees,
        "the extremes": results.extremes,
        "skin tone and redness": results.tone_and_redness,
    }
    requirements = {"gaps between groups": f"two groups of {MIN_GROUP_SIZE} people"} if results.contrasts.empty else {}
    requirements |= {name: describe_requirement(result) for name, result in analyses.items()}
    skipped = {name: f"This needs {text}." for name, text in requirements.items() if text}
    return skipped | {
        check.title[0].lower() + check.title[1:]: check.summary for check in checks.values() if check.is_skipped
    }
