"""Estimate which regions of the face a scorer reads, from the scores of covered images.

In this module, `scores` has a row per probed image and a column per condition, and results are in units of `score_sd`.
"""

import pandas as pd

from analysis.stats.paired_changes import MeanChange, estimate_group_changes, estimate_mean_change
from scoring.probes.perturbations import AS_SCORED
from scoring.probes.regions import REGIONS, format_control_condition, format_cover_condition

# In SDs. Resizing mixes the pixels at a region's edge with its neighbour's, so a smaller excess is not reported.
MIN_EXCESS = 0.1


def compute_region_changes(scores: pd.DataFrame, score_sd: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the changes under each cover, and those under each control. Both have a column per probed region."""
    changes = scores.sub(scores[AS_SCORED], axis="index") / score_sd
    regions = [region for region in REGIONS if format_cover_condition(region) in scores]
    return (
        changes[[format_cover_condition(region) for region in regions]].set_axis(regions, axis="columns"),
        changes[[format_control_condition(region) for region in regions]].set_axis(regions, axis="columns"),
    )


def estimate_region_effects(
    scores: pd.DataFrame, score_sd: float, labels: pd.DataFrame, people: pd.Series, confidence: float
) -> pd.DataFrame:
    """Return a row per region for all images, whose `factor` and `level` are "", and then one per region and group.

    - `excess`: the mean absolute change under the cover, minus that under the control. Absolute values keep changes in
      opposite directions from cancelling, and a response to the control from counting for the region.
    - `change`: the mean signed change under the cover.
    - `cover_size`, `control_size`: the two mean absolute changes.
    - `responds`: whether `excess` is significantly positive, and at least MIN_EXCESS.

    `excess` and `change` have the bounds `_low` and `_high`. They are simultaneous at `confidence` over the regions
    for all images, and separately over the groups' rows.
    """
    cover_changes, control_changes = compute_region_changes(scores, score_sd)

    def estimate_means(values: pd.DataFrame, name: str) -> pd.DataFrame:
        test_confidence = 1 - (1 - confidence) / len(REGIONS)
        pooled = [("", "", region, *estimate_mean_change(values[region], people, test_confidence)) for region in values]
        by_group = estimate_group_changes(values, labels, people, confidence).itertuples(index=False)
        rows = pd.DataFrame([*pooled, *by_group], columns=["factor", "level", "region", *MeanChange._fields])
        return rows.rename(columns={"mean": name, "low": f"{name}_low", "high": f"{name}_high"})

    effects = estimate_means(cover_changes.abs() - control_changes.abs(), "excess")
    effects = effects.join(estimate_means(cover_changes, "change").filter(like="change"))
    effects["cover_size"] = estimate_means(cover_changes.abs(), "size")["size"]
    effects["control_size"] = effects["cover_size"] - effects["excess"]
    effects["responds"] = (effects["excess_low"] > 0) & (effects["excess"] >= MIN_EXCESS)
    return effects[effects["people"] > 1].reset_index(drop=True)
