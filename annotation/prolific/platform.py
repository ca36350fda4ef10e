"""Prolific's implementation of `RecruitmentPlatform`: the only entry point into this package from the other apps."""

import re
from collections.abc import Collection
from datetime import datetime
from urllib.parse import urlencode

from django.db.models import Q, QuerySet
from django.urls import reverse

from annotation.models import Participant, Study
from annotation.prolific.link_verification import verify_link
from annotation.prolific.models import Order, Recruitment, Submission
from annotation.prolific.services import admission, withdrawal
from annotation.prolific.services.pausing import record_state_change
from annotation.prolific.services.polling import request_sync, schedule_due_syncs
from annotation.prolific.study_config import CODE_TYPE_FIELDS, build_prolific_entry_path, is_managed_by_prolific
from annotation.rater.exceptions import RaterRequestError
from annotation.rater.identity import RaterIdentity
from annotation.recruitment import EntryLink, SetupLink, StudyHelp
from annotation.services.deletion import check_payments_recorded
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.projects.models import Project

COMPLETION_URL = "https://app.prolific.com/submissions/complete"
# Real IDs are 24 hexadecimal digits, but Prolific's previews send other formats.
# A script that forwards the link may write JavaScript's words for a missing value.
LINK_ID_PATTERN = re.compile(r"(?!(?:undefined|null)$)[A-Za-z0-9_-]{1,64}")
# The Study fields that must match the study on Prolific.
MANAGED_FIELDS = ("slug", "prolific_study_id", "signed_links", *CODE_TYPE_FIELDS.values())


class ProlificPlatform:
    name = "Prolific"

    def is_used_by(self, study: Study) -> bool:
        return bool(study.completion_code or study.prolific_study_id)

    def build_entry_path(self, study: Study) -> str:
        return build_prolific_entry_path(study)

    def identify_rater(
        self, study: Study, link: EntryLink, cookie_identity: RaterIdentity | None
    ) -> RaterIdentity | None:
        if "PROLIFIC_PID" not in link.parameters:
            if cookie_identity is None and self.is_used_by(study):
                raise RaterRequestError(400, "mangled", "The link has no PROLIFIC_PID parameter.")
            return None
        identity = _parse_identity(link.parameters)
        # A signed link expires after two minutes, so a page reload relies on the cookie.
        if cookie_identity and not cookie_identity.is_preview and cookie_identity.has_same_ids(identity):
            # Only a verified link can have had the ID of a child study.
            has_own_study_id = study.prolific_study_id in ("", link.parameters.get("STUDY_ID"))
            if has_own_study_id or cookie_identity.entry:
                return cookie_identity
        return verify_link(study, identity, link.parameters, link.base_url)

    def build_completion_url(self, code: str) -> str | None:
        return f"{COMPLETION_URL}?{urlencode({'cc': code})}" if code else None

    def get_locked_fields(self, study: Study) -> Collection[str]:
        return MANAGED_FIELDS if is_managed_by_prolific(study) else ()

    def get_study_help(self, study: Study) -> StudyHelp:
        if not is_managed_by_prolific(study):
            return StudyHelp("Paste it into Prolific as the study URL, and record IDs by URL parameters.")
        return StudyHelp(
            entry_link=f"The study's status on Prolific is “{study.recruitment.status_label}”. "
            "Pausing or closing it here also pauses recruiting there.",
            more_raters="“Prolific and payment” can recruit more.",
        )

    def get_setup_link(self, study: Study) -> SetupLink:
        is_running = study.prolific_study_id or (study.completion_code and study.participants.exists())
        label = "Prolific and payment" if is_running else "Run it on Prolific"
        if is_managed_by_prolific(study) and study.recruitment.unread_message_count:
            label += f" ({format_count(study.recruitment.unread_message_count, 'unread message')})"
        return SetupLink(reverse("prolific", args=[study.pk]), label)

    def handle_state_change(self, study: Study, actor: object = None) -> None:
        record_state_change(study, actor)
        # The sync job pauses recruitment if the study no longer admits raters.
        request_sync(study)

    def poll_project(self, project: Project) -> None:
        schedule_due_syncs(project)

    def check_deletable(self, studies: QuerySet[Study]) -> None:
        active_studies = studies.filter(
            Q(recruitment__in=Recruitment.objects.exclude(status__in=Recruitment.IDLE_STATUSES))
            | Q(recruitment__submissions__status=Submission.AWAITING)
            | Q(orders__state=Order.State.RUNNING)
        ).distinct()
        if active_studies:
            names = format_truncated_list(active_studies)
            raise InputError(f"{names} is still recruiting on Prolific, or has people waiting to be paid.")
        for study in studies:
            # Unless all of a participant's submissions are settled, their payment decision must have been recorded.
            submitter_ids = Submission.objects.filter(recruitment__study=study).values("participant_id")
            unsettled_ids = submitter_ids.exclude(status__in=Submission.SETTLED_STATUSES)
            participants = study.participants.filter(~Q(identifier__in=submitter_ids) | Q(identifier__in=unsettled_ids))
            if not self.is_used_by(study):
                participants = participants.exclude(submission_id="")
            check_payments_recorded(study, participants.exclude(entry=Participant.Entry.UNKNOWN))

    def get_log_entries(self, project: Project) -> list[tuple[datetime, str, str]]:
        orders = Order.objects.filter(study__image_set__project=project, confirmed__isnull=False)
        return [
            (order.confirmed, str(order.user or "faceaudit"), f"{order.study} on Prolific: {order} {order.outcome}.")
            for order in orders.select_related("user", "study").prefetch_related("items")
            if order.confirmed
        ]

    refresh_admission = staticmethod(admission.refresh_admission)
    guarantees_admission = staticmethod(admission.guarantees_admission)
    is_global_identifier = staticmethod(withdrawal.is_global_identifier)
    find_study_ids = staticmethod(withdrawal.find_study_ids)
    has_unpaid_submission = staticmethod(withdrawal.has_unpaid_submission)
    erase_participant = staticmethod(withdrawal.erase_participant)
    get_free_text_fields = staticmethod(withdrawal.get_free_text_fields)


def _parse_identity(parameters: dict[str, str]) -> RaterIdentity:
    """Return the unverified identity in a link's `parameters`. A malformed SESSION_ID is treated as absent."""
    if not LINK_ID_PATTERN.fullmatch(parameters["PROLIFIC_PID"]):
        raise RaterRequestError(400, "mangled", "The link's PROLIFIC_PID is malformed.")
    submission_id = parameters.get("SESSION_ID", "")
    if not LINK_ID_PATTERN.fullmatch(submission_id):
        submission_id = ""
    return RaterIdentity(parameters["PROLIFIC_PID"], submission_id)
