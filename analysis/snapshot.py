"""Reading everything that a report is computed from out of the database and the file storage."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from django.db.models import Exists, OuterRef, Q
from PIL import Image

from analysis.audit_table import build_audit_table
from analysis.models import Report
from analysis.options import MAX_COMPARISON_SCORERS, MIN_PROBE_IMAGES, AnalysisOptions
from analysis.provenance import build_provenance, get_caveats
from analysis.report.derived_outcomes import apply_outcome_options
from analysis.report.inputs import AuditTable, ComparisonScores, ProbeInputs, RatingInputs, ReportInputs
from analysis.services.reports import SCORING_INCOMPLETE_MESSAGE
from analysis.set_snapshot import load_compared_sets
from analysis.stats.design import get_nonempty_columns
from annotation.agreement.rule import resolve_filter_key
from annotation.agreement.summary import compute_agreement_statistics
from annotation.exports import build_labels_export
from annotation.models import RatingSource
from annotation.questions import GROUP_KEYS
from annotation.recoding import recode_values
from annotation.selectors.labels import LabelSettings, get_effective_value_map, list_recoded_options
from annotation.selectors.progress import get_rater_summary
from annotation.selectors.provenance import get_early_stopping
from annotation.selectors.ratings import get_included_ratings
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.images.originals import read_original
from faceaudit.images.processing.cropping import WHOLE_IMAGE, compute_centre_crop
from faceaudit.images.processing.decoding import decode_image
from faceaudit.images.renditions import RENDITION_SIZES, get_or_create_rendition
from faceaudit.images.selectors import get_crops_dataframe, get_face_detections
from faceaudit.images.services.landmark_model import get_landmark_model_path
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.db import open_read_snapshot
from faceaudit.tables.models import ImageTable
from scoring.exports import build_scores_export
from scoring.models import ProbeRun, Scoring
from scoring.probes.services import generate_probe_images
from scoring.selectors import find_comparable_outcome, get_landmarks, get_probe_dataframes, get_scores_dataframe


@contextmanager
def open_report_snapshot(report: Report) -> Iterator[None]:
    """Reload `report` and its relations in one database snapshot, and set its `set_changed` without saving it.

    The block must use no cached selector. Raises InputError if the scoring is incomplete in the snapshot.
    """
    with open_read_snapshot():
        report.refresh_from_db()
        if not report.scoring.complete:
            raise InputError(SCORING_INCOMPLETE_MESSAGE)
        report.set_changed = report.scoring.image_set.changed
        yield


def load_audit_table(report: Report) -> AuditTable:
    label_settings = LabelSettings(**report.label_settings)
    group_names = AnalysisOptions(**report.options).groups
    return build_audit_table(
        report.scoring, report.table, report.source, label_settings, report.extremes_source, group_names
    )


def load_report_inputs(report: Report) -> ReportInputs:
    """Read the current inputs of `report` from one snapshot.

    Only image files are read later, by content hash and with no query, since the results select which to show.
    """
    with open_report_snapshot(report):
        return _read_inputs(report)


def _read_inputs(report: Report) -> ReportInputs:
    scoring = report.scoring
    audit = load_audit_table(report)
    probes = _load_probes(report.probe_run, scoring, audit.rows) if report.probe_run else None
    exports = {}
    if scoring.table is None or scoring.table.has_scores:
        exports["scores.csv"] = build_scores_export(scoring, get_scores_dataframe(scoring)).to_bytes()
    if report.source and audit.labels is not None:
        exports["labels.csv"] = build_labels_export(report.source, audit.labels).to_bytes()
    inputs = ReportInputs(
        options=AnalysisOptions(**report.options),
        audit=audit,
        description=scoring.description,
        framing=scoring.framing if scoring.checkpoint else None,
        has_files=scoring.image_set.has_files,
        has_landmark_model=get_landmark_model_path().is_file(),
        face_counts=_load_face_counts(scoring.image_set, audit.rows),
        is_face_cut=_find_cut_faces(scoring),
        ratings=_load_ratings(report, report.source) if report.source else None,
        probes=probes,
        comparison_scores=_load_comparison_scores(scoring, AnalysisOptions(**report.options).scorings),
        caveats=get_caveats(report, audit.rows),
        provenance=build_provenance(report, audit, probes),
        exports=exports,
        load_thumbnails=partial(_load_thumbnails, scoring.image_set.project_id, audit.rows),
        compared_sets=load_compared_sets(report),
    )
    return apply_outcome_options(_add_filter_question_to_groups(inputs))


def _add_filter_question_to_groups(inputs: ReportInputs) -> ReportInputs:
    """Compare groups by a study's filter question, if the options name none and there is no race, gender or hair."""
    options = inputs.options
    filter_key = (inputs.provenance["ratings"] or {}).get("filter_question")
    groups = get_nonempty_columns(inputs.audit.rows, [*GROUP_KEYS, filter_key or ""])
    if options.groups or options.replaces_outcomes or groups != [filter_key] or filter_key in GROUP_KEYS:
        return inputs
    # `reproduce` reads the options from the provenance.
    provenance = inputs.provenance | {"options": inputs.provenance["options"] | {"groups": groups}}
    return replace(inputs, options=replace(options, groups=groups), provenance=provenance)


def _load_face_counts(image_set: ImageSet, rows: pd.DataFrame) -> pd.Series:
    if not image_set.has_files:
        return pd.Series(dtype=float)
    counts_by_hash = dict(get_face_detections(image_set).values_list("sha256", "count"))
    return rows["sha256"].map(counts_by_hash).dropna()


def _find_cut_faces(scoring: Scoring) -> pd.Series:
    """Return `ReportInputs.is_face_cut`."""
    central_crop = scoring.description.central_crop
    if scoring.framing != WHOLE_IMAGE or central_crop is None:
        return pd.Series(dtype=bool)
    images = get_crops_dataframe(scoring.image_set, WHOLE_IMAGE)
    images = images[images["faces"] > 0]
    landmarks = get_landmarks(scoring.image_set, images["sha256"].tolist())
    is_cut = {}
    for image in images.itertuples():
        offsets = landmarks[image.sha256] - [image.width / 2, image.height / 2]
        is_cut[image.Index] = abs(offsets).max() > central_crop * min(image.width, image.height) / 2
    return pd.Series(is_cut, dtype=bool)


def _load_ratings(report: Report, source: RatingSource) -> RatingInputs:
    value_map = get_effective_value_map(report.table, report.label_settings["merges"])
    trials = recode_values(get_included_ratings(source), value_map)
    filter_key = resolve_filter_key(LabelSettings(**report.label_settings).filter_question, source.question_list)
    early_stopping = get_early_stopping(source, filter_key)
    initial_trials = trials
    if early_stopping:
        initial_trials = recode_values(get_included_ratings(source, initial_only=True), value_map)
    seconds_per_image = None
    if hasattr(source, "study") and not source.simulated:
        seconds_per_image = get_rater_summary(source.study).seconds_a_face
    return RatingInputs(
        trials=trials,
        agreement=compute_agreement_statistics(initial_trials, source.question_list),
        threshold=report.label_settings["threshold"],
        min_answers=report.label_settings["min_answers"],
        filter_key=filter_key,
        filter_options=list_recoded_options(source, filter_key, value_map),
        early_stopping=early_stopping,
        seconds_per_image=seconds_per_image,
    )


def _load_probes(probe_run: ProbeRun, scoring: Scoring, rows: pd.DataFrame) -> ProbeInputs | None:
    """Return the probes of the images whose file, crop and scorer are still those in the audit table's `rows`."""
    current_keys = rows.reindex(list(probe_run.images))[["sha256", "crop"]].to_numpy().tolist()
    paths = [
        path for (path, key), current in zip(probe_run.images.items(), current_keys, strict=True) if key == current
    ]
    if probe_run.scorer_id != scoring.scorer_id or len(paths) < min(MIN_PROBE_IMAGES, len(probe_run.images)):
        return None
    outcome_names = [outcome.name for outcome in scoring.description.outcomes]
    frames = [frame[frame.index.isin(paths)] for frame in get_probe_dataframes(probe_run)]
    landmarks = get_landmarks(scoring.image_set, [probe_run.images[path][0] for path in paths])
    return ProbeInputs(
        seed=probe_run.seed,
        strata=probe_run.strata,
        scores=dict(zip(outcome_names, frames, strict=True)),
        control_labels=probe_run.get_variant_labels(controls=True),
        variant_labels=probe_run.get_variant_labels(controls=False),
        variant_notes=list(probe_run.notes.values()),
        load_images=partial(_load_probe_images, scoring.image_set.project_id, probe_run, landmarks),
    )


def _load_probe_images(
    project_id: int,
    probe_run: ProbeRun,
    landmarks: dict[str, np.ndarray],
    paths: list[str],
    conditions: Collection[str],
    side_length: int,
) -> dict[str, dict[str, np.ndarray]]:
    pixels_by_path = {}
    for path in paths:
        sha256, crop_text = probe_run.images[path]
        try:
            image = decode_image(read_original(project_id, sha256))
        except InputError:
            # A file that was imported in place may have moved since.
            continue
        if crop_text == WHOLE_IMAGE:
            crop_text = str(compute_centre_crop(*image.size))
        perturbed = generate_probe_images(probe_run, image, crop_text, landmarks.get(sha256), side_length)
        pixels_by_path[path] = {condition: pixels for condition, pixels in perturbed if condition in conditions}
    return pixels_by_path


def _load_comparison_scores(scoring: Scoring, requested_ids: list[str]) -> dict[str, list[ComparisonScores]]:
    outcomes = scoring.description.outcomes
    comparison_scores: dict[str, list[ComparisonScores]] = {outcome.name: [] for outcome in outcomes}
    # A set without files is identified only by names such as "row 1", so its other tables may describe other images.
    if not scoring.image_set.has_files:
        return comparison_scores
    # An earlier table may hold another model's scores, unless a later table is a new version of the same file.
    later_versions = ImageTable.objects.filter(
        Q(name=OuterRef("table__name")) | Q(sha256=OuterRef("table__sha256")),
        image_set=scoring.image_set,
        pk__gt=OuterRef("table"),
        scoring__isnull=False,
    )
    candidates = scoring.image_set.scorings.filter(~Exists(later_versions)).exclude(pk=scoring.pk).order_by("-pk")
    complete_scorings = [candidate for candidate in candidates if candidate.complete]
    complete_scorings.sort(key=lambda candidate: str(candidate.pk) not in requested_ids)
    for other_scoring in complete_scorings[:MAX_COMPARISON_SCORERS]:
        other_scores = get_scores_dataframe(other_scoring)
        for outcome in outcomes:
            other_outcome = find_comparable_outcome(scoring, outcome, other_scoring)
            if other_outcome is not None:
                comparison_scores[outcome.name].append(
                    ComparisonScores(
                        str(other_scoring), other_scores[other_outcome.column], str(other_scoring.pk) in requested_ids
                    )
                )
    return comparison_scores


def _load_thumbnails(project_id: int, rows: pd.DataFrame, paths: list[str]) -> dict[str, Image.Image]:
    def load_thumbnail(sha256: str) -> Image.Image:
        return Image.open(io.BytesIO(get_or_create_rendition(project_id, sha256, RENDITION_SIZES[0])))

    return dict(zip(paths, map_concurrently(load_thumbnail, rows.loc[paths, "sha256"].tolist()), strict=True))
