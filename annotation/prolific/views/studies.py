"""A study's Prolific page, and the forms that create, attach and fund its recruitment."""

from collections import Counter
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.models import Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.forms import (
    AddPlacesForm,
    AttachStudyForm,
    BudgetForm,
    ConcurrencyForm,
    DemographicsForm,
    DraftForm,
    DraftUpdateForm,
    TestStudyForm,
)
from annotation.prolific.models import Order, OrderItem, Recruitment, Submission, Webhook
from annotation.prolific.selectors.design import describe_outdated_draft, describe_task, estimate_completion_minutes
from annotation.prolific.selectors.reconciliation import describe_releasable_places, describe_underpayment
from annotation.prolific.selectors.recruitment import (
    build_recruitment_figures,
    compute_shortfall,
    get_synced_recruitment,
)
from annotation.prolific.services import drafts
from annotation.prolific.services.demographics import import_demographics
from annotation.prolific.services.messages import get_cached_unread_messages, sync_study_and_messages
from annotation.prolific.services.pausing import pause_recruitment
from annotation.prolific.services.recruitment import (
    propose_publish,
    propose_recruiting,
    propose_stop,
    set_budget,
    set_max_concurrent,
)
from annotation.prolific.services.webhooks import subscribe_to_webhooks
from annotation.prolific.transport import has_api_token
from annotation.selectors.demographics import count_demographics
from annotation.services.slots import count_remaining_raters
from faceaudit.exceptions import InputError
from faceaudit.idempotency.middleware import mark_rejected
from faceaudit.lib.query_parameters import parse_id
from faceaudit.lib.text import format_count
from faceaudit.projects.audit_log import log_identifier_access
from faceaudit.projects.permissions import has_recruitment_access
from faceaudit.projects.shortcuts import handle_form_view, render_page

type StudyView = Callable[[HttpRequest, Study], HttpResponse]

MAX_LOG_ENTRIES = 200


def recruitment_detail(request: HttpRequest, study: Study, error: str = "") -> HttpResponse:
    confirmed_orders = study.orders.exclude(state=Order.State.PROPOSED)
    log_orders = confirmed_orders.select_related("user").prefetch_related("items").order_by("-confirmed")
    context = {
        "study": study,
        "error": error,
        "has_api_token": has_api_token(),
        "has_account_access": has_recruitment_access(request.user),
        "has_public_url": bool(settings.PUBLIC_URL),
        "demographics": count_demographics(study),
        "unsettled_orders": confirmed_orders.filter(items__state=OrderItem.State.UNKNOWN).distinct(),
        "orders": log_orders[:MAX_LOG_ENTRIES],
    }
    recruitment = Recruitment.objects.filter(study=study).first()
    if recruitment and study.prolific_study_id:
        context |= _build_recruitment_context(recruitment)
        if recruitment.unread_message_count and context["has_account_access"]:
            context["unread_messages"] = get_cached_unread_messages(recruitment)
            description = f"Viewed the messages about {study}, with real IDs"
            log_identifier_access(study.image_set.project, request.user, description)
    return render_page(request, "prolific/study.html", study.image_set.project, f"{study} on Prolific", **context)


def _build_recruitment_context(recruitment: Recruitment) -> dict[str, Any]:
    figures = []
    if recruitment.status:
        figures = build_recruitment_figures(recruitment, places=recruitment.places, cost=recruitment.cost)
        figures.append(["Budget cap", recruitment.format_amount(recruitment.budget)])
        if recruitment.max_concurrent:
            figures.append(["At a time", f"{recruitment.max_concurrent:,}"])
    status_counts = Counter(recruitment.submissions.values_list("status", flat=True))
    expected_url = settings.PUBLIC_URL + reverse("rater:page", args=[recruitment.study.slug])
    can_compare_urls = bool(settings.PUBLIC_URL and recruitment.link)
    return {
        "recruitment": recruitment,
        "figures": figures,
        "status_figures": [(status.capitalize(), count) for status, count in sorted(status_counts.items())],
        "awaiting_review_count": status_counts[Submission.AWAITING],
        "shortfall": compute_shortfall(recruitment),
        "outdated_draft": describe_outdated_draft(recruitment) if recruitment.is_unpublished else "",
        "underpayment": describe_underpayment(recruitment),
        "has_wrong_study_url": can_compare_urls and not recruitment.link.startswith(expected_url),
        # `values` keeps the secret out of the template context.
        "webhook": Webhook.objects.filter(workspace=recruitment.workspace).values("last_event").first(),
    }


def render_input_errors(view: StudyView) -> StudyView:
    """Decorate `view` so that an `InputError` is shown on the study's Prolific page."""

    @wraps(view)
    def call_view(request: HttpRequest, study: Study) -> HttpResponse:
        try:
            return view(request, study)
        except InputError as error:
            response = recruitment_detail(request, study, str(error))
            mark_rejected(response)
            return response

    return call_view


@require_POST
@render_input_errors
def recruitment_action(request: HttpRequest, study: Study) -> HttpResponse:
    """Handle a button of the Prolific page. One that proposes an order redirects to its confirmation page."""
    match request.POST.get("action"):
        case "publish":
            return redirect(propose_publish(study))
        case "resume":
            return redirect(propose_recruiting(study, more_places=0))
        case "stop":
            return redirect(propose_stop(study))
        case "discard":
            return redirect(drafts.propose_discard(study))
        case "pause":
            pause_recruitment(study, request.user)
        case "sync":
            sync_study_and_messages(study, ProlificClient.create_for_web_request())
        case "subscribe":
            subscribe_to_webhooks(study)
        case _:
            return HttpResponseBadRequest("Unknown action.")
    return redirect(_get_recruitment_url(study))


@render_input_errors
def draft_create(request: HttpRequest, study: Study) -> HttpResponse:
    def submit_form(form: DraftForm) -> str:
        return drafts.propose_draft(study, form.get_parameters()).get_absolute_url()

    initial = {
        "description": describe_task(study),
        "places": count_remaining_raters(study),
        "minutes": estimate_completion_minutes(study),
    }
    return handle_form_view(
        request,
        study.image_set.project,
        partial(DraftForm, destinations=drafts.list_destinations(), initial=initial),
        submit_form,
        title=f"Create {study} on Prolific",
        intro="The draft's study URL and completion codes are set for you. Screeners are added once it exists.",
        button="See the cost",
    )


@render_input_errors
def draft_edit(request: HttpRequest, study: Study) -> HttpResponse:
    def submit_form(form: DraftUpdateForm) -> str:
        drafts.update_draft(study, **form.cleaned_data, user=request.user)
        return _get_recruitment_url(study)

    recruitment = get_synced_recruitment(study)
    initial = {
        "places": recruitment.places,
        "minutes": recruitment.minutes,
        "reward": f"{recruitment.reward / 100:.2f}",
    }
    return handle_form_view(
        request,
        study.image_set.project,
        partial(DraftUpdateForm, initial=initial),
        submit_form,
        title=f"Change the draft of {study}",
        intro=f"The design needs {format_count(count_remaining_raters(study), 'rater')}, for an estimated "
        f"{estimate_completion_minutes(study)} min each. Nothing is spent until you publish.",
        button="Save",
        stored_values={name.capitalize(): value for name, value in initial.items()},
    )


@render_input_errors
def test_study_create(request: HttpRequest, study: Study) -> HttpResponse:
    def submit_form(form: TestStudyForm) -> str:
        drafts.create_test_study(study, request.user, form.cleaned_data["email"])
        return _get_recruitment_url(study)

    return handle_form_view(
        request,
        study.image_set.project,
        TestStudyForm,
        submit_form,
        title=f"Test study of {study}",
        intro="In some workspaces, Prolific publishes a copy of the draft to your test participants only. They get the "
        "preview, which stores nothing. Prolific does not document whether the copy reserves funds.",
        button="Create the test study",
    )


@render_input_errors
def concurrency_edit(request: HttpRequest, study: Study) -> HttpResponse:
    def submit_form(form: ConcurrencyForm) -> str:
        set_max_concurrent(study, form.cleaned_data["max_concurrent"], request.user)
        return _get_recruitment_url(study)

    max_concurrent = get_synced_recruitment(study).max_concurrent
    return handle_form_view(
        request,
        study.image_set.project,
        partial(ConcurrencyForm, initial={"max_concurrent": max_concurrent}),
        submit_form,
        title=f"Simultaneous raters of {study}",
        intro="A limit spreads the load on this server, and leaves time to pause if something is wrong.",
        button="Save",
        stored_values={"Simultaneous raters": max_concurrent or "No limit"},
    )


def recruitment_attach(request: HttpRequest, study: Study) -> HttpResponse:
    def submit_form(form: AttachStudyForm) -> str:
        drafts.attach_study(study, form.cleaned_data["prolific_study"], request.user)
        return _get_recruitment_url(study)

    return handle_form_view(
        request,
        study.image_set.project,
        AttachStudyForm,
        submit_form,
        title=f"Attach a Prolific study to {study}",
        intro="Its completion codes and submissions are read from Prolific. Its study URL must be this study's link.",
        button="Attach",
    )


@render_input_errors
def recruitment_add_places(request: HttpRequest, study: Study) -> HttpResponse:
    def submit_form(form: AddPlacesForm) -> str:
        return propose_recruiting(study, form.cleaned_data["more_places"]).get_absolute_url()

    recruitment = get_synced_recruitment(study)
    shortfall = compute_shortfall(recruitment)
    return handle_form_view(
        request,
        study.image_set.project,
        partial(AddPlacesForm, initial={"more_places": shortfall.places}),
        submit_form,
        title=f"More places for {study}",
        intro=f"The images need {format_count(shortfall.raters, 'more rater')}, and Prolific has "
        f"{format_count(recruitment.open_places, 'unfilled place')}. {describe_releasable_places(study)}",
        button="See the cost",
    )


@render_input_errors
def budget_edit(request: HttpRequest, study: Study) -> HttpResponse:
    def submit_form(form: BudgetForm) -> str:
        set_budget(study, form.cleaned_data["budget"], request.user)
        return _get_recruitment_url(study)

    recruitment = get_synced_recruitment(study)
    cost_text = recruitment.format_amount(recruitment.cost)
    return handle_form_view(
        request,
        study.image_set.project,
        partial(BudgetForm, initial={"budget": f"{recruitment.budget / 100:.2f}"}),
        submit_form,
        title=f"Budget cap of {study}",
        intro=f"No place is bought beyond the cap. The places cost {cost_text} so far.",
        button="Save",
        stored_values={"Budget cap": recruitment.format_amount(recruitment.budget)},
    )


def demographics_import(request: HttpRequest, study: Study) -> HttpResponse:
    def submit_form(form: DemographicsForm) -> str:
        rater_count = import_demographics(
            study, form.cleaned_data["file"], user=request.user, use_export=form.cleaned_data.get("use_export", False)
        )
        messages.success(request, f"Imported the demographics of {format_count(rater_count, 'rater')}.")
        return _get_recruitment_url(study)

    intro = "Age band, sex, ethnicity, country and first language are stored, so your consent text must mention them."
    can_download = has_api_token() and bool(study.prolific_study_id) and has_recruitment_access(request.user)
    if can_download:
        intro += " If you choose no file, the export is downloaded from Prolific."
    return handle_form_view(
        request,
        study.image_set.project,
        partial(DemographicsForm, can_download=can_download),
        submit_form,
        title=f"Demographics of {study}",
        intro=intro,
        button="Import",
    )


def _get_recruitment_url(study: Study) -> str:
    return reverse("prolific", args=[study.pk])


def parse_id_parameter(request: HttpRequest) -> int:
    """Return the `id` query parameter, or 0 if it is invalid."""
    return parse_id(request.GET.get("id", ""))
