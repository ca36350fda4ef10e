"""Main contrasts under alternative scores of the same images: from another model, scoring set-up or probe."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis.stats.contrasts import CONTRAST_COLUMNS, concat_nonempty, estimate_main_contrasts

# In SDs. A paired difference can be significant and yet negligible.
MIN_CONTRAST_CHANGE = 0.1
MIN_CORRELATION_ROWS = 3


def compare_contrasts(
    table: pd.DataFrame,
    alternative_scores: pd.DataFrame,
    reference_name: str,
    baselines: Mapping[str, str],
    *,
    standardise_separately: bool,
) -> pd.DataFrame:
    """Return the main contrasts of `table["score"]`, and then those of each column of `alternative_scores`.

    With `standardise_separately`, each column is measured in its own SD, as scores on different scales require.
    Otherwise all are in the SD of `table["score"]`. The result has CONTRAST_COLUMNS and:

    - `scores`: the column's name, or `reference_name` for `table["score"]`, whose rows have `reference` set;
    - `change`: the paired difference from the reference contrast on the same images, in SDs;
    - `changed`: whether `change` is significant and at least MIN_CONTRAST_CHANGE in size.
    """
    reference = estimate_main_contrasts(table, baselines)
    frames = [reference.assign(scores=reference_name, reference=True, change=0.0, changed=False)]
    for name, column in alternative_scores.reindex(table.index).items():
        rows = table[column.notna()]
        scores = column.dropna()
        if scores.nunique() < 2 or rows["score"].nunique() < 2:
            continue
        if standardise_separately:
            reference_sd = rows["score"].std()
            score_sd = scores.std()
        else:
            reference_sd = score_sd = table["score"].std()
        contrasts = estimate_main_contrasts(rows.assign(score=scores), baselines, reference_sd=score_sd).set_index(
            "contrast"
        )
        paired_differences = scores / score_sd - rows["score"] / reference_sd
        differences = estimate_main_contrasts(rows.assign(score=paired_differences), baselines)
        differences = differences.set_index("contrast").reindex(contrasts.index)
        change = differences["mean"].astype(float).fillna(0)
        is_changed = differences["excludes_zero"].eq(True) & (change.abs() >= MIN_CONTRAST_CHANGE)
        frames.append(contrasts.assign(scores=name, reference=False, change=change, changed=is_changed).reset_index())
    return concat_nonempty(frames)[["scores", *CONTRAST_COLUMNS, "reference", "change", "changed"]]


def compute_score_correlations(scores: pd.Series, alternative_scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row per column of `alternative_scores`: `images` that have both scores, and Pearson's `r` over them."""
    aligned = alternative_scores.reindex(scores.index)
    with np.errstate(all="ignore"):
        correlations = [scores.corr(column, min_periods=MIN_CORRELATION_ROWS) for _, column in aligned.items()]
    return pd.DataFrame({"images": aligned.count(), "r": correlations})
