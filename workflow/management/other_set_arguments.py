"""The flags of `audit` that give a second image set, whose make-up the report compares with the audited set's."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from faceaudit.exceptions import InputError
from faceaudit.tables.arguments import READ_FLAGS
from faceaudit.tables.models import LabelSource
from workflow.management.audit_read_arguments import FILES_ARGUMENT, READ_DESTINATIONS

# {destination of the audited set's flag: metavar}. Each has a counterpart with the prefix --other-.
PATH_FLAGS = {"images": "PATH", "faces": "FILE"}
FILE_LIST_FLAGS = ("table", "ratings")
PATTERN_FLAGS = ("folders", "file_pattern")
COLUMN_FLAGS = ("column", "ratings_column")
ALL_FLAGS = (*PATH_FLAGS, *FILE_LIST_FLAGS, *PATTERN_FLAGS, *COLUMN_FLAGS, "label_source", *READ_DESTINATIONS)
# {flag: the flags of which it needs one}
REQUIRED_FLAGS = {
    "column": ["table"],
    "ratings_column": ["ratings"],
    "faces": ["ratings"],
    "folders": ["images", "table", "ratings"],
    "file_pattern": ["images"],
    "label_source": ["table", "folders", "file_pattern"],
    **{name: ["table", "ratings"] for name in READ_DESTINATIONS},
}


def add_other_set_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "a second set",
        "The report compares its make-up with the audited set's. It needs no scores. --value, --scale, --in-place and "
        "the agreement filter's flags apply to both sets.",
    )
    for name in ALL_FLAGS:
        flag, help_text = _format_flag(name), f"as --{name.replace('_', '-')}"
        if name in PATH_FLAGS:
            group.add_argument(flag, type=Path, metavar=PATH_FLAGS[name], help=help_text)
        elif name in PATTERN_FLAGS:
            group.add_argument(flag, metavar="PATTERN", help=help_text)
        elif name in FILE_LIST_FLAGS:
            group.add_argument(flag, **FILES_ARGUMENT, help=help_text)
        elif name == "label_source":
            group.add_argument(flag, choices=LabelSource.values, help=help_text)
        elif name in READ_DESTINATIONS:
            metavar, _ = READ_FLAGS[name.replace("_", "-")]
            group.add_argument(flag, action="append", default=[], metavar=metavar, help=help_text)
        else:
            group.add_argument(flag, action="append", default=[], metavar="KEY=HEADER", help=help_text)


def build_other_set_options(options: Namespace) -> Namespace | None:
    """Return `options` with each --other- flag in place of its counterpart, or None if no second set is given."""
    values = {name: getattr(options, f"other_{name}") for name in ALL_FLAGS}
    for name, required_names in REQUIRED_FLAGS.items():
        if values[name] and not any(values[required_name] for required_name in required_names):
            raise InputError(f"{_format_flag(name)} needs {' or '.join(map(_format_flag, required_names))}.")
    if not any(values.values()):
        return None
    values |= {f"ratings_{name}": [] for name in READ_DESTINATIONS}
    return Namespace(**vars(options) | values | {"score_name": "", "higher_means": ""})


def _format_flag(name: str) -> str:
    return f"--other-{name.replace('_', '-')}"
