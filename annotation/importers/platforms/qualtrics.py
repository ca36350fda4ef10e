"""Qualtrics exports: a row per response, below up to three header rows."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from annotation.importers.base import PreparedTable, format_option
from annotation.importers.names import get_compact_header, is_respondent_question, map_distinct
from annotation.importers.options import ImportOptions
from annotation.importers.platforms.qualtrics_headers import describe_survey_columns
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import find_header_indices, normalize_header
from faceaudit.tables.parsing import BOOLEAN_VALUES
from faceaudit.tables.reader import Table

# The compact headers of the columns that Qualtrics adds. They hold personal data, and none is imported as an answer.
METADATA_HEADERS = {
    *("startdate", "enddate", "status", "ipaddress", "progress", "durationinseconds", "finished", "recordeddate"),
    *("responseid", "recipientlastname", "recipientfirstname", "recipientemail", "externalreference"),
    *("locationlatitude", "locationlongitude", "locationaccuracy", "distributionchannel", "userlanguage"),
    *("responseset", "name", "externaldatareference", "emailaddress"),
}
MIN_METADATA_COLUMN_COUNT = 3
MAX_SUBHEADER_ROW_COUNT = 5
# The legacy format heads its metadata columns V1 to V10, and names them in the second row.
LEGACY_HEADERS = [f"v{number}" for number in range(1, 11)]
HEADER_HINTS = (*sorted(METADATA_HEADERS - {"name"}), *LEGACY_HEADERS)
# The Status and DistributionChannel values, as codes or labels, of previews, test responses and spam.
TEST_RESPONSE_PATTERN = re.compile(
    r"1|2|8|9|12|17|.*(preview|test|spam|vorschau|aperçu|vista previa|anteprima|voorbeeld|visualização).*",
    re.IGNORECASE,
)
SEEN_BUT_UNANSWERED_CODE = "-99"
# Normalized headers of display orders, timers and options' text boxes.
NON_ANSWER_HEADER_PATTERN = re.compile(r".*_(do|text|first_click|last_click|page_submit|click_count)|.*_do_\d+")
# An export of choice text translates `Finished`.
FINISHED_VALUES = {
    **BOOLEAN_VALUES,
    **dict.fromkeys(["vero", "verdadeiro", "waar", "sant", "sann", "sand", "tosi", "prawda", "истина", "真"], True),
    **dict.fromkeys(["onwaar", "falskt", "usann", "falsk", "epätosi", "fałsz", "ложь", "假", "偽"], False),
}


def is_export(table: Table) -> bool:
    return _has_export_headers(list(table.headers.values()))


def count_subheader_rows(cells: pd.DataFrame) -> int:
    """Return the number of question-text and ImportId rows in `cells`, whose columns are the file's headers."""
    headers = list(cells)
    if not _has_export_headers(headers):
        return 0
    names = {*METADATA_HEADERS, *LEGACY_HEADERS}
    is_metadata = [get_compact_header(header) in names for header in headers]
    count = 0
    for row in cells.head(MAX_SUBHEADER_ROW_COUNT).to_numpy():
        # A response has a date, a number, an ID or a boolean in some metadata column.
        is_response = any(re.search(r"\d|^R_", text) or text.casefold() in BOOLEAN_VALUES for text in row[is_metadata])
        if is_response and "importid" not in "".join(row).casefold():
            break
        count += 1
    return count


def prepare_table(table: Table, options: ImportOptions) -> PreparedTable:
    """Keep the finished, real responses, and of their metadata only the ID that distinguishes raters."""
    subheaders, cells = table.cells.iloc[: table.subheader_row_count], table.cells.iloc[table.subheader_row_count :]
    metadata_columns = _find_metadata_columns(table)
    prepared = PreparedTable(replace(table, cells=cells.replace(SEEN_BUT_UNANSWERED_CODE, "")), "Qualtrics")
    status_columns = [metadata_columns[name] for name in ("status", "distributionchannel") if name in metadata_columns]
    is_test = cells[status_columns].map(lambda text: bool(TEST_RESPONSE_PATTERN.fullmatch(text))).any(axis="columns")
    prepared = prepared.select_rows(~is_test, "preview, test or spam response")
    if "finished" in metadata_columns:
        prepared = prepared.select_rows(
            _parse_finished(prepared.table, metadata_columns, options), "unfinished response"
        )
    unread_reasons = dict.fromkeys(metadata_columns.values(), "Qualtrics' own column")
    for column, header in table.headers.items():
        if NON_ANSWER_HEADER_PATTERN.fullmatch(normalize_header(header)):
            unread_reasons[column] = "a timer, a display order or a text box"
    has_response_id = "rater" not in table.cells and "responseid" in metadata_columns
    roles = {"rater": metadata_columns["responseid"]} if has_response_id else {}
    headers = {column: header for column, header in table.headers.items() if column not in unread_reasons}
    survey_columns = describe_survey_columns(headers, subheaders, options.value_map)
    for column, survey_column in survey_columns.items():
        is_about_face = survey_column.image_name or survey_column.is_loop
        if not is_about_face and any(map(is_respondent_question, subheaders[column])):
            unread_reasons[column] = "it asks about the respondent"
    return replace(prepared, roles=roles, unread_reasons=unread_reasons, survey_columns=survey_columns)


def _has_export_headers(headers: list[str]) -> bool:
    names = set(map(get_compact_header, headers))
    if names.issuperset(LEGACY_HEADERS):
        return True
    # A published export often lacks the response ID.
    has_own_header = not names.isdisjoint(("responseid", "recordeddate", "distributionchannel", "durationinseconds"))
    return has_own_header and len(METADATA_HEADERS & names) >= MIN_METADATA_COLUMN_COUNT


def _find_metadata_columns(table: Table) -> dict[str, str]:
    """Return the column of each of the `METADATA_HEADERS` that `table` has."""
    columns_by_header = {get_compact_header(header): column for column, header in table.headers.items()}
    legacy_columns = [columns_by_header[header] for header in LEGACY_HEADERS if header in columns_by_header]
    if table.subheader_row_count:
        name_row = table.cells.iloc[0]
        columns_by_header |= {get_compact_header(name_row[column]): column for column in legacy_columns}
    return {header: column for header, column in columns_by_header.items() if header in METADATA_HEADERS}


def _parse_finished(table: Table, metadata_columns: Mapping[str, str], options: ImportOptions) -> pd.Series:
    """Return whether each response is finished. An unknown word is true if all its responses have a Progress of 100."""
    texts = table.cells[metadata_columns["finished"]]
    header = table.headers[metadata_columns["finished"]]
    if any(find_header_indices([header], row_filter.header) for row_filter in options.read_options.row_filters):
        return pd.Series(True, texts.index)
    words = [text for text in texts.unique() if text and text.casefold() not in FINISHED_VALUES]
    true_words = []
    if words and "progress" in metadata_columns:
        is_complete = table.cells[metadata_columns["progress"]].str.fullmatch(r"100([.,]0+)?")
        true_words = [word for word in words if is_complete[texts == word].all()]
    has_known_true = any(FINISHED_VALUES.get(text.casefold()) for text in texts.unique())
    if words and (len(true_words) + has_known_true != 1 or len(words) > 2):
        raise InputError(
            f"{table.name}: it is unclear which value of “{header}” means finished: "
            f"{format_truncated_list(texts.unique())}. Name it, as in "
            f"{format_option('--where', f'{header}={words[0]}')}."
        )
    return map_distinct(texts, lambda text: text in true_words or FINISHED_VALUES.get(text.casefold(), False)).astype(
        bool
    )
