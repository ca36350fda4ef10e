"""Reading a report's provenance (its inputs and options) and its caveats from the database."""

from typing import Any

import pandas as pd
from django.db.models import Count

from analysis.models import Report, SetSources
from analysis.provenance_format import (
    assemble_provenance,
    describe_file,
    describe_images,
    describe_imported_scorer,
    select_caveats,
)
from analysis.report.inputs import AuditTable, ProbeInputs
from analysis.stats.design import select_scored_rows
from annotation.models import Participant, RatingSource
from annotation.selectors.demographics import count_demographics
from annotation.selectors.labels import LabelSettings, get_effective_value_map
from annotation.selectors.provenance import describe_collection
from annotation.selectors.rater_matching import get_distinct_participants
from faceaudit.images.processing.cropping import FACE_FRAMINGS, compute_centre_crop
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.tables.models import ImageTable
from faceaudit.tables.selectors import get_table_dataframe
from scoring.backends.base import Task
from scoring.models import Scoring
from scoring.selectors import list_measured_colour_keys


def get_caveats(report: Report, rows: pd.DataFrame) -> dict[str, str]:
    """Return the caveats of `report`, whose audit table has `rows`."""
    scoring = report.scoring
    sources = report.source, report.extremes_source, report.other_source
    return select_caveats(
        rows,
        has_imported_scores=scoring.table is not None,
        has_simulated_images=any(
            image_set and image_set.simulated for image_set in (scoring.image_set, report.other_set)
        ),
        has_simulated_table=_is_simulated(report.other_table),
        has_simulated_raters=any(source and source.simulated for source in sources),
        is_untrained=scoring.untrained,
    )


def build_provenance(report: Report, audit: AuditTable, probe_inputs: ProbeInputs | None) -> dict[str, Any]:
    """Return the `provenance` of summary.json, whose keys are public."""
    image_set = report.scoring.image_set
    ratings = extremes_ratings = probes = None
    if report.source:
        ratings = _describe_import(report.source) | _describe_raters(report.source)
        ratings |= describe_collection(report.source, LabelSettings(**report.label_settings))
    if report.extremes_source:
        extremes_ratings = _describe_import(report.extremes_source) | _describe_raters(report.extremes_source)
    if probe_inputs:
        probes = {"images": max(map(len, probe_inputs.scores.values())), "seed": probe_inputs.seed}
    return assemble_provenance(
        audit,
        project=image_set.project.slug,
        images=describe_images(
            image_set.name,
            image_set.images.values_list("path", "sha256"),
            image_set.has_files,
            image_set.skipped_files.count(),
        ),
        scorer=_describe_scorer(report.scoring, audit),
        table=_describe_import(report.table) if report.table else None,
        ratings=ratings,
        extremes_ratings=extremes_ratings,
        other_set=_describe_other_set(report.other_sources) if report.other_sources else None,
        merges=get_effective_value_map(report.table, report.label_settings["merges"]),
        probes=probes,
        options=report.options,
    )


def _is_simulated(table: ImageTable | None) -> bool:
    if table is None or "simulated" not in table.columns:
        return False
    return bool(get_table_dataframe(table)["simulated"].astype(str).str.lower().eq("true").any())


def _describe_other_set(other: SetSources) -> dict[str, Any]:
    image_set, table, source = other
    return {
        "name": image_set.name,
        "digest": compute_fingerprint(sorted(image_set.images.values_list("path", "sha256"))),
        "table": _describe_import(table) if table else None,
        "ratings": _describe_import(source) | _describe_raters(source) if source else None,
    }


def _describe_scorer(scoring: Scoring, audit: AuditTable) -> dict[str, Any]:
    checkpoint, scorer = scoring.checkpoint, scoring.scorer
    description = scoring.description
    if checkpoint is None or scorer is None:
        table = _describe_import(scoring.table) if scoring.table else None
        measured_colours = [key for key in list_measured_colour_keys(scoring) if key in audit.rows]
        return describe_imported_scorer(str(scoring), table, description.outcomes, measured_colours)
    return {
        "name": str(checkpoint),
        "task": checkpoint.task.value,
        "revision": checkpoint.details.get("revision"),
        "licence": checkpoint.details.get("licence"),
        "file_sha256": checkpoint.file_sha256 or None,
        "weights_sha256": scorer.weights_sha256,
        "input_range": scorer.input_range,
        "framing": scorer.framing,
        "padding": scorer.padding,
        "runtime": scorer.runtime,
        # A Python function chooses its own precision.
        "precision": None if checkpoint.task == Task.FUNCTION else scorer.precision,
        "outcomes": [outcome._asdict() for outcome in description.outcomes],
        "references": [reference._asdict() for reference in description.references],
        "output": description.output,
        "preprocessing": description.preprocessing,
        "crops": _count_crop_exceptions(select_scored_rows(audit.rows), scoring),
    }


def _count_crop_exceptions(scored: pd.DataFrame, scoring: Scoring) -> dict[str, int]:
    """Return {reason: the number of images whose crop did not follow the main rule of `scoring.framing`}."""
    counts = {"by_hand": scored["by_hand"].eq(True).sum()}
    automatic = scored[scored["by_hand"].eq(False)]
    if scoring.framing in FACE_FRAMINGS:
        counts["no_face"] = (automatic["faces"] == 0).sum()
        counts["several_faces"] = (automatic["faces"] > 1).sum()
    if scoring.framing == "ffhq":
        sizes = scoring.image_set.images.values_list("path", "width", "height")
        centre_crops = pd.Series({path: str(compute_centre_crop(width, height)) for path, width, height in sizes})
        counts["aligned"] = (automatic["crop"].eq(centre_crops[automatic.index]) & (automatic["faces"] > 0)).sum()
    return {reason: int(count) for reason, count in counts.items()}


def _describe_raters(source: RatingSource) -> dict[str, Any]:
    """Return counts only, so that no rater can be identified."""
    counts_by_inclusion = dict(get_distinct_participants(source).values_list("inclusion").annotate(Count("pk")))
    return {
        "asks_race": source.asks_race,
        "raters_included": counts_by_inclusion.get(Participant.Inclusion.INCLUDED, 0),
        "raters_excluded": counts_by_inclusion.get(Participant.Inclusion.EXCLUDED, 0),
        "make_up": count_demographics(source),
    }


def _describe_import(imported: ImageTable | RatingSource) -> dict[str, Any]:
    return describe_file(imported.name, imported.sha256, imported.unmatched)
