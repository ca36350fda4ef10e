"""The page that confirms a participant's withdrawal."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from annotation.forms.withdrawal import WithdrawalForm
from annotation.models import Participant, RatingSource
from annotation.recruitment import get_platforms
from annotation.services.withdrawal import find_sources_with_participant, withdraw_participant
from faceaudit.projects.shortcuts import handle_form_view


def participant_withdraw(request: HttpRequest, participant: Participant) -> HttpResponse:
    return handle_withdrawal_form(request, participant.source, participant.identifier)


def handle_withdrawal_form(request: HttpRequest, source: RatingSource, identifier: str) -> HttpResponse:
    """Show or submit the form for the person `identifier`, who need not have a `Participant` row."""

    def submit_form(form: WithdrawalForm) -> str:
        withdraw_participant(source, identifier, request.user, everywhere=form.cleaned_data["everywhere"])
        messages.success(request, "Their answers and identifiers have been erased.")
        return reverse("review", args=[source.pk])

    sources = find_sources_with_participant(source, identifier, request.user)
    source_ids = [match.pk for match in sources]
    return handle_form_view(
        request,
        source.image_set.project,
        WithdrawalForm,
        submit_form,
        title=f"Withdrawal from {source}",
        intro="",
        button="Erase permanently",
        template="annotation/withdrawal.html",
        identifier=identifier,
        answered_count=source.trials.filter(participant__identifier=identifier, revision__isnull=False).count(),
        other_sources=[match for match in sources if match.pk != source.pk],
        unpaid_platforms=[
            platform.name for platform in get_platforms() if platform.has_unpaid_submission(identifier, source_ids)
        ],
    )
