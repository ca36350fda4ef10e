"""Rewriting the command-line flags in errors and notes as the Python API's parameters."""

import re
import shlex
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from analysis.options import OPTION_SPECS, get_option_default
from faceaudit.exceptions import InputError

# The flags of reading and scoring that take a list in Python.
LIST_PARAMETERS = {
    "--missing": "missing",
    "--ignore-column": "ignore_columns",
    "--rater-attribute": "ignore_columns",
    "--sheet": "sheets",
}
# The flags whose value always contains "=".
RULE_PARAMETERS = {
    "--column": "columns",
    "--value": "values",
    "--scale": "scales",
    "--slider": "sliders",
    "--votes": "votes",
    "--where": "where",
    "--highest": "highest",
    "--cut": "cuts",
}
OPTION_PARAMETERS = {spec.flag: name for name, spec in OPTION_SPECS.items()}
PARAMETERS = {
    **LIST_PARAMETERS,
    **RULE_PARAMETERS,
    **OPTION_PARAMETERS,
    "--min-answers": "min_answers",
    "--faces": "faces",
    "--score-name": "score_name",
    "--higher-means": "higher_means",
    "--prompt": "prompts",
    "--reference-prompt": "reference_prompt",
    "--label": "labels",
}
# Replaced literally, before any flag.
PHRASES = {
    "import it as a table, with audit --table": "pass it to run_audit",
    "--faces FILE": "faces=FILE",
    "--priors scaled": "priors='scaled'",
    **{f"“{spec.label}” ({spec.flag})": name for name, spec in OPTION_SPECS.items()},
}
# A value is quoted as by `shlex.quote`, or is a word without its trailing punctuation. A user's text is in “”.
FLAG_PATTERN = re.compile(
    r"""“[^”]*”|(?<![\w-])(?P<flag>--[a-z][a-z-]+)(?:[ =](?P<value>(?:'[^']*'|"'")+|[^\s“'"]*[^\s“'".,;:)]))?"""
)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Apply `translate_flags` to the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        error.args = (translate_flags(str(error)),)
        raise


def emit_warnings(notes: Iterable[str]) -> None:
    """Issue each of `notes` as a `UserWarning` at the line that called this function's caller."""
    for note in notes:
        warnings.warn(translate_flags(note), stacklevel=3)


def translate_flags(message: str) -> str:
    """Return `message` with, for example, `columns={'score': 'logit'}` in place of `--column score=logit`."""
    for phrase, replacement in PHRASES.items():
        message = message.replace(phrase, replacement)
    return FLAG_PATTERN.sub(_translate_match, message)


def _translate_match(match: re.Match[str]) -> str:
    flag, value = match["flag"], match["value"]
    if flag not in PARAMETERS:
        return match[0]
    argument = _format_argument(flag, shlex.split(value)[0] if value.startswith("'") else value) if value else None
    if argument is None:
        return f"`{PARAMETERS[flag]}`{translate_flags(match[0].removeprefix(flag))}"
    return f"{PARAMETERS[flag]}={argument}"


def _format_argument(flag: str, value: str) -> str | None:
    """Return the Python literal for `flag`'s `value`, or None if `value` is only the sentence's next word."""
    key, separator, target = value.partition("=")
    if flag in RULE_PARAMETERS and not separator:
        return None
    match flag:
        case "--column" | "--votes":
            return repr({key: target})
        case "--value":
            key, _, source = value.rpartition("=")[0].partition(":")
            return repr({key: {source: value.rpartition("=")[2]}})
        case "--scale" | "--slider":
            return f"{{{key!r}: ({target.replace(':', ', ')})}}"
        case "--min-answers":
            return value if value.isdecimal() else None
    is_list_option = flag in OPTION_PARAMETERS and isinstance(get_option_default(OPTION_PARAMETERS[flag]), list)
    return repr([value]) if flag in LIST_PARAMETERS or flag in RULE_PARAMETERS or is_list_option else None
