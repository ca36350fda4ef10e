"""The error for a file whose layout is unknown, with the options that could read it."""

import re
from collections import Counter

from annotation.aliases import QUESTION_SPELLINGS, get_question_key
from annotation.importers.base import PreparedTable, contains_race_options, format_option
from annotation.importers.names import (
    IMAGE_HEADER_PATTERN,
    has_image_extension,
    is_bookkeeping_header,
    is_person_header,
    remove_question_name,
    split_words,
)
from annotation.importers.options import ImportOptions
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.headers import MAX_LISTED_HEADERS

MAX_SUGGESTED_COLUMNS = 5
MAX_RANKED_COLUMNS = 200
SAMPLED_ROW_COUNT = 5000
RESPONSE_HEADER_PATTERN = re.compile(r"(.*_)?(response|keys|rating|pressed)")
TIMING_HEADER_PATTERN = re.compile(r"(^|_)(rt|time|timezone|duration|latency|order|trial)(_|$)")


def build_unknown_layout_error(prepared: PreparedTable, options: ImportOptions) -> InputError:
    table, flag = prepared.table, options.column_flag
    headers = {
        column: header
        for column, header in prepared.free_headers.items()
        if not is_bookkeeping_header(header) and table.cells[column].ne("").any()
    }
    if "image" in prepared.roles:
        problem = f"“{table.headers[prepared.roles['image']]}” names the images, but no column is known to hold answers"
        suggestions = _suggest_for_image_rows(prepared, headers, flag)
    else:
        problem = "no column or header is known to name the images"
        suggestions = [f"If a column names the images: {_suggest_image_column(prepared, flag)}"]
        if not {"value", "votes"} & set(prepared.roles) and not options.vote_headers and not prepared.is_trial_log:
            face_headers = [header for header in headers.values() if not is_person_header(header)]
            suggestions.append(
                f"If each face has a column: {_suggest_pattern(face_headers, flag)}, where * is the face"
            )
    source = f"{table.name}, an export of {prepared.platform}" if prepared.platform else table.name
    lines = [f"No ratings were found in {source}: {problem}.", *(f"  {suggestion}" for suggestion in suggestions)]
    lines.append(f"Its columns are {format_truncated_list(table.headers.values(), MAX_LISTED_HEADERS)}.")
    return InputError("\n".join(lines))


def _suggest_image_column(prepared: PreparedTable, flag: str) -> str:
    headers = list(prepared.free_headers.values())
    candidates = [header for header in headers if IMAGE_HEADER_PATTERN.fullmatch(split_words(header))]
    candidates = candidates or [prepared.table.headers[c] for role, c in prepared.roles.items() if role == "question"]
    return " or ".join(format_option(flag, f"image={header}") for header in candidates[:3] or ["HEADER"])


def _suggest_for_image_rows(prepared: PreparedTable, headers: dict[str, str], flag: str) -> list[str]:
    cells = prepared.table.cells.head(SAMPLED_ROW_COUNT)

    def rank_column(column: str) -> tuple[bool, ...]:
        words = split_words(headers[column])
        varies_within_image = cells[column].groupby(cells[prepared.roles["image"]]).nunique().max() > 1
        is_value, is_response = column == prepared.roles.get("value"), RESPONSE_HEADER_PATTERN.fullmatch(words)
        return not is_value, not is_response, bool(TIMING_HEADER_PATTERN.search(words)), not varies_within_image

    rules = []
    for column in sorted(list(headers)[:MAX_RANKED_COLUMNS], key=rank_column)[:MAX_SUGGESTED_COLUMNS]:
        key = "race" if contains_race_options(prepared.table.cells[column]) else "KEY"
        rules.append(format_option(flag, f"{key}={headers[column]}"))
    suggestions = [
        f"If a column holds one question's answers: {' or '.join(rules or [f'{flag} KEY=HEADER'])}, where KEY is "
        "race, skin_tone or a name of your own",
        f"If a column names each row's question: {flag} question=HEADER {flag} value=HEADER",
    ]
    if "rater" not in prepared.roles and not prepared.is_trial_log:
        suggestions += [
            f"If each rater has a column: {_suggest_pattern(list(headers.values()), flag)}, where * is the rater",
            "If each option has a column of vote counts: --votes 'KEY=*', where * is the option",
        ]
    return suggestions


def _suggest_pattern(headers: list[str], flag: str) -> str:
    """Return a rule for the most frequent form of `headers`, such as skin_tone=*_skin_tone or KEY=*_tone."""
    rules = Counter[str]()
    for header in headers:
        for key in QUESTION_SPELLINGS:
            if name := remove_question_name(header, key):
                rules[f"{key}={header.replace(name, '*', 1)}"] += 1
        name, separator, suffix = header.rpartition("_")
        if name and suffix.isalpha() and not has_image_extension(header):
            rules[f"{get_question_key(suffix)}=*{separator}{suffix}"] += 1
    rule, count = rules.most_common(1)[0] if rules else ("", 0)
    return format_option(flag, rule if count > 1 else "KEY=*")
