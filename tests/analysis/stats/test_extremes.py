import numpy as np
import pandas as pd

from analysis.stats.extremes import find_extremes


def test_find_extremes_prefers_plurality_of_extremes_study_to_main_study():
    table = pd.DataFrame(
        {
            "score": [1.0, 2, 3, 4],
            "plurality": ["white", "white", None, None],
            "answers": [3, 3, 2, 0],
            "extremes_plurality": ["black", None, None, None],
            "extremes_answers": [5, np.nan, np.nan, np.nan],
        },
        index=["a", "b", "c", "d"],
    )
    races = find_extremes(table, 2).images["race"].to_dict()
    assert races == {"a": "black", "b": "white", "c": "undecided", "d": "not_rated"}
