"""Joining scores, the researcher's table and the raters' labels into one row per image."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from analysis.report.inputs import AuditTable
from analysis.stats.people import DUPLICATE_GROUP
from analysis.table_joining import (
    LABEL_COLUMNS,
    JoinedTable,
    apply_stated_statuses,
    get_label_sources,
    has_outcome,
    join_table,
    join_with_prefix,
    mark_stated_duplicates,
)
from annotation.agreement.consensus import mark_removed_images
from annotation.aliases import get_question_key
from annotation.models import RatingSource
from annotation.questions import GROUP_KEYS
from annotation.selectors.labels import (
    LabelSettings,
    compute_source_labels,
    get_effective_value_map,
    select_audit_labels,
)
from faceaudit.exceptions import InputError
from faceaudit.lib.dataframes import query_dataframe
from faceaudit.tables.label_sources import UNSPECIFIED
from faceaudit.tables.models import ImageTable
from faceaudit.tables.selectors import get_table_dataframe
from scoring.measures.colour import CHANNELS
from scoring.models import Scoring
from scoring.selectors import get_scores_dataframe, get_skin_dataframe

# The `Image` fields that are equal for two encodings of the same pixels.
PIXEL_FIELDS = ["signature", "width", "height"]


def build_audit_table(
    scoring: Scoring,
    table: ImageTable | None,
    source: RatingSource | None,
    label_settings: LabelSettings,
    extremes_source: RatingSource | None,
    group_names: Collection[str] = (),
) -> AuditTable:
    """Join the inputs of a report by image path.

    If `table` and `source` both have a group or a scale, the table's is analysed and the raters' gets the prefix
    "raters_". `extremes_source` adds the columns `extremes_plurality` and `extremes_answers`. `group_names` is
    `AnalysisOptions.groups`. The `status` and `duplicate_of` of faceaudit's own exports keep their meaning.
    """
    fields = {name: name for name in ("sha256", DUPLICATE_GROUP, *PIXEL_FIELDS)}
    images = query_dataframe(scoring.image_set.images.all(), image="path", **fields).set_index("image").sort_index()
    rows = images[["sha256"]].join(get_scores_dataframe(scoring))
    skin = get_skin_dataframe(scoring.image_set)
    if not skin.empty:
        rows = rows.join(skin)
    measured_columns = rows.columns
    value_map = get_effective_value_map(table, label_settings.merges)
    joined = JoinedTable(rows, {})
    if table:
        # The scores and colours of this scoring's own table are in `rows` already. Another's are kept as metadata.
        is_own_table = scoring.table_id == (table.score_table_id or table.pk)
        imported_columns = rows.columns.difference(skin.columns) if is_own_table else None
        joined = join_table(rows, get_table_dataframe(table), value_map, imported_columns)
    rows, origins, stated_statuses, stated_originals = joined
    labels = None
    if source:
        labels = compute_source_labels(source, table, label_settings)
        if stated_statuses is not None:
            # The filter is applied again, but a researcher's removal stands.
            labels = mark_removed_images(labels, stated_statuses.index[stated_statuses == "removed"])
        rated_values = select_audit_labels(labels, source, label_settings).dropna(axis=1, how="all")
        rows = join_with_prefix(rows, rated_values, "raters_")
        if not group_names:
            _reject_sparse_stated_groups(rows, [key for key in GROUP_KEYS if key in origins], table)
        origins = {column: "raters" for column in LABEL_COLUMNS if column in rated_values} | origins
    elif stated_statuses is not None:
        rows = apply_stated_statuses(rows, stated_statuses)
    if extremes_source and extremes_source.asks_race:
        extremes_settings = replace(LabelSettings.from_source(extremes_source), merges=value_map)
        extremes_labels = compute_source_labels(extremes_source, None, extremes_settings)
        extremes_labels = select_audit_labels(extremes_labels, extremes_source, extremes_settings)
        rows = rows.assign(extremes_plurality=extremes_labels["plurality"], extremes_answers=extremes_labels["answers"])
    if scoring.image_set.has_files:
        label_columns = [column for column in rows if column not in measured_columns]
        rows = _merge_duplicates(rows, _get_copy_keys(images, rows), label_columns, group_names)
        if images[DUPLICATE_GROUP].notna().any():
            rows[DUPLICATE_GROUP] = images[DUPLICATE_GROUP].astype(float)
    if stated_originals is not None:
        rows = mark_stated_duplicates(rows, stated_originals)
    if not scoring.image_set.has_files:
        rows = rows.drop(columns="sha256")
    label_sources = get_label_sources(origins, str(table.label_source) if table else UNSPECIFIED)
    return AuditTable(rows, labels, origins, skin, label_sources)


def _reject_sparse_stated_groups(rows: pd.DataFrame, stated_keys: list[str], table: ImageTable | None) -> None:
    """Raise `InputError` if analysing the table's group would drop most of the images that the raters labelled."""
    kept_rows = rows[rows["status"] == "kept"]
    for key in stated_keys:
        if f"raters_{key}" not in kept_rows:
            continue
        stated_count, rated_count = kept_rows[key].count(), kept_rows[f"raters_{key}"].count()
        if 2 * stated_count < rated_count:
            raise InputError(
                f"{table} states {key} for {stated_count:,} of the {len(kept_rows):,} kept images, and the raters "
                f"for {rated_count:,}. To analyse the raters', ignore that column of the table (--ignore-column). "
                f"To analyse the table's, choose it under “Compare groups by” (--group {key})."
            )


def _get_copy_keys(images: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Return a key per image that is equal for copies: the same bytes, or the same hash, size and mean colour."""
    pixel_keys = images[PIXEL_FIELDS].join(rows.reindex(columns=CHANNELS))
    keys = images["sha256"].copy()
    candidates = pixel_keys[pixel_keys.duplicated(keep=False) & (images["signature"] != "")].dropna()
    if candidates.empty:
        return keys
    hashes = keys[candidates.index]
    first_hashes = hashes.groupby([candidates[column] for column in candidates]).transform("min")
    return keys.map(first_hashes.groupby(hashes).min()).fillna(keys)


def _merge_duplicates(
    rows: pd.DataFrame, copy_keys: pd.Series, label_columns: list[str], group_names: Collection[str]
) -> pd.DataFrame:
    """Set `duplicate_of` on all but one of the scored images that share a key, so that each is analysed once.

    A copy that the agreement filter kept is preferred, then the one with the most values in `label_columns`. It takes
    each value that it lacks from the other copies, if they agree. If copies are in different groups of `GROUP_KEYS` or
    `group_names`, the file is in none.
    """
    copies = rows[copy_keys.duplicated(keep=False)]
    is_kept = copies["status"] == "kept" if "status" in copies else True
    priorities = pd.DataFrame({"is_kept": is_kept, "label_count": copies[label_columns].count(axis="columns")})
    copies = copies.loc[priorities.sort_values(["is_kept", "label_count"], ascending=False, kind="stable").index]
    scored_hashes = copy_keys[copies.index[has_outcome(rows)[copies.index]]]
    first_paths = scored_hashes.index.to_series().groupby(scored_hashes).transform("first")
    is_analysed = first_paths == first_paths.index
    rows = rows.assign(duplicate_of=first_paths[~is_analysed])
    if copies.empty:
        return rows
    group_keys = set(map(get_question_key, group_names))
    for column in label_columns:
        values = copies[column].groupby(copy_keys)
        agreed_values = values.transform("first").where(values.transform("nunique") == 1)
        if column in GROUP_KEYS or get_question_key(column) in group_keys:
            rows.loc[copies.index, column] = agreed_values
        else:
            rows[column] = rows[column].fillna(agreed_values[first_paths.index[is_analysed]])
    return rows
