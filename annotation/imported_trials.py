"""Grouping the long table of a ratings file into trials. It imports no Django."""

from typing import Any

import pandas as pd

from annotation.importers.parser import RatingsFile

# (image ID or name, rater identifier, included, repeat index). Not a NamedTuple, since a large import builds millions.
type TrialKey = tuple[int | str, str, bool, int]
type AnswersByTrial = dict[TrialKey, dict[str, Any]]


def group_answers_by_trial(answers: pd.DataFrame) -> AnswersByTrial:
    """Group the long table's rows into trials. A rater's nth answer to a question on an image is in their nth trial."""
    repeat_indices = answers.groupby(["image", "rater", "included", "question"], sort=False).cumcount()
    key_columns = answers["image"], answers["rater"], answers["included"], repeat_indices
    trial_keys = zip(*(column.tolist() for column in key_columns), strict=True)
    question_keys = answers["question"].tolist()
    answers_by_trial: AnswersByTrial = {}
    for trial_key, question_key, value in zip(trial_keys, question_keys, answers["value"].tolist(), strict=True):
        answers_by_trial.setdefault(trial_key, {})[question_key] = value
    return answers_by_trial


def is_counted_trial(rater: str, is_included: bool, repeat_index: int) -> bool:
    """Only a rater's first trial of an image counts. Without an identifier, each trial is a different rater's."""
    return is_included and (repeat_index == 0 or not rater)


def build_counted_ratings(file: RatingsFile) -> pd.DataFrame:
    """Return a row per counted trial of `file`, with `image` and a column per question."""
    answers_by_trial = group_answers_by_trial(file.answers.dropna(subset="value"))
    rows = [
        {"image": image, **answers}
        for (image, rater, is_included, repeat_index), answers in answers_by_trial.items()
        if is_counted_trial(rater, is_included, repeat_index)
    ]
    return pd.DataFrame(rows, columns=["image", *(question.key for question in file.questions)])
