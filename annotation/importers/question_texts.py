"""Compares the question texts of the survey columns that one pattern matches."""

from collections import Counter

from annotation.importers.base import PreparedTable, format_headers, format_option
from annotation.importers.long_table import LongTable
from annotation.importers.options import ImportOptions
from faceaudit.exceptions import InputError
from faceaudit.tables.headers import normalize_header

# The words that do not say what a question measures.
STOP_WORDS = frozenset(
    "a an and are do does how in is of on please rate the think this to was what which you your "  # noqa: SIM905
    "face he image look looks man person photo picture she woman".split()
)


def check_question_texts(prepared: PreparedTable, long_table: LongTable, options: ImportOptions) -> None:
    """Raise `InputError` if a pattern matches a column whose text has no keyword of the text that most others have."""
    table, surveys = prepared.table, prepared.survey_columns
    for parsed in long_table.questions:
        key = parsed.question.key
        rules = options.question_headers.get(key, ())
        if not any("*" in rule for rule in rules):
            continue
        columns = [column.column for column in parsed.columns if column.column in surveys]
        keywords = {column: words for column in columns if (words := _extract_keywords(surveys[column].prompt))}
        if not keywords:
            continue
        common_keywords, count = Counter(keywords.values()).most_common(1)[0]
        unrelated_columns = [
            column
            for column, words in keywords.items()
            if words.isdisjoint(common_keywords) and table.headers[column] not in rules
        ]
        if unrelated_columns and count >= max(2, len(columns) / 2):
            header, prompt = table.headers[unrelated_columns[0]], surveys[unrelated_columns[0]].prompt
            raise InputError(
                f"In {table.name}, these columns ask another question than the other columns of {key}, such as "
                f"“{prompt[:80]}”: {format_headers(table, unrelated_columns)}. For each, add an option such as "
                f"{format_option('--ignore-column', header)} or, if it rates a face on {key}, "
                f"{format_option(options.column_flag, f'{key}={header}')}."
            )


def _extract_keywords(prompt: str) -> frozenset[str]:
    return frozenset(filter(str.isalpha, normalize_header(prompt).split("_"))) - STOP_WORDS
