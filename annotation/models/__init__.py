"""Rating sources, studies, participants, trials and decisions."""

from annotation.models.participants import Decision, Participant, RetainedDecision, Trial, Withdrawal
from annotation.models.sources import RatingSource, validate_threshold
from annotation.models.studies import COMPLETION_CODE_FIELDS, FAILED_CHECKS_TO_REJECT, Consent, Study, StudyImage

__all__ = [
    "COMPLETION_CODE_FIELDS",
    "FAILED_CHECKS_TO_REJECT",
    "Consent",
    "Decision",
    "Participant",
    "RatingSource",
    "RetainedDecision",
    "Study",
    "StudyImage",
    "Trial",
    "Withdrawal",
    "validate_threshold",
]
