"""The --faces table, which maps a survey's face names or loop numbers to image names."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO

from annotation.importers.base import AnswerColumn
from annotation.importers.names import map_distinct
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.parsing import parse_text_column, require_values
from faceaudit.tables.path_matching import normalize_path
from faceaudit.tables.reader import IMAGE_HEADER_ALIASES, read_table

HEADER_ALIASES = {"face": ("loop", "loop_number", "name", "block"), "image": IMAGE_HEADER_ALIASES}


def read_face_mapping(file: Path | IO[bytes]) -> dict[str, str]:
    """Return the image name for each case-folded face name, from a table with the columns face and image."""
    table = read_table(file, HEADER_ALIASES)
    if not {"face", "image"} <= set(table.cells):
        headers = format_truncated_list(table.headers.values())
        raise InputError(f"{table.name} needs the columns face and image. It has {headers}.")
    faces = require_values(table, "face", parse_text_column(table, "face")).map(normalize_path).str.casefold()
    images = require_values(table, "image", parse_text_column(table, "image")).map(normalize_path)
    is_duplicate = faces.duplicated()
    if is_duplicate.any():
        raise table.build_cell_error(is_duplicate.idxmax(), "face", "this face has a row already.")
    return dict(zip(faces, images, strict=True))


def apply_face_mapping(answer_columns: list[AnswerColumn], face_mapping: Mapping[str, str]) -> list[AnswerColumn]:
    """Replace face names with image names. An entry whose face and image both end in * replaces a prefix."""
    if not face_mapping:
        return answer_columns
    prefix_mapping = {
        face.removesuffix("*"): image.removesuffix("*")
        for face, image in face_mapping.items()
        if face.endswith("*") and image.endswith("*")
    }

    def get_image_name(face_name: str) -> str:
        if not face_name:
            return ""
        folded_name = face_name.casefold()
        if image_name := face_mapping.get(folded_name):
            return image_name
        for face_prefix, image_prefix in prefix_mapping.items():
            if folded_name.startswith(face_prefix):
                return image_prefix + face_name[len(face_prefix) :]
        return face_name

    return [
        column._replace(images=map_distinct(column.images, get_image_name), face_name=get_image_name(column.face_name))
        for column in answer_columns
    ]
