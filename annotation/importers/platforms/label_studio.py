"""Label Studio's CSV export: a row per annotation, with a column for each field of the task and each control."""

import re
from dataclasses import replace
from urllib.parse import unquote

from annotation.importers.base import PreparedTable
from annotation.importers.names import index_columns_by_compact_header, map_distinct
from annotation.importers.options import ImportOptions
from annotation.importers.platforms.json_cells import WRAPPER_KEYS, format_answer, parse_json
from faceaudit.tables.reader import Table

HEADER_HINTS = ("annotation_id", "annotator", "lead_time")
METADATA_HEADERS = ("annotationid", "createdat", "updatedat", "id", "leadtime", "agreement")
# Label Studio prepends eight random hexadecimal digits to an uploaded file's name.
UPLOAD_PATTERN = re.compile(r"(?:https?://[^/]+)?/data/upload/(?:\d+/)?[0-9a-f]{8}-(.+)")
LOCAL_FILE_PATTERN = re.compile(r"(?:https?://[^/]+)?/data/local-files/?\?d=(.+)")


def is_export(table: Table) -> bool:
    return {"annotationid", "annotator"} <= set(index_columns_by_compact_header(table))


def prepare_table(table: Table, options: ImportOptions) -> PreparedTable:
    """Drop unannotated tasks, unwrap JSON answers, and restore the names of uploaded files."""
    columns_by_header = index_columns_by_compact_header(table)
    rater_column = "rater" if "rater" in table.cells else columns_by_header["annotator"]
    is_annotated = table.cells[columns_by_header["annotationid"]] != ""
    prepared = PreparedTable(table, "Label Studio", roles={"rater": rater_column})
    prepared = prepared.select_rows(is_annotated, "unannotated task")
    cells = prepared.table.cells
    new_cells, question_names, notes = {}, {}, []
    for column, header in table.headers.items():
        texts = cells[column].unique()
        if any(map(_is_wrapped_answer, texts)):
            new_cells[column] = map_distinct(cells[column], _unwrap_answer)
            question_names[column] = header
        elif any(text != _get_original_name(text) for text in texts):
            names = map_distinct(cells[column], _get_original_name)
            # One annotator would not be given the same file twice, so those are different files with one name.
            upload_counts = cells[column].groupby([cells[rater_column], names]).transform("nunique")
            is_ambiguous = names.isin(names[upload_counts > 1])
            new_cells[column] = names.mask(is_ambiguous, cells[column])
            if is_ambiguous.any():
                notes.append(f"Several uploads are called {names[is_ambiguous].iloc[0]}, so they keep their prefixes.")
    metadata_columns = [columns_by_header[header] for header in METADATA_HEADERS if header in columns_by_header]
    return replace(
        prepared.assign_columns(new_cells),
        unread_reasons=dict.fromkeys(metadata_columns, "Label Studio's own column"),
        question_names=question_names,
        notes=notes,
    )


def _is_wrapped_answer(text: str) -> bool:
    match parse_json(text):
        case dict(answer) | [dict(answer)]:
            return len(answer) == 1 and set(answer) <= WRAPPER_KEYS
    return False


def _unwrap_answer(text: str) -> str:
    return format_answer(parse_json(text)) if _is_wrapped_answer(text) else text


def _get_original_name(text: str) -> str:
    match = UPLOAD_PATTERN.fullmatch(text) or LOCAL_FILE_PATTERN.fullmatch(text)
    return unquote(match[1]) if match else text
