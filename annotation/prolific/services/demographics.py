"""Importing Prolific's demographic export into a study's participants."""

import io
from pathlib import Path
from typing import IO, Any

from django.db import transaction

from annotation.models import Participant, Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.models import Order
from annotation.prolific.permissions import require_prolific_access
from annotation.prolific.services.sync import ensure_study_verified
from annotation.questions import AGE_BANDS
from faceaudit.exceptions import InputError
from faceaudit.projects.audit_log import log_action
from faceaudit.projects.signals import send_project_changed
from faceaudit.tables.parsing import is_missing
from faceaudit.tables.reader import Table, read_table

# Key in `Participant.demographics`: header in the export. No other column is stored, and an age only as its band.
EXPORT_HEADERS = {
    "age": "Age",
    "sex": "Sex",
    "ethnicity": "Ethnicity simplified",
    "country": "Country of residence",
    "language": "Language",
}
MISSING_VALUE_MARKERS = {"CONSENT_REVOKED", "DATA_EXPIRED"}
UNDISCLOSED_VALUE = "Prefer not to say"
MAX_VALUE_LENGTH = 100
# Prolific allows this many different exports of a study. Repeating one is free.
MAX_EXPORT_COUNT = 2


def import_demographics(
    study: Study, file: Path | IO[bytes] | None = None, *, user: Any = None, use_export: bool = False
) -> int:
    """Store the demographics of the study's consenting participants, and return how many had a row in the export.

    Without `file`, the export is downloaded through the API, for which `user` needs access to the Prolific account.
    A download that may count towards the study's `MAX_EXPORT_COUNT` needs `use_export`.
    """
    if file is None:
        require_prolific_access(user)
        file = _download_export(study, user, use_export=use_export)
    aliases = {"person": ["Participant id"]} | {key: [header] for key, header in EXPORT_HEADERS.items()}
    table = read_table(file, aliases)
    demographics_by_identifier = _parse_export(table)
    with transaction.atomic():
        consenting = study.participants.filter(consented__isnull=False)
        matched = [participant for participant in consenting if participant.identifier in demographics_by_identifier]
        if not matched:
            raise InputError(f"No participant ID in {table.name} belongs to a rater of this study.")
        changed = []
        for participant in matched:
            demographics = demographics_by_identifier[participant.identifier]
            if participant.demographics != demographics:
                participant.demographics = demographics
                changed.append(participant)
        if Participant.objects.bulk_update(changed, ["demographics"], batch_size=200):
            study.increment_revision()
            log_action(study.image_set.project, user, f"Imported the demographics of the raters of {study}")
            send_project_changed(study.image_set.project)
    return len(matched)


def _download_export(study: Study, user: Any, *, use_export: bool) -> IO[bytes]:
    if not study.prolific_study_id:
        raise InputError("Choose a file: this study has no Prolific study to download the export from.")
    client = ProlificClient.create_for_web_request()
    ensure_study_verified(study, client)
    history = client.get_export_history(study.prolific_study_id)
    is_repeat = history["count"] > 0 and not history["filters"]
    if not is_repeat and not use_export:
        raise InputError(
            f"Prolific allows {MAX_EXPORT_COUNT} different demographic exports of a study, and this study has had "
            f"{history['count']}. The download may count as one. Allow it with “Use one of the study's exports” "
            "(use_export), or choose a file that you have already downloaded."
        )
    file = io.BytesIO(client.download_demographics(study.prolific_study_id))
    if not is_repeat:
        Order.create_note(study, "Download the demographics, as one of the study's two exports.", user)
    file.name = "Prolific's export"
    return file


def _parse_export(table: Table) -> dict[str, dict[str, str]]:
    """Return the non-missing values by participant ID. A participant's later rows override their earlier ones."""
    if "person" not in table.cells or not EXPORT_HEADERS.keys() & set(table.cells):
        raise InputError(f"{table.name} is not Prolific's demographic export, which has “Participant id” and “Age”.")
    demographics_by_identifier: dict[str, dict[str, str]] = {}
    for row_number, row in table.cells.to_dict("index").items():
        values = {key: row[key][:MAX_VALUE_LENGTH] for key in EXPORT_HEADERS if _has_value(row.get(key, ""))}
        if "age" in values and values["age"] != UNDISCLOSED_VALUE:
            years = values["age"].removesuffix(".0")
            if not years.isdecimal():
                raise table.build_cell_error(row_number, "age", f"“{values['age']}” is not an age.")
            values["age"] = _get_age_band(int(years))
        demographics_by_identifier.setdefault(row["person"], {}).update(values)
    return demographics_by_identifier


def _get_age_band(years: int) -> str:
    return AGE_BANDS[max(lower_bound for lower_bound in AGE_BANDS if lower_bound <= years)]


def _has_value(cell: str) -> bool:
    return not is_missing(cell) and cell.upper() not in MISSING_VALUE_MARKERS
