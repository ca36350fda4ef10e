"""The sample size and cost of a study that would detect a given contrast, from a pilot's variances."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from analysis.stats.descriptive import MIN_GROUP_SIZE
from annotation.agreement.rule import AgreementRule
from annotation.agreement.stopping import are_labels_decided
from faceaudit.exceptions import InputError

# Raters per image. Multiples of 3 can meet a threshold of 2/3 exactly.
RATER_COUNTS = (3, 6, 9, 12, 18, 24)
TARGET_RELIABILITY = 0.8
# Two-sided, over all comparisons.
FAMILYWISE_ALPHA = 0.05
SIMULATED_IMAGE_COUNT = 20_000
SIMULATED_STOPPING_IMAGE_COUNT = 4000
# The smallest fraction of a contrast that is assumed to remain after misclassification.
MIN_ATTENUATION = 0.05
# For a pilot that was not timed.
DEFAULT_SECONDS_PER_IMAGE = 25.0
# Prolific's recommendation, in US dollars.
DEFAULT_HOURLY_PAY = 12.0


@dataclass(frozen=True)
class Pilot:
    """The estimates from a report that planning needs. The field names are keys of summary.json."""

    factor: str
    # The number of levels of `factor` that were compared, and of contrasts in the report.
    groups: int
    comparisons: int
    score_sd: float
    # The SD of the baseline group and the largest SD of another group, as multiples of `score_sd`.
    sds: list[float]
    # {rating scale: single-rater reliability}
    reliabilities: dict[str, float] = field(default_factory=dict)
    # If the filter had a question: each option's share of the answers, Fleiss's kappa, and the filter's settings.
    shares: list[float] = field(default_factory=list)
    kappa: float = 1
    threshold: str = "2/3"
    min_answers: int = 3
    filter_question: str = "race"
    early_stopping: bool = False
    # Whether the groups are the raters' consensus, and so can be misclassified.
    rated_groups: bool = False
    seconds_a_face: float | None = None
    # `sds` are those of a person's mean over this many images.
    images_per_person: float = 1


@dataclass(frozen=True)
class PowerTarget:
    """What a study should detect, and its rates. The field names are API fields and query parameters."""

    # The effect size, in SDs of the score.
    gap: float = 0.5
    power: float = 0.8
    hourly_pay: float = DEFAULT_HOURLY_PAY
    # Rating time per image. None means the pilot's.
    seconds_a_face: float | None = None

    def __post_init__(self) -> None:
        if not 0.01 <= self.gap <= 10:
            raise InputError(f"The gap is in SDs of the score, and must be from 0.01 to 10, not {self.gap:g}.")
        if not 0.5 <= self.power <= 0.999:
            raise InputError(f"The power must be from 0.5 to 0.999, not {self.power:g}.")
        if not 0 <= self.hourly_pay <= 10**9:
            raise InputError(f"The hourly pay must be from 0 to {10**9:,}, not {self.hourly_pay:g}.")
        if self.seconds_a_face is not None and not 0 < self.seconds_a_face <= 3600:
            raise InputError(f"The seconds per face must be above 0 and at most 3,600, not {self.seconds_a_face:g}.")


class SampleSizePlan(NamedTuple):
    """A study's size at one number of raters per image. The field names are API fields and columns of plan.csv."""

    raters: int
    # The fraction of images that pass the filter, and the lowest reliability of a scale's mean. NaN if unknown.
    kept: float
    reliability: float
    # Per group: the images to analyse, and those to collect before filtering.
    images: int
    collect: int
    # Totals over all groups.
    ratings: int
    hours: float
    cost: float


def get_seconds_per_image(pilot: Pilot, target: PowerTarget) -> float:
    return target.seconds_a_face or pilot.seconds_a_face or DEFAULT_SECONDS_PER_IMAGE


def compute_plans(pilot: Pilot, target: PowerTarget) -> list[SampleSizePlan]:
    """Return a plan for each of RATER_COUNTS, raised to the filter's minimum, in ascending order."""
    rater_counts = sorted({max(count, pilot.min_answers) for count in RATER_COUNTS})
    return [_compute_plan(pilot, target, rater_count) for rater_count in rater_counts]


def choose_plan(plans: list[SampleSizePlan]) -> SampleSizePlan:
    """Return the cheapest plan that reaches TARGET_RELIABILITY, or the cheapest of all if none does."""
    reliable_plans = [plan for plan in plans if plan.reliability >= TARGET_RELIABILITY]
    return min(reliable_plans or plans, key=lambda plan: plan.ratings)


def compute_sample_size(effect_size: float, sds: list[float], comparison_count: int, power: float) -> int:
    """Return the size of each of two groups at which Welch's t test, with Bonferroni's correction, has `power`.

    `effect_size` and the two groups' `sds` are in the same unit. The result is at least MIN_GROUP_SIZE.
    """
    # The web process imports this module at startup, and statsmodels imports scipy.stats.
    from statsmodels.stats.power import normal_sample_size_one_tail, ttest_power

    variances = np.square(sds)
    difference_sd = math.sqrt(variances.sum())
    tail_alpha = FAMILYWISE_ALPHA / 2 / comparison_count
    z_test_size = normal_sample_size_one_tail(effect_size, power, tail_alpha, std_null=difference_sd)
    # The t test needs slightly more than the z test. statsmodels has no solver for unequal variances.
    sizes = max(MIN_GROUP_SIZE, math.floor(z_test_size)) + np.arange(50)
    welch_df = (sizes - 1) * variances.sum() ** 2 / (variances**2).sum()
    powers = ttest_power(effect_size / difference_sd, sizes, tail_alpha, df=welch_df, alternative="larger")
    # The noncentral t can evaluate to NaN in its far tail, where the power is 1.
    is_sufficient = np.isnan(powers) | (powers >= power)
    return int(sizes[np.argmax(is_sufficient)])


def _compute_plan(pilot: Pilot, target: PowerTarget, rater_count: int) -> SampleSizePlan:
    pass_rate, misclassification_rate = _simulate_filter(pilot, rater_count)
    effect_size = target.gap
    if pilot.rated_groups:
        # In the worst case, every misclassified image moves between the two groups that are compared.
        effect_size *= max(1 - 2 * misclassification_rate, MIN_ATTENUATION)
    person_count = compute_sample_size(effect_size, pilot.sds, pilot.comparisons, target.power)
    analysed_count = math.ceil(person_count * pilot.images_per_person)
    collected_count = math.ceil(analysed_count / pass_rate)
    rating_count = math.ceil(collected_count * pilot.groups * estimate_ratings_per_image(pilot, rater_count))
    hours = rating_count * get_seconds_per_image(pilot, target) / 3600
    single_reliability = min(pilot.reliabilities.values(), default=math.nan)
    return SampleSizePlan(
        raters=rater_count,
        kept=pass_rate if pilot.shares else math.nan,
        # The Spearman-Brown formula.
        reliability=rater_count * single_reliability / (1 + (rater_count - 1) * single_reliability),
        images=analysed_count,
        collect=collected_count,
        ratings=rating_count,
        hours=hours,
        cost=hours * target.hourly_pay,
    )


def estimate_ratings_per_image(pilot: Pilot, rater_count: int) -> float:
    """Return `rater_count`, or with early stopping the mean number of answers that decide the filter's question."""
    if not pilot.early_stopping or len(pilot.shares) < 2:
        return rater_count
    generator = np.random.default_rng(0)
    rule = AgreementRule(Fraction(pilot.threshold), pilot.min_answers)
    probabilities = _sample_vote_probabilities(pilot, SIMULATED_STOPPING_IMAGE_COUNT, generator)
    votes = np.zeros(probabilities.shape, int)
    mean_count = 0.0
    for answer_count in range(rater_count):
        runner_up_votes, top_votes = np.sort(votes)[:, -2:].T
        is_decided = are_labels_decided(top_votes, runner_up_votes, answer_count, rater_count - answer_count, rule)
        # A decided label stays decided, so this is the share of images that get another answer.
        mean_count += 1 - is_decided.mean()
        votes += generator.multinomial(1, probabilities)
    return mean_count


def _sample_vote_probabilities(pilot: Pilot, image_count: int, generator: np.random.Generator) -> np.ndarray:
    """Return an array of shape (image, option), from the Dirichlet distribution that gives the pilot's kappa."""
    kappa = min(max(pilot.kappa, 0.01), 0.999)
    probabilities = generator.dirichlet(np.array(pilot.shares) * (1 - kappa) / kappa, image_count)
    # NumPy rejects probabilities whose sum exceeds 1 through rounding.
    return probabilities / (1 + 1e-12)


def _simulate_filter(pilot: Pilot, rater_count: int) -> tuple[float, float]:
    """Return the fraction of images that pass, and the fraction of those not labelled with their most probable option.

    Votes are Dirichlet-multinomial, with the concentration that gives the pilot's kappa.
    """
    if len(pilot.shares) < 2 or pilot.kappa >= 0.999:
        return 1, 0
    generator = np.random.default_rng(0)
    threshold = Fraction(pilot.threshold)
    probabilities = _sample_vote_probabilities(pilot, SIMULATED_IMAGE_COUNT, generator)
    votes = generator.multinomial(rater_count, probabilities)
    runner_up_votes, winner_votes = np.sort(votes)[:, -2:].T
    meets_threshold = winner_votes * threshold.denominator >= rater_count * threshold.numerator
    is_kept = (winner_votes > runner_up_votes) & meets_threshold
    is_misclassified = is_kept & (votes.argmax(axis=1) != probabilities.argmax(axis=1))
    kept_count = max(is_kept.sum(), 1)
    return kept_count / SIMULATED_IMAGE_COUNT, is_misclassified.sum() / kept_count
