"""The supported platforms and layouts. To support another, add its module to `PLATFORMS` or `LAYOUTS`."""

from annotation.importers.base import Extraction, Layout, Platform, PreparedTable
from annotation.importers.layouts import column_per_face, column_per_question, row_per_answer, vote_counts
from annotation.importers.options import ImportOptions
from annotation.importers.platforms import gorilla, jspsych, label_studio, mturk, psychopy, qualtrics, toloka
from annotation.importers.roles import assign_roles
from annotation.importers.suggestions import build_unknown_layout_error
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count
from faceaudit.tables.reader import Table

# In both, the first match reads the file.
PLATFORMS: tuple[Platform, ...] = (qualtrics, mturk, toloka, label_studio, gorilla, psychopy, jspsych)
LAYOUTS: tuple[Layout, ...] = (vote_counts, row_per_answer, column_per_question, column_per_face)
PLATFORM_HEADERS = [header for platform in PLATFORMS for header in platform.HEADER_HINTS]


def prepare_table(table: Table, options: ImportOptions) -> PreparedTable:
    """Apply the rules of the platform that wrote `table`, if any did, and assign the columns' roles."""
    platform = next((platform for platform in PLATFORMS if platform.is_export(table)), None)
    prepared = platform.prepare_table(table, options) if platform else PreparedTable(table)
    if prepared.table.cells.empty:
        skipped_rows = ", ".join(format_count(count, noun) for noun, count in prepared.skipped_row_counts.items())
        raise InputError(f"{table.name} has no usable response. Skipped: {skipped_rows or 'no rows'}.")
    return assign_roles(prepared, options)


def extract_answers(prepared: PreparedTable, options: ImportOptions) -> Extraction:
    """Locate the answers. If no layout has evidence, raise an `InputError` that gives options to try."""
    for layout in LAYOUTS:
        if extraction := layout.extract_answers(prepared, options):
            return extraction
    raise build_unknown_layout_error(prepared, options)
