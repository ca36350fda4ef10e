"""The page for rewording the rater's pages."""

from functools import partial

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from annotation.forms.texts import TextsForm
from annotation.languages import SOURCE_LANGUAGE
from annotation.models import Study
from annotation.rater.texts import get_texts
from annotation.services.texts import set_texts
from faceaudit.projects.shortcuts import handle_form_view


def text_list_edit(request: HttpRequest, study: Study) -> HttpResponse:
    def save_texts(form: TextsForm) -> str:
        set_texts(study, form.cleaned_data, actor=request.user)
        return reverse("edit_texts", args=[study.pk]) + "?saved"

    return handle_form_view(
        request,
        study.image_set.project,
        partial(TextsForm, study=study),
        save_texts,
        title=f"Wording of {study}",
        intro="Reword any text of the rater's pages, or empty it to restore the built-in one. Keep words in braces. "
        "The questions are under Questions; the consent text, instructions and debrief are under Settings.",
        button="Save",
        template="annotation/texts.html",
        stored_values=get_texts(study.language, study.texts),
        study=study,
        is_translated=study.language != SOURCE_LANGUAGE,
    )
