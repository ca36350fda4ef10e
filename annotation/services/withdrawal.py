"""Erasing a participant who withdraws: their answers, their identifiers, and every mention of those in free text."""

import json
from typing import Any

from django.db import connection, transaction
from django.db.models import Q

from annotation.models import Decision, Participant, RatingSource, RetainedDecision, Study
from annotation.recruitment import get_platforms
from annotation.services import slots
from annotation.services.reason_redaction import (
    TextField,
    erase_identifiers,
    get_reason_field,
    list_retained_reason_fields,
)
from faceaudit.exceptions import InputError
from faceaudit.jobs.models import Job
from faceaudit.projects.models import AuditLogEntry, Role
from faceaudit.projects.signals import send_project_changed

REDACTION_TEXT = "[withdrawn]"
# An imported rater may be named "2", which identifies nobody and occurs in many unrelated texts.
MIN_REDACTED_LENGTH = 3


def find_sources_with_participant(source: RatingSource, identifier: str, user: Any) -> list[RatingSource]:
    """Return the rating sources, including `source`, that have a record of the person `identifier`.

    A platform's ID is matched in every source that `user` may edit. Any other identifier is matched only in
    the sources of the same image set.
    """
    if not identifier:
        return []
    scope = Q(pk=source.pk)
    # A row number does not identify the same person in two files.
    if not source.raters_are_row_numbers:
        scope |= Q(image_set=source.image_set_id, rehearsal_of=None, raters_are_row_numbers=False)
    if user and _is_global_identifier(identifier):
        scope |= Q(pk__in=RatingSource.filter_visible_to(user, Role.EDITOR))
    has_record = Q(pk__in=Participant.objects.filter(identifier=identifier).values("source"))
    for platform in get_platforms():
        has_record |= Q(pk__in=platform.find_study_ids(identifier))
    return list(RatingSource.objects.filter(scope, has_record).order_by("pk"))


def withdraw_participant(source: RatingSource, identifier: str, user: Any, *, everywhere: bool = True) -> None:
    """Erase the person `identifier` from `source`, and with `everywhere` from `find_sources_with_participant` too.

    Irreversible and idempotent. Raises `InputError` if `source` has never had that person.
    """
    with transaction.atomic():
        sources = find_sources_with_participant(source, identifier, user)
        if not any(match.pk == source.pk for match in sources):
            if source.has_withdrawn(identifier):
                return
            raise InputError(f"{source} has no rater with that ID.")
        for match in sources:
            if everywhere or match.pk == source.pk:
                _erase_from_source(match, identifier, user)
        transaction.on_commit(_truncate_wal)


def _is_global_identifier(identifier: str) -> bool:
    return any(platform.is_global_identifier(identifier) for platform in get_platforms())


def _erase_from_source(source: RatingSource, identifier: str, user: Any) -> None:
    # None for imported ratings.
    study = Study.objects.select_for_update().filter(pk=source.pk).first()
    identifiers = {identifier}
    participant = source.participants.filter(identifier=identifier).first()
    if participant:
        identifiers |= {participant.submission_id, participant.pseudonym}
        if study:
            # Saving the participant as excluded releases their slots.
            participant.inclusion = Participant.Inclusion.EXCLUDED
            slots.save_participant(study, participant)
            slots.close_if_complete(study)
        participant.delete()
    for platform in get_platforms():
        identifiers |= platform.erase_participant(source, identifier)
    source.withdrawals.get_or_create(digest=source.compute_digest(identifier))
    for erased_identifier in identifiers:
        if len(erased_identifier) >= MIN_REDACTED_LENGTH:
            is_pseudonym = participant is not None and erased_identifier == participant.pseudonym
            _redact_identifier(
                erased_identifier, source, is_source_specific=is_pseudonym or source.raters_are_row_numbers
            )
    _clear_mapping_choices(source, identifier)
    reason = "Their answers and identifiers were erased."
    Decision.objects.create(source=source, action=Decision.WITHDREW, reason=reason, user=user)
    source.increment_revision()
    send_project_changed(source.image_set.project)


def _clear_mapping_choices(source: RatingSource, identifier: str) -> None:
    """Discard the image set's saved editor choices that quote `identifier`, as a row filter or a header may."""
    sources = RatingSource.objects.filter(image_set=source.image_set_id)
    for source_id, choices in sources.values_list("pk", "mapping_choices"):
        if len(identifier) >= MIN_REDACTED_LENGTH and json.dumps(identifier)[1:-1] in json.dumps(choices):
            sources.filter(pk=source_id).update(mapping_choices={})


def _redact_identifier(identifier: str, source: RatingSource, *, is_source_specific: bool) -> None:
    """Replace `identifier` in free text: researchers paste IDs into reasons and notes, and API errors quote them.

    A platform's ID is replaced everywhere. Any other is replaced in the reasons of the project's decisions or, if
    `is_source_specific`, in those of `source`.
    """
    text_fields: list[TextField]
    if _is_global_identifier(identifier):
        text_fields = [
            (Decision.objects.all(), "reason"),
            (RetainedDecision.objects.all(), "reason"),
            (AuditLogEntry.objects.all(), "what"),
            (Job.objects.all(), "error"),
        ]
        for platform in get_platforms():
            text_fields += platform.get_free_text_fields()
        text_fields = [(rows.filter(**{f"{name}__icontains": identifier}), name) for rows, name in text_fields]
    elif is_source_specific:
        text_fields = [(source.decisions.all(), "reason")]
    else:
        project = source.image_set.project
        text_fields = [get_reason_field(project), *list_retained_reason_fields(project)]
    erase_identifiers(text_fields, [identifier], REDACTION_TEXT)


def _truncate_wal() -> None:
    """SQLite's write-ahead log retains the old contents of the erased rows until it is truncated."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
