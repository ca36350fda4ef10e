"""Everything that a report is computed from, read once from the database and held as plain values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from analysis.options import AnalysisOptions
from analysis.stats.composition_samples import LabelledSet
from annotation.agreement.stopping import EarlyStopping
from scoring.backends.base import ScorerDescription


class AuditTable(NamedTuple):
    """Scores joined with labels and metadata. Every data frame is indexed by image path."""

    rows: pd.DataFrame
    # The raters' aggregated labels, or None without ratings.
    labels: pd.DataFrame | None
    # {group or scale column: "table" or "raters"}
    origins: dict[str, str]
    # Only the images whose skin has been measured.
    skin: pd.DataFrame
    # {group column: "perceived" or "self-reported"}. A column of unspecified source has no entry.
    label_sources: dict[str, str]


class ComparisonScores(NamedTuple):
    scoring_name: str
    # By image path.
    scores: pd.Series
    # Whether the report's options name the scoring.
    is_requested: bool


@dataclass(frozen=True)
class RatingInputs:
    # One row per counted trial, with the value map applied.
    trials: pd.DataFrame
    # The inter-rater reliability statistics of each question.
    agreement: pd.DataFrame
    # The agreement filter's settings. `threshold` is a fraction as text, such as "2/3".
    threshold: str
    min_answers: int
    # The question on which raters must agree, or None if the filter only counts answers.
    filter_key: str | None
    # Its options with the value map applied, so merged options repeat.
    filter_options: list[str]
    early_stopping: EarlyStopping | None
    # Measured only in a study with real raters.
    seconds_per_image: float | None


@dataclass(frozen=True)
class ProbeInputs:
    seed: int
    # The factors over which the sample was drawn evenly, or None if they were not recorded.
    strata: list[str] | None
    # {outcome name: scores with a row per probed image and a column per condition}
    scores: dict[str, pd.DataFrame]
    # {condition: label} of the untrained controls, and of the scorer's other variants.
    control_labels: dict[str, str]
    variant_labels: dict[str, str]
    variant_notes: list[str]
    # (paths, conditions, side length in pixels) -> {path: {condition: pixels}}, without the images whose file is gone.
    load_images: Callable[[list[str], Collection[str], int], dict[str, dict[str, np.ndarray]]]


@dataclass(frozen=True)
class ReportInputs:
    options: AnalysisOptions
    audit: AuditTable
    description: ScorerDescription
    # None for imported scores.
    framing: str | None
    has_files: bool
    has_landmark_model: bool
    # The number of faces detected, by image path, for the images that the detector has run on.
    face_counts: pd.Series
    # By image path, for the images with landmarks: whether any lies outside the crop of the model's own processor.
    # Empty unless the framing is "whole" and the processor takes a central crop.
    is_face_cut: pd.Series
    ratings: RatingInputs | None
    probes: ProbeInputs | None
    # By outcome name, from the image set's other complete scorings.
    comparison_scores: dict[str, list[ComparisonScores]]
    # {label: explanation} and the `provenance` of summary.json.
    caveats: dict[str, str]
    provenance: dict[str, Any]
    # {file name: content} of the exports that the report includes unchanged.
    exports: dict[str, bytes]
    # paths -> {path: thumbnail}
    load_thumbnails: Callable[[list[str]], dict[str, Image.Image]]
    # The audited set and the other set, if the report compares their make-up.
    compared_sets: tuple[LabelledSet, LabelledSet] | None = None
