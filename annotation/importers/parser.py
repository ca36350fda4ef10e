"""`read_ratings`: from a ratings file in any registered layout to one long table of answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pandas as pd

from annotation.aliases import get_slider_key
from annotation.importers.base import NON_RATING_KEYS, QUESTION_CHOICES, list_question_names
from annotation.importers.checks import CheckContext, check_answers
from annotation.importers.description import describe_ratings
from annotation.importers.long_table import ROW_RATER_FORMAT, LongTable, build_long_table
from annotation.importers.options import ROLE_ALIASES, VALUE_ALIASES, HeaderRules, ImportOptions
from annotation.importers.platforms.qualtrics import count_subheader_rows
from annotation.importers.rater_attributes import group_attributes_by_rater, read_rater_attributes
from annotation.importers.registry import PLATFORM_HEADERS, extract_answers, prepare_table
from annotation.questions import PAPER_QUESTIONS, PAPER_QUESTIONS_BY_KEY, Question
from annotation.recoding import ValueMap
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.tables.dataframes import read_dataframe
from faceaudit.tables.input_files import TableSource
from faceaudit.tables.mapping import TableMapping, UnknownValue
from faceaudit.tables.parsing import parse_boolean_column
from faceaudit.tables.reader import Table, read_table

ROW_RATER_REGEX = ROW_RATER_FORMAT.format("[0-9]+")
# The headers by which the header row is found.
EXPECTED_HEADERS = [
    *chain(ROLE_ALIASES, *ROLE_ALIASES.values()),
    *("value", *VALUE_ALIASES, *PAPER_QUESTIONS_BY_KEY, *PLATFORM_HEADERS),
]


@dataclass(frozen=True)
class RatingsFile:
    name: str
    sha256: str
    # The result of `ImportOptions.get_fingerprint_inputs`.
    parse_options: list[Any]
    # The long table, with a row per answer cell: image, question, value (missing for an empty cell), rater ("" if
    # unknown), included and removed.
    answers: pd.DataFrame
    # The paper's questions, with race only if the file has it, followed by the file's custom questions.
    questions: list[Question]
    # The keys of the questions that the file has answers to.
    answered_keys: list[str]
    simulated: bool
    # True if `rater` holds row numbers, which do not identify a person across files.
    raters_are_row_numbers: bool
    # {rater identifier: {attribute name: text}}
    rater_attributes: Mapping[str, dict[str, str]]
    mapping: TableMapping
    # The question names and options that were read, which the mapping editor offers to rename or merge.
    recodable_values: list[UnknownValue]


def read_ratings(source: TableSource, column_mapping: HeaderRules, value_map: ValueMap, **fields: Any) -> RatingsFile:
    """Read, parse and check a ratings file, or several. `fields` are the other fields of `ImportOptions`."""
    options = ImportOptions(column_mapping, value_map, **fields)
    header_hints = [*EXPECTED_HEADERS, *chain.from_iterable(options.question_headers.values())]
    table = read_table(
        source, ROLE_ALIASES, options.role_headers, header_hints, options.read_options, count_subheader_rows
    )
    return _parse_ratings(table, options)


def read_ratings_dataframe(frame: pd.DataFrame, options: ImportOptions, name: str = "ratings") -> RatingsFile:
    """Parse and check `frame` as `read_ratings` does a file. `name` denotes it in error messages."""
    return _parse_ratings(
        read_dataframe(frame, name, ROLE_ALIASES, options.role_headers, options.read_options), options
    )


def _parse_ratings(table: Table, options: ImportOptions) -> RatingsFile:
    """Map, parse and check `table`, whose keys come from `ROLE_ALIASES` and `options.role_headers`."""
    prepared = prepare_table(table, options)
    extraction = extract_answers(prepared, options)
    long_table = build_long_table(prepared, extraction, options)
    answered_keys = [parsed.question.key for parsed in long_table.questions]
    _validate_named_questions(table.name, answered_keys, options)

    answer_columns = {column.column for parsed in long_table.questions for column in parsed.columns}
    attributes = read_rater_attributes(prepared, long_table, answer_columns)
    role_columns = [column for role, column in prepared.roles.items() if role != "value"]
    read_columns = {*answer_columns, *role_columns, *(attribute.column for attribute in attributes)}
    check_notes = check_answers(CheckContext(prepared, extraction, long_table, options, read_columns))

    notes = [*prepared.notes, *long_table.notes, *_describe_renamed_sliders(long_table), *check_notes]
    simulated_column = prepared.roles.get("simulated")
    raters = pd.Series(long_table.answers["rater"].unique(), dtype=object)
    question_names = list_question_names(prepared, extraction)
    return RatingsFile(
        name=_get_source_name(table),
        sha256=table.sha256,
        parse_options=options.get_fingerprint_inputs(),
        answers=long_table.answers.reset_index(drop=True),
        questions=_list_source_questions(long_table),
        answered_keys=answered_keys,
        simulated=bool(simulated_column and parse_boolean_column(prepared.table, simulated_column).any()),
        raters_are_row_numbers=bool(raters.str.fullmatch(ROW_RATER_REGEX).all()),
        rater_attributes=group_attributes_by_rater(attributes),
        mapping=describe_ratings(table, prepared, extraction, long_table, attributes, notes),
        recodable_values=[
            *(UnknownValue("the questions", "question", name, 1, "", "", QUESTION_CHOICES) for name in question_names),
            *(value for parsed in long_table.questions for value in parsed.option_values),
        ],
    )


def _get_source_name(table: Table) -> str:
    """Return the name to store. It lists no file of several, since a file's name may be its rater's ID."""
    lists_files = len(table.parts) > 1 and table.name.startswith(f"{table.parts[0].name}, ")
    return format_count(len(table.parts), "file") if lists_files else table.name


def _validate_named_questions(file_name: str, answered_keys: list[str], options: ImportOptions) -> None:
    renamed_keys = options.value_map.get("question", {}).values()
    for key in (*renamed_keys, *options.slider_ranges):
        if key not in answered_keys and get_slider_key(key) not in answered_keys:
            option = "--slider" if key in options.slider_ranges else "--value question:NAME=KEY"
            raise InputError(
                f"{option} names {key}, but {file_name} has no answer to it. "
                f"Its questions are {format_truncated_list(answered_keys, 20)}."
            )


def _describe_renamed_sliders(long_table: LongTable) -> list[str]:
    keys = {parsed.columns[0].question_key: parsed.question.key for parsed in long_table.questions}
    return [
        f"The answers to {key} are numbers, so they are the scale {slider_key}. To make groups of it, use --cut."
        for key, slider_key in keys.items()
        if key != slider_key
    ]


def _list_source_questions(long_table: LongTable) -> list[Question]:
    questions = {parsed.question.key: parsed.question for parsed in long_table.questions}
    paper_questions = [
        questions.get(question.key, question)
        for question in PAPER_QUESTIONS
        if question.key != "race" or "race" in questions
    ]
    known_keys = (*PAPER_QUESTIONS_BY_KEY, *NON_RATING_KEYS)
    return paper_questions + [question for key, question in questions.items() if key not in known_keys]
