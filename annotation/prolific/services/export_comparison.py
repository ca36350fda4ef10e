"""Comparing a study's raters with Prolific's export, which needs no API token. The export is not stored."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery

from annotation.models import Decision, Participant, Study
from annotation.prolific.client import parse_timestamp
from annotation.prolific.models import Submission
from annotation.services import slots
from annotation.services.decisions import record_rater_decision
from faceaudit.exceptions import InputError
from faceaudit.projects.signals import send_project_changed
from faceaudit.tables.reader import read_table

COLUMN_ALIASES = {
    "person": ["Participant id"],
    "submission": ["Submission id", "session_id"],
    "status": ["Status", "Submission status"],
    "started": ["Started at"],
    "completed": ["Completed at"],
    "reviewed": ["Reviewed at"],
}
TIMESTAMP_KEYS = ("started", "completed", "reviewed")
UNPAID_STATUSES = (Submission.RETURNED, Submission.REJECTED)
# `undo_exclusions` finds its decisions by this text.
EXCLUSION_REASON = "Prolific's export has no valid submission by this rater."
UNDO_REASON = "The exclusion based on Prolific's export was undone."


class ExportRow(NamedTuple):
    participant_id: str
    submission_id: str
    status: str


class UnmatchedRater(NamedTuple):
    participant: Participant
    reason: str
    # False if the export may simply be older than the rater, or the rater may be genuine.
    is_exclusion_recommended: bool


@dataclass(frozen=True)
class ExportComparison:
    submission_count: int
    matched_count: int
    unmatched_raters: list[UnmatchedRater]
    submissions_without_rater: list[ExportRow]


def compare_with_export(study: Study, file: Path | IO[bytes]) -> ExportComparison:
    """Return the raters without a valid submission in the export, and the reverse. Nothing is changed."""
    table = read_table(file, COLUMN_ALIASES)
    if "person" not in table.cells:
        raise InputError(f"{table.name} is not Prolific's export, which has a column “Participant id”.")
    records = [record for record in table.cells.to_dict("records") if record["person"]]
    rows_by_identifier = defaultdict(list)
    for record in records:
        status = record.get("status", "").upper().replace("_", " ")
        row = ExportRow(record["person"].lower(), record.get("submission", "").lower(), status)
        rows_by_identifier[row.participant_id].append(row)
    timestamps = [parse_timestamp(record.get(key)) for record in records for key in TIMESTAMP_KEYS]
    latest_timestamp = max(filter(None, timestamps), default=None)

    participants = list(study.participants.order_by("pk"))
    if not any(participant.identifier in rows_by_identifier for participant in participants):
        raise InputError(f"No participant ID in {table.name} belongs to a rater of this study. Is it another study's?")
    raters = [participant for participant in participants if participant.consented]
    candidates = (
        _find_mismatch(rater, rows_by_identifier.get(rater.identifier, []), latest_timestamp) for rater in raters
    )
    unmatched_raters = [candidate for candidate in candidates if candidate]
    rater_identifiers = {rater.identifier for rater in raters}
    withdrawn_digests = set(study.withdrawals.values_list("digest", flat=True))
    submissions_without_rater = [
        row
        for identifier, rows in rows_by_identifier.items()
        if identifier not in rater_identifiers and study.compute_digest(identifier) not in withdrawn_digests
        for row in rows
    ]
    return ExportComparison(
        len(records), len(raters) - len(unmatched_raters), unmatched_raters, submissions_without_rater
    )


def exclude_raters(study: Study, participant_ids: Collection[int], user: Any) -> int:
    """Exclude the raters with these primary keys, and return how many were not excluded already."""
    with slots.lock_study(study.pk):
        raters = study.participants.filter(pk__in=participant_ids, consented__isnull=False)
        if len(raters) != len(set(participant_ids)):
            raise InputError("One of these raters is not in this study. Compare the export again.")
        new_exclusions = [rater for rater in raters if rater.inclusion != Participant.Inclusion.EXCLUDED]
        for rater in new_exclusions:
            record_rater_decision(rater, "excluded", EXCLUSION_REASON, user)
    send_project_changed(study.image_set.project)
    return len(new_exclusions)


def get_excluded_raters(study: Study) -> QuerySet[Participant]:
    """Return the raters whose latest decision on inclusion is one of `exclude_raters`."""
    decisions = Decision.objects.filter(participant=OuterRef("pk"), action__in=["included", "excluded"])
    return (
        study.participants.filter(inclusion=Participant.Inclusion.EXCLUDED)
        .alias(latest_reason=Subquery(decisions.order_by("-pk").values("reason")[:1]))
        .filter(latest_reason=EXCLUSION_REASON)
    )


def undo_exclusions(study: Study, user: Any) -> int:
    """Give each of `get_excluded_raters` the inclusion that they would have had, and return their number."""
    with slots.lock_study(study.pk) as locked_study:
        raters = list(get_excluded_raters(study))
        for rater in raters:
            inclusion = _get_restored_inclusion(locked_study, rater)
            rater.inclusion = inclusion
            slots.save_participant(locked_study, rater)
            if inclusion == Participant.Inclusion.EXCLUDED:
                action, reason = "excluded", f"{UNDO_REASON} Their answers failed the study's checks."
            else:
                action, reason = "included", UNDO_REASON
            Decision.objects.create(source=study, participant=rater, action=action, reason=reason, user=user)
        if raters:
            locked_study.increment_revision()
            slots.close_if_complete(locked_study)
    send_project_changed(study.image_set.project)
    return len(raters)


def has_explicit_inclusion(rater: Participant) -> bool:
    """Return whether a researcher has ever included `rater`. The decisions of `undo_exclusions` do not count."""
    return rater.decisions.filter(action="included").exclude(reason=UNDO_REASON).exists()


def _get_restored_inclusion(study: Study, rater: Participant) -> str:
    """A researcher's earlier inclusion stands. Otherwise the rater may have finished while they were excluded."""
    if has_explicit_inclusion(rater):
        return Participant.Inclusion.INCLUDED
    if rater.progress != Participant.Progress.FINISHED:
        return Participant.Inclusion.PENDING
    has_failed = study.has_too_many_failed_checks(rater.quality.get("failed_checks", 0))
    if has_failed or not rater.trials.filter(skip="").exists():
        return Participant.Inclusion.EXCLUDED
    return Participant.Inclusion.INCLUDED


def _find_mismatch(
    rater: Participant, rows: list[ExportRow], latest_timestamp: datetime | None
) -> UnmatchedRater | None:
    """`rows` are the rater's submissions, and `latest_timestamp` is the last event that the export records."""
    if not rows:
        is_confirmed = rater.entry in (Participant.Entry.SIGNED, Participant.Entry.CONFIRMED)
        if is_confirmed or rater.payment == Participant.Payment.APPROVED:
            return UnmatchedRater(rater, "Not in the export, but confirmed by Prolific or marked as paid.", False)
        # Prolific lists a submission before the rater arrives, so an export with a later event would have it.
        if latest_timestamp and rater.created < latest_timestamp:
            return UnmatchedRater(rater, "Not in the export.", True)
        return UnmatchedRater(rater, "Not in the export, but may have arrived after it was downloaded.", False)
    if all(row.status in UNPAID_STATUSES for row in rows):
        is_counted = rater.inclusion == Participant.Inclusion.INCLUDED
        return UnmatchedRater(rater, f"{rows[-1].status.capitalize()} on Prolific.", True) if is_counted else None
    submission_ids = {row.submission_id for row in rows} - {""}
    if submission_ids and rater.submission_id and rater.submission_id not in submission_ids:
        return UnmatchedRater(rater, "In the export, but their link had another submission ID.", False)
    return None
