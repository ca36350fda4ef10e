"""Selection bias of the agreement filter: removal rates, chance pass rates, and contrasts at other thresholds."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from analysis.stats.binning import compute_skin_tone_edges
from analysis.stats.contrasts import concat_nonempty, estimate_main_contrasts
from analysis.stats.people import PERSON_INDEX
from analysis.stats.proportions import estimate_proportions
from annotation.agreement.rule import AgreementRule
from annotation.agreement.stopping import EarlyStopping, are_labels_decided
from annotation.aliases import OPTION_CODES, get_option_code

# Minimum vote shares. With 0, a plurality suffices.
THRESHOLDS = [Fraction(0), Fraction(1, 2), Fraction(2, 3), Fraction(4, 5), Fraction(1)]
MAX_ANSWER_COUNT_BINS = 8
# In standard errors. It is above 1.96 because several thresholds and contrasts are tested.
CRITICAL_Z = 3


class AgreementFilter(NamedTuple):
    rule: AgreementRule
    # The question on which raters must agree.
    key: str
    # {option after recoding: its share of the question's options}
    option_shares: dict[str, float]
    # {option after recoding: its share of all answers}
    answer_shares: dict[str, float]
    # Whether the analysed column `key` comes from the researcher's table, and not from the raters.
    is_from_table: bool
    early_stopping: EarlyStopping | None = None


@dataclass(frozen=True)
class Bin:
    """The range of a binned numeric variable."""

    low: float
    high: float


def select_filter_eligible_rows(scored: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose status was decided by their raters' answers."""
    return scored[scored["status"].isin(["kept", "low_agreement", "label_mismatch"])]


def estimate_removal_rates(
    eligible: pd.DataFrame, factors: list[str], agreement_filter: AgreementFilter, status: str
) -> pd.DataFrame:
    """Return `estimate_proportions` of the rows with `status`, by each factor, skin tone and answer count.

    The `level` of the last two is a `Bin`. The rows by answer count also have the probability that random answers pass
    the filter: `guess_evenly` (uniform over the options) and `guess_as_raters` (at the observed answer shares).
    There are no such rows after early stopping, which makes the answer count depend on the votes.
    """
    groupings = {key: eligible[key] for key in factors if key in eligible}
    filter_key = agreement_filter.key
    if not agreement_filter.is_from_table:
        groupings.pop(filter_key, None)
        groupings = {filter_key: eligible["plurality"]} | groupings
    if "skin_tone" in eligible:
        tone_edges = compute_skin_tone_edges(eligible["skin_tone"])
        tone_bins = [Bin(low, high) for low, high in pairwise(tone_edges)]
        groupings["skin_tone"] = pd.cut(eligible["skin_tone"], tone_edges, right=False, labels=tone_bins)
    is_removed, people = eligible["status"] == status, eligible.get(PERSON_INDEX)
    if agreement_filter.early_stopping:
        return estimate_proportions(is_removed, groupings, people).assign(status=status)
    answer_counts = eligible["answers"].astype(int)
    groupings["answers"] = _bin_answer_counts(answer_counts)
    rates = estimate_proportions(is_removed, groupings, people).assign(status=status)
    guess_shares = {"guess_evenly": agreement_filter.option_shares, "guess_as_raters": agreement_filter.answer_shares}
    for column, shares in guess_shares.items():
        probabilities = {
            count: compute_pass_probability(int(count), list(shares.values()), agreement_filter.rule)
            for count in answer_counts.unique()
        }
        bin_means = answer_counts.map(probabilities).groupby(groupings["answers"], observed=True).mean()
        rates[column] = rates["level"].map(dict(bin_means.items())).where(rates["by"] == "answers")
    return rates


def count_undecided_images(paths: pd.Index, trials: pd.DataFrame, agreement_filter: AgreementFilter) -> int:
    """Count the images of `paths` whose label the raters that early stopping spared could have changed.

    There are some if the report's rule or value map is not that of the study, or the study was closed too soon.
    """
    assert agreement_filter.early_stopping is not None
    remaining_counts = agreement_filter.early_stopping.remaining_counts.reindex(paths, fill_value=0).to_numpy()
    votes = pd.crosstab(trials["image"], trials[agreement_filter.key]).reindex(paths, fill_value=0).to_numpy()
    # The padding is the runner-up's count if only one option was ever chosen.
    runner_up_votes, top_votes = np.sort(np.pad(votes, ((0, 0), (1, 0))))[:, -2:].T
    is_decided = are_labels_decided(
        top_votes, runner_up_votes, votes.sum(axis=1), remaining_counts, agreement_filter.rule
    )
    return int((~is_decided).sum())


def compute_pass_probability(answer_count: int, shares: list[float], rule: AgreementRule) -> float:
    """Return the exact probability that a Multinomial(`answer_count`, `shares`) vote passes `rule`'s threshold."""
    min_votes = max(1, math.ceil(answer_count * rule.threshold))
    votes = np.arange(min_votes, answer_count + 1)
    is_majority = 2 * votes > answer_count
    probability = 0.0
    for index, share in enumerate(shares):
        vote_probabilities = stats.binom.pmf(votes, answer_count, share)
        probability += vote_probabilities[is_majority].sum()
        # Without a majority, this option must also have strictly more votes than every other.
        other_shares = np.delete(shares, index)
        is_contested = ~is_majority & (vote_probabilities > 1e-12)
        for count, count_probability in zip(votes[is_contested], vote_probabilities[is_contested], strict=True):
            probability += count_probability * _compute_all_below_probability(
                count, answer_count - count, other_shares / other_shares.sum()
            )
    return float(probability)


def apply_threshold(
    eligible: pd.DataFrame, votes: pd.Series, threshold: Fraction, agreement_filter: AgreementFilter
) -> pd.DataFrame:
    """Return the rows that the filter would keep with `threshold` for its question. Other labels do not change.

    `votes` is each image's vote count for its plurality. It is not a column of `eligible`, where a factor may have
    the same name.
    """
    meets_threshold = votes[eligible.index] * threshold.denominator >= eligible["answers"] * threshold.numerator
    rows = eligible[meets_threshold & eligible["plurality"].notna()]
    key = agreement_filter.key
    values = rows[key] if key in rows else pd.Series(None, rows.index, object)
    if agreement_filter.is_from_table:
        if key not in OPTION_CODES:
            values = values.map(lambda value: get_option_code(key, str(value)), na_action="ignore")
        is_mismatch = values.isin(list(agreement_filter.option_shares)) & (values != rows["plurality"])
        return rows[(rows["status"] == "kept") | ~is_mismatch]
    return rows.assign(**{key: values.where(rows["status"] == "kept", rows["plurality"])})


def estimate_contrasts_by_threshold(
    eligible: pd.DataFrame, votes: pd.Series, baselines: Mapping[str, str], agreement_filter: AgreementFilter
) -> pd.DataFrame:
    """Return the main contrasts at each threshold, all standardised by the SD of the images that the filter kept.

    The extra columns are `threshold` (a Fraction), `kept` (an image count) and `used` (whether it is the filter's own).
    """
    score_sd = eligible.loc[eligible["status"] == "kept", "score"].std()
    used_threshold = agreement_filter.rule.threshold
    # Each threshold keeps a subset of the previous one's rows, so the row count identifies the rows.
    contrasts_by_count: dict[int, pd.DataFrame] = {}
    frames = []
    for threshold in sorted({*THRESHOLDS, used_threshold}):
        rows = apply_threshold(eligible, votes, threshold, agreement_filter)
        if len(rows) not in contrasts_by_count:
            contrasts_by_count[len(rows)] = estimate_main_contrasts(rows, baselines, reference_sd=score_sd)
        contrasts = contrasts_by_count[len(rows)]
        frames.append(contrasts.assign(threshold=threshold, kept=len(rows), used=threshold == used_threshold))
    return concat_nonempty(frames)


def compute_threshold_shifts(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Add `shift` (in SDs, from the contrast at the threshold used) and `is_significant` to each row of `contrasts`.

    `contrasts` is from `estimate_contrasts_by_threshold`. The samples are nested, so the variance of the difference is
    the difference of the variances.
    """
    standard_errors = (contrasts["in_sd_high"] - contrasts["in_sd_low"]) / (2 * stats.norm.ppf(0.975))
    contrasts = contrasts.assign(variance=standard_errors**2)
    reference = contrasts[contrasts["used"]].set_index("contrast")[["in_sd", "variance"]]
    paired = contrasts.join(reference.add_suffix("_used"), on="contrast", how="inner")
    shift = paired["in_sd"] - paired["in_sd_used"]
    shift_error = np.sqrt((paired["variance"] - paired["variance_used"]).abs())
    return paired.assign(shift=shift, is_significant=shift.abs() > CRITICAL_Z * shift_error)


def _bin_answer_counts(answer_counts: pd.Series) -> pd.Series:
    """Return each image's `Bin`: one per distinct count, or quantile bins if there are too many distinct counts."""
    distinct_counts = np.unique(answer_counts)
    if len(distinct_counts) <= MAX_ANSWER_COUNT_BINS:
        lows = distinct_counts
    else:
        quantiles = np.arange(MAX_ANSWER_COUNT_BINS) / MAX_ANSWER_COUNT_BINS
        lows = np.unique(np.quantile(answer_counts, quantiles, method="lower"))
    highs = [*distinct_counts[np.searchsorted(distinct_counts, lows[1:]) - 1], distinct_counts[-1]]
    bins = [Bin(low, high) for low, high in zip(lows, highs, strict=True)]
    return pd.cut(answer_counts, [*lows, np.inf], right=False, labels=bins)


def _compute_all_below_probability(limit: int, total: int, shares: np.ndarray) -> float:
    """Return the probability that every count of a Multinomial(`total`, `shares`) is below `limit`.

    A multinomial is a vector of independent Poisson counts, conditioned on their sum.
    """
    sum_probabilities = functools.reduce(np.convolve, stats.poisson.pmf(np.arange(limit), total * shares[:, None]))
    return sum_probabilities[total] / stats.poisson.pmf(total, total) if total < len(sum_probabilities) else 0.0
