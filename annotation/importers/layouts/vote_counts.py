"""A row per image, with a column per option that counts its votes."""

import re
from collections import defaultdict

import pandas as pd

from annotation.aliases import OPTION_CODES, get_option_code
from annotation.importers.base import AnswerColumn, Extraction, PreparedTable, format_option
from annotation.importers.named_columns import find_named_columns
from annotation.importers.names import parse_image_names, remove_shared_words, split_words
from annotation.importers.options import ImportOptions
from faceaudit.exceptions import InputError
from faceaudit.tables.parsing import parse_numeric_column
from faceaudit.tables.reader import Table

# Of one file. Each vote is stored as an answer.
MAX_VOTE_COUNT = 2_000_000
COUNT_HEADER_PATTERN = re.compile(r"(?:n|num|votes?|count)_(.+)|(.+)_(?:n|votes?|count)")


def extract_answers(prepared: PreparedTable, options: ImportOptions) -> Extraction | None:
    table = prepared.table
    if "image" not in prepared.roles:
        return None
    unread_reasons: dict[str, str] = {}
    options_by_key: dict[str, dict[str, str]] = defaultdict(dict)
    if options.vote_headers:
        if options.question_headers:
            raise InputError(f"--votes cannot be combined with a question's column in {options.column_flag}.")
        named_columns, unread_reasons = find_named_columns(prepared, options.vote_headers)
        for named in named_columns:
            options_by_key[named.key][named.column] = named.wildcard_text
        for names in options_by_key.values():
            columns = [column for column, name in names.items() if not name]
            if columns:
                names.update(zip(columns, remove_shared_words([table.headers[c] for c in columns]), strict=True))
    elif not options.question_headers and not {"rater", "question"} & set(prepared.roles):
        options_by_key = _find_count_headers(prepared)
    if not options_by_key:
        return None
    images = parse_image_names(table, prepared.roles["image"])
    answer_columns = [
        AnswerColumn(key, column, images, counts=parse_vote_counts(table, column), option=option)
        for key, names in options_by_key.items()
        for column, option in names.items()
    ]
    return Extraction("a row per image, with vote counts", answer_columns, unread_reasons=unread_reasons)


def parse_vote_counts(table: Table, column: str) -> pd.Series:
    """Return the integers in `column`, with 0 for a missing cell."""
    remedy = f"If the column does not count votes, add {format_option('--ignore-column', table.headers[column])}."
    try:
        counts = parse_numeric_column(table, column, 0, MAX_VOTE_COUNT).fillna(0)
    except InputError as error:
        raise InputError(f"{error} {remedy}") from None
    is_fraction = counts % 1 != 0
    if is_fraction.any():
        row = is_fraction.idxmax()
        raise table.build_cell_error(row, column, f"{table.cells[column][row]} is not a number of votes. {remedy}")
    return counts.astype(int)


def _find_count_headers(prepared: PreparedTable) -> dict[str, dict[str, str]]:
    """Find headers such as votes_white, if at least two name options of one of the paper's questions."""
    matches = {column: COUNT_HEADER_PATTERN.fullmatch(split_words(h)) for column, h in prepared.free_headers.items()}
    names = {column: match[1] or match[2] for column, match in matches.items() if match}
    options_by_key = {}
    for key, codes in OPTION_CODES.items():
        known_names = {column: name for column, name in names.items() if get_option_code(key, name) in codes.values()}
        if len(known_names) >= 2:
            options_by_key[key] = known_names
    columns = [column for known_names in options_by_key.values() for column in known_names]
    # An unassigned count, such as votes_latino, or a shared one, such as votes_other, would change the shares.
    unknown_names = {name for column, name in names.items() if column not in columns} - {"total", "raters"}
    if options_by_key and (unknown_names or len(set(columns)) < len(columns)):
        raise InputError(
            f"{prepared.table.name} has vote counts, but the question of some is unclear. Name each question's "
            f"columns, as in --votes '{next(iter(options_by_key))}=PATTERN', where * is the option."
        )
    return options_by_key
