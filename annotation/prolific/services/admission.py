"""Admitting a rater whom Prolific has sent, although the local records say that the study is full or not open."""

import contextlib

from annotation.models import Participant, Study
from annotation.prolific.models import Recruitment, Submission
from annotation.prolific.services.polling import request_sync
from annotation.prolific.services.sync import sync_latest_submissions
from annotation.prolific.transport import has_api_token
from annotation.rater.identity import RaterIdentity
from annotation.rater.services import find_started_participant
from annotation.services import slots
from faceaudit.exceptions import InputError


def refresh_admission(study: Study, identity: RaterIdentity) -> None:
    """Sync before a denial: Prolific may have published the study, or freed a place, since the last sync."""
    if identity.entry not in Participant.Entry.values or not has_api_token():
        return
    if study.state == Study.State.OPEN and slots.has_open_slots(study):
        return
    if _get_admitting_recruitment(study) is None or find_started_participant(study, identity):
        return
    with contextlib.suppress(InputError):
        sync_latest_submissions(study)
    # The sync job pauses recruiting if this rater is one too many.
    request_sync(study)


def guarantees_admission(study: Study, identity: RaterIdentity) -> bool:
    """Return whether the rater holds a place on Prolific, in a study that no researcher has paused or closed."""
    if identity.entry not in Participant.Entry.values:
        return False
    recruitment = _get_admitting_recruitment(study)
    if recruitment is None:
        return False
    submission = recruitment.submissions.filter(
        prolific_id=identity.submission_id, participant_id=identity.identifier
    ).first()
    if submission:
        # An unrecognised status does not show that the place was given up.
        return submission.status not in (*Submission.SETTLED_STATUSES, Submission.AWAITING, Submission.TIMED_OUT)
    return identity.entry in (Participant.Entry.SIGNED, Participant.Entry.CONFIRMED)


def _get_admitting_recruitment(study: Study) -> Recruitment | None:
    """Return None if the study was never synced, or a researcher has paused or closed it."""
    if study.state == Study.State.PAUSED:
        return None
    recruitments = Recruitment.objects.filter(study=study).exclude(status="")
    if study.state == Study.State.CLOSED:
        recruitments = recruitments.filter(closed_as_complete=True)
    return recruitments.first()
