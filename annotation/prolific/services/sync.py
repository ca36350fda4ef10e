"""Updating the local records from Prolific. A sync changes nothing on Prolific, so it is safe to run at any time."""

import contextlib
import math
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from annotation.models import Participant, Study
from annotation.prolific.client import ProlificClient, RemoteSubmission
from annotation.prolific.deadline import call_with_timeout
from annotation.prolific.filters import has_quotas
from annotation.prolific.models import Order, OrderItem, Recruitment, Submission
from annotation.prolific.selectors.reconciliation import match_submissions_to_participants
from annotation.prolific.selectors.recruitment import count_arriving_raters
from annotation.prolific.services.export_comparison import has_explicit_inclusion
from annotation.prolific.study_config import CODE_TYPE_FIELDS, is_managed_by_prolific, is_study_url
from annotation.prolific.transport import Json, ProlificError
from annotation.rater.identity import RaterIdentity
from annotation.rater.services import finish_session
from annotation.services import slots
from annotation.services.decisions import record_rater_decision
from annotation.services.studies import set_study_state
from faceaudit.exceptions import InputError

# A sent item that Prolific has not applied within this time has failed. Bulk approval is asynchronous and reports
# no errors.
SENT_ITEM_TIMEOUT = timedelta(minutes=10)
# The fields that `Submission` copies from `RemoteSubmission` under the same name.
SYNCED_SUBMISSION_FIELDS = ("participant_id", "status", "started", "completed", "code", "return_requested")


def get_or_create_recruitment(study: Study) -> Recruitment:
    if not study.prolific_study_id:
        raise InputError(f"{study} has no Prolific study. Create or attach one on its page in the admin.")
    with slots.lock_study(study.pk):
        validate_unique_prolific_study(study, study.prolific_study_id)
        recruitment, _ = Recruitment.objects.get_or_create(study_id=study.pk)
    return recruitment


def validate_unique_prolific_study(study: Study, prolific_study_id: str) -> None:
    """Raise `InputError` if `prolific_study_id` is attached to a study other than `study`.

    A recruitment that was never synced does not count, since any editor can enter any ID.
    """
    recruitments = Recruitment.objects.filter(study__prolific_study_id=prolific_study_id)
    if recruitments.exclude(study=study).exclude(status="").exists():
        raise InputError("That Prolific study already belongs to another study here.")


def sync_study(study: Study, client: ProlificClient | None = None, *, verify_study_url: bool = True) -> Recruitment:
    """Fetch and store the study's submissions and details, and refresh `study` in place.

    If only the details cannot be fetched, the submissions are still stored and `Recruitment.problem` has the error.
    With `verify_study_url`, the first sync raises `ProlificError` unless the Prolific study links to `study`.
    """
    client = client or ProlificClient()
    recruitment = get_or_create_recruitment(study)
    started = timezone.now()
    recruitment_query = Recruitment.objects.filter(pk=recruitment.pk)
    try:
        if verify_study_url and not recruitment.status:
            _verify_study_url(study, client)
        remote_submissions = client.list_submissions(study.prolific_study_id)
    except ProlificError as error:
        recruitment_query.update(problem=str(error))
        raise
    remote_study: Json = {}
    updates: dict[str, Any] = {"problem": ""}
    try:
        remote_study = client.get_study(study.prolific_study_id)
        updates |= _fetch_recruitment_fields(recruitment, remote_study, client)
    except ProlificError as error:
        updates["problem"] = str(error)
    with slots.lock_study(study.pk) as locked_study:
        if locked_study.prolific_study_id != study.prolific_study_id:
            raise InputError("The study's Prolific study ID changed during the sync. Sync again.")
        validate_unique_prolific_study(study, study.prolific_study_id)
        # Of two concurrent syncs, the one that started later wins.
        is_latest = recruitment_query.exclude(synced__gt=started).update(synced=started, **updates)
        if is_latest:
            recruitment = recruitment_query.get()
            if not recruitment.budget:
                recruitment_query.update(budget=recruitment.cost)
            apply_remote_settings(locked_study, remote_study)
            changed_digests = _upsert_submissions(locked_study, recruitment, remote_submissions)
            _resolve_sent_items(locked_study, started)
            _verify_unchecked_participants(locked_study, recruitment, started)
            _propagate_remote_state(locked_study, recruitment, changed_digests)
            if remote_study and recruitment.has_stable_status and recruitment.status != Recruitment.PAUSED:
                recruitment_query.filter(auto_paused__lt=started).update(auto_paused=None)
    study.refresh_from_db()
    return study.recruitment


def sync_latest_submissions(study: Study) -> None:
    """Store the study's status and its latest submissions within a rater's request, and refresh `study` in place.

    `Recruitment.synced` is unchanged, because older submissions are not read.
    """
    prolific_study_id = study.prolific_study_id
    started = timezone.now()
    remote_submissions, remote_study = call_with_timeout(
        lambda client: (client.list_latest_submissions(prolific_study_id), client.get_study(prolific_study_id)),
        circuit_name="admission",
        max_attempts=2,
    )
    with slots.lock_study(study.pk) as locked_study:
        recruitment_query = Recruitment.objects.filter(study=study, study__prolific_study_id=prolific_study_id)
        if recruitment_query.exclude(synced__gt=started).update(status=remote_study["status"]):
            recruitment = recruitment_query.get()
            apply_remote_settings(locked_study, remote_study)
            changed_digests = _upsert_submissions(locked_study, recruitment, remote_submissions)
            _propagate_remote_state(locked_study, recruitment, changed_digests)
    study.refresh_from_db()


def sync_until_stable(study: Study, client: ProlificClient) -> Recruitment:
    """Like `sync_or_raise`, but also wait for a status that allows an action on the study as a whole."""
    recruitment = sync_or_raise(study, client)
    if not recruitment.has_stable_status:
        client.wait_for_stable_study(study.prolific_study_id)
        recruitment = sync_or_raise(study, client)
    if not recruitment.has_stable_status:
        raise ProlificError("The study's status is changing on Prolific. Try again in a minute.")
    return recruitment


def sync_or_raise(study: Study, client: ProlificClient) -> Recruitment:
    """Sync, and raise `ProlificError` unless all of it succeeded. Use it before showing or spending an amount."""
    recruitment = sync_study(study, client)
    if recruitment.problem:
        raise ProlificError(recruitment.problem)
    return recruitment


def ensure_study_verified(study: Study, client: ProlificClient) -> None:
    """Sync `study` if it was never synced, since the first sync verifies a `prolific_study_id` entered by hand."""
    if not is_managed_by_prolific(study):
        sync_study(study, client)


def apply_remote_settings(study: Study, remote_study: Json) -> None:
    """Copy the completion codes and `signed_links`. Codes can be edited on Prolific, which accepts only its own."""
    remote_codes = [code for code in remote_study.get("completion_codes") or [] if code.get("actor") != "researcher"]
    if remote_codes:
        valid_codes = [code.get("code") for code in remote_codes]
        for code_type, field_name in CODE_TYPE_FIELDS.items():
            if getattr(study, field_name) not in valid_codes:
                setattr(study, field_name, _find_code(remote_codes, code_type))
    study.signed_links = bool(remote_study.get("is_external_study_url_secure", study.signed_links))
    study.save(update_fields=[*CODE_TYPE_FIELDS.values(), "signed_links"])


def _verify_study_url(study: Study, client: ProlificClient) -> None:
    """An editor can enter the ID of any study of the account, but cannot set that study's URL on Prolific."""
    remote_url = client.get_study(study.prolific_study_id).get("external_study_url") or ""
    if not is_study_url(study, remote_url):
        raise ProlificError(
            f"The study URL of Prolific study {study.prolific_study_id} is not this study's link. "
            "Correct the ID in the study's settings, or the URL on Prolific."
        )


def _find_code(remote_codes: list[Json], code_type: str) -> str:
    for code in remote_codes:
        if code.get("code_type") == code_type:
            return code.get("code") or ""
    return ""


def _fetch_recruitment_fields(recruitment: Recruitment, remote_study: Json, client: ProlificClient) -> dict[str, Any]:
    """Return new field values for `recruitment`."""
    max_concurrent = (remote_study.get("submissions_config") or {}).get("max_concurrent_submissions") or -1
    is_underpaying = remote_study.get("is_underpaying")
    is_single_study = (remote_study.get("study_type") or "SINGLE") == "SINGLE"
    fields = {
        "status": remote_study["status"],
        "reward": round(remote_study["reward"]),
        "places": round(remote_study["total_available_places"]),
        "minutes": math.ceil(remote_study["estimated_completion_time"]),
        "link": remote_study.get("external_study_url") or "",
        "max_concurrent": max_concurrent if max_concurrent > 0 else None,
        "is_underpaying": None if is_underpaying is None else bool(is_underpaying),
        "has_child_studies": not is_single_study or has_quotas(remote_study.get("filters") or []),
    }
    # The specification promises these two fields only of the cost endpoint.
    if remote_study.get("total_cost") and remote_study.get("currency_code"):
        fields |= {"cost": round(remote_study["total_cost"]), "currency": remote_study["currency_code"]}
    else:
        projected_cost = client.get_projected_cost(recruitment.study.prolific_study_id)
        fields |= {"cost": projected_cost.total, "currency": projected_cost.currency}
    if not recruitment.workspace and remote_study.get("project"):
        # Payments do not need this field, and the next sync tries again.
        with contextlib.suppress(ProlificError):
            fields["workspace"] = client.get_workspace_id(remote_study["project"])
    return fields


def _propagate_remote_state(study: Study, recruitment: Recruitment, changed_digests: set[str]) -> None:
    """Propagate the stored status and submissions to the participants and the state of the locked `study`."""
    is_published = recruitment.status in (Recruitment.PUBLISHING, Recruitment.ACTIVE)
    if study.state == Study.State.DRAFT and (is_published or count_arriving_raters(recruitment)):
        set_study_state(study, Study.State.OPEN, notify_platform=False)
    submissions = list(recruitment.submissions.all())
    participants_by_submission = match_submissions_to_participants(submissions, list(study.participants.all()))
    for submission in submissions:
        participant = participants_by_submission.get(submission.pk)
        if participant and participant.progress != Participant.Progress.DECLINED:
            _apply_submission_status(study, participant, submission, has_changed=submission.digest in changed_digests)
    study.refresh_from_db(fields=["state"])
    recruitment.refresh_from_db(fields=["closed_as_complete"])
    # Prolific sends a new participant for each freed place, so a study that closed because it was full reopens.
    may_reopen = study.state == Study.State.CLOSED and recruitment.closed_as_complete and slots.has_open_slots(study)
    if may_reopen and (is_published or count_arriving_raters(recruitment)):
        set_study_state(study, Study.State.OPEN, notify_platform=False)


def _upsert_submissions(study: Study, recruitment: Recruitment, remote_submissions: list[RemoteSubmission]) -> set[str]:
    """Return the digests of the new and changed submissions. Those of a withdrawn participant stay erased."""
    stored_by_digest = {submission.digest: submission for submission in recruitment.submissions.all()}
    withdrawn_digests = set(study.withdrawals.values_list("digest", flat=True))
    changed = []
    for remote in remote_submissions:
        values = {name: getattr(remote, name) for name in SYNCED_SUBMISSION_FIELDS} | {"prolific_id": remote.id}
        if study.compute_digest(remote.participant_id) in withdrawn_digests:
            values |= Submission.ERASED_VALUES
        digest = study.compute_digest(remote.id)
        stored = stored_by_digest.get(digest)
        if stored is None or any(getattr(stored, name) != value for name, value in values.items()):
            changed.append(Submission(recruitment=recruitment, digest=digest, **values))
    Submission.objects.bulk_create(
        changed,
        update_conflicts=True,
        unique_fields=["recruitment", "digest"],
        update_fields=["prolific_id", *SYNCED_SUBMISSION_FIELDS],
    )
    return {submission.digest for submission in changed}


def _resolve_sent_items(study: Study, sync_started: datetime) -> None:
    """Mark each sent item as done if Prolific has applied it, or as failed after `SENT_ITEM_TIMEOUT`."""
    sent_items = OrderItem.objects.filter(order__study=study, state=OrderItem.State.SENT).exclude(
        order__kind=Order.Kind.BONUS
    )
    applied_ids = [item.pk for item in sent_items.select_related("order", "submission") if item.is_applied_on_prolific]
    sent_items.filter(pk__in=applied_ids).update(state=OrderItem.State.DONE, error="")
    expired_items = sent_items.filter(sent__lt=sync_started - SENT_ITEM_TIMEOUT)
    expired_items.update(state=OrderItem.State.FAILED, error="Prolific did not apply the change.")


def _verify_unchecked_participants(study: Study, recruitment: Recruitment, sync_started: datetime) -> None:
    """Set `entry` for the participants whose link could not be verified when they arrived."""
    unverified_entries = (Participant.Entry.UNCHECKED, Participant.Entry.UNKNOWN)
    participants = study.participants.filter(entry__in=unverified_entries, created__lt=sync_started)
    if not participants:
        return
    valid_links = set(recruitment.submissions.values_list("prolific_id", "participant_id"))
    # A link without a session ID is valid if the participant has any submission.
    valid_links |= {("", participant_id) for _, participant_id in valid_links}
    for participant in participants:
        is_valid = (participant.submission_id, participant.identifier) in valid_links
        participant.entry = Participant.Entry.CONFIRMED if is_valid else Participant.Entry.UNKNOWN
        participant.save(update_fields=["entry"])


def _apply_submission_status(
    study: Study, participant: Participant, submission: Submission, *, has_changed: bool
) -> None:
    """Update the participant's payment, progress and inclusion to follow `submission.status`."""
    status = submission.status
    if status in (Submission.TIMED_OUT, Submission.AWAITING, *Submission.PAID_STATUSES):
        _finish_if_fully_answered(study, participant)
    has_finished = participant.progress == Participant.Progress.FINISHED
    if status in Submission.PAID_STATUSES and participant.payment != Participant.Payment.APPROVED:
        _record_decision(participant, submission, "approved", "Approved on Prolific.")
    elif status == Submission.REJECTED and participant.payment != Participant.Payment.REJECTED:
        _record_decision(participant, submission, "rejected", "Rejected on Prolific.")
    if status == Submission.RETURNED and not has_finished and participant.progress != Participant.Progress.RETURNED:
        _record_decision(participant, submission, "returned", "Returned on Prolific.")
    # Unpaid work is excluded, and a return is how a participant revokes consent. An "included" decision overrides this.
    is_unpaid = status == Submission.REJECTED or (status == Submission.RETURNED and has_finished)
    is_excluded = participant.inclusion == Participant.Inclusion.EXCLUDED
    if is_unpaid and not is_excluded and not has_explicit_inclusion(participant):
        _record_decision(participant, submission, "excluded", f"{status.capitalize()} on Prolific.")
    # Only when the submission changes: a participant who is still rating reclaims their slots, and can be paid for an
    # extra place.
    if has_changed and status == Submission.TIMED_OUT and participant.progress == Participant.Progress.RATING:
        participant.progress = Participant.Progress.ABANDONED
        slots.save_participant(study, participant)
        slots.close_if_complete(study)


def _finish_if_fully_answered(study: Study, participant: Participant) -> None:
    """Count the answers of a participant who answered every trial but left before the last page."""
    is_unfinished = participant.progress in (Participant.Progress.RATING, Participant.Progress.ABANDONED)
    if is_unfinished and not participant.trials.filter(revision__isnull=True).exists():
        last_active = participant.last_active
        identity = RaterIdentity(participant.identifier, participant.submission_id, participant.entry)
        finish_session(study.pk, identity, None)
        # The time of the sync would inflate the session's duration.
        Participant.objects.filter(pk=participant.pk).update(finished=last_active, last_active=last_active)
        participant.refresh_from_db()


def _record_decision(participant: Participant, submission: Submission, action: str, reason: str) -> None:
    """Attribute the decision to the user who approved or rejected `submission` through an order, if there is one."""
    review_kinds = [Order.Kind.APPROVE, Order.Kind.REJECT]
    item = submission.items.filter(state=OrderItem.State.DONE, order__kind__in=review_kinds).last()
    record_rater_decision(participant, action, reason, item.order.user if item else None)
