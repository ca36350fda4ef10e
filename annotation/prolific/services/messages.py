"""Participants' unread messages about a study. Only their number is stored."""

import contextlib

from django.core.cache import cache

from annotation.models import Study
from annotation.prolific.client import ProlificClient, RemoteMessage
from annotation.prolific.deadline import call_with_timeout
from annotation.prolific.models import Recruitment
from annotation.prolific.services.sync import sync_study
from annotation.prolific.transport import ProlificError

# The study's page polls every few seconds.
MESSAGE_CACHE_SECONDS = 60


def sync_study_and_messages(study: Study, client: ProlificClient) -> Recruitment:
    """Sync the study and count its unread messages. If only the latter fails, the previous count stays."""
    recruitment = sync_study(study, client)
    with contextlib.suppress(ProlificError):
        recruitment.unread_message_count = len(fetch_unread_messages(recruitment, client))
        Recruitment.objects.filter(pk=recruitment.pk).update(unread_message_count=recruitment.unread_message_count)
    return recruitment


def fetch_unread_messages(recruitment: Recruitment, client: ProlificClient) -> list[RemoteMessage]:
    return _select_study_messages(recruitment, client.list_unread_messages())


def get_cached_unread_messages(recruitment: Recruitment) -> list[RemoteMessage]:
    """Return the messages as of the last minute or the last sync, or none if Prolific does not respond in time."""
    cache_key = f"prolific:messages:{recruitment.synced.timestamp() if recruitment.synced else 0}"
    account_messages = cache.get(cache_key)
    if account_messages is None:
        try:
            account_messages = call_with_timeout(ProlificClient.list_unread_messages, circuit_name="messages")
        except ProlificError:
            account_messages = []
        cache.set(cache_key, account_messages, MESSAGE_CACHE_SECONDS)
    return _select_study_messages(recruitment, account_messages)


def _select_study_messages(recruitment: Recruitment, account_messages: list[RemoteMessage]) -> list[RemoteMessage]:
    """Return the messages about the study, and those of its participants that name no other study."""
    if not account_messages:
        return []
    study = recruitment.study
    participant_ids = set(recruitment.submissions.values_list("participant_id", flat=True)) - {""}
    known_study_ids = set(Study.objects.values_list("prolific_study_id", flat=True))

    def is_about_study(message: RemoteMessage) -> bool:
        if message.study_id == study.prolific_study_id:
            return not study.has_withdrawn(message.sender_id)
        may_name_child_study = recruitment.has_child_studies and message.study_id not in known_study_ids
        return message.sender_id in participant_ids and (not message.study_id or may_name_child_study)

    return [message for message in account_messages if is_about_study(message)]
