"""The result of `faceaudit.run_audit`."""

import base64
import copy
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from analysis.figures.style import FigureSpec, ReportFigure, draw_figure
from analysis.report.files import build_files, build_result_tables, select_figures
from analysis.report.html import OVERVIEW_FIGURE
from analysis.report.inputs import ReportInputs
from analysis.report.summary import OutcomeAnalysis, build_summary
from analysis.report.template_engine import render_template
from faceaudit.tables.mapping import TableMapping
from workflow.python_api.arguments import PathArgument
from workflow.python_api.messages import translate_flags
from workflow.python_api.report_directory import write_report_directory


class LazyFigures(Mapping[str, Figure]):
    """Draws each figure when it is first requested."""

    def __init__(self, specs: dict[str, FigureSpec]) -> None:
        self._specs = specs
        self._figures: dict[str, ReportFigure] = {}

    def __getitem__(self, name: str) -> ReportFigure:
        if name not in self._specs:
            raise KeyError(f"This audit has no figure {name!r}. It has {list(self)}.")
        if name not in self._figures:
            with matplotlib.style.context("default"):
                self._figures[name] = draw_figure(self._specs[name])
        return self._figures[name]

    def __contains__(self, name: object) -> bool:
        return name in self._specs

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    def __repr__(self) -> str:
        return f"<figures: {', '.join(self)}>"


class AuditResult:
    """The findings, tables and figures of an audit. Changing an attribute does not change what `save` writes.

    Attributes:
        findings: The findings, as sentences.
        headlines: The few short sentences that open the report.
        caveats: By label, any warning that the data are simulated or that the model is untrained.
        methods: A paragraph that states what was computed.
        summary: The content of summary.json.
        mapping: How each column of the table was read.
    """

    def __init__(self, inputs: ReportInputs, analyses: list[OutcomeAnalysis], mapping: TableMapping) -> None:
        self._inputs, self._analyses = inputs, analyses
        self._summary = build_summary(inputs, analyses)
        self.summary: dict[str, Any] = copy.deepcopy(self._summary)
        self.findings: list[str] = list(map(translate_flags, self.summary["findings"]))
        self.headlines: list[str] = list(map(translate_flags, self.summary["headlines"]))
        self.caveats: dict[str, str] = self.summary["caveats"]
        self.methods: str = self.summary["methods"]
        self.mapping: str = translate_flags("\n".join(mapping.format_lines()))

    @property
    def gaps(self) -> pd.DataFrame:
        """The rows of gaps.csv: each comparison of two groups, for each outcome and adjustment."""
        return self.tables["gaps"]

    @property
    def posteriors(self) -> pd.DataFrame:
        """The rows of posteriors.csv: each parameter of each regression. It is empty if there are no predictors."""
        return self.tables["posteriors"]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables of results by the stem of their CSV file, such as "groups"."""
        tables = build_result_tables(self._inputs, self._analyses)
        return {name: table.reset_index(drop=True) for name, table in tables.items()}

    @cached_property
    def figures(self) -> LazyFigures:
        """The matplotlib figures by the stem of their files. They are not registered with pyplot."""
        return LazyFigures(select_figures(self._inputs, self._analyses))

    def save(self, directory: PathArgument, *, force: bool = False) -> Path:
        """Write the files of `faceaudit audit --out` to `directory`, and return the path of report.html.

        It replaces a report that `save` wrote there earlier.

        Raises:
            InputError: If a file would be replaced that `save` did not write, or that has changed since, unless
                `force` is true. Nothing is written then.
        """
        with matplotlib.style.context("default"):
            files = build_files(self._inputs, self._analyses, self._summary).published
        directory = Path(directory).expanduser()
        write_report_directory(directory, files, force=force)
        return directory / "report.html"

    def __repr__(self) -> str:
        caveats = [f"{label}. {text}" for label, text in self.caveats.items()]
        return "\n".join([*caveats, *(f"- {headline}" for headline in self.headlines)])

    def _repr_html_(self) -> str:
        png = self.figures[OVERVIEW_FIGURE]._repr_png_() if OVERVIEW_FIGURE in self.figures else b""
        return render_template("report/notebook.html", {"result": self, "png_base64": base64.b64encode(png).decode()})
