"""Reading stored scores and measurements as data frames, indexed by image path."""

from collections.abc import Collection
from itertools import batched

import numpy as np
import pandas as pd

from faceaudit.images.models import ImageSet
from faceaudit.images.processing.cropping import WHOLE_IMAGE, Crop, compute_padded_fraction
from faceaudit.images.selectors import get_crops_dataframe, get_face_detections
from faceaudit.lib.dataframes import query_dataframe
from faceaudit.tables.selectors import get_table_dataframe
from scoring.backends.base import Outcome
from scoring.measures.colour import CHANNELS, MEASURE_RANGES
from scoring.measures.skin import SKIN_KEYS
from scoring.models import ColourMeasurement, ProbeRun, Score, Scoring, SkinMeasurement
from scoring.score_columns import select_imported_scores

FRAMING_COLUMNS = ["faces", "upscale", "crop", "by_hand", "padded"]
MAX_QUERY_PARAMETERS = 500


def get_scores_dataframe(scoring: Scoring) -> pd.DataFrame:
    """Return a row for each scored image.

    The columns are `score`, which is the first outcome; each `Outcome.column` and `Reference.column`; the colour
    measures; and, for a model's scores, `FRAMING_COLUMNS`.
    """
    if scoring.table:
        return _get_imported_scores(scoring)
    description = scoring.description
    columns = [outcome.column for outcome in description.outcomes]
    columns += [reference.column for reference in description.references]
    fields = ["crop", "score", *MEASURE_RANGES]
    if len(columns) > 1:
        fields.append("other_scores")
    stored = query_dataframe(
        Score.objects.filter(scorer=scoring.scorer_id), sha256="image_sha256", **{field: field for field in fields}
    )
    images = get_crops_dataframe(scoring.image_set, scoring.framing).reset_index()
    rows = images.merge(stored, on=["sha256", "crop"]).set_index("image")
    scores = rows[["score"]].assign(**dict.fromkeys(columns[:1], rows["score"]))
    if len(columns) > 1:
        scores = scores.join(pd.DataFrame(rows["other_scores"].tolist(), rows.index, columns[1:], float))
    input_size = scoring.scorer.resolution if scoring.scorer else None
    rows = rows.join(_measure_crops(rows, input_size))
    return scores.join(rows[[*MEASURE_RANGES, *FRAMING_COLUMNS]])


def list_measured_colour_keys(scoring: Scoring) -> list[str]:
    """Return the colour measures that imported scores lack and that the image files can supply."""
    if scoring.table is None or not scoring.image_set.has_files or set(CHANNELS) <= set(scoring.table.columns):
        return []
    return [key for key in MEASURE_RANGES if key not in scoring.table.columns]


def find_comparable_outcome(scoring: Scoring, outcome: Outcome, other_scoring: Scoring) -> Outcome | None:
    """Return the outcome of `other_scoring` that measures the same as `outcome` of `scoring`, if it has one."""

    def get_definition(owner: Scoring, candidate: Outcome) -> tuple[str, ...]:
        # Imported scores and unnamed outcomes have no definition that could tell them apart.
        if owner.table or not candidate.is_named:
            return ()
        options = owner.get_options()
        return dict(options.prompts).get(candidate.name, candidate.name).casefold(), options.reference_prompt

    if other_scoring.table and not other_scoring.table.has_scores:
        return None
    definition = get_definition(scoring, outcome)
    candidates = other_scoring.description.outcomes
    return next((candidate for candidate in candidates if get_definition(other_scoring, candidate) == definition), None)


def get_skin_dataframe(image_set: ImageSet) -> pd.DataFrame:
    return _get_measurements(image_set, SkinMeasurement, SKIN_KEYS)


def get_landmarks(image_set: ImageSet, hashes: Collection[str]) -> dict[str, np.ndarray]:
    """Return {sha256: points of shape (68, 2)} for those of the images in which a face has been found."""
    faces = get_face_detections(image_set).filter(count__gt=0)
    return {
        sha256: np.array(points)
        for batch in batched(hashes, MAX_QUERY_PARAMETERS)
        for sha256, points in faces.filter(sha256__in=batch).values_list("sha256", "points")
    }


def get_probe_dataframes(probe_run: ProbeRun) -> list[pd.DataFrame]:
    """Return a data frame for each outcome, with a column of scores for each condition."""
    paths = {sha256: path for path, (sha256, _) in probe_run.images.items()}
    scores: dict[str, dict[str, list[float]]] = {}
    for sha256, stage_scores in probe_run.scores.values_list("image_sha256", "scores"):
        scores.setdefault(paths[sha256], {}).update(stage_scores)
    cells = pd.DataFrame.from_dict(scores, orient="index").sort_index().sort_index(axis="columns").rename_axis("image")
    return [
        cells.map(lambda values, index=index: values[index], na_action="ignore").astype(float)
        for index in range(len(probe_run.scoring.description.outcomes))
    ]


def _get_imported_scores(scoring: Scoring) -> pd.DataFrame:
    assert scoring.table is not None
    (outcome,) = scoring.description.outcomes
    scores = select_imported_scores(get_table_dataframe(scoring.table), outcome)
    if scoring.table.has_scores:
        scores = scores.dropna(subset="score")
    else:
        # The report's options derive its outcomes from other columns.
        scores = scores.reindex(pd.Index(sorted(scoring.image_set.images.values_list("path", flat=True)), name="image"))
    measured_keys = list_measured_colour_keys(scoring)
    if not measured_keys:
        return scores
    colours = _get_measurements(scoring.image_set, ColourMeasurement, measured_keys)
    return scores if colours.empty else scores.join(colours)


def _get_measurements(
    image_set: ImageSet, model: type[SkinMeasurement | ColourMeasurement], keys: list[str]
) -> pd.DataFrame:
    images = image_set.images.exclude(sha256="")
    measurements = model.objects.filter(project=image_set.project_id, sha256__in=images.values("sha256"))
    values = query_dataframe(measurements, sha256="sha256", **{key: key for key in keys})
    paths = query_dataframe(images.filter(sha256__in=measurements.values("sha256")), image="path", sha256="sha256")
    return paths.merge(values, on="sha256").set_index("image")[keys].astype(float).sort_index()


def _measure_crops(rows: pd.DataFrame, input_size: int | None) -> pd.DataFrame:
    """Return `upscale` and `padded` for rows that have `crop`, `width` and `height`."""
    sides, padded_shares = [], []
    for crop_text, width, height in zip(*(rows[key].tolist() for key in ("crop", "width", "height")), strict=True):
        crop = None if crop_text == WHOLE_IMAGE else Crop.parse(crop_text)
        sides.append(crop.side if crop else min(width, height))
        padded_shares.append(compute_padded_fraction(crop, width, height) if crop else 0.0)
    upscale = (input_size or np.nan) / np.array(sides, float)
    return pd.DataFrame({"upscale": upscale, "padded": padded_shares}, rows.index, dtype=float)
