"""How a `Study`'s stored fields map to its configuration on Prolific."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import validate_host

from annotation.models import Study

# Prolific substitutes the placeholders for each participant.
ENTRY_QUERY_STRING = "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
# {Prolific's completion code type: the Study field that stores the code}
CODE_TYPE_FIELDS = {
    "COMPLETED": "completion_code",
    "NO_CONSENT": "no_consent_code",
    "FAILED_ATTENTION_CHECK": "failed_checks_code",
}


def build_prolific_entry_path(study: Study) -> str:
    return study.page_path + ENTRY_QUERY_STRING


def is_study_url(study: Study, url: str) -> bool:
    """Return whether `url` is the rater's page of `study` on one of this server's hosts."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return False
    is_own_host = validate_host(parts.hostname or "", settings.ALLOWED_HOSTS)
    return is_own_host and parts.path.rstrip("/") == study.page_path.rstrip("/")


def is_managed_by_prolific(study: Study) -> bool:
    """Return whether `study` has been synced, after which its Prolific settings are read from Prolific."""
    return hasattr(study, "recruitment") and bool(study.recruitment.status)
