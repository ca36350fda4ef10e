"""Recognises faceaudit's own output among the files of an image import, which must not read it."""

import re
from collections.abc import Iterable
from pathlib import Path

from faceaudit.outputs.records import is_unchanged_output

EXPORT_SUFFIXES = {".csv", ".xlsx", ".parquet", ".zip"}
# Those of every output except a report's PNG figures.
NON_IMAGE_SUFFIXES = {*EXPORT_SUFFIXES, ".html", ".json", ".txt", ".pdf"}
REPORT_MARKER_NAMES = "files.txt", "report.html", "summary.json"
# Every figure has a PDF. A PNG without one is the user's.
FIGURE_PDF_PATTERN = re.compile(r"(?P<stem>(?P<directory>(.*/)?)figures/\w+)\.pdf")


def is_generated_export(path: Path) -> bool:
    """Return whether `path` is a table or an archive that a command wrote. It would change the set's fingerprint."""
    return path.suffix.lower() in EXPORT_SUFFIXES and is_unchanged_output(path)


def find_report_files(paths: Iterable[str]) -> set[str]:
    """Return the figures and the marker files of each report among the relative POSIX `paths`.

    A report is recognised by file names alone, so also after it is moved, archived or copied from another host.
    """
    all_paths = set(paths)
    candidates = {path.removesuffix("files.txt") for path in all_paths if path.endswith("files.txt")}
    directories = {prefix for prefix in candidates if all(prefix + name in all_paths for name in REPORT_MARKER_NAMES)}
    report_paths = {directory + name for directory in directories for name in REPORT_MARKER_NAMES}
    for path in all_paths if directories else ():
        match = FIGURE_PDF_PATTERN.fullmatch(path)
        if match and match["directory"] in directories:
            report_paths.update(match["stem"] + suffix for suffix in (".pdf", ".png", ".csv"))
    return report_paths & all_paths
