"""A simulated audit table with known effects."""

import numpy as np
import pandas as pd

from annotation.questions import SCALE_KEYS
from scoring.measures.colour import CHANNELS


def simulate_audit_table(row_count=600, seed=0, race_gap=0.0):
    """Return rows with score = 100 + 0.5 red - 3 skin_tone + Normal(0, 5), plus `race_gap` for Asian faces."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {key: generator.uniform(60, 200, row_count) for key in CHANNELS}
        | {key: generator.uniform(1, 7, row_count) for key in SCALE_KEYS}
        | {
            "race": generator.choice(["white", "black", "asian"], row_count, p=[0.5, 0.3, 0.2]),
            "gender": generator.choice(["man", "woman"], row_count),
            "hair_category": generator.choice(["short", "long"], row_count),
        },
        index=pd.Index([f"{index}.png" for index in range(row_count)], name="image"),
    )
    mean = 100 + 0.5 * table["red"] - 3 * table["skin_tone"] + race_gap * (table["race"] == "asian")
    return table.assign(score=generator.normal(mean, 5))
