"""The researcher's page for one participant: their answers, quality indicators and decisions."""

from django.http import HttpRequest, HttpResponse

from annotation.forms.participants import ParticipantDecisionForm
from annotation.models import Participant, Trial
from annotation.questions import ATTENTION_KEY, Question
from annotation.services.decisions import record_rater_decision
from faceaudit.projects.shortcuts import handle_form_view

MAX_DISPLAYED_TRIALS = 200


def participant_detail(request: HttpRequest, participant: Participant) -> HttpResponse:
    def save_decision(form: ParticipantDecisionForm) -> str:
        record_rater_decision(participant, form.cleaned_data["action"], form.cleaned_data["reason"], request.user)
        return participant.get_absolute_url()

    questions = participant.source.question_list
    trial_rows = [
        (trial, [_format_answer(trial, question) for question in questions], trial.answers.get(ATTENTION_KEY))
        for trial in participant.trials.select_related("image").order_by("position")[:MAX_DISPLAYED_TRIALS]
    ]
    return handle_form_view(
        request,
        participant.source.image_set.project,
        ParticipantDecisionForm,
        save_decision,
        title=f"{participant} in {participant.source}",
        intro="",
        button="Record the decision",
        template="annotation/rater.html",
        stored_values={
            "Progress": participant.get_progress_display(),
            "Inclusion": participant.get_inclusion_display(),
            "Payment": participant.get_payment_display(),
        },
        participant=participant,
        question_keys=[question.key for question in questions],
        trial_rows=trial_rows,
        decisions=participant.decisions.select_related("user", "participant").order_by("-pk"),
    )


def _format_answer(trial: Trial, question: Question) -> str:
    answer = str(trial.answers.get(question.key, ""))
    write_in_text = trial.answers.get(question.text_key) if question.write_in else None
    return f"{answer}: {write_in_text}" if write_in_text else answer
