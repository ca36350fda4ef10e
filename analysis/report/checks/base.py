"""The input and result types of a report check."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from analysis.figures.style import FigureWithData
from analysis.report.inputs import ReportInputs
from analysis.report.text_table import ReportTable
from analysis.stats.comparisons import Contrast
from analysis.stats.pipeline import AuditResults


class CheckContext(NamedTuple):
    """The report's inputs, and the results for the outcome that is being checked."""

    inputs: ReportInputs
    results: AuditResults


class Plot(NamedTuple):
    # The file name stem under figures/.
    name: str
    draw: Callable[[], FigureWithData]
    alt: str
    caption: str
    # If set, the report's download without faces omits it.
    shows_faces: bool = False


# A paragraph, a table or a figure.
CheckPart = str | ReportTable | Plot


@dataclass(frozen=True)
class CheckResult:
    title: str
    # The conclusion, in a sentence or two.
    summary: str
    # If set, the check is expanded in the report, and `summary` is added to the findings.
    is_notable: bool = False
    parts: list[CheckPart] = field(default_factory=list)
    # {NAME: the content of NAME.csv}
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    # A sentence for the methods paragraph.
    method: str = ""
    # Extra keys for summary.json.
    summary_fields: dict[str, Any] = field(default_factory=dict)
    # {contrast: a sentence that its finding's headline must carry}
    qualifiers: dict[Contrast, str] = field(default_factory=dict)
    # If set, the check lacked its inputs, and the report only names it.
    is_skipped: bool = False

    @property
    def plots(self) -> list[Plot]:
        return [part for part in self.parts if isinstance(part, Plot)]


def skip_check(title: str, requirement: str) -> CheckResult:
    """Return the result of a check that could not run. `requirement` completes "This needs ..."."""
    return CheckResult(title, f"This needs {requirement}.", is_skipped=True)
