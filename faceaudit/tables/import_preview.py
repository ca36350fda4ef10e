"""Describes the effect of importing a table or ratings, before anything is stored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import pandas as pd

from faceaudit.images.models import ImageSet
from faceaudit.tables.mapping import TableMapping, UnknownValue

MAX_EXAMPLES = 5


@dataclass(frozen=True)
class GroupCount:
    column: str
    code: str
    name: str
    image_count: int


@dataclass(frozen=True)
class ImportPreview:
    """The field names are public: the REST API returns them for a dry run."""

    summary: str
    notes: list[str]
    # Maps each header in the file to its interpretation, which is empty for an ignored column.
    mapping: dict[str, str]
    matched_images: int
    images_without_rows: int
    # The names in the file that match no image.
    unmatched: list[str]
    # Maps a few names in the file to their image paths. Inexact matches come first.
    examples: dict[str, str]
    # The groups that a table states, after recoding.
    groups: list[GroupCount] = field(default_factory=list)
    # None if no file is read.
    table_mapping: TableMapping | None = None
    # What the import will not give the report, such as groups.
    warnings: list[str] = field(default_factory=list)

    @property
    def all_notes(self) -> list[str]:
        return list(dict.fromkeys([*(self.table_mapping.notes if self.table_mapping else ()), *self.notes]))

    @classmethod
    def from_matches(cls, image_set: ImageSet, names: pd.Series, image_ids: pd.Series, **fields: Any) -> Self:
        """Compute the counts and examples from the result of `match_image_ids`. `fields` supplies the other fields."""
        paths_by_id = dict(image_set.images.values_list("pk", "path"))
        matches = [(names[row], paths_by_id[image_id]) for row, image_id in image_ids.drop_duplicates().items()]
        inexact_matches = [(name, path) for name, path in matches if name != path]
        exact_matches = [(name, path) for name, path in matches if name == path]
        return cls(
            matched_images=len(matches),
            images_without_rows=len(paths_by_id) - len(matches),
            examples=dict((inexact_matches + exact_matches)[:MAX_EXAMPLES]),
            **fields,
        )


class PreparedImport(NamedTuple):
    """A parsed and validated file, which can be previewed or stored."""

    build_preview: Callable[[], ImportPreview]
    store: Callable[[], Any]
    # The values that were read, and that the mapping editor offers to rename or merge. Their `problem` is empty.
    list_values: Callable[[], list[UnknownValue]] = list
