"""The long layout: a row per answer, with the columns image, question and value."""

from annotation.importers.base import AnswerColumn, Extraction, PreparedTable, format_option, group_rows_by_question
from annotation.importers.names import parse_image_names
from annotation.importers.options import ImportOptions
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list


def extract_answers(prepared: PreparedTable, options: ImportOptions) -> Extraction | None:
    table, roles = prepared.table, prepared.roles
    if "image" not in roles or "question" not in roles:
        return None
    if options.question_headers:
        _reject_named_question(prepared, options)
        return None
    if "value" not in roles:
        return None
    images = parse_image_names(table, roles["image"])
    answer_columns = [
        AnswerColumn(key, roles["value"], images[rows])
        for key, rows in group_rows_by_question(prepared, [roles["value"]], options).items()
    ]
    return Extraction("a row per answer", answer_columns, has_question_rows=True)


def _reject_named_question(prepared: PreparedTable, options: ImportOptions) -> None:
    """Raise `InputError` if naming a question's column would pool the answers to several questions."""
    table, column = prepared.table, prepared.roles["question"]
    names = [text for text in table.cells[column].unique() if text]
    if len(names) > 1:
        header = table.headers[column]
        raise InputError(
            f"{table.name} has a row per answer, to the questions in “{header}” ({format_truncated_list(names)}), so "
            f"“{next(iter(options.question_headers))}” is not one of its columns. To rename a question, use --value "
            f"question:NAME=KEY. If those are not questions, add {format_option('--ignore-column', header)}."
        )
