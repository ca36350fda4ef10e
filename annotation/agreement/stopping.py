"""Early stopping: whether further answers to a choice question can still change an image's label.

`vote_counts` has an element per option, in any order. `remaining_count` is the number of raters that the full design
would still ask, each of whom may also give no answer.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from annotation.agreement.rule import AgreementRule

if TYPE_CHECKING:
    import pandas as pd


class EarlyStopping(NamedTuple):
    """What a report needs to know of ratings that were stopped early."""

    # The raters per image of the full design. None for pooled ratings.
    max_rater_count: int | None
    # The `remaining_count` of the filter's question, by image path. Empty for pooled ratings.
    remaining_counts: pd.Series


def is_label_decided(vote_counts: Sequence[int], remaining_count: int, rule: AgreementRule) -> bool:
    """Return whether the consensus, and the reason if there is none, is the same for all the remaining answers."""
    top_votes, runner_up_votes, *_ = sorted([*vote_counts, 0, 0], reverse=True)
    return bool(are_labels_decided(top_votes, runner_up_votes, sum(vote_counts), remaining_count, rule))


def are_labels_decided(
    top_votes: Any, runner_up_votes: Any, answer_count: Any, remaining_count: Any, rule: AgreementRule
) -> Any:
    """Return `is_label_decided` elementwise. Each count is an integer or an array of integers."""
    max_answer_count = answer_count + remaining_count
    # Votes are compared as integers, in units of 1 / denominator.
    denominator = rule.threshold.denominator
    required_votes = rule.threshold.numerator * max_answer_count
    always_passes = (top_votes * denominator >= required_votes) & (top_votes > runner_up_votes + remaining_count)
    never_passes = (top_votes + remaining_count) * denominator < required_votes
    is_final = (remaining_count == 0) | (max_answer_count < rule.min_answers)
    return is_final | ((answer_count >= rule.min_answers) & (always_passes | never_passes))


@lru_cache(maxsize=4096)
def count_answers_to_decide(vote_counts: tuple[int, ...], remaining_count: int, rule: AgreementRule) -> int:
    """Return the fewest further answers after which the label can be decided. Requesting that many wastes none."""
    # The earliest pass has every answer for the leading option, and the earliest failure each for the last one.
    concentrated_votes = sorted(vote_counts, reverse=True)
    dispersed_votes = list(vote_counts)
    for added_count in range(remaining_count):
        outcomes = concentrated_votes, dispersed_votes
        if any(is_label_decided(votes, remaining_count - added_count, rule) for votes in outcomes):
            return added_count
        concentrated_votes[0] += 1
        dispersed_votes[dispersed_votes.index(min(dispersed_votes))] += 1
    return remaining_count


def count_initial_answers(option_count: int, rater_count: int, rule: AgreementRule) -> int:
    """Return the number of answers that every image gets, whatever its votes, if `rater_count` is the maximum."""
    return count_answers_to_decide((0,) * option_count, rater_count, rule)
