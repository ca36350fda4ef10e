"""The names of the files that a report may have, so that `audit` can check its output directory before it starts."""

import re
from pathlib import Path

TABLE_NAMES = (
    "agreement audit_table detection extremes filter gaps groups labels plan posteriors probe_scores probes "
    "rater_noise reference_prompts scores skin "
    "probe_groups rater_correlations rater_gaps rater_means regions set_comparison set_images"
)
FILE_NAMES = [
    "report.html",
    "summary.json",
    "bundle.zip",
    "files.txt",
    "references.bib",
    "tables.html",
    "tables.tex",
    *(f"{name}.csv" for name in TABLE_NAMES.split()),
]
FIGURE_NAMES = (
    "colour_histogram|colour_model|colour_points|densities|distribution|extreme_faces|extreme_make_up|"
    "filter_thresholds|gaps|line|overview|rates|tree|predictive_check|probe_curves|probe_faces|probe_gaps|ratings_model|"
    "raters|region_gaps|region_probe_faces|regions|set_make_up|"
    "scorers|sensitivity|skin|tone_and_redness|trees"
)
# With several outcomes, a figure's name has a prefix such as "1_doctor_".
FIGURE_FILE_PATTERN = re.compile(rf"(\d+_\w*_)?({FIGURE_NAMES})(_one_column)?\.(png|pdf|csv)")


def list_possible_report_paths(directory: Path) -> list[Path]:
    """Return the paths that a report in `directory` may write: those with fixed names, and the existing figures."""
    figure_directory = directory / "figures"
    figure_paths = {path for path in figure_directory.glob("*") if FIGURE_FILE_PATTERN.fullmatch(path.name)}
    return [*(directory / name for name in FILE_NAMES), *sorted({figure_directory / "line.png", *figure_paths})]


def sort_for_writing(names: list[str]) -> list[str]:
    """Return `names` with the PNG files last, so that an image import also recognises a partly written report."""
    return sorted(names, key=lambda name: name.endswith(".png"))
