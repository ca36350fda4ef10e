"""The researcher's pages for a study."""

from functools import partial

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.forms.studies import StudyCreateForm, StudyForm
from annotation.models import Study
from annotation.rater.pages import render_rating_interface
from annotation.rater.serialization import serialize_session
from annotation.recruitment import build_entry_path, get_platforms, get_study_platform
from annotation.selectors.progress import get_interim_agreement, get_rater_summary, get_study_progress
from annotation.services.assignment import build_preview_trials
from annotation.services.studies import create_study, get_threshold_warning, set_study_state, update_study
from annotation.simulation.services import start_simulation
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.projects.shortcuts import get_public_url, handle_form_view, render_page


def study_create(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    study = Study(image_set=image_set)
    unique_image_count = image_set.images.values("sha256").distinct().count()
    study.images_per_rater = min(study.images_per_rater, unique_image_count)
    return handle_form_view(
        request,
        image_set.project,
        partial(StudyCreateForm, instance=study),
        lambda form: create_study(form.instance).get_absolute_url(),
        title="Create a study",
        intro="Raters answer questions about one face at a time. The study starts as a draft.",
        button="Create the study",
        template="annotation/study_create.html",
        image_set=image_set,
    )


def study_edit(request: HttpRequest, study: Study) -> HttpResponse:
    def save_study(form: StudyForm) -> str:
        update_study(study, form.get_changed_fields(), actor=request.user)
        return study.get_absolute_url()

    return handle_form_view(
        request,
        study.image_set.project,
        partial(StudyForm, instance=study),
        save_study,
        title=f"Edit {study}",
        intro="",
        button="Save",
    )


def study_detail(request: HttpRequest, study: Study) -> HttpResponse:
    agreement, is_agreement_current = get_interim_agreement(study)
    setup_links = [platform.get_setup_link(study) for platform in get_platforms()]
    return render_page(
        request,
        "annotation/study.html",
        study.image_set.project,
        str(study),
        study=study,
        entry_url=get_public_url(request) + build_entry_path(study),
        has_public_url=bool(settings.PUBLIC_URL),
        platform_help=get_study_platform(study).get_study_help(study),
        setup_links=[link for link in setup_links if link],
        threshold_warning=get_threshold_warning(study),
        progress=get_study_progress(study),
        rater_summary=get_rater_summary(study),
        agreement=agreement,
        is_agreement_current=is_agreement_current,
    )


@require_POST
def study_set_state(request: HttpRequest, study: Study) -> HttpResponse:
    try:
        set_study_state(study, request.POST.get("state", ""), actor=request.user)
    except InputError as error:
        if request.POST.get("state") not in Study.State.values:
            return HttpResponseBadRequest(str(error))
        messages.error(request, str(error))
    return redirect(study)


def study_preview(request: HttpRequest, study: Study) -> HttpResponse:
    """Render the rater's page with its session embedded, so that it makes no requests to the rater endpoints."""
    session = serialize_session(
        study, build_preview_trials(study), lambda trial: reverse("picture", args=[trial.image_id, study.image_side])
    )
    return render_rating_interface(request, study, {"preview": True, "session": session})


@require_POST
def study_simulate(request: HttpRequest, study: Study) -> HttpResponse:
    return redirect(start_simulation(study))
