"""The `RecruitmentPlatform` protocol, its direct-link implementation, and the lookup of a study's platform."""

import secrets
from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple, Protocol

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from annotation.models import RatingSource, Study
from annotation.rater.identity import RaterIdentity
from faceaudit.projects.models import Project


class EntryLink(NamedTuple):
    """The URL with which a rater requested a study's page."""

    # The absolute URL without its query string.
    base_url: str
    # The query parameters, with upper-case keys.
    parameters: dict[str, str]


class StudyHelp(NamedTuple):
    """Platform-specific help text for the researcher's study page."""

    # How to distribute the entry link.
    entry_link: str
    # How to recruit more raters after the study has closed.
    more_raters: str = "Open the study again to recruit more."


class SetupLink(NamedTuple):
    """A link from the researcher's study page to the platform's own page for that study."""

    url: str
    label: str


class RecruitmentPlatform(Protocol):
    """A service that sends raters to studies. Implementations are listed in `settings.RECRUITMENT_PLATFORMS`."""

    # Displayed to raters and researchers. Empty for the direct link, which has no site to return to.
    name: str

    # Entry and exit

    def is_used_by(self, study: Study) -> bool:
        """Return whether `study` is configured to recruit through this platform."""

    def build_entry_path(self, study: Study) -> str:
        """Return the path and query string that the researcher distributes, with the platform's placeholders."""

    def identify_rater(
        self, study: Study, link: EntryLink, cookie_identity: RaterIdentity | None
    ) -> RaterIdentity | None:
        """Parse and verify `link`. Return None if it is not this platform's, so that the next platform is tried.

        `cookie_identity` comes from the signed cookie of an earlier request. Raises `RaterRequestError` to deny entry.
        """

    def refresh_admission(self, study: Study, identity: RaterIdentity) -> None:
        """If `study` would deny a rater who has not started, fetch the platform's state and refresh `study` in place.

        It may make network requests, so the study must not be locked.
        """

    def guarantees_admission(self, study: Study, identity: RaterIdentity) -> bool:
        """Return whether the rater holds a paid place, and is admitted even without open slots. No network requests."""

    def build_completion_url(self, code: str) -> str | None:
        """Return the URL that submits the completion code `code`, or None if there is no redirect."""

    # Study settings and state

    def get_locked_fields(self, study: Study) -> Collection[str]:
        """Return the names of the `Study` fields that the platform manages, which researchers cannot edit."""

    def get_study_help(self, study: Study) -> StudyHelp: ...

    def get_setup_link(self, study: Study) -> SetupLink | None:
        """Return the link to display for `study`, whether or not it uses this platform yet."""

    def handle_state_change(self, study: Study, actor: object = None) -> None:
        """Schedule the work that follows a change of `study.state`. `actor` is None for an automatic change.

        The study may be locked: no network requests.
        """

    # Projects

    def poll_project(self, project: Project) -> None:
        """Queue the periodic work that is due. Called every few seconds, so it must be cheap and idempotent."""

    def check_deletable(self, studies: QuerySet[Study]) -> None:
        """Raise `InputError` if any of `studies` is still recruiting or has participants awaiting payment."""

    def get_log_entries(self, project: Project) -> list[tuple[datetime, str, str]]:
        """Return (time, user name, description) for each action taken on the platform, for the audit log."""

    # Withdrawal

    def is_global_identifier(self, identifier: str) -> bool:
        """Return whether `identifier` has the format of this platform's IDs, which are the same in every study."""

    def find_study_ids(self, identifier: str) -> list[int]:
        """Return the IDs of the studies in which the platform lists the participant, even if they never started."""

    def has_unpaid_submission(self, identifier: str, study_ids: Collection[int]) -> bool: ...

    def erase_participant(self, source: RatingSource, identifier: str) -> set[str]:
        """Erase the participant from the platform's local records. Return their other IDs, to be redacted too."""

    def get_free_text_fields(self) -> list[tuple[QuerySet[Any], str]]:
        """Return (rows, field name) for each of the platform's text fields that may quote a participant's ID."""


class DirectLink:
    """Recruitment without a platform: anyone with the study's URL can rate, under a random identifier."""

    name = ""

    def is_used_by(self, study: Study) -> bool:
        return True

    def build_entry_path(self, study: Study) -> str:
        return study.page_path

    def identify_rater(self, study: Study, link: EntryLink, cookie_identity: RaterIdentity | None) -> RaterIdentity:
        return cookie_identity or RaterIdentity(f"visitor-{secrets.token_hex(12)}", "")

    def refresh_admission(self, study: Study, identity: RaterIdentity) -> None:
        pass

    def guarantees_admission(self, study: Study, identity: RaterIdentity) -> bool:
        return False

    def build_completion_url(self, code: str) -> None:
        return None

    def get_locked_fields(self, study: Study) -> Collection[str]:
        return ()

    def get_study_help(self, study: Study) -> StudyHelp:
        return StudyHelp(
            "Anyone with this link can rate. To recruit through a platform, use its button below, or add its "
            "completion code in the settings."
        )

    def get_setup_link(self, study: Study) -> None:
        return None

    def handle_state_change(self, study: Study, actor: object = None) -> None:
        pass

    def poll_project(self, project: Project) -> None:
        pass

    def check_deletable(self, studies: QuerySet[Study]) -> None:
        pass

    def get_log_entries(self, project: Project) -> list[tuple[datetime, str, str]]:
        return []

    def is_global_identifier(self, identifier: str) -> bool:
        return False

    def find_study_ids(self, identifier: str) -> list[int]:
        return []

    def has_unpaid_submission(self, identifier: str, study_ids: Collection[int]) -> bool:
        return False

    def erase_participant(self, source: RatingSource, identifier: str) -> set[str]:
        return set()

    def get_free_text_fields(self) -> list[tuple[QuerySet[Any], str]]:
        return []


@cache
def get_platforms() -> tuple[RecruitmentPlatform, ...]:
    """Return the configured platforms, followed by the direct link, which accepts every study and entry link."""
    # Imported on first use, because implementations import the services that call this function.
    return (*(import_string(path)() for path in settings.RECRUITMENT_PLATFORMS), DirectLink())


def get_study_platform(study: Study) -> RecruitmentPlatform:
    return next(platform for platform in get_platforms() if platform.is_used_by(study))


def build_entry_path(study: Study) -> str:
    return get_study_platform(study).build_entry_path(study)


def identify_rater(study: Study, link: EntryLink, cookie_identity: RaterIdentity | None) -> RaterIdentity:
    """Return the identity from the first platform that recognises `link`, whichever platform `study` uses."""
    identities = (platform.identify_rater(study, link, cookie_identity) for platform in get_platforms())
    return next(identity for identity in identities if identity is not None)


def build_completion_url(study: Study, code: str) -> str | None:
    """Return the URL that submits `code`. A study with a direct link can still have a platform's code for an exit."""
    urls = (platform.build_completion_url(code) for platform in (get_study_platform(study), *get_platforms()))
    return next((url for url in urls if url is not None), None)


def get_locked_fields(study: Study) -> dict[str, str]:
    """Return {field name: name of the platform that manages it}.

    Every platform is queried, because unsaved changes to `study` can alter the result of `get_study_platform`.
    """
    return {name: platform.name for platform in get_platforms() for name in platform.get_locked_fields(study)}
