"""A report's audit table as an export with typed columns and a codebook."""

import pandas as pd

from analysis.models import Report
from analysis.selectors import read_report_file
from annotation.agreement.consensus import RACE_PLURALITY_COLUMN
from annotation.exports import build_label_columns, build_question_column
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from faceaudit.exceptions import InputError
from faceaudit.tables.exports import Column, Export
from faceaudit.tables.parsing import parse_numeric_column
from faceaudit.tables.reader import Table
from faceaudit.tables.writers.csv import deserialize_csv
from scoring.score_columns import describe_score_columns

AUDIT_COLUMNS = {
    "person": Column("text", "Who is shown. Images that share it are not independent."),
    "sha256": Column("text", "The digest of the image's file."),
    "duplicate_of": Column("text", "The image that this one is an exact copy of. Only that one was analysed."),
    "duplicate_group": Column("integer", "Equal for exact and near duplicates, which count as one person."),
    "extremes_plurality": Column("text", "The most chosen race in the study of the extremes."),
    "extremes_answers": Column("integer", "How many answers the image had in the study of the extremes."),
    "skin_lightness": Column("number", "The mean CIELAB L* of the face's skin, as photographed.", "0 to 100"),
    "skin_hue": Column("number", "Its hue angle in degrees: 0 is red and 90 yellow."),
    "skin_ita": Column("number", "Its individual typology angle in degrees. Higher is lighter.", "-90 to 90"),
    "caveat": Column("text", "What was simulated or untrained."),
}
# It excludes text with a leading zero, such as 007, or with over 15 digits: those are identifiers.
PLAIN_NUMBER_PATTERN = r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d{1,2})?"


def build_audit_table_export(report: Report) -> Export:
    """Export the audit table as it was when the report was computed."""
    table = deserialize_csv(read_report_file(report, "audit_table.csv"))
    columns = _describe_columns(report)
    for name, texts in table.items():
        kind = columns[name].kind if name in columns else None
        if kind == "flag":
            table[name] = texts.str.lower().map({"true": True, "false": False})
        elif kind != "text":
            numbers = _parse_plain_numbers(texts)
            if numbers is None:
                # The column is metadata, even if it has the name of a numeric column.
                columns.pop(name, None)
            else:
                table[name] = numbers
    return Export.from_dataframe("audit_table", table, columns)


def _describe_columns(report: Report) -> dict[str, Column]:
    """Return the codebook entries of the columns whose meaning is known."""
    table_columns = report.table.columns if report.table else []
    columns = describe_score_columns(report.scoring.description) | AUDIT_COLUMNS
    if report.source:
        label_columns = build_label_columns(report.source.question_list)
        label_columns["plurality"] = label_columns.pop(RACE_PLURALITY_COLUMN)
        for name, column in label_columns.items():
            columns[f"raters_{name}" if name in table_columns else name] = column
    for name in table_columns:
        if name in PAPER_QUESTIONS_BY_KEY:
            columns[name] = build_question_column(PAPER_QUESTIONS_BY_KEY[name], "Your table's answer to:")
    return columns


def _parse_plain_numbers(texts: pd.Series) -> pd.Series | None:
    """Return `texts` as floats, or None unless every cell is a number. Metadata is stored as it was typed."""
    if not texts.dropna().astype(str).str.fullmatch(PLAIN_NUMBER_PATTERN).all():
        return None
    # An empty column has the dtype float64, which cannot hold "".
    cells = texts.astype(object).fillna("").to_frame("value")
    try:
        return parse_numeric_column(Table("", "", cells, {"value": "value"}), "value")
    except InputError:
        return None
