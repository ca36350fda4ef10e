"""Whether two groups of raters answer alike about the same images.

The images are fixed and the raters are the sample, so intervals come from a delete-a-group jackknife over raters.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from annotation.agreement.reliability import UPPER_QUANTILE
from annotation.agreement.small_groups import MIN_GROUP_SIZE
from annotation.questions import Question

MAX_FOLD_COUNT = 20
COMPARISON_COLUMNS = ["question", "group", "other_group", "images", "statistic", "value", "low", "high"]

# Maps the two groups' tallies to a number. A tally has a row per image, and a column per option of a choice, or the
# columns (count, sum) for a scale.
type Statistic = Callable[[np.ndarray, np.ndarray], float]


class GroupAnswers(NamedTuple):
    """One group's answers to one question, as aligned arrays."""

    image_indices: np.ndarray
    fold_indices: np.ndarray
    # Option indices, or scale values.
    values: np.ndarray


def compare_rater_groups(ratings: pd.DataFrame, questions: Sequence[Question], groups: Sequence[str]) -> pd.DataFrame:
    """Return `COMPARISON_COLUMNS`, with a row per question, pair of `groups` and statistic.

    `ratings` has a row per image and rater: `image`, `rater` and a column per question key. Its index holds the group.
    A pair is omitted unless `MIN_GROUP_SIZE` raters of each group answered about images that both groups rated.
    """
    rows = []
    for question in questions:
        if question.kind == "text":
            continue
        answers = ratings[["image", "rater"]].assign(value=ratings[question.key].to_numpy()).dropna(subset="value")
        answers["image"] = pd.factorize(answers["image"])[0]
        is_scale = question.kind == "scale"
        answers["value"] = answers["value"].astype(float) if is_scale else pd.factorize(answers["value"])[0]
        answers_by_group = {group: answers[answers.index == group] for group in groups}
        for first, second in combinations(groups, 2):
            estimates = _compare_pair(answers_by_group[first], answers_by_group[second], is_scale=is_scale)
            rows += [(question.key, first, second, *estimate) for estimate in estimates]
    return pd.DataFrame(rows, columns=COMPARISON_COLUMNS)


def _compare_pair(
    first: pd.DataFrame, second: pd.DataFrame, *, is_scale: bool
) -> Iterator[tuple[int, str, float, float, float]]:
    """Yield (image count, statistic, value, low, high)."""
    images = pd.Index(np.intersect1d(first["image"], second["image"]))
    frames = [frame[frame["image"].isin(images)] for frame in (first, second)]
    if any(frame["rater"].nunique() < MIN_GROUP_SIZE for frame in frames):
        return
    pair = [
        GroupAnswers(
            images.get_indexer(frame["image"]),
            pd.factorize(frame["rater"])[0] % MAX_FOLD_COUNT,
            frame["value"].to_numpy(),
        )
        for frame in frames
    ]
    option_count = 0 if is_scale else max(answers.values.max() for answers in pair) + 1

    def tally(answers: GroupAnswers, omitted_fold: int = -1) -> np.ndarray:
        image_indices, _, values = (array[answers.fold_indices != omitted_fold] for array in answers)
        if is_scale:
            return np.column_stack([np.bincount(image_indices, weights, len(images)) for weights in (None, values)])
        cell_counts = np.bincount(image_indices * option_count + values, minlength=len(images) * option_count)
        return cell_counts.reshape(len(images), option_count)

    description, difference = SCALE_STATISTICS if is_scale else CHOICE_STATISTICS
    tallies = [tally(answers) for answers in pair]
    for name, statistic in description.items():
        yield len(images), name, statistic(*tallies), np.nan, np.nan
    name, statistic = difference
    fold_counts = [answers.fold_indices.max() + 1 for answers in pair]
    replicates = [
        [statistic(tally(pair[0], fold), tallies[1]) for fold in range(fold_counts[0])],
        [statistic(tallies[0], tally(pair[1], fold)) for fold in range(fold_counts[1])],
    ]
    variance = sum((len(values) - 1) * np.var(values) for values in replicates)
    margin = special.stdtrit(min(fold_counts) - 1, UPPER_QUANTILE) * np.sqrt(variance)
    value = statistic(*tallies)
    yield len(images), name, value, value - margin, value + margin


def _compute_mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def _compute_same_label_share(first: np.ndarray, second: np.ndarray) -> float:
    """Return the share of the images with no tie in either group that have the same plurality in both."""
    is_untied = [(tally == tally.max(axis=1, keepdims=True)).sum(axis=1) == 1 for tally in (first, second)]
    return _compute_mean((first.argmax(axis=1) == second.argmax(axis=1))[is_untied[0] & is_untied[1]])


def _compute_between_agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Return the probability that a rater of each group gives the same answer about an image."""
    return _compute_mean((first * second).sum(axis=1) / (first.sum(axis=1) * second.sum(axis=1)))


def _compute_within_agreement(tally: np.ndarray) -> float:
    answer_counts = tally.sum(axis=1)
    return _compute_mean((tally * (tally - 1)).sum(axis=1) / (answer_counts * (answer_counts - 1)))


def _compute_agreement_gap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the agreement within groups minus that between them. Its expectation is 0 if the groups answer alike."""
    has_pairs = (first.sum(axis=1) > 1) & (second.sum(axis=1) > 1)
    first, second = first[has_pairs], second[has_pairs]
    within_agreement = (_compute_within_agreement(first) + _compute_within_agreement(second)) / 2
    return within_agreement - _compute_between_agreement(first, second)


def _compute_image_means(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    is_shared = (first[:, 0] > 0) & (second[:, 0] > 0)
    return [tally[is_shared, 1] / tally[is_shared, 0] for tally in (first, second)]


def _compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    means = _compute_image_means(first, second)
    return float(np.corrcoef(means[0], means[1])[0, 1]) if all(np.ptp(values) > 0 for values in means) else np.nan


def _compute_mean_difference(first: np.ndarray, second: np.ndarray) -> float:
    first_means, second_means = _compute_image_means(first, second)
    return _compute_mean(first_means - second_means)


# ({name: a descriptive statistic}, (name, the statistic that gets an interval)). The names appear in the API.
CHOICE_STATISTICS: tuple[dict[str, Statistic], tuple[str, Statistic]] = (
    {"same_label": _compute_same_label_share, "agreement_between": _compute_between_agreement},
    ("agreement_gap", _compute_agreement_gap),
)
SCALE_STATISTICS: tuple[dict[str, Statistic], tuple[str, Statistic]] = (
    {"correlation": _compute_correlation},
    ("mean_difference", _compute_mean_difference),
)
