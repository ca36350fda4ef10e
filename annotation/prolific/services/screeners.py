"""Who may take part: a draft's screeners, quotas and blocklists. They are stored only on Prolific."""

from dataclasses import dataclass, replace
from typing import Any

from django.db.models import QuerySet

from annotation.models import RatingSource, Study
from annotation.prolific import filters as study_filters
from annotation.prolific.client import ProlificClient
from annotation.prolific.filters import PARTICIPANT_BLOCKLIST, STUDY_BLOCKLIST, Catalogue
from annotation.prolific.models import Order, Recruitment
from annotation.prolific.selectors.earlier_raters import (
    find_overlapping_sources,
    get_prolific_rater_ids,
    get_prolific_study_ids,
)
from annotation.prolific.selectors.recruitment import get_synced_recruitment
from annotation.prolific.services.sync import sync_study
from annotation.prolific.transport import Json, ProlificError
from faceaudit.exceptions import InputError

MAX_FILTER_SET_NAME_LENGTH = 100
# Prolific reports a smaller number of eligible participants as 0.
MIN_DISCLOSED_COUNT = 25
EXCLUDED_COUNT_LABEL = "This project's earlier raters excluded"


@dataclass(frozen=True)
class Audience:
    """A study's filters, as Prolific has them now."""

    recruitment: Recruitment
    remote_study: Json
    # Including the blocklists.
    filters: list[Json]
    catalogue: Catalogue
    # The blocklist entries that a researcher set on Prolific or through a filter set. They are never removed.
    manual_ids: frozenset[str] = frozenset()

    @property
    def screeners(self) -> list[Json]:
        return study_filters.remove_blocklists(self.filters)

    @property
    def is_editable(self) -> bool:
        return self.remote_study["status"] == Recruitment.DRAFT

    def find_screener(self, filter_id: str) -> Json | None:
        return next((screener for screener in self.screeners if screener["filter_id"] == filter_id), None)


def fetch_audience(study: Study, client: ProlificClient | None = None) -> Audience:
    client = client or ProlificClient.create_for_web_request()
    recruitment = get_synced_recruitment(study)
    if not recruitment.workspace:
        raise InputError("The study's workspace on Prolific is not known yet. Sync the study first.")
    remote_study = client.wait_for_stable_study(study.prolific_study_id)
    filters = remote_study.get("filters") or []
    if not filters and remote_study.get("filter_set_id"):
        filters = client.get_filter_set_filters(remote_study["filter_set_id"], remote_study.get("filter_set_version"))
    normalized_filters = [study_filters.normalize_filter(study_filter) for study_filter in filters]
    exclusion_digests = set(recruitment.exclusion_digests)
    manual_ids = frozenset(
        blocked_id
        for blocked_id in study_filters.get_blocked_ids(normalized_filters)
        if study.compute_digest(blocked_id) not in exclusion_digests
    )
    catalogue = _fetch_catalogue(recruitment.workspace, client)
    return Audience(recruitment, remote_study, normalized_filters, catalogue, manual_ids)


def count_eligible_participants(audience: Audience) -> int:
    """Return how many people pass the filters with which the study is or would be published. 0 means under 25.

    The exclusions that come from other projects are left out, since the count would disclose them.
    """
    sources = _find_project_sources(audience.recruitment.study)
    disclosed_ids = audience.manual_ids | get_prolific_rater_ids(sources) | get_prolific_study_ids(sources)
    filters = _get_effective_filters(audience)
    filters = study_filters.remove_blocked_ids(filters, study_filters.get_blocked_ids(filters) - disclosed_ids)
    client = ProlificClient.create_for_web_request()
    return client.count_eligible_participants(
        audience.recruitment.workspace, [study_filters.remove_quotas(study_filter) for study_filter in filters]
    )


def format_eligible_count(count: int) -> str:
    return f"{count:,}" if count else f"Under {MIN_DISCLOSED_COUNT}"


def count_excluded_raters(audience: Audience) -> int:
    """Return how many of its own project's earlier raters the study excludes, or will when it is published."""
    blocked_ids = study_filters.get_selected_values(_get_effective_filters(audience), PARTICIPANT_BLOCKLIST)
    return len(blocked_ids & get_prolific_rater_ids(_find_project_sources(audience.recruitment.study)))


def list_filter_sets(audience: Audience) -> list[Json]:
    return ProlificClient.create_for_web_request().list_filter_sets(audience.recruitment.workspace)


def replace_screeners(audience: Audience, screeners: list[Json], user: Any) -> None:
    """Replace every filter except the blocklists. One that is unchanged is not validated: Prolific accepted it."""
    new_screeners = [screener for screener in screeners if screener not in audience.screeners]
    for screener in new_screeners:
        study_filters.validate_filter(screener, audience.catalogue)
        if sum(other["filter_id"] == screener["filter_id"] for other in screeners) > 1:
            raise InputError(f"{study_filters.get_title(audience.catalogue, screener['filter_id'])} is given twice.")
    blocklists = [study_filter for study_filter in audience.filters if study_filter not in audience.screeners]
    if _store_filters(audience, [*screeners, *blocklists]):
        _log_screeners(audience, screeners, user)


def set_screener(audience: Audience, screener: Json, user: Any) -> None:
    """Add `screener`, or replace the one with its `filter_id`."""
    other_screeners = [other for other in audience.screeners if other["filter_id"] != screener["filter_id"]]
    if screener not in audience.screeners:
        replace_screeners(audience, [*other_screeners, screener], user)


def remove_screener(audience: Audience, filter_id: str, user: Any) -> None:
    replace_screeners(audience, [other for other in audience.screeners if other["filter_id"] != filter_id], user)


def apply_filter_set(audience: Audience, filter_set_id: str, user: Any) -> None:
    """Replace the screeners with a copy of a set's, because Prolific cannot combine a set with a blocklist."""
    if not any(filter_set["id"] == filter_set_id for filter_set in list_filter_sets(audience)):
        raise InputError("The workspace has no such filter set.")
    set_filters = ProlificClient.create_for_web_request().get_filter_set_filters(filter_set_id)
    filters = [study_filters.normalize_filter(study_filter) for study_filter in set_filters]
    audience = replace(audience, manual_ids=audience.manual_ids | study_filters.get_blocked_ids(filters))
    for filter_id in study_filters.BLOCKLIST_IDS:
        blocked_ids = study_filters.get_selected_values([*filters, *audience.filters], filter_id)
        filters = study_filters.set_selected_values(filters, filter_id, blocked_ids)
    if _store_filters(audience, filters):
        _log_screeners(audience, study_filters.remove_blocklists(filters), user)


def save_filter_set(audience: Audience, name: str, user: Any) -> None:
    """Save the screeners, without the blocklists, as a filter set of the workspace."""
    name = name.strip()
    if not 1 <= len(name) <= MAX_FILTER_SET_NAME_LENGTH:
        raise InputError(f"A filter set needs a name of 1 to {MAX_FILTER_SET_NAME_LENGTH} characters.")
    if not audience.screeners:
        raise InputError("The study has no screeners to save.")
    if any(filter_set.get("name") == name for filter_set in list_filter_sets(audience)):
        raise InputError(f"The workspace already has a filter set called “{name}”.")
    client = ProlificClient.create_for_web_request()
    client.create_filter_set(audience.recruitment.workspace, name, audience.screeners)
    Order.create_note(audience.recruitment.study, f"Save the screeners as the filter set “{name}”.", user)


def set_earlier_rater_exclusion(audience: Audience, *, is_enabled: bool, user: Any) -> None:
    recruitment = audience.recruitment
    if recruitment.excludes_earlier_raters == is_enabled:
        return
    recruitment.excludes_earlier_raters = is_enabled
    _store_filters(audience, audience.filters)
    Recruitment.objects.filter(pk=recruitment.pk).update(excludes_earlier_raters=is_enabled)
    Order.create_note(recruitment.study, f"{'Exclude' if is_enabled else 'Admit'} earlier raters of the images.", user)


def refresh_exclusions(study: Study, client: ProlificClient) -> None:
    """Add to the draft's blocklists whoever has rated the images since it was created."""
    sources = find_overlapping_sources(study)
    has_earlier_ids = get_prolific_rater_ids(sources) or get_prolific_study_ids(sources)
    if study.recruitment.excludes_earlier_raters and has_earlier_ids:
        audience = fetch_audience(study, client)
        _store_filters(audience, audience.filters, client)


def build_exclusion_filters(study: Study, workspace_id: str, client: ProlificClient) -> list[Json]:
    """Return the blocklists of a new draft."""
    has_earlier_studies = bool(get_prolific_study_ids(find_overlapping_sources(study)))
    return _add_exclusions(study, [], _fetch_catalogue(workspace_id, client) if has_earlier_studies else {})


def _fetch_catalogue(workspace_id: str, client: ProlificClient) -> Catalogue:
    return {definition["filter_id"]: definition for definition in client.list_filters(workspace_id)}


def _find_project_sources(study: Study) -> QuerySet[RatingSource]:
    return find_overlapping_sources(study).filter(image_set__project=study.image_set.project_id)


def _get_effective_filters(audience: Audience) -> list[Json]:
    """Return the filters with which the study is or would be published."""
    return _update_exclusions(audience, audience.filters) if audience.is_editable else audience.filters


def _update_exclusions(audience: Audience, filters: list[Json]) -> list[Json]:
    """An allowlist names who is to take part, as in a follow-up study, so it overrides the exclusion.

    While the exclusion applies, no entry is removed: the raters of a deleted study have still seen the images.
    """
    if audience.recruitment.excludes_earlier_raters and not study_filters.has_allowlist(filters):
        return _add_exclusions(audience.recruitment.study, filters, audience.catalogue)
    return study_filters.remove_blocked_ids(filters, study_filters.get_blocked_ids(filters) - audience.manual_ids)


def _add_exclusions(study: Study, filters: list[Json], catalogue: Catalogue) -> list[Json]:
    """Return `filters` with the earlier raters and studies added to the blocklists.

    Blocking a study also covers its later and its withdrawn raters, but only the workspace's studies can be blocked.
    """
    sources = find_overlapping_sources(study)
    blockable_study_ids = set(catalogue.get(STUDY_BLOCKLIST, {}).get("choices") or {}) - {study.prolific_study_id}
    ids_by_blocklist = {
        PARTICIPANT_BLOCKLIST: get_prolific_rater_ids(sources),
        STUDY_BLOCKLIST: get_prolific_study_ids(sources) & blockable_study_ids,
    }
    for filter_id, earlier_ids in ids_by_blocklist.items():
        blocked_ids = study_filters.get_selected_values(filters, filter_id) | earlier_ids
        filters = study_filters.set_selected_values(filters, filter_id, blocked_ids)
    return filters


def _record_exclusions(audience: Audience, filters: list[Json]) -> None:
    """Store which of the blocklist entries in `filters` no researcher has set."""
    recruitment = audience.recruitment
    automatic_ids = study_filters.get_blocked_ids(filters) - audience.manual_ids
    recruitment.exclusion_digests = sorted(map(recruitment.study.compute_digest, automatic_ids))
    Recruitment.objects.filter(pk=recruitment.pk).update(exclusion_digests=recruitment.exclusion_digests)


def _store_filters(audience: Audience, filters: list[Json], client: ProlificClient | None = None) -> bool:
    """Send `filters`, with up-to-date exclusions, to Prolific. Return False if that would change nothing."""
    if not audience.is_editable:
        raise InputError("Only a draft's screeners can be changed.")
    filters = _update_exclusions(audience, filters)
    # Stored first, and with the present entries, since the request may fail or its response may be lost.
    _record_exclusions(audience, [*audience.filters, *filters])
    if len(filters) == len(audience.filters) and all(study_filter in audience.filters for study_filter in filters):
        return False
    fields: Json = {"filters": filters}
    if audience.remote_study.get("filter_set_id"):
        fields["filter_set_id"] = None
    needs_quotas = study_filters.has_quotas(filters)
    if needs_quotas != study_filters.has_quotas(audience.filters):
        if (audience.remote_study.get("study_type") or "SINGLE") not in ("SINGLE", "QUOTA"):
            raise InputError("The study is a representative sample, whose quotas Prolific sets.")
        fields["study_type"] = "QUOTA" if needs_quotas else "SINGLE"
    study = audience.recruitment.study
    client = client or ProlificClient.create_for_web_request()
    remote_study = client.update_study(study.prolific_study_id, fields)
    _record_exclusions(audience, filters)
    has_stored_quotas = study_filters.has_quotas(remote_study.get("filters") or [])
    if needs_quotas and (not has_stored_quotas or remote_study.get("study_type") == "SINGLE"):
        raise ProlificError("Prolific saved the screeners but did not apply the quotas. Set them on Prolific.")
    if "study_type" in fields:
        sync_study(study, client)
    return True


def _log_screeners(audience: Audience, screeners: list[Json], user: Any) -> None:
    descriptions = [
        f"{study_filters.get_title(audience.catalogue, screener['filter_id'])}: "
        f"{study_filters.describe_filter(screener, audience.catalogue)}"
        for screener in screeners
    ]
    summary = f"Set the screeners. {'; '.join(descriptions)}." if screeners else "Remove every screener."
    Order.create_note(audience.recruitment.study, summary, user)
