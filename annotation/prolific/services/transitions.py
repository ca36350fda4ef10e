"""Changing a study's status on Prolific, so that an unknown status or a lost response is never taken for success."""

from typing import NamedTuple

from annotation.models import Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Recruitment
from annotation.prolific.transport import ProlificError


class Transition(NamedTuple):
    source_statuses: tuple[str, ...]
    # With one of these, the action's purpose is already achieved.
    target_statuses: tuple[str, ...]
    past_participle: str


TRANSITIONS = {
    "PUBLISH": Transition(
        (Recruitment.DRAFT,),
        (Recruitment.ACTIVE, Recruitment.PAUSED, Recruitment.AWAITING, Recruitment.COMPLETED),
        "published",
    ),
    "START": Transition((Recruitment.PAUSED, Recruitment.AWAITING), (Recruitment.ACTIVE,), "resumed"),
    "PAUSE": Transition((Recruitment.ACTIVE,), (Recruitment.PAUSED,), "paused"),
    "STOP": Transition(
        (Recruitment.ACTIVE, Recruitment.PAUSED), (Recruitment.AWAITING, Recruitment.COMPLETED), "stopped"
    ),
}


def validate_transition(status: str, action: str) -> None:
    transition = TRANSITIONS[action]
    if status not in transition.source_statuses:
        label = Recruitment(status=status).status_label
        raise ProlificError(f"The study cannot be {transition.past_participle}: its status on Prolific is “{label}”.")


def transition_study(study: Study, action: str, client: ProlificClient) -> bool:
    """Apply `action`, a key of `TRANSITIONS`. Return False, without sending it, if its purpose is already achieved.

    In a `ProlificError`, `may_have_succeeded` is true only if the study's status may have changed.
    """
    transition = TRANSITIONS[action]
    try:
        status = client.wait_for_stable_study(study.prolific_study_id)["status"]
    except ProlificError as error:
        raise ProlificError(f"{error} The study was not {transition.past_participle}.") from None
    if status in transition.target_statuses:
        return False
    validate_transition(status, action)
    try:
        client.transition_study(study.prolific_study_id, action)
    except ProlificError as error:
        if not error.may_have_succeeded:
            raise
        # The response was lost, so the status shows whether the transition took place.
        try:
            new_status = client.wait_for_stable_study(study.prolific_study_id)["status"]
        except ProlificError:
            message = f"{error} The study may have been {transition.past_participle}: sync it to see."
            raise ProlificError(message, may_have_succeeded=True) from None
        if new_status == status:
            raise ProlificError(f"{error} The study was not {transition.past_participle}.") from None
    if action == "START":
        # Otherwise a researcher's pause on Prolific before the next sync would count as the automatic one.
        Recruitment.objects.filter(study=study).update(auto_paused=None)
    return True
