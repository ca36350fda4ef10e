import pandas as pd
import pytest

from analysis.stats.contrasts import estimate_main_contrasts
from analysis.stats.sensitivity import compare_contrasts
from benchmarks.simulations import BASELINES, Population


def test_compare_contrasts_standardised_separately_flags_real_change_but_not_rescaling():
    table = Population(gaps={"black": -1}).sample_table(0)
    fair_scores = table["score"] + (table["race"] == "black")
    alternatives = pd.DataFrame({"rescaled": 50 * table["score"] + 3, "fair": fair_scores[:400], "constant": 1.0})
    contrasts = compare_contrasts(table, alternatives, "audited", BASELINES, standardise_separately=True)
    contrasts = contrasts[contrasts["baseline"] == "white"]
    assert contrasts.loc[contrasts["changed"], ["scores", "level"]].to_numpy().tolist() == [["fair", "black"]]
    sizes = contrasts[contrasts["level"] == "black"].set_index("scores")["in_sd"]
    assert list(sizes.index) == ["audited", "rescaled", "fair"]
    expected_size = estimate_main_contrasts(table, BASELINES).set_index(["level", "baseline"])["in_sd"][
        "black", "white"
    ]
    assert sizes["rescaled"] == pytest.approx(expected_size)
    assert abs(sizes["fair"]) < 0.25
