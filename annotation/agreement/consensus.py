"""The agreement filter: from individual ratings to a consensus label and a status per image."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from annotation.agreement.rule import AgreementRule
from annotation.questions import Question

RACE_PLURALITY_COLUMN = "race_plurality"


def count_votes(images: pd.Series, choices: pd.Series, image_index: pd.Index, rule: AgreementRule) -> pd.DataFrame:
    """Count the `choices` by their aligned `images`, with a row for each of `image_index`.

    The columns are `votes` (for the most chosen option), `answers`, `plurality` (missing for a tie) and `consensus`
    (the plurality, if it satisfies `rule`).
    """
    option_counts = choices.groupby(images).value_counts()
    max_counts = option_counts.groupby(level=0).max()
    is_top_option = option_counts.to_numpy() == max_counts.reindex(option_counts.index.get_level_values(0)).to_numpy()
    top_options = option_counts.index[is_top_option]
    plurality = pd.Series(top_options.get_level_values(1), top_options.get_level_values(0), dtype=object)
    counts = pd.DataFrame(
        {
            "votes": max_counts.reindex(image_index, fill_value=0),
            "answers": option_counts.groupby(level=0).sum().reindex(image_index, fill_value=0),
            # A tie is never broken.
            "plurality": plurality[~plurality.index.duplicated(keep=False)].reindex(image_index),
        }
    )
    # Compared as integers, so that exactly 2 of 3 passes.
    meets_threshold = counts["votes"] * rule.threshold.denominator >= counts["answers"] * rule.threshold.numerator
    has_enough_answers = counts["answers"] >= rule.min_answers
    return counts.assign(consensus=counts["plurality"].where(meets_threshold & has_enough_answers))


def compute_image_labels(
    ratings: pd.DataFrame,
    images: Sequence[str],
    questions: Sequence[Question],
    rule: AgreementRule,
    filter_key: str | None,
    stated_values: pd.Series | None = None,
    removed: Collection[str] = (),
) -> pd.DataFrame:
    """Return a row for each of `images`, indexed by path.

    `ratings` has a row per included trial: `image` (path) and a column per question key. `filter_key` is the choice
    question on which raters must agree, if any, and `stated_values`, indexed by path, is compared with its consensus.
    `removed` holds the paths that a researcher removed.

    The columns are status, race, votes, answers and plurality, then the mean of each scale and the consensus of each
    other choice. `votes` and `plurality` are those of `filter_key`, or without one those of race. If they are another
    question's, race has `race_plurality`. Without `filter_key`, `answers` is that of the most answered question.
    """
    paths = pd.Index(images, name="image")
    image_index = pd.RangeIndex(len(images))
    # Grouping by integer index is several times as fast as grouping by path.
    image_indices = paths.get_indexer(ratings["image"])
    ratings = ratings.reindex(columns=[question.key for question in questions]).assign(image=image_indices)
    race_answers = ratings["race"] if "race" in ratings else pd.Series(None, ratings.index, object)
    race_votes = filter_votes = count_votes(ratings["image"], race_answers, image_index, rule)
    if filter_key is None:
        answer_counts = ratings.groupby("image").count().max(axis="columns")
        filter_votes = race_votes.assign(answers=answer_counts.reindex(image_index, fill_value=0))
    elif filter_key != "race":
        filter_votes = count_votes(ratings["image"], ratings[filter_key], image_index, rule)
    if stated_values is None or filter_key is None:
        stated_values = pd.Series(dtype=object)
    stated_values = stated_values.reindex(paths).set_axis(image_index)
    consensus = filter_votes["consensus"]
    # The first condition that holds gives the status.
    conditions = {
        "too_few_ratings": filter_votes["answers"] < rule.min_answers,
        "low_agreement": consensus.isna() & (filter_key is not None),
        "label_mismatch": stated_values.notna() & consensus.notna() & (stated_values != consensus),
    }
    labels = filter_votes[["votes", "answers", "plurality"]].copy()
    labels.insert(0, "race", race_votes["consensus"])
    labels.insert(0, "status", np.select(list(conditions.values()), list(conditions), "kept"))
    if filter_key not in (None, "race") and "race" in ratings:
        labels[RACE_PLURALITY_COLUMN] = race_votes["plurality"]
    for question in questions:
        answers = ratings[question.key]
        if question.kind == "scale":
            labels[question.key] = answers.astype(float).groupby(ratings["image"]).mean()
        elif question.kind == "choice" and question.key != "race":
            labels[question.key] = count_votes(ratings["image"], answers, image_index, rule)["consensus"]
    return mark_removed_images(labels.set_axis(paths), removed)


def mark_removed_images(labels: pd.DataFrame, removed: Collection[str]) -> pd.DataFrame:
    """Return `labels` with the status "removed", which overrides any other, for the paths in `removed`."""
    return labels.assign(status=labels["status"].mask(labels.index.isin(list(removed)), "removed"))
