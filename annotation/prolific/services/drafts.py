"""Connecting a study to Prolific: creating, changing or discarding a draft, or attaching an existing Prolific study."""

import contextlib
import math
import re
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, NamedTuple

from django.utils.html import format_html_join

from annotation.models import Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.filters import get_blocked_ids
from annotation.prolific.models import Order, Recruitment
from annotation.prolific.money import format_money, validate_reward
from annotation.prolific.selectors.design import describe_rater_need, snapshot_design
from annotation.prolific.selectors.recruitment import build_cost_figures, build_recruitment_figures
from annotation.prolific.services.screeners import build_exclusion_filters
from annotation.prolific.services.sync import (
    apply_remote_settings,
    sync_or_raise,
    sync_study,
    sync_until_stable,
    validate_unique_prolific_study,
)
from annotation.prolific.services.webhooks import build_public_url, subscribe_to_webhooks
from annotation.prolific.study_config import (
    CODE_TYPE_FIELDS,
    build_prolific_entry_path,
    is_managed_by_prolific,
    is_study_url,
)
from annotation.prolific.transport import Json, ProlificError
from annotation.services import slots
from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count

DEVICES = ["desktop", "tablet", "mobile"]
MAX_MINUTES = 400
MAX_PLACES = 100_000
MAX_CENTS = 10**9
MAX_DESCRIPTION_LENGTH = 5000
MAX_CONTENT_WARNING_LENGTH = 500
MAX_STUDY_REFERENCE_LENGTH = 500

# The default budget covers this fraction of additional places, to replace excluded raters.
SPARE_PLACES_FRACTION = 0.2
# The responses to a request for a feature that the workspace lacks.
FEATURE_UNAVAILABLE_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_CONTENT)


class Destination(NamedTuple):
    """A Prolific project in which a draft can be created. The field names are public API fields."""

    workspace: str
    workspace_title: str
    project: str
    project_title: str
    currency: str


@dataclass(frozen=True)
class DraftParameters:
    """The settings of a new draft. The field names are public API fields, and amounts are in cents."""

    project: str
    description: str
    places: int
    minutes: int
    reward: int
    # None: the cost of `places` plus `SPARE_PLACES_FRACTION` more.
    budget: int | None = None
    devices: list[str] = field(default_factory=lambda: list(DEVICES))
    content_warning: str = ""
    # The limit on simultaneous raters. None: no limit.
    max_concurrent: int | None = None
    # Whether to block the people who have rated any of the images before.
    exclude_earlier_raters: bool = True


def list_destinations() -> list[Destination]:
    client = ProlificClient.create_for_web_request()
    destinations = []
    for workspace in client.list_workspaces():
        currency = client.get_balance(workspace["id"])["currency_code"]
        destinations += [
            Destination(workspace["id"], workspace["title"], project["id"], project["title"], currency)
            for project in client.list_projects(workspace["id"])
        ]
    return destinations


def propose_draft(study: Study, parameters: DraftParameters) -> Order:
    _validate_attachable(study)
    _validate_limits(places=parameters.places, minutes=parameters.minutes, reward=parameters.reward)
    validate_max_concurrent(parameters.max_concurrent)
    places = parameters.places
    reward = parameters.reward
    body = _build_draft_body(study, parameters)
    client = ProlificClient.create_for_web_request()
    workspace_id = client.get_workspace_id(parameters.project)
    currency = client.get_balance(workspace_id)["currency_code"]
    validate_reward(reward, parameters.minutes, currency)
    # The calculator applies the account's fees. The study's own cost is known once the draft exists.
    cost = client.calculate_cost(reward, places)
    budget = parameters.budget or _compute_default_budget(study, cost, places)
    if cost > budget:
        raise InputError(
            f"The places cost about {format_money(cost, currency)}, "
            f"over the budget cap of {format_money(budget, currency)}."
        )
    figures = build_cost_figures(
        places=places,
        minutes=parameters.minutes,
        reward=reward,
        cost=cost,
        currency=currency,
        cost_label="Estimated total, at the account's fees",
    )
    required_raters = slots.count_remaining_raters(study)
    return study.orders.create(
        kind=Order.Kind.DRAFT,
        summary=f"Create a draft with {format_count(places, 'place')}. Nothing is spent until it is published.",
        figures=[*figures, ["Budget cap", format_money(budget, currency)]],
        caution=describe_rater_need(study, required_raters, "rater") if places > required_raters else "",
        terms={
            "body": body,
            "workspace": workspace_id,
            "budget": budget,
            "has_default_budget": parameters.budget is None,
            "exclude_earlier_raters": parameters.exclude_earlier_raters,
            "design": snapshot_design(study, places=places, minutes=parameters.minutes),
        },
    )


def execute_draft_order(order: Order, client: ProlificClient) -> None:
    """Create the draft and connect the study to it. Idempotent: a draft from an earlier attempt is overwritten."""
    study = order.study
    terms = order.terms
    # An order that release 0.1.0 stored has only "body", "workspace" and "budget".
    excludes_earlier_raters = terms.get("exclude_earlier_raters", True)
    if study.prolific_study_id and study.prolific_study_id != terms.get("prolific_study_id"):
        raise InputError(f"{study} has been given a Prolific study in the meantime, so no draft was created.")
    if not study.prolific_study_id:
        filters = build_exclusion_filters(study, terms["workspace"], client) if excludes_earlier_raters else []
        terms["prolific_study_id"] = _create_or_overwrite_draft(terms["body"] | {"filters": filters}, client)
        order.save(update_fields=["terms"])
        _connect_study(
            study,
            terms["prolific_study_id"],
            client.get_study(terms["prolific_study_id"]),
            client,
            workspace=terms["workspace"],
            budget=terms["budget"],
            excludes_earlier_raters=excludes_earlier_raters,
            exclusion_digests=sorted(map(study.compute_digest, get_blocked_ids(filters))),
            design=terms.get("design", {}),
        )
    recruitment = study.recruitment if is_managed_by_prolific(study) else sync_or_raise(study, client)
    budget = terms["budget"]
    if terms.get("has_default_budget"):
        budget = _compute_default_budget(study, recruitment.cost, recruitment.places)
        Recruitment.objects.filter(study=study).update(budget=budget)
    # The log gets the study's own cost instead of the estimate.
    figures = build_recruitment_figures(recruitment, places=recruitment.places, cost=recruitment.cost)
    order.figures = [*figures, ["Budget cap", recruitment.format_amount(budget)]]
    order.save(update_fields=["figures"])


def update_draft(study: Study, *, places: int, minutes: int, reward: int, description: str = "", user: Any) -> None:
    """Set the draft's figures for the current design. An empty `description` keeps the draft's. Nothing is spent."""
    _validate_limits(places=places, minutes=minutes, reward=reward)
    client = ProlificClient.create_for_web_request()
    recruitment = sync_until_stable(study, client)
    # In a published study, the same request would buy places.
    if recruitment.status != Recruitment.DRAFT:
        raise InputError("Only a draft can be changed.")
    if study.orders.filter(kind=Order.Kind.PUBLISH, state=Order.State.RUNNING).exists():
        raise InputError("The draft is being published, so it can no longer be changed.")
    validate_reward(reward, minutes, recruitment.currency)
    fields = _build_figure_fields(places=places, minutes=minutes, reward=reward)
    if description.strip():
        fields["description"] = _format_description(description)
    client.update_study(study.prolific_study_id, fields)
    Recruitment.objects.filter(study=study).update(design=snapshot_design(study, places=places, minutes=minutes))
    figures_text = f"{format_count(places, 'place')} of {minutes} min at {recruitment.format_amount(reward)}"
    Order.create_note(study, f"Change the draft to {figures_text}.", user)
    sync_or_raise(study, client)


def create_test_study(study: Study, user: Any, email: str = "") -> None:
    """Publish a copy of the draft to the workspace's test participants, after creating one for `email` if given."""
    client = ProlificClient.create_for_web_request()
    if sync_until_stable(study, client).status != Recruitment.DRAFT:
        raise InputError("A test study can be made only from a draft.")
    try:
        if email:
            client.create_test_participant(email)
            Order.create_note(study, "Create a test participant.", user)
        response = client.create_test_study(study.prolific_study_id)
    except ProlificError as error:
        if error.status not in (*FEATURE_UNAVAILABLE_STATUSES, HTTPStatus.NOT_FOUND):
            raise
        raise InputError(
            f"{error} A test study needs a test participant, and a workspace for which Prolific has enabled them."
        ) from None
    url = response.get("study_url") or ""
    with slots.lock_study(study.pk):
        recruitment = Recruitment.objects.get(study=study)
        recruitment.test_studies.append({"id": response["study_id"], "url": url if url.startswith("https://") else ""})
        recruitment.save(update_fields=["test_studies"])
    Order.create_note(study, f"Create test study {response['study_id']}.", user)


def validate_max_concurrent(max_concurrent: int | None) -> None:
    if max_concurrent is not None and not 1 <= max_concurrent <= MAX_PLACES:
        raise InputError(f"The limit on simultaneous raters must be from 1 to {MAX_PLACES:,}, not {max_concurrent:,}.")


def attach_study(study: Study, study_reference: str, user: Any) -> Recruitment:
    """Connect `study` to an existing Prolific study. `study_reference` is its ID or the URL of one of its pages."""
    # A `prolific_study_id` that was entered by hand and never synced may be replaced.
    if is_managed_by_prolific(study) or study.simulated:
        _validate_attachable(study)
    prolific_study_id = _parse_study_reference(study_reference)
    validate_unique_prolific_study(study, prolific_study_id)
    client = ProlificClient.create_for_web_request()
    remote_study = client.get_study(prolific_study_id)
    remote_url = remote_study.get("external_study_url") or ""
    if not is_study_url(study, remote_url) or "PROLIFIC_PID=" not in remote_url.upper():
        expected_url = build_public_url(build_prolific_entry_path(study))
        raise InputError(f"That Prolific study has a different study URL. On Prolific, set it to {expected_url}")
    if not any(code.get("code_type") == "COMPLETED" for code in remote_study.get("completion_codes") or []):
        raise InputError("That Prolific study has no completion code for a completed submission. Add one on Prolific.")
    places = round(remote_study["total_available_places"])
    design = snapshot_design(study, places=places, minutes=math.ceil(remote_study["estimated_completion_time"]))
    recruitment = _connect_study(study, prolific_study_id, remote_study, client, workspace="", design=design)
    Order.create_note(study, f"Attach Prolific study {prolific_study_id}.", user)
    return recruitment


def propose_discard(study: Study) -> Order:
    if not is_managed_by_prolific(study) or study.recruitment.status != Recruitment.DRAFT:
        raise InputError("Only a draft can be discarded.")
    return study.orders.create(kind=Order.Kind.DISCARD, summary="Delete the draft on Prolific.")


def execute_discard_order(order: Order, client: ProlificClient) -> None:
    """Delete the draft and clear the study's Prolific fields. Idempotent: a 404 means that it is already deleted."""
    prolific_study_id = order.study.prolific_study_id
    if prolific_study_id:
        try:
            if client.wait_for_stable_study(prolific_study_id)["status"] != Recruitment.DRAFT:
                raise InputError("The study has been published or scheduled in the meantime, so it was not deleted.")
            client.delete_study(prolific_study_id)
        except ProlificError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
    with slots.lock_study(order.study_id):
        Recruitment.objects.filter(study=order.study).delete()
        blank_fields = dict.fromkeys(["prolific_study_id", *CODE_TYPE_FIELDS.values()], "")
        Study.objects.filter(pk=order.study_id).update(**blank_fields, signed_links=False, state=Study.State.DRAFT)


def _validate_attachable(study: Study) -> None:
    if study.simulated:
        raise InputError("A simulation cannot be run on Prolific.")
    if study.prolific_study_id:
        raise InputError(f"{study} already has a Prolific study.")


def _validate_limits(*, places: int, minutes: int, reward: int) -> None:
    if not 1 <= places <= MAX_PLACES:
        raise InputError(f"Places must be from 1 to {MAX_PLACES:,}, not {places:,}.")
    if not 1 <= minutes <= MAX_MINUTES:
        raise InputError(f"Minutes must be from 1 to {MAX_MINUTES}, not {minutes:,}.")
    if reward > MAX_CENTS:
        raise InputError(f"Reward must be at most {MAX_CENTS:,} cents, not {reward:,}.")


def _compute_default_budget(study: Study, cost: int, places: int) -> int:
    """Return the cost of `places`, which is `cost`, plus that of the places which the study may need later."""
    min_raters = slots.count_remaining_raters(study)
    # With early stopping, disagreement raises the need. A pilot with fewer places is not meant to cover it.
    later_places = slots.count_max_remaining_raters(study) - min_raters if places >= min_raters else 0
    total_places = places + later_places
    total_places += math.ceil(total_places * SPARE_PLACES_FRACTION)
    return math.ceil(cost * total_places / places)


def _parse_study_reference(study_reference: str) -> str:
    """Return the study ID. In a URL it follows "studies/", and a workspace ID may precede that."""
    match = re.search(r"[a-f0-9]{24}", study_reference.rpartition("studies/")[2])
    if match is None:
        raise InputError("Enter the Prolific study's ID (24 hexadecimal digits), or the URL of its page on Prolific.")
    return match[0]


def _format_description(description: str) -> str:
    return format_html_join("", "<p>{}</p>", [[line] for line in description.splitlines() if line.strip()])


def _build_figure_fields(*, places: int, minutes: int, reward: int) -> Json:
    return {
        "total_available_places": places,
        "estimated_completion_time": minutes,
        # Prolific's lowest allowed limit, 2 + 2m + 2√m, plus another m for slow connections.
        "maximum_allowed_time": math.ceil(2 + 3 * minutes + 2 * math.sqrt(minutes)),
        "reward": reward,
    }


def _build_draft_body(study: Study, parameters: DraftParameters) -> Json:
    body = {
        "name": study.name,
        # Identifies the draft if the response to its creation is lost.
        "internal_name": f"{study.slug} (faceaudit {study.compute_digest('draft')[:8]})",
        "description": _format_description(parameters.description),
        "project": parameters.project,
        "external_study_url": build_public_url(build_prolific_entry_path(study)),
        "prolific_id_option": "url_parameters",
        **_build_figure_fields(places=parameters.places, minutes=parameters.minutes, reward=parameters.reward),
        "device_compatibility": parameters.devices,
        "submissions_config": {
            "max_submissions_per_participant": 1,
            "max_concurrent_submissions": parameters.max_concurrent or -1,
        },
        "completion_codes": _build_completion_codes(study),
    }
    if parameters.content_warning:
        body |= {"content_warnings": ["sensitive"], "content_warning_details": parameters.content_warning}
    return body


def _build_completion_codes(study: Study) -> list[Json]:
    manual_review = {"action": "MANUALLY_REVIEW"}
    action_by_code_type = {
        "COMPLETED": manual_review,
        "NO_CONSENT": {"action": "REQUEST_RETURN", "return_reason": "Did not consent"},
    }
    if study.attention_checks:
        action_by_code_type["FAILED_ATTENTION_CHECK"] = manual_review
    return [
        {"code": study.compute_digest(code_type)[:8].upper(), "code_type": code_type, "actions": [action]}
        for code_type, action in action_by_code_type.items()
    ]


def _create_or_overwrite_draft(body: Json, client: ProlificClient) -> str:
    """Return the ID of a draft that has the settings in `body`."""
    if existing_id := _find_existing_draft(body, client):
        # An earlier order created it and lost the response. That order may have had other settings.
        client.update_study(existing_id, {"content_warnings": [], "content_warning_details": ""} | body)
        return existing_id
    try:
        return _create_draft(body, client)
    except ProlificError as error:
        created_id = _find_existing_draft(body, client) if error.may_have_succeeded else None
        if created_id is None:
            raise
        return created_id


def _find_existing_draft(body: Json, client: ProlificClient) -> str | None:
    for remote_study in client.list_studies(body["project"]):
        is_draft = remote_study.get("status") == Recruitment.DRAFT
        if is_draft and remote_study.get("internal_name") == body["internal_name"]:
            return remote_study["id"]
    return None


def _create_draft(body: Json, client: ProlificClient) -> str:
    """Try signed links first. Only some workspaces support them, and no endpoint reports which."""
    try:
        return client.create_study(body | {"is_external_study_url_secure": True})
    except ProlificError as error:
        if error.status not in FEATURE_UNAVAILABLE_STATUSES:
            raise
        return client.create_study(body)


def _connect_study(
    study: Study, prolific_study_id: str, remote_study: Json, client: ProlificClient, **recruitment_fields: Any
) -> Recruitment:
    """Store the link between the two studies, then sync and subscribe to webhooks."""
    with slots.lock_study(study.pk) as locked_study:
        if is_managed_by_prolific(locked_study):
            _validate_attachable(locked_study)
        validate_unique_prolific_study(locked_study, prolific_study_id)
        locked_study.prolific_study_id = prolific_study_id
        locked_study.save(update_fields=["prolific_study_id"])
        apply_remote_settings(locked_study, remote_study)
        Recruitment.objects.update_or_create(study=locked_study, defaults=recruitment_fields)
    study.refresh_from_db()
    # Polling compensates if either call fails, and the study's page shows the failure.
    with contextlib.suppress(InputError):
        sync_study(study, client, verify_study_url=False)
        subscribe_to_webhooks(study, client)
    return study.recruitment
