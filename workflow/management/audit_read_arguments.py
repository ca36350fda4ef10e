"""The reading flags of `audit`, which may be meant for its table or for its ratings."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faceaudit.exceptions import InputError
from faceaudit.tables.arguments import READ_FLAGS, add_read_arguments, parse_read_arguments
from faceaudit.tables.read_options import ReadOptions, parse_read_options

if TYPE_CHECKING:
    from faceaudit.tables.outline import Outline

# The settings of a flag that takes files, directories or ZIP archives.
FILES_ARGUMENT: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "default": [], "metavar": "FILE"}
# The destinations of the flags, in the order of the parameters of `parse_read_options`.
READ_DESTINATIONS = [flag.replace("-", "_") for flag in READ_FLAGS]


def add_audit_read_arguments(parser: ArgumentParser) -> None:
    add_read_arguments(parser)
    for flag, (metavar, _) in READ_FLAGS.items():
        parser.add_argument(
            f"--ratings-{flag}", action="append", default=[], metavar=metavar, help=f"--{flag}, for the ratings only"
        )


def check_read_flags(options: Namespace) -> None:
    """Reject a reading flag that has no file to apply to."""
    for flag, name in zip(READ_FLAGS, READ_DESTINATIONS, strict=True):
        if getattr(options, f"ratings_{name}") and not options.ratings:
            raise InputError(f"--ratings-{flag} needs --ratings.")
        applies_to_paths = name == "missing" and (options.folders or options.file_pattern)
        if getattr(options, name) and not (options.table or options.ratings or applies_to_paths):
            raise InputError(f"--{flag} needs --table or --ratings.")


def split_read_options(options: Namespace) -> tuple[ReadOptions, ReadOptions]:
    """Return the options of the table and those of the ratings.

    A flag that names a header or a sheet goes to the table if it has one of that name, and otherwise to the ratings.
    --missing goes to both.
    """
    shared = parse_read_arguments(options)
    table_options = shared
    if not options.table:
        table_options = ReadOptions(missing_values=shared.missing_values)
    elif options.ratings and (shared.ignored_headers or shared.row_filters or shared.sheet_names):
        table_options = _select_table_options(options, shared)
    own = parse_read_options(*(getattr(options, f"ratings_{name}") for name in READ_DESTINATIONS))

    def select_for_ratings(name: str) -> tuple:
        unused = [value for value in getattr(shared, name) if value not in getattr(table_options, name)]
        return (*unused, *getattr(own, name))

    ratings_options = ReadOptions(
        ignored_headers=select_for_ratings("ignored_headers"),
        missing_values=(*shared.missing_values, *own.missing_values),
        row_filters=select_for_ratings("row_filters"),
        sheet_names=select_for_ratings("sheet_names"),
        optional_missing_values=_select_matched_missing_rules(options, shared),
    )
    # The ratings' reader rejects a --missing HEADER that no input has. Without ratings, the table's does.
    optional_rules = shared.missing_values if options.ratings else ratings_options.optional_missing_values
    return replace(table_options, optional_missing_values=optional_rules), ratings_options


def _select_matched_missing_rules(options: Namespace, shared: ReadOptions) -> tuple[str, ...]:
    """Return the --missing HEADER=VALUE rules for a pattern's field or, if there are ratings, for a table's column."""
    from analysis.services.path_fields import parse_patterns
    from faceaudit.tables.cell_filters import select_missing_rules

    headers = [name for pattern in parse_patterns(options.folders, options.file_pattern) for name in pattern.fields]
    if options.table and options.ratings and any("=" in rule for rule in shared.missing_values):
        headers += _read_table_outline(options, shared).headers
    return select_missing_rules(shared.missing_values, headers)


def _read_table_outline(options: Namespace, shared: ReadOptions) -> Outline:
    from analysis.services.table_parsing import EXPECTED_HEADERS
    from faceaudit.tables.outline import read_outline
    from faceaudit.tables.reader import parse_column_mapping

    expected_headers = [*EXPECTED_HEADERS, *parse_column_mapping(options.column).values()]
    return read_outline(options.table, expected_headers, shared.sheet_names)


def _select_table_options(options: Namespace, shared: ReadOptions) -> ReadOptions:
    from faceaudit.tables.headers import find_header_indices, find_pattern_indices
    from faceaudit.tables.outline import select_sheet_names

    outline = _read_table_outline(options, shared)
    return replace(
        shared,
        ignored_headers=tuple(name for name in shared.ignored_headers if find_pattern_indices(outline.headers, name)),
        row_filters=tuple(rule for rule in shared.row_filters if find_header_indices(outline.headers, rule.header)),
        sheet_names=tuple(select_sheet_names(outline, shared.sheet_names)),
    )
