"""Selection of a benchmark's parts from its command-line arguments."""

import sys


def select_parts[Part](parts: dict[str, Part], names: list[str]) -> dict[str, Part]:
    """Return the entries of `parts` that `names` lists, or all of them if it is empty."""
    for name in names:
        if name not in parts:
            sys.exit(f"Unknown part {name!r}. The parts are {', '.join(parts)}.")
    return {name: parts[name] for name in names or parts}
