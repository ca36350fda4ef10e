"""Compares the answers of several sources, or of groups of their raters."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from annotation.agreement.comparison import compare_rater_groups
from annotation.agreement.small_groups import MIN_GROUP_SIZE
from annotation.models import RatingSource
from annotation.recoding import recode_values
from annotation.selectors.labels import get_effective_value_map, get_ratings_cache_version
from annotation.selectors.pooling import combine_questions, resolve_members
from annotation.selectors.rater_groups import get_disclosable_groups, list_traits
from annotation.selectors.rater_matching import match_participants, resolve_name_matching
from annotation.selectors.ratings import get_member_ratings, merge_rater_rows
from faceaudit.exceptions import InputError
from faceaudit.lib.cache import get_or_compute
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_truncated_list

# The value of `by` with which each study or import is a group.
BY_SOURCE = "source"
# The number of pairs grows with the square of this.
MAX_GROUP_COUNT = 8


class Comparison(NamedTuple):
    # {group: its number of raters, or None if its file names none}, for the groups that are shown.
    rater_counts: dict[str, int | None]
    # The result of `compare_rater_groups`.
    statistics: pd.DataFrame
    simulated: bool


def compare_raters(sources: Iterable[RatingSource], by: str = BY_SOURCE, same_raters: bool | None = None) -> Comparison:
    """Compare the included raters of `sources`, grouped by source or by a trait of `list_traits`.

    A person counts only in the first group that they are in. `same_raters` is as in `resolve_name_matching`, and
    defaults to that of a pooled source.
    """
    sources = list(sources)
    members = resolve_members(sources)
    if same_raters is None and len(sources) == 1:
        same_raters = sources[0].match_rater_names
    valid_values = [BY_SOURCE, *list_traits(members)]
    if by not in valid_values:
        raise InputError(f"These raters cannot be grouped by “{by}”, only by {format_truncated_list(valid_values)}.")
    if by == BY_SOURCE and len(members) < 2:
        raise InputError("Choose two or more studies or imports, or a trait by which to group the raters.")
    match_names = resolve_name_matching(members, same_raters)
    key = compute_fingerprint([[(member.pk, member.created.isoformat()) for member in members], by, match_names])
    # Disclosure depends on the set's other sources too.
    version = [get_ratings_cache_version(source) for source in members[0].image_set.rating_sources.order_by("pk")]
    return get_or_compute(f"comparison:{key}", version, lambda: _compute_comparison(members, by, match_names))


def _compute_comparison(members: list[RatingSource], by: str, match_names: bool) -> Comparison:
    questions = combine_questions(members)
    ratings = get_member_ratings(members, initial_only=True)
    ratings = ratings.reindex(columns=["image", "rater", *(question.key for question in questions)])
    ratings = recode_values(ratings, get_effective_value_map(members[0].image_set.newest_table, {}))
    if by == BY_SOURCE:
        groups = ratings.index.map(_name_sources(members))
    else:
        groups = pd.Index(ratings["rater"].map(get_disclosable_groups(members, [by])[by]))
    person_ids = ratings["rater"].map(match_participants(members, match_names=match_names))
    # Each anonymous row counts as another rater, with a negative ID.
    person_ids = np.where(person_ids.isna(), -1 - np.arange(len(ratings)), person_ids)
    ratings = ratings.assign(rater=person_ids).set_axis(groups.rename("group"))[groups.notna()]
    first_groups = ratings.index.to_series().groupby(ratings["rater"].to_numpy()).transform("first")
    ratings = ratings[ratings.index.to_numpy() == first_groups.to_numpy()]
    sizes = ratings["rater"].groupby(level=0, sort=by != BY_SOURCE).nunique()
    largest_groups = sizes[sizes >= MIN_GROUP_SIZE].nlargest(MAX_GROUP_COUNT).index
    frames = {
        str(group): merge_rater_rows(ratings[ratings.index == group])
        for group in sizes.index
        if group in largest_groups
    }
    rater_counts = {group: None if (frame["rater"] < 0).any() else int(sizes[group]) for group, frame in frames.items()}
    grouped_ratings = pd.concat(frames).droplevel(1) if frames else ratings
    statistics = compare_rater_groups(grouped_ratings, questions, list(frames))
    return Comparison(rater_counts, statistics, members[0].simulated)


def _name_sources(members: list[RatingSource]) -> dict[int, str]:
    name_counts = Counter(member.name for member in members)
    return {
        member.pk: member.name if name_counts[member.name] == 1 else f"{member.name} (ID {member.pk})"
        for member in members
    }
