"""Command-line flags for the options of a report."""

from argparse import ArgumentParser, Namespace
from typing import Any

from analysis.options import (
    DEFAULT_PROBE_IMAGES,
    OPTION_SPECS,
    AnalysisOptions,
    OptionSpec,
    build_options,
    get_option_default,
    parse_baselines,
)


def add_report_arguments(parser: ArgumentParser) -> None:
    """Add a flag for each field of `AnalysisOptions`, and the switch --probes."""
    group = parser.add_argument_group("report options")
    for name, spec in OPTION_SPECS.items():
        group.add_argument(
            spec.flag, dest=_get_destination(name), **_build_argument_settings(spec, get_option_default(name))
        )
    # None tells an omitted --probe-images from an explicit 0, which overrides --probes.
    group.set_defaults(probes=None)
    group.add_argument(
        "--probes",
        dest="run_probes",
        action="store_true",
        help="Score a sample again under one perturbation at a time, to find what causes a gap. The sample has "
        f"{DEFAULT_PROBE_IMAGES} images, unless --probe-images is given.",
    )


def parse_report_options(arguments: Namespace) -> AnalysisOptions:
    """Read the flags that `add_report_arguments` added. Raises InputError for an invalid value."""
    values = {name: getattr(arguments, _get_destination(name)) for name in OPTION_SPECS}
    values["baselines"] = parse_baselines(arguments.baselines)
    if arguments.run_probes and arguments.probes is None:
        values["probes"] = DEFAULT_PROBE_IMAGES
    return build_options(values)


def _get_destination(option_name: str) -> str:
    # The destination `faces` is that of the flag --faces FILE.
    return "show_faces" if option_name == "faces" else option_name


def _build_argument_settings(spec: OptionSpec, default: object) -> dict[str, Any]:
    """Return the keyword arguments of `add_argument` for an option with this `default`."""
    help_text = f"{spec.label}. {spec.help_text}"
    match default:
        case True:
            return {"action": "store_false", "help": f"Do not {help_text[0].lower()}{help_text[1:]}"}
        case False:
            return {"action": "store_true", "help": help_text}
        case list() | dict():
            return {"action": "append", "default": [], "metavar": spec.metavar, "help": f"{help_text} Repeatable."}
    if spec.choices:
        help_text += f" The choices are {'; '.join(spec.choices.values())}."
    if default != "" and not spec.is_optional:
        help_text += f" Default: {default}."
    return {
        "type": type(default),
        "default": default,
        "choices": spec.choices,
        "metavar": spec.metavar,
        "help": help_text,
    }
