"""Replaces the command-line options in an import's messages with the mapping editor's controls."""

import re
from collections.abc import Callable, Mapping

from faceaudit.tables.read_options import parse_read_options

# An option with its value, as `shlex.quote` writes it.
OPTION_PATTERN = re.compile(r"--(?P<flag>[a-z-]+)[ =](?P<value>(?:'[^']*'|\"'\")+|\S*[^\s.,;])(?P<has_next>(?= --))?")
SCALES_SECTION = "“Scale ranges other than 1 to 7”"
ROWS_SECTION = "“Rows and missing values”"

# By flag: takes the option's value, and returns a noun phrase for the control that has the same effect.
type OptionDescribers = Mapping[str, Callable[[str], str]]


def describe_role(label: str, header: str) -> str:
    """Describe the choice of the role `label` for `header`, which may be a pattern or a placeholder."""
    if header in ("HEADER", "PATTERN"):
        return f"“{label}” in its drop-down"
    return f"“{label}” for {'the columns like ' if '*' in header else ''}“{header}”"


def describe_row_filter(rule: str) -> str:
    if rule == "HEADER=VALUE" or "=" not in rule.lstrip("!="):
        return f"a filter under {ROWS_SECTION}"
    header, value, is_negated = parse_read_options(where=[rule]).row_filters[0]
    return f"the filter “{header} {'is not' if is_negated else 'is'} {value or '(empty)'}” under {ROWS_SECTION}"


def describe_scale_range(rule: str) -> str:
    key, _, ends = rule.partition("=")
    if key == "KEY" or not ends:
        return f"{ends.replace(':', ' to ') or 'a range'} under {SCALES_SECTION}"
    return f"{ends.replace(':', ' to ')} for {key} under {SCALES_SECTION}"


READ_OPTION_DESCRIBERS: OptionDescribers = {
    "scale": describe_scale_range,
    "ignore-column": lambda header: describe_role("Ignore this column", header),
    "missing": lambda value: f"“{value}” under {ROWS_SECTION}",
    "where": describe_row_filter,
}


def rephrase_options(message: str, describers: OptionDescribers) -> str:
    """Replace the reading options in `message`, and those that `describers` has. Any other is left as it is."""

    def rephrase_option(match: re.Match[str]) -> str:
        describe = {**READ_OPTION_DESCRIBERS, **describers}.get(match["flag"])
        # In "--scale and --slider", no value follows the flag.
        if describe is None or match["value"] == "and":
            return match[0]
        value = match["value"]
        if value.startswith("'") and value.endswith("'"):
            value = value[1:-1].replace("'\"'\"'", "'")
        return describe(value) + ("" if match["has_next"] is None else " and")

    return OPTION_PATTERN.sub(rephrase_option, message)
