"""A running study's progress, participant statistics and interim agreement."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import median

from django.db.models import Count, Sum

from annotation.agreement.summary import format_agreement_rows
from annotation.models import Participant, RatingSource, Study
from annotation.selectors.labels import (
    compute_source_agreement,
    get_cached_or_stale,
    get_effective_value_map,
    get_ratings_cache_version,
)
from annotation.selectors.ratings import IS_INCLUDED_TRIAL, get_answered_trials
from annotation.services.slots import count_max_remaining_raters, count_remaining_raters
from faceaudit.lib.cache import get_or_compute


@dataclass(frozen=True)
class StudyProgress:
    """The field names are keys of the API's response."""

    # {Participant.Progress value: participant count}
    raters: dict[str, int]
    raters_needed: int
    # With early stopping, `raters_needed` is a lower bound, and this is the number if no more images stop early.
    max_raters_needed: int
    # Included ratings, counting at most `raters_per_image` per image. A between-raters design counts each question.
    ratings: int
    ratings_wanted: int
    # A histogram: (included ratings per image on its least rated question, image count).
    coverage: list[tuple[int, int]]
    images: int


@dataclass(frozen=True)
class RaterSummary:
    """The field names are keys of the API's response. Durations are medians over the finished participants."""

    minutes_each: float | None
    # For all questions. If a trial asks one question, this is the time of a trial times the number of questions.
    seconds_a_face: float | None
    dropped_out: int
    excluded: int
    flagged: int


def get_study_progress(study: Study) -> StudyProgress:
    totals = study.pool.filter(removed=False).aggregate(rows=Count("pk"), waived=Sum("waived", default=0))
    image_count = totals["rows"] // len(study.slot_question_keys)
    cache_version = (study.created, get_ratings_cache_version(study), study.decisions.count(), totals["rows"])
    coverage, slot_histogram = get_or_compute(
        f"coverage:{study.pk}", cache_version, lambda: _compute_coverage(study, image_count)
    )
    raters_needed = count_remaining_raters(study)
    return StudyProgress(
        raters=dict(study.participants.values_list("progress").annotate(Count("pk"))),
        raters_needed=raters_needed,
        max_raters_needed=count_max_remaining_raters(study) if study.early_stopping else raters_needed,
        ratings=sum(min(count, study.raters_per_image) * frequency for count, frequency in slot_histogram.items()),
        ratings_wanted=totals["rows"] * study.raters_per_image - totals["waived"],
        coverage=coverage,
        images=image_count,
    )


def _compute_coverage(study: Study, image_count: int) -> tuple[list[tuple[int, int]], Counter[int]]:
    """Return `StudyProgress.coverage`, and {rating count: number of `StudyImage` rows with that many}."""
    removed_images = study.pool.filter(removed=True).values("image")
    trials = get_answered_trials(study).filter(IS_INCLUDED_TRIAL, skip="").exclude(image__in=removed_images)
    counts_by_image = defaultdict(list)
    for image_id, _, rating_count in trials.values_list("image", "question_key").annotate(Count("pk")):
        counts_by_image[image_id].append(rating_count)
    min_block_count = len(study.slot_question_keys)
    histogram = Counter(min(counts) if len(counts) >= min_block_count else 0 for counts in counts_by_image.values())
    slot_histogram = histogram.copy()
    if study.design == Study.Design.BETWEEN:
        slot_histogram = Counter(count for counts in counts_by_image.values() for count in counts)
    unrated_count = image_count - histogram.total()
    if unrated_count > 0:
        histogram[0] += unrated_count
    return sorted(histogram.items()), slot_histogram


def get_rater_summary(study: Study) -> RaterSummary:
    participants = study.participants
    finished_rows = list(participants.filter(finished__isnull=False).values_list("consented", "finished", "quality"))
    session_minutes = [(end - start).total_seconds() / 60 for start, end, _ in finished_rows if start and end]
    trial_seconds = [quality["median_ms"] / 1000 for *_, quality in finished_rows if quality["median_ms"] is not None]
    trials_per_face = 1 if study.design == Study.Design.PER_FACE else len(study.questions)
    dropout_states = [Participant.Progress.ABANDONED, Participant.Progress.RETURNED]
    return RaterSummary(
        minutes_each=median(session_minutes) if session_minutes else None,
        seconds_a_face=median(trial_seconds) * trials_per_face if trial_seconds else None,
        dropped_out=participants.filter(progress__in=dropout_states).count(),
        excluded=participants.filter(inclusion=Participant.Inclusion.EXCLUDED).count(),
        flagged=sum(bool(participant.flags) for participant in participants.only("source", "quality", "entry")),
    )


def get_interim_agreement(source: RatingSource) -> tuple[list[dict[str, str]] | None, bool]:
    """Return (formatted agreement rows, whether they are up to date). The rows are None until first computed."""
    value_map = get_effective_value_map(source.image_set.newest_table, source.merges)
    return get_cached_or_stale(
        source, "agreement", lambda: format_agreement_rows(compute_source_agreement(source, value_map))
    )
