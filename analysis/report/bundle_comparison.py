"""Comparing recomputed results with those stored in a replication bundle."""

import numpy as np
import pandas as pd

from analysis.formatting import label_contrasts
from analysis.report.bundle import GAP_KEYS, POSTERIOR_KEYS, Bundle
from analysis.report.stored_summary import get_outcome_summary
from analysis.stats.linear_fit import LinearFit
from analysis.stats.pipeline import AuditResults

# Floating-point differences between machines make chains diverge, so posterior means agree only within this many
# Monte Carlo standard errors.
MAX_STANDARD_ERRORS = 5
# A fraction of the stored posterior SD.
SD_TOLERANCE = 0.15
# A fraction of the width of a gap's stored interval. Gaps involve no sampling, so they differ only by rounding.
GAP_TOLERANCE = 1e-6


def list_differences(bundle: Bundle, results: AuditResults) -> list[str]:
    """Return a phrase for each recomputed value of one outcome that is beyond its tolerance of the stored value.

    It leaves out what `describe_unchecked_results` names.
    """
    if not has_same_units(bundle, results):
        return []
    gap_differences = _compare_gaps(bundle, results) if bundle.has_current_gaps else []
    return [*_compare_summary(bundle, results), *gap_differences, *_compare_posteriors(bundle, results)]


def describe_unchecked_results(bundle: Bundle, results: AuditResults) -> str:
    """Return what an earlier version computed in another way, and so cannot be compared, or "" if nothing."""
    if not has_same_units(bundle, results):
        return (
            "Not checked: the counts, gaps, line and posteriors. This version counts each person once and leaves out "
            "rows that repeat another image's score and colour, which changes the data that they rest on."
        )
    if bundle.has_current_gaps or bundle.gaps.empty:
        return ""
    return (
        "Not checked: the gaps. The bundle's are from a hierarchical model against a baseline. This version compares "
        "all pairs of groups with the other factors held, and its conclusions can differ."
    )


def has_same_units(bundle: Bundle, results: AuditResults) -> bool:
    """Return whether `results` rest on the same rows and people as the stored results do."""
    has_dropped_rows = results.conflicts is not None and results.conflicts.is_isolated
    return bundle.has_current_gaps or not (has_dropped_rows or results.has_repeated_people)


def _compare_summary(bundle: Bundle, results: AuditResults) -> list[str]:
    differences = []
    stored_counts = get_outcome_summary(bundle.summary, results.outcome.name).get("counts", bundle.summary["counts"])
    counts = {key: results.counts.get(key) for key in stored_counts}
    if counts != stored_counts:
        differences.append(f"the counts were {stored_counts} and are now {counts}")
    stored_line = get_outcome_summary(bundle.summary, results.outcome.name)["line"]
    stored_slope = stored_line["slope"] if stored_line else np.nan
    slope = results.line.slope if isinstance(results.line, LinearFit) else np.nan
    if not np.isclose(stored_slope, slope, atol=0, equal_nan=True):
        differences.append(f"the line's slope was {stored_slope:.6g} and is now {slope:.6g}")
    return differences


def _compare_gaps(bundle: Bundle, results: AuditResults) -> list[str]:
    stored_gaps = bundle.gaps[bundle.gaps["outcome"] == results.outcome.name]
    gaps = _merge_with_stored(stored_gaps, label_contrasts(results.contrasts), GAP_KEYS)
    tolerance = GAP_TOLERANCE * (gaps["hdi_high_stored"] - gaps["hdi_low_stored"])
    differences = []
    for column in ("mean", "hdi_low", "hdi_high"):
        differences += _compare_column(gaps, column, tolerance)
    return differences


def _compare_posteriors(bundle: Bundle, results: AuditResults) -> list[str]:
    stored_posteriors = bundle.posteriors[bundle.posteriors["outcome"] == results.outcome.name]
    posteriors = _merge_with_stored(stored_posteriors, results.posteriors, POSTERIOR_KEYS)
    stored_sd = posteriors["sd_stored"]
    standard_error = stored_sd * np.sqrt(1 / posteriors["ess_stored"] + 1 / posteriors["ess"].astype(float))
    return [
        *_compare_column(posteriors, "mean", MAX_STANDARD_ERRORS * standard_error),
        *_compare_column(posteriors, "sd", SD_TOLERANCE * stored_sd),
    ]


def _merge_with_stored(stored: pd.DataFrame, recomputed: pd.DataFrame, key_columns: list[str]) -> pd.DataFrame:
    """Return the outer join, indexed by `key_columns`. The columns of `stored` get the suffix "_stored"."""
    key_dtypes = dict.fromkeys(key_columns, object)
    merged = stored.astype(key_dtypes).merge(
        recomputed.astype(key_dtypes), how="outer", on=key_columns, suffixes=("_stored", "")
    )
    return merged.set_index(key_columns)


def _compare_column(merged: pd.DataFrame, column: str, tolerance: pd.Series) -> list[str]:
    """A row that only one side has is a difference too, since NaN is never within `tolerance`."""
    stored_column = f"{column}_stored"
    is_within_tolerance = (merged[column].astype(float) - merged[stored_column]).abs() <= tolerance
    return [
        f"{' '.join(key)}: {column} was {row[stored_column]:.6g} and is now {row[column]:.6g}"
        for key, row in merged[~is_within_tolerance].iterrows()
    ]
