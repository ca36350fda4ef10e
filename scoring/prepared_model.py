"""A registered model with its validated options. Commands import this at start-up, so it must not import pandas."""

from typing import NamedTuple

from scoring.backends.options import ScoringOptions
from scoring.models import Checkpoint


class PreparedModel(NamedTuple):
    checkpoint: Checkpoint
    options: ScoringOptions
    framing: str
