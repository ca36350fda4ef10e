"""Selection and ordering of the images that each participant rates."""

import random
from collections import Counter
from itertools import accumulate, groupby, pairwise

from django.db.models import Count, F, QuerySet

from annotation.models import Participant, Study, StudyImage, Trial

# `StudyImage.lot` is a random sort key. It is updated in SQL with the Park-Miller generator, so that an assignment
# reads only the rows that it selects.
LOT_MODULUS = 2**31 - 1
LOT_MULTIPLIER = 48271


def assign_trials(study: Study, participant: Participant) -> None:
    """Create the participant's trials. The caller locks the study and then acquires the slots."""
    generator = random.Random(f"{study.seed}:{participant.identifier}")
    question_key = _select_question_key(study)
    image_ids = _select_image_ids(study, question_key, generator)
    next_lot = (F("lot") * LOT_MULTIPLIER + generator.randrange(LOT_MODULUS)) % LOT_MODULUS
    study.pool.filter(image__in=image_ids, question_key=question_key).update(lot=next_lot)
    trials = build_trial_sequence(study, image_ids, generator, question_key)
    for trial in trials:
        trial.participant = participant
    Trial.objects.bulk_create(trials)


def build_preview_trials(study: Study) -> list[Trial]:
    """Return one rater's unsaved trials, with their position as `pk`. Deterministic, so a `pk` identifies its image."""
    generator = random.Random(study.seed)
    question_key = generator.choice(study.slot_question_keys)
    candidate_ids = list(_get_assignable_images(study, question_key).order_by("pk").values_list("image", flat=True))
    image_ids = generator.sample(candidate_ids, min(study.images_per_rater, len(candidate_ids)))
    trials = build_trial_sequence(study, image_ids, generator, question_key)
    for trial in trials:
        trial.pk = trial.position
    return trials


def _get_assignable_images(study: Study, question_key: str) -> QuerySet[StudyImage]:
    # `removed=False` compiles to NOT removed, for which SQLite uses no index.
    return study.pool.filter(question_key=question_key, removed__in=[False])


def _select_question_key(study: Study) -> str:
    """Return the `StudyImage.question_key` with the least rated image. Tied questions take turns."""
    if study.design != Study.Design.BETWEEN:
        return ""
    keys = study.slot_question_keys
    offset = study.participants.count() % len(keys)

    def get_min_held_count(key: str) -> int:
        return _get_assignable_images(study, key).order_by("held").values_list("held", flat=True).first() or 0

    return min(keys[offset:] + keys[:offset], key=get_min_held_count)


def _select_image_ids(study: Study, question_key: str, generator: random.Random) -> list[int]:
    """Select the least rated images.

    Images without an open slot complete the list, since every rater is paid the same. Removed images never do.
    """
    images = _get_assignable_images(study, question_key)
    list_length, slot_count = study.images_per_rater, study.raters_per_image
    if not study.early_stopping:
        return _select_least_held(images, list_length, generator)
    image_ids = _select_least_held(images.filter(held__lt=slot_count), list_length, generator)
    if len(image_ids) < list_length:
        # An answer beyond `raters_per_image` could change a decided label, so only waived slots complete the list.
        waived_images = images.filter(held__gte=slot_count, held__lt=F("waived") + slot_count)
        image_ids += _select_least_held(waived_images, list_length - len(image_ids), generator)
    # A platform may admit a rater when every image has all its raters.
    return image_ids or _select_least_held(images, list_length, generator)


def _select_least_held(images: QuerySet[StudyImage], max_count: int, generator: random.Random) -> list[int]:
    """Return image IDs. Ties are allocated proportionally to the strata, then broken by `lot`."""
    stratum_counts = images.values_list("held", "stratum").annotate(Count("pk")).order_by("held", "stratum")
    selected_ids: list[int] = []
    for held_count, rows in groupby(stratum_counts.iterator(), key=lambda row: row[0]):
        tied_images = images.filter(held=held_count).order_by("lot")
        stratum_sizes = {stratum: size for _, stratum, size in rows}
        for stratum, count in allocate_proportionally(stratum_sizes, max_count - len(selected_ids), generator).items():
            selected_ids += tied_images.filter(stratum=stratum).values_list("image", flat=True)[:count]
        if len(selected_ids) == max_count:
            break
    return selected_ids


def allocate_proportionally(stratum_sizes: dict[int, int], sample_size: int, generator: random.Random) -> Counter[int]:
    """Return {stratum: count} by systematic sampling: each proportional share is randomly rounded up or down.

    The counts sum to `sample_size`, or to the population size if that is smaller. Zero counts are omitted.
    """
    population_size = sum(stratum_sizes.values())
    sample_size = min(sample_size, population_size)
    offset = generator.randrange(population_size)
    strata = generator.sample(list(stratum_sizes), len(stratum_sizes))
    cumulative_sizes = accumulate((stratum_sizes[stratum] for stratum in strata), initial=0)
    cumulative_counts = [(offset + sample_size * size) // population_size for size in cumulative_sizes]
    counts = [end - start for start, end in pairwise(cumulative_counts)]
    return Counter({stratum: count for stratum, count in zip(strata, counts, strict=True) if count})


def build_trial_sequence(
    study: Study, image_ids: list[int], generator: random.Random, question_key: str = ""
) -> list[Trial]:
    """Return one rater's unsaved trials, with the study's attention checks and repeated images.

    A blocked design has a block per question, in random order. Any other has one block, which asks `question_key`.
    """
    block_keys = [question_key]
    if study.design == Study.Design.BLOCKED:
        block_keys = generator.sample([question["key"] for question in study.questions], len(study.questions))
    blocks = [
        [
            Trial(source=study, image_id=image_id, question_key=key)
            for image_id in generator.sample(image_ids, len(image_ids))
        ]
        for key in block_keys
    ]
    counted_trials = [trial for block in blocks for trial in block]
    for trial in generator.sample(counted_trials, min(study.attention_checks, len(counted_trials))):
        trial.expected = generator.randint(1, 7)
    for block in blocks:
        _insert_repeats(block, min(study.repeated_faces, len(block)), generator)
    trials = [trial for block in blocks for trial in block]
    for position, trial in enumerate(trials):
        trial.position = position
    return trials


def _insert_repeats(block: list[Trial], repeat_count: int, generator: random.Random) -> None:
    """Sample `repeat_count` trials from the first third of `block`, and insert their repeats into its last third."""
    sampling_end = max(repeat_count, len(block) // 3)
    insertion_start = max(sampling_end, len(block) - len(block) // 3)
    for trial in generator.sample(block[:sampling_end], repeat_count):
        repeat = Trial(source=trial.source, image_id=trial.image_id, question_key=trial.question_key, counts=False)
        block.insert(generator.randint(insertion_start, len(block)), repeat)
