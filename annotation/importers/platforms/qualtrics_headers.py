"""Reads the face and the question of each column from a Qualtrics export's header rows."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from annotation.aliases import QUESTION_SPELLINGS, get_question_key
from annotation.importers.base import SurveyColumn
from annotation.importers.names import (
    NON_NAME_PATTERN,
    build_spelling_regex,
    extract_image_name,
    extract_image_names,
    is_person_header,
    split_words,
)
from annotation.importers.platforms.json_cells import parse_json
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from annotation.recoding import ValueMap
from faceaudit.tables.headers import normalize_header

# The next patterns capture (face, question). An edited spreadsheet may have "1 Q7" for the Loop & Merge header
# "1_Q7". Any other number before a space may be a face name.
LOOP_HEADER_PATTERN = re.compile(r"(\d+)(?:_| (?=[Qq]\d))(.+)")
PAPER_QUESTION_REGEX = "|".join(map(build_spelling_regex, QUESTION_SPELLINGS.values()))
# With a block per face, the question is one of the paper's or else the last word. A slider or matrix row adds a number.
PAPER_BLOCK_PATTERN = re.compile(rf"(.+?)[\W_]+((?:{PAPER_QUESTION_REGEX})(?:_\d+)?)", re.IGNORECASE)
CUSTOM_BLOCK_PATTERN = re.compile(r"(.+)_([^\W\d_]\w*?(?:_\d+)?)")
ITEM_NUMBER_PATTERN = re.compile(r"[_ ]\d+$")
MAX_HEADER_LENGTH = 200


class HeaderParts(NamedTuple):
    face_name: str
    question_name: str


def describe_survey_columns(
    headers: Mapping[str, str], subheaders: pd.DataFrame, value_map: ValueMap
) -> dict[str, SurveyColumn]:
    """Describe each column of `headers` from its header and `subheaders`, the question-text and ImportId rows."""
    headers = {column: header for column, header in headers.items() if not is_person_header(header)}
    prompts, image_names, import_ids = _parse_subheaders(subheaders[list(headers)])
    loop_parts = _split_headers(headers, LOOP_HEADER_PATTERN)
    other_headers = {column: header for column, header in headers.items() if column not in loop_parts}
    block_patterns = [PAPER_BLOCK_PATTERN] if loop_parts else [PAPER_BLOCK_PATTERN, CUSTOM_BLOCK_PATTERN]
    parts = loop_parts | _split_block_headers(other_headers, *block_patterns)
    header_counts = Counter(headers.values())
    prompt_counts = Counter(prompts[column] for column in image_names)
    for column, header in other_headers.items():
        # A copied block repeats its headers, and only the question's text or the ImportId tells its faces apart.
        is_repeated = header_counts[header] > 1
        if is_repeated and (column in image_names or get_question_key(header) in PAPER_QUESTIONS_BY_KEY):
            parts[column] = HeaderParts("", header)
        elif column in image_names and column not in parts and prompt_counts[prompts[column]] > 1:
            parts[column] = HeaderParts("", prompts[column])
    item_counts = Counter(ITEM_NUMBER_PATTERN.sub("", name) for name in {part.question_name for part in parts.values()})
    id_counts = Counter(import_ids.values())
    occurrences = Counter[str]()
    survey_columns = {}
    for column, header in headers.items():
        face_name, name = parts.get(column, HeaderParts("", ""))
        # Qualtrics numbers a slider even if it is its question's only item.
        stem = ITEM_NUMBER_PATTERN.sub("", name)
        is_renamed = normalize_header(name) in value_map.get("question", {})
        name = stem if item_counts[stem] == 1 and not is_renamed else name
        is_known = get_question_key(name) in PAPER_QUESTIONS_BY_KEY or normalize_header(name) in value_map.get(
            "question", {}
        )
        if name and not is_known and get_question_key(prompts.get(column, "")) in PAPER_QUESTIONS_BY_KEY:
            name = prompts[column]
        occurrences[header] += 1
        has_id = id_counts[import_ids.get(column, "")] == 1
        column_id = import_ids[column] if has_id else f"{header}#{occurrences[header]}"
        survey_columns[column] = SurveyColumn(
            face_name, name, image_names.get(column, ""), column_id, column in loop_parts, prompts.get(column, "")
        )
    return survey_columns


def _parse_subheaders(subheaders: pd.DataFrame) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    """Return the prompts, image names and ImportIds by column. A text such as "a.jpg - Skin tone" has the first two."""
    prompts, image_links, import_ids = {}, {}, {}
    for row in subheaders.to_numpy():
        is_id_row = "importid" in "".join(row).casefold()
        for column, text in zip(subheaders.columns, row, strict=True):
            if is_id_row:
                match parse_json(text):
                    case {"ImportId": str(import_id)}:
                        import_ids[column] = import_id
                continue
            segments = [segment.strip() for segment in text.split(" - ")]
            if image_link := next(filter(extract_image_name, segments), ""):
                image_links[column] = image_link
            prompts[column] = next((segment for segment in reversed(segments) if not extract_image_name(segment)), "")
    names = extract_image_names(image_links.values())
    return prompts, {column: names[link] for column, link in image_links.items()}, import_ids


def _split_headers(headers: Mapping[str, str], *patterns: re.Pattern[str]) -> dict[str, HeaderParts]:
    """Split each column's header with the first of `patterns` that matches. Omit columns that match none."""
    header_parts = {}
    for column, header in headers.items():
        for pattern in patterns if len(header) <= MAX_HEADER_LENGTH else ():
            if match := pattern.fullmatch(header):
                header_parts[column] = HeaderParts(*match.groups())
                break
    return header_parts


def _split_block_headers(headers: Mapping[str, str], *patterns: re.Pattern[str]) -> dict[str, HeaderParts]:
    """Split FACE_QUESTION headers. A prefix is a face only if it shares a question with another prefix."""
    header_parts = {
        column: parts
        for column, parts in _split_headers(headers, *patterns).items()
        if not NON_NAME_PATTERN.fullmatch(split_words(parts.face_name))
    }
    pairs = {(parts.face_name, normalize_header(parts.question_name)) for parts in header_parts.values()}
    face_counts = Counter(question_name for _, question_name in pairs)
    face_names = {face_name for face_name, question_name in pairs if face_counts[question_name] > 1}
    return {column: parts for column, parts in header_parts.items() if parts.face_name in face_names}
