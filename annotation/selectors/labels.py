"""A rating source's labels and agreement statistics as data frames, and their caches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd
from django.db.models import Count, Q

from annotation.agreement.consensus import RACE_PLURALITY_COLUMN, compute_image_labels, mark_removed_images
from annotation.agreement.rule import AgreementRule, parse_threshold, resolve_filter_key
from annotation.agreement.summary import compute_agreement_statistics
from annotation.aliases import OPTION_CODES, get_option_code
from annotation.group_rules import apply_group_rules
from annotation.models import RatingSource, Trial
from annotation.recoding import ValueMap, merge_value_maps, recode_values
from annotation.selectors.ratings import get_included_ratings
from faceaudit.exceptions import InputError
from faceaudit.lib.cache import get_or_compute, get_stale_while_revalidate
from faceaudit.tables.models import ImageTable
from faceaudit.tables.selectors import get_table_dataframe

# The most trials or images that a request labels synchronously. This many take about 0.1 s.
MAX_INLINE_ROW_COUNT = 10_000


@dataclass(frozen=True)
class LabelSettings:
    """The agreement filter's settings. The field names are stored, in `Report.label_settings` and in fingerprints."""

    threshold: str = "2/3"
    min_answers: int = 3
    merges: ValueMap = field(default_factory=dict)
    # As `RatingSource.filter_question`.
    filter_question: str = ""
    group_rules: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def from_source(cls, source: RatingSource) -> LabelSettings:
        return cls(source.threshold, source.min_answers, source.merges, source.filter_question, source.group_rules)


def resolve_label_settings(
    source: RatingSource | None,
    *,
    threshold: str | None,
    min_answers: int | None,
    value_map: ValueMap,
    filter_question: str | None = None,
    group_rules: Sequence[dict[str, Any]] = (),
) -> LabelSettings:
    """Validate the given settings and apply them over those of `source`, or over the defaults if it is None."""
    defaults = LabelSettings.from_source(source) if source else LabelSettings()
    if min_answers is not None and min_answers < 1:
        raise InputError("--min-answers must be at least 1.")
    if source and filter_question:
        resolve_filter_key(filter_question, source.question_list)
    return LabelSettings(
        threshold=str(parse_threshold(threshold or defaults.threshold)),
        min_answers=min_answers or defaults.min_answers,
        merges=merge_value_maps(defaults.merges, value_map),
        filter_question=filter_question or defaults.filter_question,
        group_rules=list(group_rules or defaults.group_rules),
    )


def get_effective_value_map(table: ImageTable | None, value_map: ValueMap) -> ValueMap:
    """Apply `value_map` over the table's. Ratings and table must be recoded alike to be comparable."""
    return merge_value_maps(table.merges if table else {}, value_map)


def list_recoded_options(source: RatingSource, key: str | None, value_map: ValueMap) -> list[str]:
    """Return the option codes of question `key` with `value_map` applied, so merged ones repeat. Empty if not asked."""
    codes = next((question.values for question in source.question_list if question.key == key), [])
    return recode_values(pd.DataFrame({key: codes}), value_map)[key].tolist()


def get_stated_values(table: ImageTable, key: str, value_map: ValueMap) -> pd.Series:
    """Return the column `key` of `table` as option codes, indexed by path and without missing values."""
    values = recode_values(get_table_dataframe(table), value_map)[key].dropna()
    # A table stores the paper's groups as codes already.
    return values if key in OPTION_CODES else values.map(lambda value: get_option_code(key, str(value)))


def compute_source_labels(
    source: RatingSource, table: ImageTable | None, settings: LabelSettings | None = None
) -> pd.DataFrame:
    """Return `compute_image_labels` for every image of `source`, indexed by path.

    The consensus is compared with the column of `table` that has the filter question's key, if any.
    `settings` defaults to those of `source`.
    """
    return mark_removed_images(_compute_consensus_labels(source, table, settings), source.get_removal_reasons())


def select_audit_labels(labels: pd.DataFrame, source: RatingSource, settings: LabelSettings) -> pd.DataFrame:
    """Return `labels` with race's plurality as `plurality`, which an audit table has whatever the filter's question."""
    if resolve_filter_key(settings.filter_question, source.question_list) in (None, "race"):
        return labels
    race_plurality = labels.get(RACE_PLURALITY_COLUMN)
    return labels.assign(plurality=race_plurality).drop(columns=RACE_PLURALITY_COLUMN, errors="ignore")


def compute_source_agreement(source: RatingSource, value_map: ValueMap) -> pd.DataFrame:
    """Return `compute_agreement_statistics` for the included trials, recoded with `value_map`."""
    ratings = recode_values(get_included_ratings(source, initial_only=True), value_map)
    return compute_agreement_statistics(ratings, source.question_list)


def get_ratings_cache_version(source: RatingSource) -> object:
    """Return a value that changes with the included answers, the images and the newest table.

    A decision on an image increments `revision` but changes no vote, so those decisions are subtracted.
    """
    sources = RatingSource.objects.annotate(review_count=Count("decisions", filter=Q(decisions__image__isnull=False)))
    rows = sources.values_list("revision", "review_count", "image_set__changed")
    revision, review_count, images_changed = rows.get(pk=source.pk)
    table = source.image_set.newest_table
    return revision - review_count, images_changed, table.pk if table else None


def get_cached_or_stale[T](source: RatingSource, name: str, compute: Callable[[], T]) -> tuple[T | None, bool]:
    """Return the result of `compute`, cached under `name`, and whether it is current. For pages that poll.

    Above `MAX_INLINE_ROW_COUNT`, return the stale result (None if there is none) while a thread recomputes it.
    """
    key = _build_cache_key(source, name)
    version = get_ratings_cache_version(source)
    trials = Trial.objects.filter(source__in=source.list_members())
    if any(rows.all()[MAX_INLINE_ROW_COUNT:].exists() for rows in (trials, source.image_set.images)):
        return get_stale_while_revalidate(key, version, compute)
    return get_or_compute(key, version, compute), True


def get_current_labels(source: RatingSource) -> pd.DataFrame:
    """Return `compute_source_labels` for the stored settings and the newest table, from the cache if it is current."""
    key = _build_cache_key(source, "labels")
    labels = get_or_compute(key, get_ratings_cache_version(source), partial(_compute_default_labels, source))
    return mark_removed_images(labels, source.get_removal_reasons())


def get_cached_or_stale_labels(source: RatingSource) -> tuple[pd.DataFrame | None, bool]:
    """Return `get_current_labels` as `get_cached_or_stale` does. Removals are current even in stale labels."""
    labels, is_current = get_cached_or_stale(source, "labels", partial(_compute_default_labels, source))
    if labels is None:
        return None, is_current
    return mark_removed_images(labels, source.get_removal_reasons()), is_current


def get_current_agreement(source: RatingSource) -> pd.DataFrame:
    """Return `compute_source_agreement` for the effective value map, from the cache if it is current."""
    value_map = get_effective_value_map(source.image_set.newest_table, source.merges)
    key = _build_cache_key(source, "statistics")
    return get_or_compute(key, get_ratings_cache_version(source), partial(compute_source_agreement, source, value_map))


def _build_cache_key(source: RatingSource, name: str) -> str:
    return f"{name}:{source.pk}:{source.created.timestamp()}"


def _compute_default_labels(source: RatingSource) -> pd.DataFrame:
    return _compute_consensus_labels(source, source.image_set.newest_table, None)


def _compute_consensus_labels(
    source: RatingSource, table: ImageTable | None, settings: LabelSettings | None
) -> pd.DataFrame:
    """Return the labels before researchers' removals are applied."""
    settings = settings or LabelSettings.from_source(RatingSource.objects.get(pk=source.pk))
    questions = source.question_list
    value_map = get_effective_value_map(table, settings.merges)
    ratings = recode_values(get_included_ratings(source), value_map)
    filter_key = resolve_filter_key(settings.filter_question, questions)
    stated_values = None
    if table and filter_key and filter_key in table.columns:
        stated_values = get_stated_values(table, filter_key, value_map)
        offered_values = list_recoded_options(source, filter_key, value_map)
        # Raters cannot contradict a group that they were not offered.
        stated_values = stated_values[stated_values.isin({*offered_values, *ratings[filter_key].dropna()})]
    image_paths = sorted(source.get_image_paths().values())
    rule = AgreementRule(parse_threshold(settings.threshold), settings.min_answers)
    labels = compute_image_labels(ratings, image_paths, questions, rule, filter_key, stated_values)
    return apply_group_rules(labels, settings.group_rules, value_map)
