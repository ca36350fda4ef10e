"""The export of a study's submissions."""

from typing import Any

import pandas as pd

from annotation.exports import RATER_COLUMNS
from annotation.prolific.models import Submission
from annotation.prolific.selectors.reconciliation import Action, ReconciledSubmission
from faceaudit.tables.exports import Column, Export

SUBMISSION_COLUMNS = {
    "submission_id": Column("text", "Prolific's ID of the submission. Empty after a withdrawal."),
    "participant_id": Column("text", "The participant's Prolific ID. Empty after a withdrawal."),
    "status": Column("text", "The submission's status on Prolific."),
    "code": Column("text", "The completion code that the participant entered."),
    "seconds": Column("number", "The duration that Prolific recorded."),
    "return_requested": Column("flag", "The participant has been asked to return the submission."),
    "progress": RATER_COLUMNS["progress"],
    "inclusion": RATER_COLUMNS["inclusion"],
    "answered": Column("integer", "The number of faces that the participant answered, without skipped ones."),
    "faces": Column("integer", "The number of faces assigned to the participant."),
    "failed_checks": RATER_COLUMNS["failed_checks"],
    "flags": RATER_COLUMNS["flags"],
    "bonus": Column("mixed", "The total of the bonuses paid through faceaudit, in pounds or dollars."),
    "recommendation": Column("text", "The recommended action.", "; ".join(Action.values)),
    "mismatch": Column("flag", "Prolific's record and faceaudit's disagree."),
    "reason": Column("text", "The reason for the recommendation."),
    "skipped": Column("integer", "The number of faces that the participant skipped."),
}


def build_submissions_dataframe(rows: list[ReconciledSubmission]) -> pd.DataFrame:
    """Return `SUBMISSION_COLUMNS` for each of `rows` that has a submission.

    It has Prolific IDs and therefore no pseudonyms: with both, it would re-identify the raters in other exports.
    """
    records = [_build_record(row, row.submission) for row in rows if row.submission]
    values = [[record[name] for name in SUBMISSION_COLUMNS] for record in records]
    return pd.DataFrame(values, columns=list(SUBMISSION_COLUMNS), dtype=object)


def build_submissions_export(rows: list[ReconciledSubmission]) -> Export:
    return Export.from_dataframe("submissions", build_submissions_dataframe(rows), SUBMISSION_COLUMNS)


def _build_record(row: ReconciledSubmission, submission: Submission) -> dict[str, Any]:
    participant = row.participant
    return {
        "submission_id": submission.prolific_id,
        "participant_id": submission.participant_id,
        "status": submission.status,
        "code": submission.code,
        "seconds": submission.duration_seconds,
        "return_requested": submission.return_requested,
        "progress": participant.progress if participant else None,
        "inclusion": participant.inclusion if participant else None,
        "answered": row.answered_count,
        "skipped": row.skipped_count,
        "faces": row.trial_count,
        "failed_checks": row.failed_checks,
        "flags": "; ".join(participant.flags) if participant else None,
        "bonus": f"{row.bonus_cents / 100:.2f}",
        "recommendation": row.recommendation.action.value,
        "mismatch": row.recommendation.is_mismatch,
        "reason": row.recommendation.reason,
    }
