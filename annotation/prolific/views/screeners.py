"""A draft's screeners: their list with the number of eligible people, and the forms for one screener."""

from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from annotation.models import Study
from annotation.prolific import filters
from annotation.prolific.forms import ScreenerActionForm
from annotation.prolific.screener_forms import FilterForm, QuotaForm, ScreenerForm
from annotation.prolific.services import screeners
from annotation.prolific.transport import Json
from annotation.prolific.views.studies import render_input_errors
from faceaudit.exceptions import InputError
from faceaudit.projects.shortcuts import handle_form_view

# These are listed before the rest of the catalogue.
COMMON_FILTER_IDS = ("current-country-of-residence", "fluent-languages", "age", "sex", "approval_rate")


@render_input_errors
def screener_list(request: HttpRequest, study: Study) -> HttpResponse:
    audience = screeners.fetch_audience(study)

    def submit_form(form: ScreenerActionForm) -> str:
        values = form.cleaned_data
        if values["remove"]:
            screeners.remove_screener(audience, values["remove"], request.user)
        elif values["action"] == "apply_set":
            screeners.apply_filter_set(audience, values["filter_set"], request.user)
        elif values["action"] == "save_set":
            screeners.save_filter_set(audience, values["name"], request.user)
            messages.success(request, f"Saved the filter set “{values['name']}”.")
        elif values["action"]:
            is_enabled = values["action"] == "exclude_earlier"
            screeners.set_earlier_rater_exclusion(audience, is_enabled=is_enabled, user=request.user)
        return _get_list_url(study)

    catalogue = audience.catalogue
    titles = {
        filter_id: filters.get_title(catalogue, filter_id)
        for filter_id in catalogue.keys() - set(filters.BLOCKLIST_IDS)
    }
    # A filter that Prolific refuses to count must not hide the page on which it can be removed.
    count_error = ""
    try:
        eligible_text = screeners.format_eligible_count(screeners.count_eligible_participants(audience))
    except InputError as error:
        eligible_text, count_error = "Unknown", str(error)
    return handle_form_view(
        request,
        study.image_set.project,
        ScreenerActionForm,
        submit_form,
        title=f"Screeners of {study}",
        intro="",
        button="",
        template="prolific/screeners.html",
        study=study,
        audience=audience,
        rows=[_build_row(screener, catalogue) for screener in audience.screeners],
        figures=[
            ["Eligible people", eligible_text],
            ["Places", f"{audience.recruitment.places:,}"],
            [screeners.EXCLUDED_COUNT_LABEL, f"{screeners.count_excluded_raters(audience):,}"],
        ],
        count_error=count_error,
        has_allowlist=filters.has_allowlist(audience.filters),
        common_filters=[(filter_id, titles[filter_id]) for filter_id in COMMON_FILTER_IDS if filter_id in titles],
        all_filters=sorted(titles.items(), key=lambda item: item[1].casefold()),
        filter_sets=screeners.list_filter_sets(audience) if audience.is_editable else [],
    )


@render_input_errors
def screener_edit(request: HttpRequest, study: Study) -> HttpResponse:
    return _handle_filter_form(request, study, ScreenerForm)


@render_input_errors
def quota_edit(request: HttpRequest, study: Study) -> HttpResponse:
    return _handle_filter_form(request, study, QuotaForm)


def _handle_filter_form(request: HttpRequest, study: Study, form_class: type[FilterForm]) -> HttpResponse:
    audience = screeners.fetch_audience(study)
    filter_id = request.GET.get("id", "")
    definition = filters.get_definition(audience.catalogue, filter_id)
    screener = audience.find_screener(filter_id) or {}
    title = filters.get_title(audience.catalogue, filter_id)
    intro = definition.get("question") or definition.get("description") or ""
    if form_class is QuotaForm:
        if not screener:
            raise InputError(f"Add the screener {title} before setting its quotas.")
        title = f"Quotas: {title}"
        intro = "Places are divided in the ratio of the weights. Leave them all empty for no quotas."
    elif "weightings" in screener:
        intro += " Changing the selection removes its quotas."

    def submit_form(form: FilterForm) -> str:
        screeners.set_screener(audience, form.build_screener(), request.user)
        return _get_list_url(study)

    return handle_form_view(
        request,
        study.image_set.project,
        partial(form_class, definition=definition, screener=screener),
        submit_form,
        title=title,
        intro=intro,
        button="Save",
        template="prolific/screener_form.html",
        study=study,
    )


def _build_row(screener: Json, catalogue: filters.Catalogue) -> Json:
    definition = catalogue.get(screener["filter_id"], {})
    return {
        "id": screener["filter_id"],
        "title": filters.get_title(catalogue, screener["filter_id"]),
        "description": filters.describe_filter(screener, catalogue),
        "is_editable": bool(definition),
        "allows_quotas": definition.get("data_type") == "integer"
        or (definition.get("data_type") == "ChoiceID" and len(screener.get("selected_values", [])) > 1),
    }


def _get_list_url(study: Study) -> str:
    return reverse("prolific_screeners", args=[study.pk])
