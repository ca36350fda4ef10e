"""Pooling several studies or imports of one image set into one rating source."""

from collections.abc import Iterable
from dataclasses import asdict

from django.db import transaction

from annotation.models import RatingSource
from annotation.selectors.labels import resolve_label_settings
from annotation.selectors.pooling import combine_questions, resolve_members
from annotation.selectors.rater_matching import resolve_name_matching
from annotation.selectors.ratings import IS_INCLUDED_TRIAL, get_answered_trials
from faceaudit.exceptions import InputError
from faceaudit.lib.db import lock_row
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_truncated_list
from faceaudit.projects.audit_log import log_action
from faceaudit.projects.signals import send_project_changed

MAX_NAME_LENGTH = 255


@transaction.atomic
def pool_sources(
    sources: Iterable[RatingSource],
    *,
    name: str = "",
    same_raters: bool | None = None,
    filter_question: str = "",
    threshold: str = "",
    min_answers: int | None = None,
    actor: object = None,
) -> RatingSource:
    """Create a source that reads the ratings of `sources`, as the set's newest. If the newest is the same, return it.

    `same_raters` is as in `resolve_name_matching`. The filter's settings default to those of the newest of `sources`.
    The parameters are named after the form's and API's fields.
    """
    members = resolve_members(sources)
    if len(members) < 2:
        raise InputError("Choose two or more studies or imports to pool.")
    image_set = members[0].image_set
    # A deletion locks the set too, so no member disappears before the commit.
    lock_row(image_set)
    if unrated := [member for member in members if not get_answered_trials(member).filter(IS_INCLUDED_TRIAL).exists()]:
        raise InputError(f"There are no included ratings to pool in {format_truncated_list(unrated)}.")
    settings = resolve_label_settings(members[-1], threshold=threshold, min_answers=min_answers, value_map={})
    member_names = " + ".join(member.name for member in members)
    pooled_source = RatingSource(
        image_set=image_set,
        name=name or member_names[:MAX_NAME_LENGTH],
        questions=[asdict(question) for question in combine_questions(members)],
        filter_question=filter_question or settings.filter_question,
        threshold=settings.threshold,
        min_answers=settings.min_answers,
        group_rules=settings.group_rules,
        simulated=members[0].simulated,
        pooled=True,
        match_rater_names=resolve_name_matching(members, same_raters),
    )
    pooled_source.full_clean()
    identity_fields = "name", "questions", "filter_question", "threshold", "min_answers", "match_rater_names"
    pooled_source.fingerprint = compute_fingerprint(
        [[member.pk for member in members], *(getattr(pooled_source, field_name) for field_name in identity_fields)]
    )
    newest_source = image_set.rating_sources.filter(importing=False).latest("pk")
    if newest_source.fingerprint == pooled_source.fingerprint:
        return newest_source
    pooled_source.save()
    pooled_source.members.set(members)
    log_action(image_set.project, actor, f"Pooled the ratings {member_names}")
    send_project_changed(image_set.project)
    return pooled_source
