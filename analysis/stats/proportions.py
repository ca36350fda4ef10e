"""The proportion of each group's images in which an event occurs, and tests of differences between groups."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
from scipy import stats

from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.design import CONFIDENCE
from analysis.stats.intervals import compute_jeffreys_bounds
from analysis.stats.people import PERSON_INDEX, encode_people

# Below 0.05 because several groupings are tested.
DISPARITY_ALPHA = 0.001
# A significant difference between proportions can still be negligible.
MIN_DISPARITY = 0.05


class RateDisparity(NamedTuple):
    # The grouping's name.
    by: str
    # Rows of `estimate_proportions`.
    highest: pd.Series
    lowest: pd.Series


def estimate_proportions(
    events: pd.Series, groupings: Mapping[str, pd.Series], people: pd.Series | None = None
) -> pd.DataFrame:
    """Return a row per grouping and level: by, level, images, count, share, and its 95% Jeffreys interval low to high.

    `events` is boolean, `groupings` is {name: levels}, and `people` is a PERSON_INDEX column. All are indexed by image.
    The interval is that of `effective_size` observations: Kish's size if each person's images were all alike.
    """
    person_codes = pd.Series(encode_people(pd.DataFrame({PERSON_INDEX: people}, events.index)), events.index)
    frames = []
    for name, levels in groupings.items():
        counts = events.groupby(levels, observed=True).agg(images="size", count="sum")
        image_counts = events.groupby([levels, person_codes], observed=True).size()
        counts["effective_size"] = counts["images"] ** 2 / (image_counts**2).groupby(level=0, observed=True).sum()
        frames.append(counts.rename_axis("level").reset_index().astype({"level": object}).assign(by=name))
    rates = pd.concat(frames, ignore_index=True)
    shares = rates["count"].to_numpy(int) / rates["images"].to_numpy(int)
    low, high = compute_jeffreys_bounds(shares, rates["effective_size"].to_numpy(float), (1 - CONFIDENCE) / 2)
    rates = rates.assign(share=shares, low=low, high=high)
    return rates[["by", "level", "images", "count", "share", "low", "high", "effective_size"]]


def find_rate_disparities(rates: pd.DataFrame) -> list[RateDisparity]:
    """Return the groupings in `rates`, from `estimate_proportions`, whose levels differ by a chi-squared test."""
    disparities = []
    for name, levels in rates[rates["effective_size"] >= MIN_GROUP_SIZE].groupby("by", sort=False):
        if levels["share"].max() - levels["share"].min() < MIN_DISPARITY:
            continue
        # Ranked by interval bounds, so that a small group's noisy estimate is not selected.
        highest = levels.loc[levels["low"].idxmax()]
        lowest = levels.loc[levels["high"].idxmin()]
        sizes = levels["effective_size"]
        test = stats.chi2_contingency([sizes * levels["share"], sizes * (1 - levels["share"])])
        # With few events the test is anticonservative, so the two intervals must also be disjoint.
        if test.pvalue < DISPARITY_ALPHA and highest["low"] > lowest["high"]:
            disparities.append(RateDisparity(name, highest, lowest))
    return disparities
