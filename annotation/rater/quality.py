"""Indicators of inattentive rating. None compares a rater with other raters, on race or any other question."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, median

from annotation.models import Trial
from annotation.questions import ATTENTION_KEY, Question
from annotation.selectors.slots import is_majority_skipped

# Less than the time needed to locate a question and press a key.
SPEEDING_MS_PER_QUESTION = 600
STRAIGHT_LINING_FRACTION = 0.8
# The minimum number of scales, and of trials, for detecting straight-lining.
STRAIGHT_LINING_MIN_COUNT = 3
# In a shorter block of one question, equal answers are likely by chance.
CONSTANT_BLOCK_MIN_TRIALS = 10
# As a fraction of the scale's range. Two random answers on a 1 to 7 scale differ by 0.38 on average.
MAX_REPEAT_DIFFERENCE = 0.25


@dataclass(frozen=True)
class Quality:
    """Stored as `Participant.quality`. The field names and the flags appear in the API and in exports."""

    failed_checks: int
    median_ms: float | None
    # The mean absolute difference between the two trials of a repeated image, as a fraction of the scale's range.
    repeat_difference: float | None
    # For display only: no decision is derived from these labels.
    flags: list[str]


def assess_quality(
    trials: Sequence[Trial], questions: Sequence[Question], *, skips_waive_checks: bool = False
) -> Quality:
    """Compute the indicators from all `trials` of one participant, including skipped and repeated ones."""
    rated_trials = [trial for trial in trials if trial.answers and not trial.skip]
    durations_ms = [trial.ms for trial in rated_trials if trial.ms is not None]
    median_ms = median(durations_ms) if durations_ms else None
    scales = [question for question in questions if question.kind == "scale"]
    repeat_difference = _compute_repeat_difference(rated_trials, scales)
    # The page asks a skipped trial's check too, so a check with no answer was evaded.
    checked_trials = [trial for trial in trials if trial.expected and (trial.answers or not skips_waive_checks)]
    failed_checks = sum(trial.answers.get(ATTENTION_KEY) != trial.expected for trial in checked_trials)
    has_blocks = any(trial.question_key for trial in trials)
    required_count = 1 if has_blocks else sum(question.required for question in questions)
    conditions = {
        "failed a check": failed_checks > 0,
        "speeding": median_ms is not None and median_ms < SPEEDING_MS_PER_QUESTION * required_count,
        "straight-lining": (_has_constant_blocks if has_blocks else _is_straight_lining)(rated_trials, scales),
        "inconsistent": repeat_difference is not None and repeat_difference > MAX_REPEAT_DIFFERENCE,
        "skipped most": is_majority_skipped(sum(bool(trial.skip) for trial in trials), len(trials)),
    }
    flags = [flag for flag, is_raised in conditions.items() if is_raised]
    return Quality(failed_checks, median_ms, repeat_difference, flags)


def _is_straight_lining(rated_trials: list[Trial], scales: list[Question]) -> bool:
    """Return whether most trials have one value on every scale, or most trials have identical scale answers."""
    patterns = [tuple(trial.answers.get(scale.key) for scale in scales) for trial in rated_trials if trial.counts]
    if min(len(scales), len(patterns)) < STRAIGHT_LINING_MIN_COUNT:
        return False
    constant_count = sum(len(set(pattern)) == 1 for pattern in patterns)
    identical_count = max(Counter(patterns).values())
    return max(constant_count, identical_count) >= STRAIGHT_LINING_FRACTION * len(patterns)


def _has_constant_blocks(rated_trials: list[Trial], scales: list[Question]) -> bool:
    """Return whether, in every block that asks a scale, most trials have the same answer."""
    blocks = [
        [trial.answers[scale.key] for trial in rated_trials if trial.counts and scale.key in trial.answers]
        for scale in scales
    ]
    long_blocks = [answers for answers in blocks if len(answers) >= CONSTANT_BLOCK_MIN_TRIALS]
    return bool(long_blocks) and all(
        max(Counter(answers).values()) >= STRAIGHT_LINING_FRACTION * len(answers) for answers in long_blocks
    )


def _compute_repeat_difference(rated_trials: list[Trial], scales: list[Question]) -> float | None:
    answers_by_item = {(trial.image_id, trial.question_key): trial.answers for trial in rated_trials if trial.counts}
    repeat_trials = [trial for trial in rated_trials if not trial.counts]
    differences = []
    for trial in repeat_trials:
        first_answers = answers_by_item.get((trial.image_id, trial.question_key), {})
        for scale in scales:
            if scale.key in trial.answers and scale.key in first_answers:
                differences.append(abs(trial.answers[scale.key] - first_answers[scale.key]) / (scale.high - scale.low))
    return mean(differences) if differences else None
