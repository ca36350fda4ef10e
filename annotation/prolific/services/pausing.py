"""Pausing recruitment on Prolific, by a researcher or automatically, and ending an automatic pause."""

from typing import Any

from django.utils import timezone

from annotation.models import Participant, Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Order, Recruitment
from annotation.prolific.selectors.recruitment import count_unrecruited_raters
from annotation.prolific.services.sync import ensure_study_verified, sync_or_raise
from annotation.prolific.services.transitions import transition_study
from annotation.prolific.transport import ProlificError
from annotation.services import slots
from annotation.services.studies import set_study_state


def pause_recruitment(study: Study, user: Any) -> None:
    """Pause the study on Prolific only, so that participants who hold a place can still start."""
    client = ProlificClient.create_for_web_request()
    ensure_study_verified(study, client)
    # The researcher's pause replaces an automatic one, which would end by itself.
    was_auto_paused = Recruitment.objects.filter(study=study).exclude(auto_paused=None).update(auto_paused=None)
    if transition_study(study, "PAUSE", client) or was_auto_paused:
        Order.create_note(study, "Pause recruiting.", user)
    sync_or_raise(study, client)


def record_state_change(study: Study, actor: object) -> None:
    """Record why the study closed. Once it is paused or closed, only a confirmed order resumes recruiting."""
    if study.state == Study.State.OPEN:
        return
    recruitments = Recruitment.objects.filter(study=study)
    published = recruitments.exclude(status__in=["", Recruitment.DRAFT, Recruitment.SCHEDULED])
    if study.state == Study.State.DRAFT and published.exists():
        # The next sync would open a draft that is published on Prolific.
        set_study_state(study, Study.State.PAUSED, actor=actor, notify_platform=False)
    active_participants = study.participants.filter(progress=Participant.Progress.RATING).exclude(
        inclusion=Participant.Inclusion.EXCLUDED
    )
    is_complete = study.state == Study.State.CLOSED and not (
        actor or slots.has_open_slots(study) or active_participants.exists()
    )
    recruitments.update(closed_as_complete=is_complete, auto_paused=None)


def regulate_recruitment(recruitment: Recruitment, client: ProlificClient) -> Recruitment:
    """Pause or resume so that Prolific sends participants only while the study needs them. Return the new state.

    `recruitment` must just have been synced. This buys no places, and never ends a researcher's pause.
    """
    # A researcher may have acted since that sync.
    recruitment = Recruitment.objects.select_related("study").get(pk=recruitment.pk)
    study = recruitment.study
    running_orders = study.orders.filter(state=Order.State.RUNNING)
    if recruitment.problem or running_orders.exclude(kind__in=[Order.Kind.APPROVE, Order.Kind.BONUS]).exists():
        return recruitment
    if recruitment.status == Recruitment.ACTIVE:
        is_closed_by_researcher = study.state == Study.State.CLOSED and not recruitment.closed_as_complete
        may_send_raters = recruitment.open_places or study.state == Study.State.PAUSED or is_closed_by_researcher
        if may_send_raters and pause_if_no_raters_needed(recruitment, client):
            return sync_or_raise(study, client)
    may_resume = (
        recruitment.status == Recruitment.PAUSED and recruitment.auto_paused and study.state == Study.State.OPEN
    )
    if may_resume and recruitment.open_places and count_unrecruited_raters(recruitment):
        if transition_study(study, "START", client):
            Order.create_note(study, "Resume recruiting, since the images need more raters again.", None)
        return sync_or_raise(study, client)
    return recruitment


def pause_if_no_raters_needed(recruitment: Recruitment, client: ProlificClient) -> bool:
    """Pause an active study that is paused or closed here, or has all of its raters. Return whether it was paused."""
    study = recruitment.study
    if recruitment.status != Recruitment.ACTIVE:
        return False
    if study.state in (Study.State.PAUSED, Study.State.CLOSED):
        if transition_study(study, "PAUSE", client):
            Order.create_note(study, f"Pause recruiting, since the study is {study.state} here.", None)
        return True
    if count_unrecruited_raters(recruitment):
        return False
    if _pause_automatically(recruitment, client):
        Order.create_note(study, "Pause recruiting, since the images have all the raters that they need.", None)
    return True


def _pause_automatically(recruitment: Recruitment, client: ProlificClient) -> bool:
    """Return False if the study was paused already. `auto_paused` stays set only if this call may have paused it."""
    recruitment_query = Recruitment.objects.filter(pk=recruitment.pk)
    pause_time = timezone.now()
    # Stored first, in case the response is lost. A concurrent job's value is kept.
    recruitment_query.filter(auto_paused=None).update(auto_paused=pause_time)
    try:
        has_paused = transition_study(recruitment.study, "PAUSE", client)
    except ProlificError as error:
        if not error.may_have_succeeded:
            recruitment_query.filter(auto_paused=pause_time).update(auto_paused=None)
        raise
    if not has_paused:
        recruitment_query.filter(auto_paused=pause_time).update(auto_paused=None)
    return has_paused
