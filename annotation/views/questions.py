"""The question editor."""

from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from annotation.forms.questions import QuestionFormSet, build_initial_data, describe_questions
from annotation.languages import SOURCE_LANGUAGE
from annotation.models import Study
from annotation.question_templates import QUESTION_TEMPLATES
from annotation.questions import MAX_OPTIONS, WRITE_IN_CODE
from annotation.rater.texts import restore_source_texts, translate_question
from annotation.services.questions import set_questions
from faceaudit.projects.shortcuts import handle_form_view


def question_list_edit(request: HttpRequest, study: Study) -> HttpResponse:
    """Edit the questions in the study's language. `?template=NAME` starts from a template, and `?add=NAME` adds one."""

    def save_questions(formset: Any) -> str:
        stored_by_key = {question.key: question for question in study.question_list}
        questions = [
            restore_source_texts(question, study.language, stored_by_key.get(question.key))
            for question in (form.build_question() for form in formset.ordered_forms)
        ]
        set_questions(study, questions, actor=request.user)
        return reverse("edit_questions", args=[study.pk]) + "?saved"

    has_started = study.trials.exists()
    if has_started:
        intro = "Raters have started, so questions can only be reordered, made optional, or added as optional ones."
    else:
        intro = "Raters answer these questions about the faces. Expand one to edit it."
    questions = study.question_list
    if template := QUESTION_TEMPLATES.get(request.GET.get("template", "")):
        questions = template.questions
    elif template := QUESTION_TEMPLATES.get(request.GET.get("add", "")):
        stored_keys = {question.key for question in questions}
        questions += [question for question in template.questions if question.key not in stored_keys]
    initial = [build_initial_data(translate_question(question, study.language)) for question in questions]
    return handle_form_view(
        request,
        study.image_set.project,
        partial(QuestionFormSet, initial=initial),
        save_questions,
        title=f"Questions of {study}",
        intro=intro,
        button="Save",
        template="annotation/questions.html",
        stored_values=describe_questions(study.question_list),
        study=study,
        is_translated=study.language != SOURCE_LANGUAGE,
        question_templates={} if has_started else QUESTION_TEMPLATES,
        selected_template=template,
        max_options=MAX_OPTIONS,
        write_in_code=WRITE_IN_CODE,
    )
