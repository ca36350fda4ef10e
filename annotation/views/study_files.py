"""The pages that copy a study, and save and load its design."""

import json
from functools import partial

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from annotation.forms.study_files import DesignImportForm, StudyCopyForm
from annotation.models import Study
from annotation.services.study_files import copy_study, import_design, read_design_file, serialize_design
from faceaudit.images.models import ImageSet
from faceaudit.lib.responses import build_download_response
from faceaudit.projects.shortcuts import handle_form_view


def study_copy(request: HttpRequest, study: Study) -> HttpResponse:
    return handle_form_view(
        request,
        study.image_set.project,
        partial(StudyCopyForm, study=study),
        lambda form: copy_study(study, **form.cleaned_data, actor=request.user).get_absolute_url(),
        title=f"Copy {study}",
        intro="The copy is a draft with the same questions, texts and settings. It has no raters and no completion "
        "codes.",
        button="Create the copy",
    )


@require_safe
def design_download(request: HttpRequest, study: Study) -> HttpResponse:
    content = json.dumps(serialize_design(study), ensure_ascii=False, indent=2) + "\n"
    return build_download_response(content.encode(), f"{study.slug}-design.json", "application/json")


def design_import(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    def create_draft(form: DesignImportForm) -> str:
        options = dict(form.cleaned_data)
        file = options.pop("file")
        return import_design(read_design_file(file, file.name), image_set=image_set, **options).get_absolute_url()

    return handle_form_view(
        request,
        image_set.project,
        DesignImportForm,
        create_draft,
        title="Load a study's design",
        intro=f"Creates a draft study of {image_set}, with the file's questions, texts and settings.",
        button="Create the study",
    )
