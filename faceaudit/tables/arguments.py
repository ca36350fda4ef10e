"""The command-line flags of `ReadOptions`."""

from argparse import ArgumentParser, Namespace

from faceaudit.tables.read_options import ReadOptions, parse_read_options

# {flag: (metavar, help text)}
READ_FLAGS = {
    "ignore-column": ("HEADER", "do not read this column, where * is a wildcard"),
    "missing": ("[HEADER=]VALUE", "read this value as missing, in one column or in all"),
    "where": ("HEADER=VALUE", "read only the rows with this value, or with HEADER!=VALUE those without it"),
    "sheet": ("NAME", "the sheet of a workbook to read"),
}


def add_read_arguments(parser: ArgumentParser) -> None:
    for flag, (metavar, help_text) in READ_FLAGS.items():
        parser.add_argument(f"--{flag}", action="append", default=[], metavar=metavar, help=f"{help_text}; repeatable")


def parse_read_arguments(options: Namespace) -> ReadOptions:
    return parse_read_options(options.ignore_column, options.missing, options.where, options.sheet)
