"""The `plan` command."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from analysis.report.text_table import ReportTable
from faceaudit.exceptions import InputError
from faceaudit.management.base import FaceauditCommand

MIN_COLUMN_WIDTH = 6


class Command(FaceauditCommand):
    help = "Run a power analysis on a pilot's report: the images, raters and pay that are needed to detect a gap."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("report", type=Path, metavar="REPORT", help="a report's directory, or its summary.json")
        parser.add_argument("--gap", type=float, metavar="SD", help="the gap to detect, in SDs (default: 0.5)")
        parser.add_argument("--power", type=float, help="the probability of detecting it (default: 0.8)")
        parser.add_argument("--hourly-pay", type=float, metavar="AMOUNT", help="in any currency (default: 12)")
        parser.add_argument(
            "--seconds-a-face", type=float, metavar="N", help="rating time per face (default: the pilot's, else 25)"
        )

    def run_command(self, options: Namespace) -> None:
        from analysis.report.power_analysis_text import build_study_plan
        from analysis.stats.power_analysis import PowerTarget

        arguments = {field.name: getattr(options, field.name) for field in fields(PowerTarget)}
        target = PowerTarget(**{name: value for name, value in arguments.items() if value is not None})
        path = options.report / "summary.json" if options.report.is_dir() else options.report
        try:
            summary = json.loads(path.read_bytes())
            caveats = summary["caveats"].items()
            plan = build_study_plan(summary, target)
        except ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError:
            raise InputError(f"{path} is not a report's summary.json, or is damaged.") from None
        for label, text in caveats:
            self.write_line(f"{label}. {text}")
        self.write_line(f"{plan.summary}\n\n")
        self._write_table(plan.table)
        self.write_line(f"\n{plan.assumptions}")

    def _write_table(self, table: ReportTable) -> None:
        widths = [max(MIN_COLUMN_WIDTH, len(header)) for header in table.headers]
        for cells in (table.headers, *(row.cells for row in table.rows)):
            self.write_line("  ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True)))
