"""The per-image details and the decision log that the review gallery shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypedDict

import pandas as pd

from annotation.agreement.rule import LABEL_STATUSES
from annotation.aliases import OPTION_CODES, format_group_name, get_option_code
from annotation.models import Decision, RatingSource, Trial
from annotation.recoding import ValueMap, recode_values
from annotation.selectors.labels import get_effective_value_map
from annotation.selectors.ratings import IS_INCLUDED_TRIAL, get_answered_trials, get_included_ratings
from annotation.selectors.redaction import Redactor
from faceaudit.images.models import Image
from faceaudit.tables.models import ImageTable

RECENT_DECISION_COUNT = 50
# The status of an image that was added after the labels were cached.
UNLABELLED_STATUS = "too_few_ratings"


class ReviewCard(TypedDict):
    image: Image
    status: str
    status_label: str
    # (group name or skip reason, count), most frequent first.
    votes: list[tuple[str, int]]
    stated_group: str | None
    removal_reason: str


def get_recent_decisions(source: RatingSource, redact: Redactor) -> list[Decision]:
    decisions = source.decisions.select_related("user", "image", "participant").order_by("-pk")
    return redact_reasons(decisions[:RECENT_DECISION_COUNT], redact)


def redact_reasons(decisions: Iterable[Decision], redact: Redactor) -> list[Decision]:
    """Return `decisions` with `redact` applied to each `reason`. They are for display, and must not be saved."""
    redacted_decisions = list(decisions)
    for decision in redacted_decisions:
        decision.reason = redact(decision.reason)
    return redacted_decisions


def get_review_cards(
    source: RatingSource, paths: list[str], labels: pd.DataFrame, redact: Redactor
) -> list[ReviewCard]:
    """Return a card for each of `paths`, sorted by path. `labels` has a `status` column and is indexed by path."""
    images = list(source.image_set.images.filter(path__in=paths).order_by("path"))
    table = source.image_set.newest_table
    value_map = get_effective_value_map(table, source.merges)
    votes = _count_votes(source, images, value_map)
    stated_groups = _get_stated_groups(source, table, images, value_map)
    statuses = {image.pk: labels["status"].get(image.path, UNLABELLED_STATUS) for image in images}
    removal_reasons = source.get_removal_reasons()
    return [
        ReviewCard(
            image=image,
            status=statuses[image.pk],
            status_label=LABEL_STATUSES[statuses[image.pk]],
            votes=votes[image.path].most_common(),
            stated_group=stated_groups.get(image.pk),
            removal_reason=redact(removal_reasons.get(image.path, "")),
        )
        for image in images
    ]


def format_vote(source: RatingSource, code: str) -> str:
    """Return the display name of an option of the question whose votes the review shows."""
    key = _get_vote_key(source)
    if key in OPTION_CODES:
        return format_group_name(code)
    labels = next((dict(question.options) for question in source.question_list if question.key == key), {})
    label = labels.get(code, code)
    # The page puts a count after the name.
    return f"“{label}”" if label[-1:].isdigit() else label


def _get_vote_key(source: RatingSource) -> str:
    return source.filter_key or "race"


def _count_votes(source: RatingSource, images: list[Image], value_map: ValueMap) -> defaultdict[str, Counter[str]]:
    """Count the included answers and skips by image path and display name."""
    image_ids = [image.pk for image in images]
    key = _get_vote_key(source)
    ratings = recode_values(get_included_ratings(source, image_ids), value_map).reindex(columns=["image", key])
    names = {code: format_vote(source, code) for code in ratings[key].dropna().unique()}
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path, code in ratings.dropna().itertuples(index=False):
        votes[path][names[code]] += 1
    skipped_trials = get_answered_trials(source).filter(IS_INCLUDED_TRIAL, image__in=image_ids).exclude(skip="")
    # In a blocked design, a rater can skip an image once for each question.
    for path, _, skip in skipped_trials.values_list("image__path", "participant", "skip").distinct():
        votes[path][f"“{Trial.Skip(skip).label}”"] += 1
    return votes


def _get_stated_groups(
    source: RatingSource, table: ImageTable | None, images: list[Image], value_map: ValueMap
) -> dict[int, str]:
    """Return the display name of the answer that `table` states, by image ID."""
    key = _get_vote_key(source)
    if table is None or key not in table.columns:
        return {}
    column_index = table.columns.index(key)
    stated_groups = {}
    for row in table.rows.filter(image__in=images):
        if cell := row.cells[column_index]:
            code = cell if key in OPTION_CODES else get_option_code(key, str(cell))
            stated_groups[row.image_id] = format_vote(source, value_map.get(key, {}).get(code, code))
    return stated_groups
