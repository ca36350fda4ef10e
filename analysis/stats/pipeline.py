"""Run every analysis of one outcome in an audit table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import pandas as pd

from analysis.options import AnalysisOptions
from analysis.stats.bayesian.compilation import has_used_sampler
from analysis.stats.binning import bin_by_tone_and_redness
from analysis.stats.comparisons import Contrast
from analysis.stats.contrasts import RAW, estimate_contrasts, estimate_tested_contrasts, join_related_rows
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.design import (
    CONFIDENCE,
    Design,
    LabelSources,
    get_nonempty_columns,
    select_kept_rows,
    split_confidence,
)
from analysis.stats.extremes import Extremes, find_extremes
from analysis.stats.insufficient_data import InsufficientData, Requirement
from analysis.stats.join_integrity import ConflictingRows
from analysis.stats.linear_fit import LinearFit, fit_line
from analysis.stats.outcome_table import prepare_outcome_table
from analysis.stats.outliers import find_outliers
from analysis.stats.people import average_within_people, count_people, count_people_by_level
from analysis.stats.regression import SUMMARY_COLUMNS, RegressionFit, fit_regression
from analysis.stats.score_types import ScoreType
from analysis.stats.slopes import estimate_slope_intervals
from analysis.stats.trees import RegressionTrees, fit_trees
from faceaudit.lib.forking import call_in_two_processes
from scoring.backends.base import Outcome

# The skin check's slope, which shares the slopes' error rate.
SKIN_SLOPE_KEY = "skin_lightness"


@dataclass(frozen=True)
class OutlierAnalysis:
    """The extreme scores, and the results without them. Those decide no finding."""

    # By image path, the farthest first.
    scores: pd.Series
    # The tested rows, with CONTRAST_COLUMNS.
    contrasts: pd.DataFrame
    line: LinearFit | InsufficientData
    # {model: a result of `estimate_slope_intervals`}
    slopes: dict[str, pd.DataFrame]


@dataclass(frozen=True)
class AuditResults:
    """The results for one outcome, which is the `score` column of `table`, `scored` and `labelled`."""

    outcome: Outcome
    # The number of outcomes in the report, which share the error rates.
    outcome_count: int
    score_type: ScoreType
    label_sources: LabelSources
    design: Design
    # Every image, indexed by path.
    table: pd.DataFrame
    # The rows of `table` that have a score, without duplicate files and without isolated `conflicts`.
    scored: pd.DataFrame
    # The rows of `scored` that passed the agreement filter.
    labelled: pd.DataFrame
    # The design's factors that have a value in `labelled`.
    factors: list[str]
    conflicts: ConflictingRows | None
    extremes: Extremes | InsufficientData
    line: LinearFit | InsufficientData
    # {factor: level}
    baselines: dict[str, str]
    # A table with CONTRAST_COLUMNS.
    contrasts: pd.DataFrame
    tone_and_redness: pd.DataFrame | InsufficientData
    trees: RegressionTrees | InsufficientData
    # The keys are "colour" and "ratings".
    models: dict[str, RegressionFit | InsufficientData]
    # {model: a result of `estimate_slope_intervals`} for the fits that converged.
    slopes: dict[str, pd.DataFrame]
    # The level of each slope's interval at which all the slopes of the report hold jointly.
    slope_confidence: float
    outliers: OutlierAnalysis | None

    @property
    def confidence(self) -> float:
        """The joint level of one family of this outcome's intervals."""
        return split_confidence(CONFIDENCE, self.outcome_count)

    @property
    def join_error(self) -> ConflictingRows | None:
        """If this is set, nothing is reported as a finding."""
        return self.conflicts if self.conflicts and not self.conflicts.is_isolated else None

    @cached_property
    def counts(self) -> dict[str, int]:
        return {
            "images": len(self.table),
            "scored": len(self.scored),
            "kept": len(self.labelled),
            "people": count_people(self.scored),
            "kept_people": count_people(self.labelled),
        }

    @property
    def has_repeated_people(self) -> bool:
        return self.counts["people"] < self.counts["scored"]

    @cached_property
    def tested_contrasts(self) -> pd.DataFrame:
        """A row per tested contrast, with its raw estimate in the `raw_` columns and for colour in `adjusted_`."""
        return join_related_rows(self.contrasts)

    @property
    def unmatched_contrasts(self) -> pd.DataFrame:
        """The raw rows of the contrasts whose groups overlap too little in the other factors to be tested."""
        raw = self.contrasts[self.contrasts["adjusted_for"] == RAW]
        return raw[~raw["contrast"].isin(set(self.tested_contrasts["contrast"]))]

    @cached_property
    def finding_contrasts(self) -> set[Contrast]:
        """The contrasts that are reported as findings: the tested ones whose simultaneous interval excludes 0."""
        if self.join_error:
            return set()
        return {row.contrast for row in self.contrasts.itertuples() if row.tested and row.excludes_zero}

    @property
    def fragile_contrasts(self) -> set[Contrast]:
        """The findings that are not established in the same direction without the extreme scores."""
        if self.outliers is None:
            return set()
        signs = {row.contrast: row.mean for row in self.outliers.contrasts.itertuples() if row.excludes_zero}
        return {
            row.contrast
            for row in self.tested_contrasts.itertuples()
            if row.contrast in self.finding_contrasts and row.mean * signs.get(row.contrast, 0) <= 0
        }

    @property
    def small_groups(self) -> dict[str, dict[str, int]]:
        """{factor: {level: people}} of the groups that are too small to compare."""
        small_groups = {}
        for factor in self.factors:
            sizes = count_people_by_level(self.labelled, factor)
            if (sizes < MIN_GROUP_SIZE).any():
                small_groups[factor] = sizes[sizes < MIN_GROUP_SIZE].to_dict()
        return small_groups

    @property
    def fits(self) -> list[RegressionFit]:
        return [fit for fit in self.models.values() if isinstance(fit, RegressionFit)]

    @property
    def posteriors(self) -> pd.DataFrame:
        """A row per model and parameter, as in posteriors.csv."""
        columns = [
            *SUMMARY_COLUMNS,
            "slope_alone",
            "vif",
            "converged",
            "simultaneous_low",
            "simultaneous_high",
            "finding",
        ]
        frames = []
        for fit in self.fits:
            slopes = self.slopes.get(fit.model, pd.DataFrame(columns=["low", "high", "excludes_zero"]))
            slopes = slopes.reindex(fit.summary.index)
            summary = fit.summary.assign(
                model=fit.model,
                converged=fit.converged,
                simultaneous_low=slopes["low"].astype(float),
                simultaneous_high=slopes["high"].astype(float),
                finding=slopes["excludes_zero"].eq(True) & (self.join_error is None),
            )
            frames.append(summary.reset_index())
        return pd.concat(frames)[columns] if frames else pd.DataFrame(columns=columns)


def select_fullest_results(all_results: Sequence[AuditResults]) -> AuditResults:
    """Return the first of the outcomes that have the most scores, whose counts describe the report."""
    return max(all_results, key=lambda results: len(results.scored))


def analyse_outcome(
    table: pd.DataFrame,
    options: AnalysisOptions,
    outcome: Outcome,
    outcomes: Sequence[Outcome],
    label_sources: LabelSources,
) -> AuditResults:
    """Analyse `outcome`, one of `outcomes`. `table` is indexed by image path, and has each one's `Outcome.column`."""
    has_skin_slope = bool(get_nonempty_columns(table, [SKIN_SLOPE_KEY]))
    table, design, scored, labelled, conflicts, score_type, factors, baselines = prepare_outcome_table(
        table, options, outcome, outcomes
    )
    confidence = split_confidence(CONFIDENCE, len(outcomes))
    slope_keys = [design.against, *design.predictors["colour"], *design.predictors["ratings"]]
    slope_confidence = split_confidence(confidence, len(get_nonempty_columns(scored, slope_keys)) + has_skin_slope)
    contrasts = estimate_contrasts(labelled, baselines, confidence, score_type)
    tree_rows = average_within_people(labelled, get_nonempty_columns(labelled, ["race", "gender"]))
    trees = fit_trees(tree_rows, design.predictors["colour"] + design.predictors["ratings"], options.seed)
    # These come last, since their models may still be compiling in another thread.
    models, slopes = _fit_regressions(scored, design, options, slope_confidence)

    outliers = None
    outlier_scores = find_outliers(scored["score"], score_type)
    if not outlier_scores.empty:
        remaining = scored.drop(outlier_scores.index)
        outliers = OutlierAnalysis(
            scores=outlier_scores,
            contrasts=estimate_tested_contrasts(select_kept_rows(remaining), baselines, confidence),
            line=fit_line(remaining, design.against, slope_confidence),
            slopes=_fit_regressions(remaining, design, options, slope_confidence)[1],
        )
    if score_type is ScoreType.BINARY:
        extremes: Extremes | InsufficientData = InsufficientData(Requirement.RANKED_SCORES)
    else:
        extremes = find_extremes(scored, options.extremes)
    return AuditResults(
        outcome=outcome,
        outcome_count=len(outcomes),
        score_type=score_type,
        label_sources=label_sources,
        design=design,
        table=table,
        scored=scored,
        labelled=labelled,
        factors=factors,
        conflicts=conflicts,
        extremes=extremes,
        line=fit_line(scored, design.against, slope_confidence),
        baselines=baselines,
        contrasts=contrasts,
        tone_and_redness=bin_by_tone_and_redness(labelled),
        trees=trees,
        models=models,
        slopes=slopes,
        slope_confidence=slope_confidence,
        outliers=outliers,
    )


def _fit_regressions(
    scored: pd.DataFrame, design: Design, options: AnalysisOptions, slope_confidence: float
) -> tuple[dict[str, RegressionFit | InsufficientData], dict[str, pd.DataFrame]]:
    """Return `AuditResults.models` and `AuditResults.slopes`."""
    tables = {
        model: average_within_people(rows, complete_keys=get_nonempty_columns(rows, design.predictors[model]))
        for model, rows in (("colour", scored), ("ratings", select_kept_rows(scored)))
    }
    calls = [
        partial(fit_regression, model, table, options, design.predictors[model]) for model, table in tables.items()
    ]
    needs_both = all(get_nonempty_columns(table, design.predictors[model]) for model, table in tables.items())
    # Compiling takes far longer than sampling, and a process can compile only one model at a time.
    fits = call_in_two_processes([], calls) if needs_both and not has_used_sampler() else [call() for call in calls]
    models = dict(zip(tables, fits, strict=True))
    slopes = {
        model: estimate_slope_intervals(fit, tables[model], slope_confidence)
        for model, fit in models.items()
        if isinstance(fit, RegressionFit) and fit.converged
    }
    return models, slopes
