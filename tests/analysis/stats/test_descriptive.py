import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.stats.descriptive import estimate_entropy, estimate_hdi


def test_estimate_entropy_of_normal_sample_matches_closed_form():
    scores = pd.Series(np.random.default_rng(0).normal(0, 24, 20_000))
    assert estimate_entropy(scores) == pytest.approx(stats.norm(0, 24).entropy(), abs=0.03)


def test_estimate_hdi_of_skewed_sample_has_95_percent_mass_and_equal_density_at_bounds():
    bounds = estimate_hdi(np.random.default_rng(0).chisquare(40, 400_000))
    distribution = stats.chi2(40)
    assert np.diff(distribution.cdf(bounds)).item() == pytest.approx(0.95, abs=0.001)
    # At the bounds of the equal-tailed interval, the densities differ by about 50%.
    assert distribution.pdf(bounds[0]) == pytest.approx(distribution.pdf(bounds[1]), rel=0.1)
