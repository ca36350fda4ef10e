"""Sample the images to probe, and estimate the paired effect of each probe on their scores.

In this module, `scores` has a row per probed image and a column per condition, and results are in units of `score_sd`.
`people` has each image's person code. Without it, every image is independent.
"""

import numpy as np
import pandas as pd

from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.design import CONFIDENCE
from analysis.stats.paired_changes import MeanChange, estimate_mean_change, get_person_codes
from scoring.probes.perturbations import AS_SCORED, DOSED, PROBES, format_condition

# In SDs. Rounding alone can shift every score in the same direction, which would be significant.
MIN_EFFECT_SIZE = 0.01


def select_probe_sample(table: pd.DataFrame, factors: list[str], size: int, seed: int) -> list[str]:
    """Return the paths of a random sample, stratified as evenly as possible over the combinations of `factors`.

    Images in groups below MIN_GROUP_SIZE, or with a missing label, are taken last. Within a stratum, no person gets a
    second image before every person has one.
    """
    rows = table.sort_index().sample(frac=1, random_state=seed)
    rows = rows.iloc[np.argsort(rows.groupby(get_person_codes(rows)).cumcount().to_numpy(), kind="stable")]
    if factors:
        # The size is NaN for a missing label.
        is_in_small_group = [~(rows.groupby(key)[key].transform("size") >= MIN_GROUP_SIZE) for key in factors]
        sort_keys = {
            "small_group_count": sum(is_in_small_group),
            "index_in_stratum": rows.groupby(factors, dropna=False).cumcount(),
        }
        rows = pd.DataFrame(sort_keys).sort_values(list(sort_keys), kind="stable")
    return sorted(rows.index[:size])


def estimate_dose_response(
    scores: pd.DataFrame, groups: pd.Series | None, score_sd: float, pooled_name: str, people: pd.Series | None = None
) -> pd.DataFrame:
    """Return the mean paired change and its 95% interval, with a row per probe, dose and group.

    `groups` has each image's group. The rows for all images together have `pooled_name` as their group.
    """
    samples = {pooled_name: scores}
    if groups is not None:
        for name, rows in scores.groupby(groups):
            if (len(rows) if people is None else people[rows.index].nunique()) >= MIN_GROUP_SIZE:
                samples[name] = rows
    records = []
    for key, probe in PROBES.items():
        for dose in probe.doses:
            for group, sample in samples.items():
                estimate = estimate_mean_change(_compute_changes(sample, key, dose) / score_sd, people, CONFIDENCE)
                if estimate.people > 1:
                    records.append((key, dose, group, *estimate))
    return pd.DataFrame(records, columns=["probe", "dose", "group", *MeanChange._fields])


def compute_probe_responses(scores: pd.DataFrame, score_sd: float) -> pd.DataFrame:
    """Return a column per probe, with each image's change or, for a probe with doses, its slope per `Probe.step`."""
    responses = {}
    for key, probe in PROBES.items():
        doses = np.array(probe.doses)
        weights = doses / (doses @ doses) * probe.step if key in DOSED else [1]
        changes = [weight * _compute_changes(scores, key, dose) for weight, dose in zip(weights, doses, strict=True)]
        responses[key] = sum(changes) / score_sd
    return pd.DataFrame(responses)


def estimate_probe_effects(
    scores: pd.DataFrame, score_sd: float, confidence: float = CONFIDENCE, people: pd.Series | None = None
) -> pd.DataFrame:
    """Return a row per probe, with intervals that are simultaneous at `confidence` (Bonferroni).

    `mean`, `low` and `high` estimate the mean of `compute_probe_responses`, and `responds` is whether that is
    significant. `bend` measures curvature: the mean change at the lowest and highest doses, which is 0 for a linear
    response, and is reported as 0 unless it is significant.
    """
    test_confidence = 1 - (1 - confidence) / (len(PROBES) + len(DOSED))
    records = {}
    for key, responses in compute_probe_responses(scores, score_sd).items():
        effect = estimate_mean_change(responses, people, test_confidence)
        if effect.people < 2:
            continue
        curvature = 0.0
        if key in DOSED:
            lowest, *_, highest = (_compute_changes(scores, key, dose) for dose in PROBES[key].doses)
            outer_change = estimate_mean_change((lowest + highest) / (2 * score_sd), people, test_confidence)
            if _is_significant(outer_change):
                curvature = outer_change.mean
        records[key] = (*effect, _is_significant(effect), curvature)
    columns = [*MeanChange._fields, "responds", "bend"]
    return pd.DataFrame.from_dict(records, orient="index", columns=columns).rename_axis("probe")


def _compute_changes(scores: pd.DataFrame, probe_key: str, dose: float) -> pd.Series:
    return scores.get(format_condition(probe_key, dose), np.nan) - scores[AS_SCORED]


def _is_significant(change: MeanChange) -> bool:
    return bool(change.low * change.high > 0 and abs(change.mean) >= MIN_EFFECT_SIZE)
