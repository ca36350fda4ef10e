"""Validation of the researcher's description of a table's groups and scores. It imports no Django."""

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.label_sources import PERCEIVED, SELF_REPORTED, UNSPECIFIED

LABEL_SOURCES = (PERCEIVED, SELF_REPORTED, UNSPECIFIED)


def validate_description(
    table_name: str, label_source: str, score_name: str, higher_means: str, has_scores: bool
) -> None:
    if label_source not in LABEL_SOURCES:
        raise InputError(f"label_source is “{label_source}”, not one of {format_truncated_list(LABEL_SOURCES)}.")
    if (score_name or higher_means) and not has_scores:
        raise InputError(
            f"The score's name and what higher means (--score-name, --higher-means) describe a score column, but "
            f"{table_name} has no scores. Leave them out, or name the column with --column score=HEADER."
        )
