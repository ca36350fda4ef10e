"""Binned scores for the paper's figures 4b and 8. Every bin is a half-open interval [low, high)."""

import numpy as np
import pandas as pd

from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.design import get_nonempty_columns
from analysis.stats.insufficient_data import InsufficientData, Requirement
from scoring.measures.colour import CHANNELS

# On the 1 to 7 rating scale. The last bin includes 7.
SKIN_TONE_EDGES = np.array([1, 2.5, 4, 5.5, np.nextafter(7, 8)])
RED_BIN_COUNT = 4
MIN_HISTOGRAM_BINS = 4
MAX_HISTOGRAM_BINS = 60


def compute_histogram(table: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return a row per nonempty bin of column `key`: low, high, images, and the mean of each channel in `table`."""
    values = table[key].dropna()
    bin_count = int(np.clip(np.sqrt(len(values)), MIN_HISTOGRAM_BINS, MAX_HISTOGRAM_BINS))
    edges = _include_last_edge(np.histogram_bin_edges(values, bin_count))
    groups = table.loc[values.index].groupby(np.digitize(values, edges) - 1)
    channels = [channel for channel in CHANNELS if channel in table]
    bins = groups[channels].mean()
    bins = bins.assign(low=edges[bins.index], high=edges[bins.index + 1], images=groups.size())
    return bins[["low", "high", "images", *channels]]


def compute_skin_tone_edges(tones: pd.Series) -> np.ndarray:
    """Return `SKIN_TONE_EDGES` or, for a scale with another range, as many equal bins over that of `tones`."""
    if tones.dropna().between(1, 7).all():
        return SKIN_TONE_EDGES
    low = np.floor(tones.min())
    return _include_last_edge(np.linspace(low, max(np.ceil(tones.max()), low + 1), len(SKIN_TONE_EDGES)))


def bin_by_tone_and_redness(table: pd.DataFrame) -> pd.DataFrame | InsufficientData:
    """Return the image count and the scores' mean and SD for each race, gender, skin tone bin and quartile of red."""
    group_keys = get_nonempty_columns(table, ["race", "gender"])
    data = table.reindex(columns=[*group_keys, "skin_tone", "red", "score"]).dropna()
    if group_keys:
        data = data[data.groupby(group_keys)["score"].transform("size") >= MIN_GROUP_SIZE]
    if len(data) < MIN_GROUP_SIZE or data["red"].nunique() < RED_BIN_COUNT:
        return InsufficientData(Requirement.GROUP_WITH_TONE_AND_COLOUR, min_count=MIN_GROUP_SIZE)
    red_edges = _include_last_edge(np.unique(data["red"].quantile(np.linspace(0, 1, RED_BIN_COUNT + 1))))
    tone_edges = compute_skin_tone_edges(data["skin_tone"])
    for prefix, key, edges in (("tone", "skin_tone", tone_edges), ("red", "red", red_edges)):
        upper_indices = np.digitize(data[key], edges)
        data[f"{prefix}_low"] = edges[upper_indices - 1]
        data[f"{prefix}_high"] = edges[upper_indices]
    cells = data.groupby([*group_keys, "tone_low", "tone_high", "red_low", "red_high"])["score"]
    return cells.agg(images="size", mean="mean", sd="std").reset_index()


def _include_last_edge(edges: np.ndarray) -> np.ndarray:
    """Raise the last edge to the next float, so that the last half-open bin contains the maximum."""
    return np.append(edges[:-1], np.nextafter(edges[-1], np.inf))
