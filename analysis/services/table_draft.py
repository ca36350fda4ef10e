"""An unsaved image table, built from a file or a stored table and extended with path fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from analysis.services.path_fields import TARGET_NOUNS, PathFields, add_path_fields
from analysis.services.stated_groups import describe_abbreviations
from analysis.services.table_join import match_rows
from analysis.services.table_parsing import TableFile, has_perceived_header
from analysis.table_description import validate_description
from annotation.aliases import get_question_key
from annotation.questions import GROUP_KEYS
from annotation.recoding import ValueMap, merge_value_maps
from faceaudit.images.models import ImageSet
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.tables.models import ImageTable, LabelSource
from faceaudit.tables.reader import Table
from faceaudit.tables.selectors import get_table_dataframe
from scoring.measures.colour import MEASURE_RANGES

# The `ImageTable` fields that a draft copies from the stored table that it extends.
COPIED_FIELDS = (
    *("name", "sha256", "unmatched", "path_columns", "pattern_targets"),
    *("label_source", "score_name", "higher_means", "mapping_choices"),
)


@dataclass(frozen=True)
class TableDescription:
    """The researcher's description of a table's groups and scores. An empty string means not given."""

    label_source: str = ""
    score_name: str = ""
    higher_means: str = ""


@dataclass
class TableDraft:
    # Unsaved. Its `columns` and `fingerprint` are set when it is stored.
    table: ImageTable
    # Indexed by image path.
    rows: pd.DataFrame
    # The inputs of the fingerprint, without the description.
    fingerprint_inputs: list[object] = field(default_factory=list)
    # The file's name for each image that has a row, indexed by image path. None if the draft is not from a file.
    row_names: pd.Series | None = None
    # What each header or field is read as.
    mapping: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # The stored table that the draft extends, if any.
    base_table: ImageTable | None = None

    @property
    def has_scores(self) -> bool:
        return "score" in self.rows and bool(self.rows["score"].notna().any())


def create_draft_from_file(
    image_set: ImageSet, paths: list[str], file: TableFile, path_fields: Sequence[PathFields]
) -> TableDraft:
    row_numbers, row_names, join_keys = match_rows(image_set, paths, file, path_fields)
    table = ImageTable(image_set=image_set, name=file.name, sha256=file.sha256, merges=file.value_map)
    table.unmatched = row_names[~row_names.index.isin(row_numbers)].tolist()
    rows = file.rows.loc[row_numbers].drop(columns="image").set_axis(row_numbers.index)
    if "score" in rows and rows["score"].isna().all():
        rows = rows.drop(columns="score")
    draft = TableDraft(table, rows, [*file.fingerprint_inputs, len(paths)], row_numbers.map(row_names))
    draft.mapping = {column.header: column.role for column in file.mapping.columns}
    draft.mapping |= {header: key for key, header in file.columns.items()}
    _inspect_groups(draft, file.raw_table)
    if join_keys != ["image"]:
        row_count = format_count(row_numbers.nunique(), "row")
        draft.notes.append(f"Joined {row_count} to {format_count(len(rows), 'image')} on {' and '.join(join_keys)}.")
    if draft.has_scores and not row_numbers.is_unique:
        draft.notes.append("Images that share a row also share its score, so those scores are not independent.")
    if missing_paths := sorted(set(paths).difference(rows.index.tolist())):
        image_count = format_count(len(missing_paths), "image")
        draft.notes.append(f"No row in {file.name} for {image_count}: {format_truncated_list(missing_paths)}.")
    return draft


def create_draft_from_table(image_set: ImageSet, stored_table: ImageTable | None, value_map: ValueMap) -> TableDraft:
    if stored_table is None:
        return TableDraft(ImageTable(image_set=image_set, merges=value_map), pd.DataFrame())
    table = ImageTable(image_set=image_set, merges=merge_value_maps(stored_table.merges, value_map))
    for name in COPIED_FIELDS:
        setattr(table, name, getattr(stored_table, name))
    draft = TableDraft(table, get_table_dataframe(stored_table), base_table=stored_table)
    if draft.has_scores:
        table.scores_from_id = stored_table.score_table_id
    return draft


def extend_draft(draft: TableDraft, path_fields: Sequence[PathFields], base_fingerprint: str | None) -> None:
    """Add the fields as columns. They replace those of an earlier pattern, and must agree with those of a file."""
    table = draft.table
    keys = list(dict.fromkeys(key for fields in path_fields for key in fields.raw_table.cells))
    if not {"score", *MEASURE_RANGES}.isdisjoint(keys):
        # A scoring reads these columns from its own table, so the base table's scoring cannot be shared.
        table.scores_from = None
    draft.rows = draft.rows.drop(columns=[key for key in keys if key in table.path_columns])
    file_columns = {get_question_key(column) for column in draft.rows}
    table.path_columns = sorted({*table.path_columns, *(set(keys) - file_columns)})
    for fields in path_fields:
        pattern = fields.pattern
        draft.rows = add_path_fields(draft.rows, table.name, fields, table.merges)
        if pattern.target not in table.pattern_targets:
            table.pattern_targets = [*table.pattern_targets, pattern.target]
            source_name = fields.raw_table.name
            table.name = f"{table.name} and {source_name.lower()}" if table.name else source_name
        for key, header in fields.raw_table.headers.items():
            draft.mapping[f"{header} in the {TARGET_NOUNS[pattern.target]}-name pattern {pattern.text}"] = key
        draft.notes += fields.notes
        _inspect_groups(draft, fields.raw_table)
    # Stored fingerprints of tables from directory names have this structure.
    pattern_texts = {fields.pattern.target: fields.pattern.text for fields in path_fields}
    pattern_inputs = [pattern_texts.get("folder"), base_fingerprint]
    if "file" in pattern_texts:
        pattern_inputs.append(pattern_texts["file"])
    table.sha256 = table.sha256 or compute_fingerprint(pattern_inputs)
    draft.fingerprint_inputs = [
        compute_fingerprint(pattern_inputs),
        {key: key for key in ("image", *keys)},
        table.merges,
        {},
        len(draft.rows),
    ]


def apply_description(draft: TableDraft, description: TableDescription) -> None:
    """Validate `description` and set its non-empty fields on the draft's table."""
    table = draft.table
    table.label_source = description.label_source or table.label_source
    table.score_name = description.score_name.strip() or table.score_name
    table.higher_means = description.higher_means.strip() or table.higher_means
    validate_description(table.name, table.label_source, table.score_name, table.higher_means, draft.has_scores)


def _inspect_groups(draft: TableDraft, raw_table: Table) -> None:
    """Infer the label source from the headers of `raw_table`, and add a note for each ambiguous abbreviation."""
    if draft.table.label_source == LabelSource.UNSPECIFIED and has_perceived_header(raw_table):
        draft.table.label_source = LabelSource.PERCEIVED.value
    for key in GROUP_KEYS:
        if key in raw_table.cells:
            draft.notes += describe_abbreviations(raw_table, key, draft.table.merges)
