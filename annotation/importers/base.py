"""The types that platforms and layouts exchange, and the parsing of question names."""

import difflib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, Self

import pandas as pd

from annotation.aliases import get_option_code, get_question_key
from annotation.importers.names import map_distinct
from annotation.importers.options import ImportOptions
from annotation.questions import ATTENTION_KEY, PAPER_QUESTIONS_BY_KEY, RACE_QUESTION, RESERVED_KEYS, SKIP_KEY
from annotation.recoding import ValueMap
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import normalize_header
from faceaudit.tables.mapping import UnknownValue, UnknownValuesError
from faceaudit.tables.parsing import R_MISSING_VALUE
from faceaudit.tables.reader import Table

# Keys that faceaudit's own exports have in the `question` column, but that do not rate the face.
NON_RATING_KEYS = (ATTENTION_KEY, SKIP_KEY, RACE_QUESTION.text_key)
# The `difflib` similarity from which an unknown question key is rejected as a probable typo.
QUESTION_TYPO_CUTOFF = 0.85
MAX_QUESTION_COUNT = 200
# The `unread_reasons` of columns that do not distinguish kinds of trial.
ATTRIBUTE_REASON = "rater attribute"
BUTTON_REASON = "it names the button that was pressed"
QUESTION_CHOICES = [(key, key.replace("_", " ").capitalize()) for key in PAPER_QUESTIONS_BY_KEY]


class SurveyColumn(NamedTuple):
    """What a survey's header rows say about a column of answers about one face."""

    # A loop number or a block's name. Empty if the header has neither.
    face_name: str
    # Empty if the header does not show that the column holds ratings.
    question_name: str
    # From the question's text, or empty.
    image_name: str
    # Distinguishes columns with the same header.
    column_id: str
    is_loop: bool
    # The question's text without its image, or empty.
    prompt: str = ""


@dataclass(frozen=True)
class PreparedTable:
    """A table without the rows that its platform marks as invalid, with what is known of its columns."""

    # It keeps the file's row numbers, and may have derived columns, such as the fields of a JSON cell.
    table: Table
    # The platform's display name, or empty.
    platform: str = ""
    # The number of dropped rows by singular noun phrase, as in {"unfinished response": 3}.
    skipped_row_counts: Mapping[str, int] = field(default_factory=dict)
    # The column of each of `ROLES` that the table has.
    roles: Mapping[str, str] = field(default_factory=dict)
    # The reason by column for not reading it, unless the user names it.
    unread_reasons: Mapping[str, str] = field(default_factory=dict)
    # The question's name by column, for the columns that the platform marks as answers.
    question_names: Mapping[str, str] = field(default_factory=dict)
    # For a task with several images, the column of the image that each answer column is about.
    image_columns: Mapping[str, str] = field(default_factory=dict)
    survey_columns: Mapping[str, SurveyColumn] = field(default_factory=dict)
    # True for an experiment's log, in which not every row is a rating and plain columns describe the stimulus.
    is_trial_log: bool = False
    # By column, the rows whose cell is the index of a button or a scale point, counted from 0.
    zero_based_rows: Mapping[str, pd.Index] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def free_headers(self) -> dict[str, str]:
        """The header by column, for the columns that may hold answers without being named."""
        used_columns = {column for role, column in self.roles.items() if role != "value"} | set(self.unread_reasons)
        return {column: header for column, header in self.table.headers.items() if column not in used_columns}

    def select_rows(self, is_kept: pd.Series, skipped_noun: str) -> Self:
        """Return the rows for which `is_kept` is true, and count the others as `skipped_noun`."""
        skipped_count = int((~is_kept).sum())
        if not skipped_count:
            return self
        counts = {**self.skipped_row_counts, skipped_noun: self.skipped_row_counts.get(skipped_noun, 0) + skipped_count}
        return replace(self, table=replace(self.table, cells=self.table.cells[is_kept]), skipped_row_counts=counts)

    def assign_columns(self, columns: Mapping[str, pd.Series]) -> Self:
        """Return the table with `columns` replaced or added. An added column's header is its key."""
        cells = pd.DataFrame({**dict(self.table.cells.items()), **columns}, dtype=object)
        headers = {column: self.table.headers.get(column, column) for column in cells}
        return replace(self, table=replace(self.table, cells=cells, headers=headers))


class AnswerColumn(NamedTuple):
    """The cells of one column that answer one question."""

    question_key: str
    column: str
    # The image name for each cell, which is empty if its row has none. The index selects the table's rows.
    images: pd.Series
    # The face that the header names, if the whole column is about one.
    face_name: str = ""
    # The rater that the header names, if the whole column is by one.
    rater_name: str = ""
    # The number of raters who gave each cell's answer, if it is not one.
    counts: pd.Series | None = None
    # The answer of every cell, for a column of vote counts.
    option: str = ""


@dataclass(frozen=True)
class Extraction:
    """The location of the answers in a table."""

    # A noun phrase, such as "a row per answer".
    layout: str
    answer_columns: list[AnswerColumn]
    # True if the `question` role, and not the header, gives each answer's question.
    has_question_rows: bool = False
    # The reason by column for not reading a column that a pattern matched.
    unread_reasons: Mapping[str, str] = field(default_factory=dict)


class Platform(Protocol):
    """A module that recognises one platform's export."""

    @property
    def HEADER_HINTS(self) -> Sequence[str]:
        """Headers that help `read_table` to find the header row."""

    def is_export(self, table: Table) -> bool:
        """Return whether `table` has headers that only this platform writes."""

    def prepare_table(self, table: Table, options: ImportOptions) -> PreparedTable:
        """Drop invalid rows, unpack structured cells, and state the roles of the platform's columns."""


class Layout(Protocol):
    """A module that locates the answers in one arrangement of rows and columns."""

    def extract_answers(self, prepared: PreparedTable, options: ImportOptions) -> Extraction | None:
        """Return None without positive evidence of this layout. Raise `InputError` if the table is ambiguous."""


def format_option(flag: str, value: str) -> str:
    """Return a command-line option as it can be pasted into a shell."""
    return f"{flag} {shlex.quote(value)}"


def format_headers(table: Table, columns: Sequence[str]) -> str:
    return format_truncated_list(f"“{table.headers[column]}”" for column in columns)


def build_question_name_value(
    table: Table, column: str, name: str, problem: str = "", remedy: str = ""
) -> UnknownValue:
    """Return the `UnknownValue` that maps a question's `name`, which is in the cells or the header of `column`."""
    is_match = table.cells[column] == name
    location = table.describe_row(is_match.idxmax()) if is_match.any() else table.name
    count = int(is_match.sum()) or 1
    return UnknownValue(table.headers[column], "question", name, count, location, problem, QUESTION_CHOICES, remedy)


def parse_question_keys(table: Table, columns_by_name: Mapping[str, str], value_map: ValueMap) -> dict[str, str]:
    """Return the key of each question name. A reserved key or a probable typo is an `UnknownValuesError`."""
    keys, unknown_values = {}, []
    for name, column in columns_by_name.items():
        source = normalize_header(name)
        renamed_key = value_map.get("question", {}).get(source)
        key = keys[name] = renamed_key or get_question_key(name)
        is_known = renamed_key or key in (*PAPER_QUESTIONS_BY_KEY, *NON_RATING_KEYS)
        similar_keys = (
            [] if is_known else difflib.get_close_matches(key, PAPER_QUESTIONS_BY_KEY, 1, QUESTION_TYPO_CUTOFF)
        )
        if not key or key in RESERVED_KEYS:
            remedy = f"Rename it with --value question:{source}=NAME"
            unknown_values.append(build_question_name_value(table, column, name, "cannot name a question", remedy))
        elif similar_keys:
            remedy = f"Name its key, as in --value question:{source}={similar_keys[0]}"
            unknown_values.append(build_question_name_value(table, column, name, f"may be {similar_keys[0]}", remedy))
    if unknown_values:
        raise UnknownValuesError(table.name, unknown_values)
    return keys


def group_rows_by_question(
    prepared: PreparedTable, answer_columns: Sequence[str], options: ImportOptions
) -> dict[str, pd.Index]:
    """Return the row numbers by question key. A row with no question must be empty in `answer_columns`."""
    table, column = prepared.table, prepared.roles["question"]
    header = table.headers[column]
    names = [text for text in table.cells[column].unique() if text not in ("", R_MISSING_VALUE)]
    is_numbered = all(name.isdigit() for name in names) and "question" not in options.role_headers
    if len(names) > MAX_QUESTION_COUNT or (is_numbered and "question" not in options.value_map):
        raise InputError(
            f"{table.name}: “{header}” does not look like a column of questions: {format_truncated_list(names)}. "
            f"If it names the images, add {format_option(options.column_flag, f'image={header}')}. Otherwise add "
            f"{format_option('--ignore-column', header)}, or name each question with --value question:NAME=KEY."
        )
    keys_by_name = parse_question_keys(table, dict.fromkeys(names, column), options.value_map)
    keys = map_distinct(table.cells[column], keys_by_name.get)
    has_answer = table.cells.loc[keys.isna(), list(answer_columns)].ne("").any(axis="columns")
    if has_answer.any() and not prepared.is_trial_log:
        raise table.build_cell_error(has_answer.idxmax(), column, "this cell needs a value.")
    return {str(key): rows for key, rows in keys.groupby(keys).groups.items()}


def list_question_names(prepared: PreparedTable, extraction: Extraction) -> dict[str, str]:
    """Return the column of each question name that the file itself gives, in its rows or its platform's headers."""
    if extraction.has_question_rows:
        column = prepared.roles["question"]
        return dict.fromkeys(filter(None, prepared.table.cells[column].unique()), column)
    names = {column: survey.question_name for column, survey in prepared.survey_columns.items()}
    names |= prepared.question_names
    columns = [answer_column.column for answer_column in reversed(extraction.answer_columns)]
    return dict(reversed({names[column]: column for column in columns if names.get(column)}.items()))


def contains_race_options(texts: pd.Series) -> bool:
    """Return whether any text is an option of the race question, apart from "Other", which fits any question."""
    race_codes = set(RACE_QUESTION.values) - {RACE_QUESTION.write_in}
    return any(get_option_code("race", text) in race_codes for text in texts.dropna().unique())
