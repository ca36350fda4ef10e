"""The `provenance` and `caveats` of summary.json, built from plain values. Their keys are public."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pandas as pd

from analysis.report.inputs import AuditTable
from faceaudit import __version__
from faceaudit.lib.hashing import compute_fingerprint
from scoring.backends.base import Outcome
from scoring.backends.stylegan.catalogue import CONTROLS

LIBRARIES = [
    "numpy",
    "scipy",
    "pandas",
    "pillow",
    "torch",
    "transformers",
    "numba",
    "pymc",
    "nutpie",
    "arviz",
    "scikit-learn",
]
CAVEATS = {
    "Simulated images": "The portraits were drawn by a program and show no real person.",
    "Simulated data": "The table marks its rows as simulated.",
    "Simulated raters": "The ratings were made up by a program.",
    "Untrained model": "Its weights are random, so its scores say nothing about any trained model.",
}

type Entry = Mapping[str, Any]


def select_caveats(
    rows: pd.DataFrame,
    *,
    has_imported_scores: bool,
    has_simulated_images: bool = False,
    has_simulated_table: bool = False,
    has_simulated_raters: bool = False,
    is_untrained: bool = False,
) -> dict[str, str]:
    """Return the entries of `CAVEATS` that apply to a report whose audit table has `rows`."""
    # Exports of faceaudit have these two columns, so a caveat survives when one is imported as a table.
    markers = rows.reindex(columns=["scorer", "simulated"]).astype(str)
    has_control_scores = has_imported_scores and markers["scorer"].str.startswith(tuple(CONTROLS)).any()
    applies = {
        "Simulated images": has_simulated_images,
        "Simulated data": has_simulated_table or markers["simulated"].str.lower().eq("true").any(),
        "Simulated raters": has_simulated_raters,
        "Untrained model": is_untrained or has_control_scores,
    }
    return {label: text for label, text in CAVEATS.items() if applies[label]}


def assemble_provenance(
    audit: AuditTable,
    *,
    images: Entry,
    scorer: Entry,
    table: Entry | None,
    merges: Entry,
    options: Entry,
    project: str | None = None,
    ratings: Entry | None = None,
    extremes_ratings: Entry | None = None,
    other_set: Entry | None = None,
    probes: Entry | None = None,
) -> dict[str, Any]:
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "project": project,
        "images": images,
        "scorer": scorer,
        "outcome_definitions": {},
        "table": table,
        "ratings": ratings,
        "extremes_ratings": extremes_ratings,
        "other_set": other_set,
        "merges": merges,
        "labels_from": audit.origins,
        "label_sources": audit.label_sources,
        "probes": probes,
        "options": options,
        "versions": get_library_versions(),
    }


def describe_images(
    name: str, path_hashes: Iterable[tuple[str, str]], has_files: bool, skipped_count: int = 0
) -> dict[str, Any]:
    """`path_hashes` has each image's path and SHA-256, which is empty without files."""
    digest = compute_fingerprint(sorted(path_hashes))
    return {"digest": digest, "name": name, "has_files": has_files, "skipped_files": skipped_count}


def describe_file(name: str, sha256: str, unmatched_names: Sequence[str] = ()) -> dict[str, Any]:
    return {"name": name, "sha256": sha256 or None, "unmatched": list(unmatched_names)}


def describe_imported_scorer(
    name: str, table: Entry | None, outcomes: Sequence[Outcome], measured_colours: Sequence[str] = ()
) -> dict[str, Any]:
    return {
        "name": name,
        "table": table,
        "outcomes": [outcome._asdict() for outcome in outcomes],
        "measured_colours": list(measured_colours),
    }


def get_library_versions() -> dict[str, str]:
    return {"faceaudit": __version__, "python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
