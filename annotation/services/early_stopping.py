"""Waives the slots of an image that its labels do not need, given the answers so far."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import batched

from django.db.models import F

from annotation.agreement.stopping import count_answers_to_decide
from annotation.models import Participant, Study
from annotation.selectors.slots import Slot, count_finished_holders, get_counted_trials

# Below the databases' limits on the number of query parameters.
ROWS_PER_UPDATE = 10_000


def update_waived_slots(study: Study, image_ids: Collection[int] | None = None) -> None:
    """Recompute `StudyImage.waived`, and `held` with it, for `image_ids` or every image. Requires the study's lock."""
    pool = study.pool.all() if image_ids is None else study.pool.filter(image__in=image_ids)
    if not study.early_stopping:
        pool.filter(waived__gt=0).update(held=F("held") - F("waived"), waived=0)
        return
    rule = study.agreement_rule
    options_by_key = {question.key: question.values for question in study.question_list}
    holder_counts = count_finished_holders(study, image_ids)
    votes = _count_votes(study, image_ids)
    row_ids_by_waived_count = defaultdict(list)
    for row_id, image_id, slot_key, stored_count in pool.values_list("pk", "image", "question_key", "waived"):
        remaining_count = max(study.raters_per_image - holder_counts[Slot(image_id, slot_key)], 0)
        required_count = max(
            count_answers_to_decide(
                tuple(sorted(votes[image_id, key, option] for option in options_by_key[key])), remaining_count, rule
            )
            for key in ([slot_key] if slot_key else options_by_key)
        )
        if remaining_count - required_count != stored_count:
            row_ids_by_waived_count[remaining_count - required_count].append(row_id)
    for waived_count, row_ids in row_ids_by_waived_count.items():
        for batch in batched(row_ids, ROWS_PER_UPDATE):
            study.pool.filter(pk__in=batch).update(held=F("held") - F("waived") + waived_count, waived=waived_count)


def _count_votes(study: Study, image_ids: Collection[int] | None) -> Counter[tuple[int, str, str]]:
    """Count the included answers by (image ID, question key, option code), except those of raters in progress."""
    trials = (
        get_counted_trials(study, image_ids)
        .filter(participant__inclusion=Participant.Inclusion.INCLUDED)
        .exclude(participant__progress=Participant.Progress.RATING)
    )
    return Counter(
        (image_id, key, value)
        for image_id, answers in trials.values_list("image", "answers")
        for key, value in answers.items()
    )
