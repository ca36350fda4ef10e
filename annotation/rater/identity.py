"""The identity of the person who opened a study's entry link."""

from typing import NamedTuple

PREVIEW_ENTRY = "preview"
# The `Participant.Entry` values of a link for which the recruitment platform has vouched.
VERIFIED_ENTRIES = "signed", "confirmed"


class RaterIdentity(NamedTuple):
    """Serialized by position in signed cookies and resume links, so the field order must not change."""

    identifier: str
    submission_id: str
    # A `Participant.Entry` value, PREVIEW_ENTRY, or empty if the link cannot be verified.
    entry: str = ""

    @property
    def is_preview(self) -> bool:
        return self.entry == PREVIEW_ENTRY

    @property
    def is_verified(self) -> bool:
        return bool(self.submission_id) and self.entry in VERIFIED_ENTRIES

    def can_access_submission(self, submission_id: str) -> bool:
        """Return whether this identity may resume the session that its participant started under `submission_id`.

        A participant's ID is no secret: it is the same in every study. The submission's ID is.
        """
        return self.is_verified or self.submission_id == submission_id

    def has_same_ids(self, other: RaterIdentity) -> bool:
        return self.identifier == other.identifier and self.submission_id == other.submission_id
