import numpy as np
import pandas as pd

from analysis.stats.binning import bin_by_tone_and_redness


def test_bin_by_tone_and_redness_with_slider_range_bins_every_image():
    table = pd.DataFrame({"skin_tone": np.linspace(0, 100, 41), "red": np.arange(41.0), "score": 1.0})
    counts = bin_by_tone_and_redness(table).groupby("tone_low")["images"].sum()
    assert counts.to_dict() == {0: 10, 25: 10, 50: 10, 75: 11}
