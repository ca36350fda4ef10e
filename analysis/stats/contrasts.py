"""Estimates of the planned contrasts of mean score between groups. Reports call them gaps."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.stats.cells import CellMeans, estimate_cell_means, fit_covariates
from analysis.stats.colour_covariates import build_colour_basis, get_colour_covariates
from analysis.stats.comparisons import OTHER_LEVELS, Contrast, Layout, Terms
from analysis.stats.design import CONFIDENCE, split_confidence
from analysis.stats.intervals import Interval, TermEstimates, estimate_terms
from analysis.stats.score_types import ScoreType, infer_score_type

# The values of `adjusted_for`. A COLOUR row also holds the other factors.
RAW, FACTORS, COLOUR = "none", "factors", "colour"
# The columns of a contrast table. `analysis.formatting.label_contrasts` converts it to the format of gaps.csv.
CONTRAST_COLUMNS = [
    # The fields of `contrast`, for filtering.
    "factor",
    "level",
    "baseline",
    "adjusted_for",
    # The estimate and its 95% confidence interval, in score units. The names are those of the released gaps.csv.
    "mean",
    "hdi_low",
    "hdi_high",
    "contrast",
    # The interval that holds jointly for all tested contrasts, in score units.
    "simultaneous_low",
    "simultaneous_high",
    # `mean` and its 95% interval, in SDs of the score.
    "in_sd",
    "in_sd_low",
    "in_sd_high",
    # The numbers of people. For an interaction: in its own cell, and in all of its cells.
    "n",
    "n_baseline",
    # Whether the simultaneous interval excludes 0.
    "excludes_zero",
    # Whether the row can be a finding: a contrast's FACTORS row or, if there is no other factor to hold, its RAW row.
    "tested",
    # The two values whose difference is `mean`: group means or, for an interaction, gaps.
    "level_mean",
    "baseline_mean",
    # For two rates: `level_mean` over `baseline_mean`, with its simultaneous interval.
    "ratio",
    "ratio_low",
    "ratio_high",
    # For a COLOUR row: the change that the adjustment makes to the gap, with its simultaneous interval.
    "colour_change",
    "colour_change_low",
    "colour_change_high",
    # For an interaction: the (factor, level) pairs of the cell that differs most from its neighbours.
    "standout",
    # The other factors that are held at a common mix.
    "held_factors",
]
# In SDs of the score. It prevents rounding noise from being significant when a fit is exact.
MIN_MARGIN = 1e-9


class _Estimate(NamedTuple):
    contrast: Contrast
    adjusted_for: str
    is_tested: bool
    # Those of the contrast, and those that it holds.
    factors: tuple[str, ...]
    terms: Terms
    estimates: TermEstimates
    colour_change: TermEstimates | None = None


def estimate_contrasts(
    table: pd.DataFrame,
    baselines: Mapping[str, str],
    confidence: float = CONFIDENCE,
    score_type: ScoreType | None = None,
) -> pd.DataFrame:
    """Return a table with CONTRAST_COLUMNS of every planned contrast: its RAW, FACTORS and COLOUR rows.

    `baselines` is {factor: level}. `confidence` is the joint level of the tested rows' simultaneous intervals. A
    contrast whose groups overlap too little in the other factors has only a RAW row, which is not tested.
    """
    if not baselines or table["score"].nunique() < 2:
        return pd.DataFrame(columns=CONTRAST_COLUMNS)
    score_type = score_type or infer_score_type(table["score"])
    layout = Layout(table, baselines)
    estimates = _estimate_gaps(layout, table["score"], layout.list_contrasts(), score_type)
    estimates += _adjust_for_colour(table, baselines, [row for row in estimates if row.is_tested])
    return _tabulate(estimates, confidence, table["score"].std(), has_ratios=score_type is ScoreType.BINARY)


def estimate_tested_contrasts(table: pd.DataFrame, baselines: Mapping[str, str], confidence: float) -> pd.DataFrame:
    """Return only the tested rows of `estimate_contrasts`."""
    contrasts = estimate_contrasts(table.drop(columns=get_colour_covariates(table)), baselines, confidence)
    return contrasts[contrasts["tested"].astype(bool)].reset_index(drop=True)


def estimate_main_contrasts(
    table: pd.DataFrame, baselines: Mapping[str, str], reference_sd: float | None = None
) -> pd.DataFrame:
    """Return the tested rows of the pairs of levels. `reference_sd` replaces the scores' SD in the `in_sd` columns."""
    scored = table[table["score"].notna()]
    if not baselines or scored["score"].nunique() < 2:
        return pd.DataFrame(columns=CONTRAST_COLUMNS)
    layout = Layout(scored, baselines)
    estimates = _estimate_gaps(layout, scored["score"], layout.list_main_contrasts(), infer_score_type(scored["score"]))
    tested_estimates = [row for row in estimates if row.is_tested]
    return _tabulate(tested_estimates, CONFIDENCE, reference_sd or scored["score"].std(), has_ratios=False)


def join_related_rows(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Return the tested rows in the planned order, joined with their RAW (`raw_`) and COLOUR (`adjusted_`) rows."""
    planned_order = pd.factorize(contrasts["contrast"])[0].argsort(kind="stable")
    tested = contrasts.iloc[planned_order]
    tested = tested[tested["tested"].astype(bool)]
    for adjusted_for, prefix in ((RAW, "raw_"), (COLOUR, "adjusted_")):
        related = contrasts[contrasts["adjusted_for"] == adjusted_for].set_index("contrast").add_prefix(prefix)
        tested = tested.join(related, on="contrast")
    return tested


def concat_nonempty(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate contrast tables. An empty one has object columns, which would change the others' dtypes."""
    return pd.concat([frame for frame in frames if not frame.empty] or frames, ignore_index=True)


def _estimate_gaps(
    layout: Layout, scores: pd.Series, contrasts: list[Contrast], score_type: ScoreType
) -> list[_Estimate]:
    """Return the RAW estimates, and then the FACTORS estimates."""

    @cache
    def fit_cells(factors: tuple[str, ...]) -> tuple[CellMeans, ScoreType]:
        cells = layout.get_cells(factors)
        unit_scores = cells.average_by_unit(scores.to_numpy(float))
        has_fractions = score_type is ScoreType.BINARY and (unit_scores % 1).any()
        return estimate_cell_means(cells, unit_scores), ScoreType.PROPORTION if has_fractions else score_type

    def estimate_gap(
        contrast: Contrast, adjusted_for: str, is_tested: bool, factors: tuple[str, ...], terms: Terms
    ) -> _Estimate:
        estimates = estimate_terms(terms, layout.get_cells(factors), *fit_cells(factors))
        return _Estimate(contrast, adjusted_for, is_tested, factors, terms, estimates)

    raw_estimates: list[_Estimate] = []
    held_estimates: list[_Estimate] = []
    for contrast in contrasts:
        raw_terms = layout.compute_terms(contrast, contrast.factors)
        if raw_terms is None:
            continue
        factors, terms = layout.choose_model(contrast, raw_terms) or ((), None)
        raw_estimates.append(estimate_gap(contrast, RAW, terms is raw_terms, contrast.factors, raw_terms))
        if terms and terms is not raw_terms:
            held_estimates.append(estimate_gap(contrast, FACTORS, True, factors, terms))
    return raw_estimates + held_estimates


def _adjust_for_colour(table: pd.DataFrame, baselines: Mapping[str, str], tested: list[_Estimate]) -> list[_Estimate]:
    """Return the COLOUR estimates, over the rows that have a colour. There are none unless colour varies in a cell."""
    colour_keys = get_colour_covariates(table)
    rows = table.dropna(subset=colour_keys)
    varying_keys = [key for key in colour_keys if rows[key].min() < rows[key].max()]
    if not tested or not varying_keys:
        return []
    layout = Layout(rows, baselines)
    basis = build_colour_basis(rows[varying_keys])

    @cache
    def fit_cells(factors: tuple[str, ...]) -> list[CellMeans]:
        """Return the adjusted means and the changes of the means, or nothing if the slopes cannot be estimated."""
        cells = layout.get_cells(factors)
        unit_scores = cells.average_by_unit(rows["score"].to_numpy(float))
        fit = fit_covariates(cells, unit_scores, basis)
        return [estimate_cell_means(cells, values - fit.fitted, fit) for values in (unit_scores, 0)] if fit else []

    comparable_contrasts = set(layout.list_contrasts())
    estimates = []
    for row in tested:
        contrast, factors = row.contrast, row.factors
        terms = layout.compute_terms(contrast, factors) if contrast in comparable_contrasts else None
        if terms and fit_cells(factors):
            cells = layout.get_cells(factors)
            adjusted, change = (
                estimate_terms(terms, cells, means, ScoreType.CONTINUOUS) for means in fit_cells(factors)
            )
            estimates.append(_Estimate(contrast, COLOUR, False, factors, terms, adjusted, change))
    return estimates


def _tabulate(estimates: list[_Estimate], confidence: float, score_sd: float, *, has_ratios: bool) -> pd.DataFrame:
    simultaneous_confidence = split_confidence(confidence, sum(row.is_tested for row in estimates))
    records = [_build_record(row, simultaneous_confidence, score_sd, has_ratios) for row in estimates]
    return pd.DataFrame(records, columns=CONTRAST_COLUMNS)


def _build_record(row: _Estimate, simultaneous_confidence: float, score_sd: float, has_ratios: bool) -> dict[str, Any]:
    def compute_interval(estimates: TermEstimates, confidence: float) -> Interval:
        low, high = estimates.compute_interval(confidence)
        min_margin = MIN_MARGIN * score_sd
        return Interval(min(low, estimates.estimate - min_margin), max(high, estimates.estimate + min_margin))

    contrast, estimates = row.contrast, row.estimates
    low, high = compute_interval(estimates, CONFIDENCE)
    simultaneous = compute_interval(estimates, simultaneous_confidence)
    compared_values = estimates.means[::2] - estimates.means[1::2] if contrast.crossed_with else estimates.means
    record = {
        "factor": contrast.factor,
        "level": contrast.level,
        "baseline": contrast.baseline,
        "adjusted_for": row.adjusted_for,
        "mean": estimates.estimate,
        "hdi_low": low,
        "hdi_high": high,
        "contrast": contrast,
        "simultaneous_low": simultaneous.low,
        "simultaneous_high": simultaneous.high,
        "in_sd": estimates.estimate / score_sd,
        "in_sd_low": low / score_sd,
        "in_sd_high": high / score_sd,
        "n": int(row.terms.person_counts[0]),
        "n_baseline": int(row.terms.person_count if contrast.crossed_with else row.terms.person_counts[1]),
        "held_factors": tuple(factor for factor in row.factors if factor not in contrast.factors),
        "excludes_zero": simultaneous.low > 0 or simultaneous.high < 0,
        "tested": row.is_tested,
        "level_mean": compared_values[0],
        "baseline_mean": compared_values[1],
        "standout": _find_standout(contrast, estimates.means) if contrast.crossed_with else (),
    }
    if row.colour_change:
        change_low, change_high = compute_interval(row.colour_change, simultaneous_confidence)
        record["colour_change"] = row.colour_change.estimate
        record |= {"colour_change_low": change_low, "colour_change_high": change_high}
    elif has_ratios and not contrast.crossed_with:
        ratio, (ratio_low, ratio_high) = estimates.compute_ratio(simultaneous_confidence)
        record |= {"ratio": ratio, "ratio_low": ratio_low, "ratio_high": ratio_high}
    return record


def _find_standout(contrast: Contrast, term_means: np.ndarray) -> tuple[tuple[str, str], ...]:
    """Return the corner of an interaction that differs most from the corners in its row and its column."""
    other_factor, *other_levels = contrast.crossed_with
    # (level of the second factor, level of the first)
    means = term_means.reshape(2, 2)
    distances = np.abs(means - means[::-1]) + np.abs(means - means[:, ::-1])
    corners = {
        ((contrast.factor, level), (other_factor, other_level)): distances[other_index, index]
        for other_index, other_level in enumerate(other_levels)
        for index, level in enumerate((contrast.level, contrast.baseline))
        if OTHER_LEVELS not in (level, other_level)
    }
    return max(corners, key=lambda corner: corners[corner])
