"""Check how well an outcome tracks a rated trait, and whether the model's gaps exceed the raters'."""

import re
from functools import partial
from typing import Any

import pandas as pd

from analysis.figures.rater_comparison import draw_rater_comparison
from analysis.formatting import (
    format_column_name,
    format_contrast,
    format_number,
    format_score_label,
    format_signed,
    format_standardised_estimate,
    join_with_and,
)
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, Plot, skip_check
from analysis.report.checks.probe_sample import format_sample_size
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.comparisons import Contrast
from analysis.stats.rater_comparison import (
    MIN_PERSON_COUNT,
    MIN_RELIABILITY,
    RatedPeople,
    RaterComparison,
    compare_with_raters,
    summarise_rated_people,
)
from annotation.aliases import get_question_key
from faceaudit.lib.text import format_count

TITLE = "Raters beside the model"
MAX_DESCRIBED_GAPS = 3
# What is removed from an outcome's name and a question's key, so that "attractive" matches "attractiveness".
WORD_ENDING_PATTERN = re.compile(r"(iness|ness|ity|nce|nt|y|e)$")
# An outcome that correlates more than this with the mean rating is that mean.
MAX_DISTINCT_CORRELATION = 0.9999


def check_rater_comparison(context: CheckContext) -> CheckResult:
    inputs, results = context.inputs, context.results
    if inputs.ratings is None:
        return skip_check(TITLE, "single ratings of the trait that the outcome measures")
    trials = inputs.ratings.trials
    traits = select_traits(trials, results.outcome.name, inputs.options.traits)
    if not traits:
        return skip_check(TITLE, "a rated scale that is named like the outcome, or chosen with --trait")
    candidates = {trait: summarise_rated_people(results.labelled, trials, trait) for trait in traits}
    requirements = {trait: _find_unmet_requirement(trait, rated) for trait, rated in candidates.items()}
    rated_by_name = {format_column_name(trait): candidates[trait] for trait in traits if not requirements[trait]}
    if not rated_by_name:
        return skip_check(TITLE, "; and ".join(requirements.values()))

    confidence = 1 - (1 - results.confidence) / len(rated_by_name)
    baselines = {factor: results.baselines[factor] for factor in results.factors}
    comparisons = {name: compare_with_raters(rated, baselines, confidence) for name, rated in rated_by_name.items()}
    gaps_by_name = {name: _label_gaps(comparison.gaps, name) for name, comparison in comparisons.items()}
    gaps = pd.concat([rows for rows in gaps_by_name.values() if not rows.empty] or gaps_by_name, ignore_index=True)
    sentences = []
    for name, comparison in comparisons.items():
        sentences += [_describe_correlation(name, comparison), _describe_gaps(gaps_by_name[name])]
    sentences += [f"Another comparison needs {requirement}." for requirement in requirements.values() if requirement]

    means_by_name = {name: rated.means for name, rated in rated_by_name.items()}
    parts: list[CheckPart] = [
        " ".join(_describe_ratings(name, rated) for name, rated in rated_by_name.items()),
        Plot(
            "raters",
            partial(draw_rater_comparison, means_by_name, gaps, format_score_label(results.outcome)),
            alt="Score against mean rating, and the gaps of the model and of the raters.",
            caption="Each point is a person. Gaps have simultaneous 95% intervals, which may overlap although the "
            "difference is established, since both describe the same faces.",
        ),
    ]
    adjustment = ", with the other factors held fixed by an additive regression" if len(baselines) > 1 else ""
    if not gaps.empty:
        parts += [
            f"The model's gap is in SDs of the score, and the raters' in SDs of the rating without its noise"
            f"{adjustment}. Raters have biases too: a model that matches them is not thereby fair.",
            _build_gap_table(gaps),
        ]
    gap_method = "" if gaps.empty else f", and their standardised gaps were compared{adjustment}"
    method = (
        f"The score was correlated with rated {join_with_and(list(comparisons))}{gap_method}. The variance of the mean "
        "ratings was corrected for the raters' error, and the intervals allow for the sampling of both people and "
        "raters (delta method, Bonferroni-adjusted)."
    )
    return CheckResult(
        TITLE,
        " ".join(filter(None, sentences)),
        # The ratings were collected for this comparison, so its result is stated either way.
        is_notable=True,
        parts=parts,
        tables={"rater_gaps": gaps} | _build_trait_tables(rated_by_name, comparisons),
        method=method,
    )


def select_traits(trials: pd.DataFrame, outcome_name: str, requested_traits: list[str]) -> list[str]:
    """Return the scales in `trials` that were requested or, if none was, those named like the outcome."""
    answers = trials.drop(columns=["image", "rater"])
    if requested_traits:
        return [key for key in answers if key in (*requested_traits, *map(get_question_key, requested_traits))]
    return [key for key in answers.select_dtypes("number") if _get_word_stem(key) == _get_word_stem(outcome_name)]


def _get_word_stem(name: str) -> str:
    return WORD_ENDING_PATTERN.sub("", get_question_key(name)).removesuffix("e")


def _find_unmet_requirement(trait: str, rated: RatedPeople) -> str:
    """Return the completion of "This needs ...", or "" if `rated` can be compared."""
    name, means = format_column_name(trait), rated.means
    if len(means) < MIN_PERSON_COUNT:
        return f"{MIN_PERSON_COUNT} scored people with two ratings of {name} each, but there are {len(means)}"
    if means["score"].nunique() < 2 or means["rating"].nunique() < 2:
        return f"scores and ratings of {name} that differ"
    if rated.reliability < MIN_RELIABILITY:
        reliability = format_number(max(rated.reliability, 0), 0.1)
        return f"mean ratings of {name} with a reliability of {MIN_RELIABILITY:.2f}, but it is {reliability}"
    if means["score"].corr(means["rating"]) > MAX_DISTINCT_CORRELATION:
        return f"an outcome other than the raters' own mean {name}"
    return ""


def _label_gaps(gaps: pd.DataFrame, trait_name: str) -> pd.DataFrame:
    labels = [format_contrast(Contrast(row.factor, row.level, row.baseline)) for row in gaps.itertuples()]
    differs = (gaps["difference_low"] > 0) | (gaps["difference_high"] < 0)
    return gaps.assign(trait=trait_name, comparison=labels, differs=differs)


def _describe_ratings(name: str, rated: RatedPeople) -> str:
    rater_count = rated.answers.groupby("image").size().median()
    return (
        f"A median of {rater_count:,g} raters rated the {name} of each of "
        f"{format_sample_size(len(rated.images), len(rated.means))}, and their means have a reliability of "
        f"{format_number(rated.reliability, 0.1)}."
    )


def _describe_correlation(name: str, comparison: RaterComparison) -> str:
    correlation = comparison.correlation
    value, low, high = (format_number(number, 0.1) for number in correlation)
    estimate = f"r = {value} (simultaneous 95% interval {low} to {high})"
    observed = format_number(comparison.observed_correlation, 0.1)
    allowance = "allowing for rater noise"
    if observed != value:
        allowance += f", and {observed} without"
    if correlation.low > 0:
        return f"The score tracks rated {name}: {estimate} {allowance}."
    if correlation.high < 0:
        return f"The score runs against rated {name}: {estimate} {allowance}."
    return f"The score is not established to track rated {name}: {estimate} {allowance}."


def _describe_gaps(gaps: pd.DataFrame) -> str:
    if gaps.empty:
        return ""
    differences = gaps[gaps["differs"]].sort_values("difference", key=abs, ascending=False)
    if differences.empty:
        return "No gap of the model is established to differ from the raters'."
    sentences = [
        f"For {row.comparison}, the model's gap {_format_relation(row)} the raters': {format_signed(row.model)} SD "
        f"against {format_signed(row.raters)} SD, a difference of "
        f"{format_standardised_estimate(row.difference, row.difference_low, row.difference_high)}."
        for row in differences.head(MAX_DESCRIBED_GAPS).itertuples()
    ]
    if other_count := len(differences) - len(sentences):
        sentences.append(f"The table has {format_count(other_count, 'more difference')}.")
    return " ".join(sentences)


def _format_relation(gap: Any) -> str:
    """Describe an established difference. With opposite signs, it does not establish which gap is larger."""
    if gap.model * gap.raters > 0:
        return "exceeds" if abs(gap.model) > abs(gap.raters) else "is smaller than"
    if gap.model_low * gap.model_high > 0 and gap.raters_low * gap.raters_high > 0:
        return "is opposite to"
    return "differs from"


def _build_gap_table(gaps: pd.DataFrame) -> ReportTable:
    rows = []
    for gap in gaps.itertuples():
        estimates = [
            format_standardised_estimate(*(getattr(gap, column + suffix) for suffix in ("", "_low", "_high")))
            for column in ("model", "raters", "difference")
        ]
        label = f"{gap.comparison} ({gap.trait})" if gaps["trait"].nunique() > 1 else gap.comparison
        verdict = f"{_format_relation(gap).removeprefix('is ').capitalize()} the raters'"
        rows.append(ReportRow([label, verdict if gap.differs else "No difference established", *estimates]))
    headers = ["Gap", "The model's", "Model, in SD", "Raters, in SD", "Difference (simultaneous 95%)"]
    return ReportTable(headers, rows, text_column_count=2)


def _build_trait_tables(
    rated_by_name: dict[str, RatedPeople], comparisons: dict[str, RaterComparison]
) -> dict[str, pd.DataFrame]:
    """Return the correlations, and the values of each person that they rest on. No rater appears in either."""
    correlations, people = [], []
    for name, rated in rated_by_name.items():
        observed, correlation, _ = comparisons[name]
        correlations.append((name, len(rated.images), len(rated.means), rated.reliability, observed, *correlation))
        first_images = rated.people.index.to_series().groupby(rated.people).first()
        people.append(rated.means.assign(trait=name, first_image=first_images))
    columns = ["trait", "images", "people", "reliability", "observed_r", "r", "r_low", "r_high"]
    return {"rater_correlations": pd.DataFrame(correlations, columns=columns), "rater_means": pd.concat(people)}
