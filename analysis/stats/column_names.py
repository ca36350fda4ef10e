"""Keeps a user's column apart from a result column of the same name."""

import re
from collections.abc import Collection

# The columns beside which a factor or predictor is written, in groups.csv and in the figures' CSV files.
RESULT_COLUMNS = frozenset(
    {"n", "mean", "sd", "entropy", "density", "fitted", "outcome", "caveat", "people", "rate_low", "rate_high"}
)


def escape_column_name(name: str, reserved_names: Collection[str] = RESULT_COLUMNS) -> str:
    """Prefix a reserved `name` with "table_". "table_n" is prefixed too, so that distinct names stay distinct."""
    return f"table_{name}" if re.sub(r"^(table_)+", "", name) in reserved_names else name
