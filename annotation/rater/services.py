"""The operations of a rater's session: consenting or declining, saving answers, and finishing."""

import secrets
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Q
from django.utils import timezone

from annotation.models import Decision, Participant, Study, Trial
from annotation.questions import (
    ATTENTION_KEY,
    DEMOGRAPHIC_QUESTIONS,
    Question,
    build_attention_question,
    validate_answers,
)
from annotation.rater.exceptions import RaterRequestError
from annotation.rater.identity import RaterIdentity
from annotation.rater.quality import assess_quality
from annotation.rater.revisions import get_max_revision, normalize_revision
from annotation.recruitment import build_completion_url, get_study_platform
from annotation.services import slots
from annotation.services.assignment import assign_trials
from faceaudit.lib.text import format_count

# The minimum time between renewals of a lease, so that most answers need a single write.
LEASE_RENEWAL_INTERVAL = timedelta(seconds=30)
# The limit of the `Trial.ms` column.
MAX_DURATION_MS = 2**31 - 1
RESUME_ERROR_MESSAGES = {
    "other_session": "This participant started the study with another session ID.",
    "ended": "This submission was returned, so it cannot be continued.",
}


class TrialUpdate(NamedTuple):
    """The validated body of an answer request. The fields are those of `Trial`."""

    revision: int
    answers: dict[str, Any]
    skip: str
    ms: int | None


def find_started_participant(study: Study, identity: RaterIdentity) -> Participant | None:
    """Return the participant if they have consented, and therefore have trials."""
    return study.participants.filter(identifier=identity.identifier, consented__isnull=False).first()


def get_resume_block_reason(participant: Participant, identity: RaterIdentity) -> str | None:
    """Return the reason why `identity` cannot continue the session of the started `participant`, or None."""
    if not identity.can_access_submission(participant.submission_id):
        return "other_session"
    # After a return, the platform may have readmitted the participant under a new submission ID.
    is_readmitted = identity.is_verified and identity.submission_id != participant.submission_id
    return "ended" if participant.progress == Participant.Progress.RETURNED and not is_readmitted else None


def _find_resumable_participant(study: Study, identity: RaterIdentity) -> Participant | None:
    """Return `find_started_participant`. Raises `RaterRequestError` if `identity` cannot continue their session."""
    participant = find_started_participant(study, identity)
    if participant and (reason := get_resume_block_reason(participant, identity)):
        raise RaterRequestError(409, reason, RESUME_ERROR_MESSAGES[reason])
    return participant


def get_admission_block_reason(study: Study, identity: RaterIdentity) -> str | None:
    """Return the study's state or "full" if the new rater cannot start, otherwise None."""
    if study.state == Study.State.OPEN and slots.has_open_slots(study):
        return None
    if get_study_platform(study).guarantees_admission(study, identity):
        return None
    return "full" if study.state == Study.State.OPEN else study.state


def check_admission(study: Study, identity: RaterIdentity) -> str | None:
    """Return the reason to deny a rater who has not started, or None. A full study first releases expired leases."""
    if study.has_withdrawn(identity.identifier):
        return "withdrawn"
    get_study_platform(study).refresh_admission(study, identity)
    reason = get_admission_block_reason(study, identity)
    if reason != "full":
        return reason
    with slots.lock_study(study.pk) as locked_study:
        slots.release_expired_leases(locked_study)
    return get_admission_block_reason(locked_study, identity)


def start_session(study_id: int, identity: RaterIdentity, consent_version: str | None) -> Participant:
    """Record consent and assign trials, or resume the participant's existing session.

    `consent_version` identifies the consent text that the page displayed, and defaults to the current text.
    """
    with slots.lock_study(study_id) as study:
        if participant := _find_resumable_participant(study, identity):
            if identity.is_verified:
                participant.submission_id = identity.submission_id
                participant.entry = identity.entry
            if participant.progress == Participant.Progress.RETURNED:
                # Readmitted by the platform.
                participant.progress = Participant.Progress.ABANDONED
            slots.renew_lease(study, participant)
            return participant
        slots.release_expired_leases(study)
        if reason := get_admission_block_reason(study, identity):
            raise RaterRequestError(409, reason, f"This study is not taking new raters: it is {reason}.")
        # The text may have been edited since the page was loaded, so the displayed version is the one recorded.
        consent = study.consents.filter(version=consent_version or study.consent_version).first()
        if consent is None:
            raise RaterRequestError(400, "invalid", "consent_version is not a version of this study's consent.")
        participant = _get_or_create_participant(study, identity)
        # An earlier refusal may have come from another submission.
        participant.submission_id = identity.submission_id
        participant.entry = identity.entry
        participant.progress = Participant.Progress.RATING
        participant.consent = consent
        participant.consented = participant.last_active = timezone.now()
        assign_trials(study, participant)
        slots.save_participant(study, participant)
        return participant


def decline_consent(study_id: int, identity: RaterIdentity) -> str | None:
    """Record the refusal, unless the study has stopped recruiting. Return the no-consent code's URL, if any."""
    with slots.lock_study(study_id) as study:
        if find_started_participant(study, identity):
            raise RaterRequestError(409, "started", "You have already started. To withdraw, message the researcher.")
        if study.state == Study.State.OPEN or get_study_platform(study).guarantees_admission(study, identity):
            _get_or_create_participant(study, identity)
        return build_completion_url(study, study.no_consent_code)


def get_trial_values(slug: str, identity: RaterIdentity, trial_id: int, *fields: str) -> tuple[Any, ...]:
    """Return `fields` of one of the rater's trials. Raises `Trial.DoesNotExist` for any other `trial_id`.

    This runs twice per trial, and instantiating models would take most of the request's time.
    """
    trials = Trial.objects.filter(pk=trial_id, source__study__slug=slug, participant__identifier=identity.identifier)
    submission_id, *values = trials.values_list("participant__submission_id", *fields).get()
    if not identity.can_access_submission(submission_id):
        raise Trial.DoesNotExist
    return tuple(values)


def save_answer(slug: str, identity: RaterIdentity, trial_id: int, body: dict[str, Any]) -> int:
    """Store the request `body` unless an equal or higher revision is stored. Return the stored revision."""
    revision, expected_answer, question_key, study_id, question_data, progress, inclusion, last_active = (
        get_trial_values(
            slug,
            identity,
            trial_id,
            "revision",
            "expected",
            "question_key",
            "source",
            "source__questions",
            "participant__progress",
            "participant__inclusion",
            "participant__last_active",
        )
    )
    questions = [Question(**fields) for fields in question_data if question_key in ("", fields["key"])]
    if expected_answer:
        questions.append(build_attention_question(expected_answer))
    try:
        update = _parse_trial_update(questions, body)
    except ValueError as error:
        raise RaterRequestError(400, "invalid", str(error)) from None
    stored_revision = normalize_revision(revision)
    if stored_revision is not None and stored_revision >= update.revision:
        return stored_revision
    if progress == Participant.Progress.RETURNED:
        raise RaterRequestError(409, "ended", RESUME_ERROR_MESSAGES["ended"])
    if progress == Participant.Progress.FINISHED:
        raise RaterRequestError(409, "finished", "You have finished this study, so your answers cannot be changed.")
    # The UPDATE repeats the comparison, because a concurrent request may have stored a higher revision.
    is_replaceable = Q(revision__isnull=True) | Q(revision__lt=update.revision) | Q(revision__gt=get_max_revision())
    if not Trial.objects.filter(is_replaceable, pk=trial_id).update(**update._asdict()):
        return get_trial_values(slug, identity, trial_id, "revision")[0]
    # If a researcher included the participant before they finished, each answer changes the labels immediately.
    is_included = inclusion == Participant.Inclusion.INCLUDED
    if is_included or timezone.now() - last_active > LEASE_RENEWAL_INTERVAL:
        with slots.lock_study(study_id) as study:
            slots.renew_lease(study, study.participants.get(identifier=identity.identifier))
            if is_included:
                study.increment_revision()
    return update.revision


def finish_session(study_id: int, identity: RaterIdentity, demographic_answers: Any) -> str | None:
    """Mark the participant as finished and return their completion URL, if there is one. Idempotent.

    No completion code is released until every trial has a stored answer.
    """
    with slots.lock_study(study_id) as study:
        participant = _find_resumable_participant(study, identity)
        if participant is None or participant.trials.filter(revision__isnull=True).exists():
            raise RaterRequestError(409, "unanswered", "Some faces have not been answered yet.")
        if participant.progress != Participant.Progress.FINISHED:
            participant.progress = Participant.Progress.FINISHED
            participant.finished = participant.last_active = timezone.now()
            participant.about = _validate_demographic_answers(demographic_answers) if study.ask_about_raters else {}
            _assess_participant(study, participant)
            slots.save_participant(study, participant)
            study.increment_revision()
            slots.close_if_complete(study)
        elif study.ask_about_raters and demographic_answers and not participant.about:
            # A platform's sync may have finished the session while the rater was answering these questions.
            participant.about = _validate_demographic_answers(demographic_answers)
            participant.save(update_fields=["about"])
            study.increment_revision()
        return build_completion_url(study, study.get_completion_code(participant))


def _assess_participant(study: Study, participant: Participant) -> None:
    """Set `quality` and a pending `inclusion`. Failed checks and skipping every face exclude; flags never do."""
    trials = list(participant.trials.order_by("position"))
    quality = assess_quality(trials, study.question_list, skips_waive_checks=participant.skips_waive_checks)
    participant.quality = asdict(quality)
    if participant.inclusion != Participant.Inclusion.PENDING:
        return
    if study.has_too_many_failed_checks(quality.failed_checks):
        reason = f"Failed {quality.failed_checks} of {format_count(study.attention_checks, 'attention check')}."
    elif all(trial.skip for trial in trials):
        reason = "Skipped every face."
    else:
        participant.inclusion = Participant.Inclusion.INCLUDED
        return
    participant.inclusion = Participant.Inclusion.EXCLUDED
    Decision.objects.create(source=study, participant=participant, action="excluded", reason=reason)


def _validate_demographic_answers(answers: Any) -> dict[str, Any]:
    try:
        return validate_answers(DEMOGRAPHIC_QUESTIONS, answers or {})
    except ValueError as error:
        raise RaterRequestError(400, "invalid", str(error)) from None


def _get_or_create_participant(study: Study, identity: RaterIdentity) -> Participant:
    """A new participant has the progress DECLINED until the caller records their consent."""
    if study.has_withdrawn(identity.identifier):
        raise RaterRequestError(409, "withdrawn", "You have withdrawn from this study.")
    participant, _ = study.participants.get_or_create(
        identifier=identity.identifier,
        defaults={
            "pseudonym": f"rater-{secrets.token_hex(5)}",
            "submission_id": identity.submission_id,
            "entry": identity.entry,
            "progress": Participant.Progress.DECLINED,
        },
    )
    return participant


def _parse_trial_update(questions: list[Question], body: dict[str, Any]) -> TrialUpdate:
    """Raises `ValueError` with a message that names the invalid key of `body`."""
    # Exact type checks, because `isinstance` would accept JSON's true and false as integers.
    revision = body.get("revision", 1)
    max_revision = get_max_revision()
    if type(revision) is not int or not 0 <= revision <= max_revision:
        raise ValueError(f"revision must be an integer from 0 to {max_revision}, tomorrow's Unix time in milliseconds.")
    duration_ms = body.get("ms")
    if duration_ms is not None:
        if not (type(duration_ms) in (int, float) and duration_ms >= 0):
            raise ValueError("ms must be a non-negative number.")
        duration_ms = round(min(duration_ms, MAX_DURATION_MS))
    skip = body.get("skip") or ""
    if not skip:
        return TrialUpdate(revision, validate_answers(questions, body.get("answers")), skip, duration_ms)
    if skip not in Trial.Skip.values:
        raise ValueError(f"skip must be one of {Trial.Skip.values}.")
    # The attention check is not about the face, so it is the only answer that a skipped trial can have.
    checks = [replace(question, required=False) for question in questions if question.key == ATTENTION_KEY]
    try:
        answers = validate_answers(checks, body.get("answers") or {})
    except ValueError as error:
        raise ValueError(f"With skip, answers can hold only the trial's attention check: {error}") from None
    return TrialUpdate(revision, answers, skip, duration_ms)
