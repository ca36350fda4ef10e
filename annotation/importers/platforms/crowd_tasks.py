"""What the exports of Mechanical Turk and Toloka share: a row per task, with input and answer columns."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from annotation.importers.base import PreparedTable, format_headers, format_option
from annotation.importers.names import extract_image_name, extract_image_names, map_distinct
from annotation.importers.options import ImportOptions
from faceaudit.exceptions import InputError
from faceaudit.tables.headers import normalize_header

# Captures the texts around the last number of a normalized name, as in image_2_url.
NUMBERED_NAME_PATTERN = re.compile(r"(.*?)_?(?<!\d)(\d{1,9})(\D*)")
SAMPLED_ROW_COUNT = 20


def describe_task_columns(
    prepared: PreparedTable,
    input_columns: Sequence[str],
    question_names: Mapping[str, str],
    rater_column: str,
    options: ImportOptions,
) -> PreparedTable:
    """Find the image among `input_columns`, or pair numbered images with the numbered `question_names`."""
    table = prepared.table
    sample = table.cells.head(SAMPLED_ROW_COUNT)
    image_columns = [column for column in input_columns if any(map(extract_image_name, sample[column]))]
    candidates = image_columns or list(input_columns)
    numbered_images = _index_by_number(prepared, candidates)
    if "image" in table.cells and "image" not in numbered_images.values():
        candidates, numbered_images = ["image"], {}
    paired_names = _pair_answers(question_names, numbered_images)
    if not paired_names and "image" not in table.cells and len(candidates) != 1 and len(table.cells):
        example = table.headers[candidates[0]] if candidates else "HEADER"
        raise InputError(
            f"The image column of {table.name} is ambiguous: {format_headers(table, candidates) or 'it has no input'}. "
            "Several images are read only if the answers have the same numbers, as in image1, race1, image2, race2. "
            f"Name the rated image, as in {format_option(options.column_flag, f'image={example}')}."
        )
    roles = {"image": "image" if "image" in table.cells else next(iter(candidates), "")}
    if "rater" not in table.cells and rater_column:
        roles["rater"] = rater_column
    unread_reasons = dict.fromkeys(table.headers, f"{prepared.platform}'s own column")
    unread_reasons |= dict.fromkeys(input_columns, "an input of the task")
    if paired_names:
        unread_reasons |= dict.fromkeys(question_names, "not about one of the task's images")
        renames = options.value_map.get("question", {})
        question_names = {
            column: question_names[column] if normalize_header(question_names[column]) in renames else stem
            for column, (stem, _) in paired_names.items()
        }
        links = {column: table.cells[column] for column in numbered_images.values()}
        names = extract_image_names(text for texts in links.values() for text in texts.unique())
        prepared = prepared.assign_columns(
            {column: map_distinct(texts, lambda text: names[text] or text) for column, texts in links.items()}
        )
    return replace(
        prepared,
        roles=roles,
        unread_reasons={column: reason for column, reason in unread_reasons.items() if column not in question_names},
        question_names=question_names,
        image_columns={column: image_column for column, (_, image_column) in paired_names.items()},
    )


def _index_by_number(prepared: PreparedTable, columns: Sequence[str]) -> dict[int, str]:
    """Return `columns` by number if they are one numbered series, and otherwise nothing."""
    matches = [NUMBERED_NAME_PATTERN.fullmatch(normalize_header(prepared.table.headers[column])) for column in columns]
    numbered_columns = {int(match[2]): column for match, column in zip(matches, columns, strict=True) if match}
    is_series = len({(match[1], match[3]) for match in matches if match}) == 1
    return numbered_columns if is_series and len(numbered_columns) == len(columns) > 1 else {}


def _pair_answers(question_names: Mapping[str, str], numbered_images: dict[int, str]) -> dict[str, tuple[str, str]]:
    """Return (question name, image column) by answer column, for questions that have exactly the images' numbers."""
    numbers_by_stem: dict[str, dict[str, int]] = defaultdict(dict)
    for column, name in question_names.items():
        if match := NUMBERED_NAME_PATTERN.fullmatch(normalize_header(name)):
            numbers_by_stem[normalize_header(match[1] + match[3])][column] = int(match[2])
    return {
        column: (stem, numbered_images[number])
        for stem, numbers in numbers_by_stem.items()
        if set(numbers.values()) == set(numbered_images)
        for column, number in numbers.items()
    }
