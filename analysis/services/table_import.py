"""Previewing and storing an image table (groups, measures, scores) from a file or from the images' paths."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
from django.db import transaction
from django.db.models import Max

from analysis.services.path_fields import PathFields, parse_patterns, read_path_fields
from analysis.services.stated_groups import describe_similar_groups, list_stated_values
from analysis.services.table_draft import (
    TableDescription,
    TableDraft,
    apply_description,
    create_draft_from_file,
    create_draft_from_table,
    extend_draft,
)
from analysis.services.table_parsing import NUMERIC_KEYS, TableFile
from analysis.services.table_reading import read_image_table
from analysis.stats.design import MAX_FACTOR_LEVELS
from annotation.aliases import format_group_name
from annotation.questions import GROUP_KEYS
from annotation.recoding import ScaleRanges, ValueMap, merge_value_maps, recode_values
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.images.services.imports import import_image_names
from faceaudit.lib.db import insert_rows, lock_row
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.projects.models import Project
from faceaudit.projects.signals import send_project_changed
from faceaudit.tables.cell_filters import select_missing_rules
from faceaudit.tables.import_preview import GroupCount, ImportPreview, PreparedImport
from faceaudit.tables.input_files import TableSource
from faceaudit.tables.mapping import TableMapping, UnknownValue, locate_value
from faceaudit.tables.models import ImageTable, LabelSource, TableRow
from faceaudit.tables.parsing import is_missing
from faceaudit.tables.path_patterns import PathPattern
from faceaudit.tables.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from faceaudit.tables.selectors import get_table_dataframe
from scoring.models import Scoring


def import_table_image_names(project: Project, file: TableFile) -> ImageSet:
    """Return the set without files that has the images of `file`. One with no image column gets a set of its own."""
    content_digest = "" if "image" in file.columns else file.sha256
    return import_image_names(project, file.name, file.rows["image"], content_digest)


def prepare_table_import(
    image_set: ImageSet,
    base: TableFile | ImageTable | None,
    patterns: Sequence[PathPattern],
    value_map: ValueMap,
    description: TableDescription,
    *,
    missing_values: Sequence[str] = (),
    inline: bool = False,
) -> PreparedImport:
    """Join `base` and the fields of `patterns` to the images. Nothing is stored until `store` is called.

    `missing_values` applies to the fields, as `ReadOptions.missing_values` does to a file.
    `inline` is for a command that requests its own report: it suppresses `project_changed` on storing.
    """
    paths = sorted(image_set.images.values_list("path", flat=True))
    if isinstance(base, TableFile):
        base_value_map, scale_ranges = base.value_map, base.scale_ranges
    else:
        base_value_map = base.merges if base else {}
        scale_ranges = {}
    path_value_map = merge_value_maps(base_value_map, value_map)
    persons = _get_persons(base)
    path_fields = [
        read_path_fields(pattern, paths, path_value_map, scale_ranges, persons, missing_values) for pattern in patterns
    ]
    base_fingerprint: str | None
    if isinstance(base, TableFile):
        draft = create_draft_from_file(image_set, paths, base, path_fields)
        base_fingerprint = compute_fingerprint(draft.fingerprint_inputs)
        summary = f"{format_count(len(base.rows), 'row')}."
    else:
        draft = create_draft_from_table(image_set, base, value_map)
        base_fingerprint = base.fingerprint if base else None
        summary = f"Read from the paths of {format_count(len(paths), 'image')}."
    if path_fields:
        extend_draft(draft, path_fields, base_fingerprint)
    apply_description(draft, description)

    def store_table() -> ImageTable:
        table = _store_draft(draft)
        if not inline:
            send_project_changed(image_set.project)
        return table

    file = base if isinstance(base, TableFile) else None
    return PreparedImport(
        partial(_build_preview, draft, summary, len(paths), file.mapping if file else None),
        store_table,
        partial(_list_recodable_values, file, path_fields),
    )


def prepare_table_upload(
    image_set: ImageSet,
    file: TableSource,
    columns: Mapping[str, str],
    values: ValueMap,
    scales: ScaleRanges,
    file_pattern: str = "",
    folder_pattern: str = "",
    label_source: str = "",
    score_name: str = "",
    higher_means: str = "",
    read_options: ReadOptions = DEFAULT_READ_OPTIONS,
) -> PreparedImport:
    """Prepare a table that replaces the set's newest. The parameters are named after the form's and API's fields."""
    patterns = parse_patterns(folder_pattern, file_pattern)
    field_rules = select_missing_rules(read_options.missing_values, [name for p in patterns for name in p.fields])
    read_options = replace(read_options, optional_missing_values=(*read_options.optional_missing_values, *field_rules))
    table_file = read_image_table(file, columns, values, scales, read_options)
    description = TableDescription(label_source, score_name, higher_means)
    prepared = prepare_table_import(
        image_set, table_file, patterns, values, description, missing_values=read_options.missing_values
    )

    def build_preview() -> ImportPreview:
        preview = prepared.build_preview()
        if newest_table := image_set.newest_table:
            preview.notes.append(f"It replaces {newest_table}.")
        return preview

    return prepared._replace(build_preview=build_preview)


def prepare_path_fields_import(
    image_set: ImageSet,
    values: ValueMap,
    file_pattern: str = "",
    folder_pattern: str = "",
    label_source: str = "",
    missing: Sequence[str] = (),
) -> PreparedImport:
    """Prepare a copy of the set's newest table, if any, with more columns from directory or file names."""
    patterns = parse_patterns(folder_pattern, file_pattern)
    if not patterns:
        raise InputError("Give file_pattern or folder_pattern.")
    return prepare_table_import(
        image_set, image_set.newest_table, patterns, values, TableDescription(label_source), missing_values=missing
    )


def get_or_create_table_scoring(image_set: ImageSet, table: ImageTable | None, source_name: str = "") -> Scoring:
    """Return the scoring of a report that uses no model: that of the table's scores, if it has any.

    Any other has no scores, so the report's options must derive its outcomes. With no `table`, they come from the
    ratings called `source_name`.
    """
    with transaction.atomic():
        lock_row(image_set)
        if table is None:
            table, _ = image_set.tables.get_or_create(is_placeholder=True, name=source_name, defaults={"columns": []})
        return Scoring.objects.get_or_create(image_set=image_set, table_id=table.score_table_id or table.pk)[0]


def _get_persons(base: TableFile | ImageTable | None) -> list[str]:
    """Return the person names that a file stated, as opposed to those that an earlier pattern read."""
    if isinstance(base, TableFile) and "person" in base.columns:
        return base.raw_table.cells["person"].tolist()
    if isinstance(base, ImageTable) and "person" in base.columns and "person" not in base.path_columns:
        return get_table_dataframe(base)["person"].dropna().tolist()
    return []


def _list_recodable_values(file: TableFile | None, path_fields: Sequence[PathFields]) -> list[UnknownValue]:
    """Return the values of the group columns, and the metadata values such as "None" that may mean no value."""
    sources = [(file.raw_table, file.rows)] if file else []
    sources += [(fields.raw_table, fields.rows) for fields in path_fields]
    values = []
    for table, rows in sources:
        for key in table.cells:
            if key in GROUP_KEYS:
                values += list_stated_values(table, key, rows[key])
            elif key != "image":
                texts = table.cells[key][rows[key].notna()].unique()
                values += [locate_value(table, key, text, "") for text in filter(is_missing, texts)]
    return values


def _build_preview(draft: TableDraft, summary: str, image_count: int, mapping: TableMapping | None) -> ImportPreview:
    group_counts, group_notes = _summarize_groups(draft)
    matched_count, unmatched_names = image_count, []
    if draft.row_names is not None:
        matched_count, unmatched_names = len(draft.row_names), draft.table.unmatched
    return ImportPreview(
        summary=summary,
        notes=draft.notes + group_notes,
        mapping=draft.mapping,
        matched_images=matched_count,
        images_without_rows=image_count - matched_count,
        unmatched=unmatched_names,
        examples=_select_examples(draft),
        groups=group_counts,
        table_mapping=mapping,
        warnings=[] if group_counts else _describe_missing_groups(draft),
    )


def _describe_missing_groups(draft: TableDraft) -> list[str]:
    """Return a warning that a report has no groups to compare by default, unless the set has ratings."""
    if draft.table.image_set.rating_sources.filter(importing=False).exists():
        return []
    warning = (
        f"{draft.table.name} has no group column (race, gender or hair category), so by default a report compares "
        "no groups."
    )
    level_counts = draft.rows.drop(columns=[*NUMERIC_KEYS, "person", "status"], errors="ignore").nunique()
    candidates = level_counts.index[level_counts.between(2, min(MAX_FACTOR_LEVELS, len(draft.rows) // 2))]
    if len(candidates):
        warning += (
            f" It could compare {format_truncated_list(candidates)}: choose one under “Compare groups by” "
            f"(--group {shlex.quote(candidates[0])})."
        )
    return [warning]


def _summarize_groups(draft: TableDraft) -> tuple[list[GroupCount], list[str]]:
    """Return the image count of each group after recoding, and notes on similar names and missing values."""
    group_counts: list[GroupCount] = []
    notes = []
    group_keys = [key for key in GROUP_KEYS if key in draft.rows]
    for key, codes in recode_values(draft.rows[group_keys], draft.table.merges).items():
        counts = codes.value_counts()
        group_counts += [GroupCount(key, code, format_group_name(code), count) for code, count in counts.items()]
        notes += describe_similar_groups(key, counts.index.tolist())
        if missing_count := int(codes.isna().sum()):
            notes.append(f"No {key} for {format_count(missing_count, 'image')}.")
    if group_counts:
        notes.append(f"Label source: {draft.table.label_source}.")
    return group_counts, notes


def _select_examples(draft: TableDraft) -> dict[str, str]:
    """Return a few image paths, keyed by the file's name for them (inexact matches first) or by their fields."""
    if draft.row_names is None:
        first_rows = draft.rows.head().reindex(columns=list(draft.mapping.values())).astype(object).fillna("")
        return {", ".join(map(str, values)): path for path, values in first_rows.iterrows()}
    names = draft.row_names.drop_duplicates()
    is_exact_match = pd.Series(names.index == names, names.index)
    return {names[path]: path for path in is_exact_match.sort_values(kind="stable").head().index}


def _store_draft(draft: TableDraft) -> ImageTable:
    """Store the table atomically as the set's newest. If the newest is equivalent, return that instead."""
    table = draft.table
    image_set = table.image_set
    fingerprint_inputs = list(draft.fingerprint_inputs)
    # The default description is omitted, so that fingerprints stored without one still match.
    if table.label_source != LabelSource.UNSPECIFIED or table.score_name or table.higher_means:
        fingerprint_inputs.append([table.label_source, table.score_name, table.higher_means])
    table.fingerprint = compute_fingerprint(fingerprint_inputs)
    table.columns = list(draft.rows)
    if draft.base_table and _is_unchanged_copy(draft, draft.base_table):
        return draft.base_table
    row_cells = _convert_to_cells(draft.rows).to_numpy().tolist()
    with transaction.atomic():
        lock_row(image_set)
        newest_table = image_set.newest_table
        if newest_table and _is_repeated_import(draft, newest_table):
            table = newest_table
        elif draft.base_table and draft.base_table != newest_table:
            raise InputError(f"The table {draft.base_table} was replaced or deleted during this import. Try again.")
        else:
            _insert_table(table, draft.rows.index.tolist(), row_cells)
        if draft.has_scores and table.scores_from_id is None:
            Scoring.objects.get_or_create(image_set=image_set, table=table)
    return table


def _insert_table(table: ImageTable, paths: list[str], row_cells: list[list[object]]) -> None:
    ids_by_path = dict(table.image_set.images.values_list("path", "pk"))
    if removed_paths := [path for path in paths if path not in ids_by_path]:
        raise InputError(f"Images were removed during this import: {format_truncated_list(removed_paths)}. Try again.")
    earlier_versions = table.image_set.tables.filter(name=table.name, is_placeholder=False)
    table.version = earlier_versions.aggregate(last=Max("version", default=0))["last"] + 1
    table.save()
    insert_rows(TableRow, ["image", "cells"], zip(map(ids_by_path.get, paths), row_cells, strict=True), table=table)


def _is_repeated_import(draft: TableDraft, stored_table: ImageTable) -> bool:
    table = draft.table
    # The fingerprint has only the image count, which is unchanged after one image is removed and another is added.
    added_images = table.image_set.images.filter(created__gt=stored_table.created)
    if table.fingerprint != stored_table.fingerprint or added_images.exists():
        return False
    # An earlier release may have read the same file differently.
    return _has_same_cells(draft, stored_table)


def _is_unchanged_copy(draft: TableDraft, base_table: ImageTable) -> bool:
    """Return whether the patterns added nothing to `base_table`, as when one is applied a second time."""
    if (draft.table.merges, draft.table.label_source) != (base_table.merges, base_table.label_source):
        return False
    return _has_same_cells(draft, base_table)


def _has_same_cells(draft: TableDraft, stored_table: ImageTable) -> bool:
    return _convert_to_cells(draft.rows).to_dict() == _convert_to_cells(get_table_dataframe(stored_table)).to_dict()


def _convert_to_cells(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.astype(object).where(rows.notna(), None)
