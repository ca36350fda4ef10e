"""The individual ratings of a source that count towards its labels, as a data frame."""

import json
from collections.abc import Collection

import pandas as pd
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from annotation.agreement.stopping import count_initial_answers
from annotation.models import Participant, RatingSource, Study, Trial
from annotation.recoding import recode_values
from annotation.selectors.rater_matching import match_participants
from faceaudit.lib.dataframes import query_dataframe

IS_INCLUDED_TRIAL = Q(counts=True) & (
    Q(participant__isnull=True) | Q(participant__inclusion=Participant.Inclusion.INCLUDED)
)


def get_answered_trials(source: RatingSource) -> QuerySet[Trial]:
    trials = Trial.objects.filter(source__in=source.members.all()) if source.pooled else source.trials
    return trials.filter(revision__isnull=False)


def get_included_ratings(
    source: RatingSource, image_ids: Collection[int] | None = None, *, initial_only: bool = False
) -> pd.DataFrame:
    """Return a row per image and included rater: `image` (path), `rater` (participant ID) and a column per question.

    With early stopping, an image's number of answers depends on its votes, which biases any measure of agreement.
    `initial_only` keeps only the answers that every image got, whatever its votes.
    """
    if source.pooled:
        members = source.list_members()
        ratings = get_member_ratings(members, image_ids, initial_only=initial_only)
        person_ids = match_participants(members, match_names=source.match_rater_names)
        ratings = merge_rater_rows(ratings.assign(rater=ratings["rater"].map(person_ids)))
        return ratings.reindex(columns=["image", "rater", *(question.key for question in source.question_list)])
    ratings = _load_trials(source, image_ids)
    if not hasattr(source, "study"):
        return ratings
    if source.study.design == Study.Design.BLOCKED:
        ratings = merge_rater_rows(ratings)
    return _keep_initial_answers(source.study, ratings) if initial_only and source.study.early_stopping else ratings


def get_member_ratings(
    members: list[RatingSource], image_ids: Collection[int] | None = None, *, initial_only: bool = False
) -> pd.DataFrame:
    """Concatenate the `get_included_ratings` of `members`, each recoded with its own value map.

    The index is the source's ID. A person who is in several members still has a participant ID in each.
    """
    frames = {
        member.pk: recode_values(get_included_ratings(member, image_ids, initial_only=initial_only), member.merges)
        for member in members
    }
    return pd.concat(frames).droplevel(1)


def merge_rater_rows(ratings: pd.DataFrame) -> pd.DataFrame:
    """Merge the rows of each image and rater, with their first answer to each question. Anonymous rows all remain."""
    is_anonymous = ratings["rater"].isna()
    merged = ratings[~is_anonymous].groupby(["image", "rater"], sort=False).first().reset_index()
    return pd.concat([merged, ratings[is_anonymous]], ignore_index=True) if is_anonymous.any() else merged


def _load_trials(source: RatingSource, image_ids: Collection[int] | None) -> pd.DataFrame:
    # Parsing one JSON array takes a third of the time of parsing each trial's answers separately.
    trials = get_answered_trials(source).filter(IS_INCLUDED_TRIAL).annotate(answers_json=Cast("answers", TextField()))
    if image_ids is not None:
        trials = trials.filter(image__in=image_ids)
    rows = query_dataframe(trials, image="image__path", rater="participant", answers_json="answers_json")
    answers = json.loads(f"[{','.join(rows['answers_json'].tolist())}]")
    question_keys = [question.key for question in source.question_list]
    return rows[["image", "rater"]].join(pd.DataFrame(answers, columns=question_keys))


def _keep_initial_answers(study: Study, ratings: pd.DataFrame) -> pd.DataFrame:
    """`ratings` is in the order of assignment."""
    columns = {}
    for question in study.question_list:
        initial_count = count_initial_answers(len(question.values), study.raters_per_image, study.agreement_rule)
        answers = ratings[question.key]
        columns[question.key] = answers.where(answers.notna().groupby(ratings["image"]).cumsum() <= initial_count)
    return ratings.assign(**columns)
