from django.http import HttpRequest, HttpResponse

from faceaudit.images.models import ImageSet
from faceaudit.projects.shortcuts import handle_form_view
from scoring.forms import ScoringForm, get_fields_by_model
from scoring.services import submit_scoring


def scoring_create(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    def submit_form(form: ScoringForm) -> str:
        data = {key: value for key, value in form.cleaned_data.items() if key not in ("model", "hub_model")}
        submit_scoring(image_set, model=data.pop("model_name"), **data)
        return image_set.get_absolute_url()

    return handle_form_view(
        request,
        image_set.project,
        ScoringForm,
        submit_form,
        title="Score the images",
        intro="The model gives each image a score for each prompt or label. The report then compares the groups.",
        button="Start scoring",
        template="scoring/scoring_form.html",
        fields_by_model=get_fields_by_model(),
    )
