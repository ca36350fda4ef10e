"""The table of a study's submissions, with its review actions and its download."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from annotation.models import Study
from annotation.prolific.exports import build_submissions_export
from annotation.prolific.forms import SubmissionReviewForm
from annotation.prolific.models import Order
from annotation.prolific.selectors.reconciliation import reconcile_submissions
from annotation.prolific.selectors.recruitment import get_synced_recruitment
from annotation.prolific.services import submission_review
from annotation.prolific.views.studies import parse_id_parameter, render_input_errors
from annotation.views.withdrawal import handle_withdrawal_form
from faceaudit.exceptions import InputError
from faceaudit.projects.audit_log import log_identifier_access
from faceaudit.projects.shortcuts import handle_form_view
from faceaudit.tables.responses import build_export_response

ROWS_PER_PAGE = 500


@render_input_errors
def submission_list(request: HttpRequest, study: Study) -> HttpResponse:
    recruitment = get_synced_recruitment(study)
    selected_ids = request.POST.getlist("submission_ids")

    def submit_form(form: SubmissionReviewForm) -> str:
        return _propose_order(study, selected_ids, **form.cleaned_data).get_absolute_url()

    log_identifier_access(study.image_set.project, request.user, f"Viewed the submissions to {study}, with real IDs")
    rows = reconcile_submissions(study)
    page = Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return handle_form_view(
        request,
        study.image_set.project,
        SubmissionReviewForm,
        submit_form,
        title=f"Submissions to {study}",
        intro="",
        button="",
        template="prolific/submissions.html",
        study=study,
        recruitment=recruitment,
        page_obj=page,
        rows=[(row, recruitment.format_amount(row.bonus_cents)) for row in page],
        selected_ids=set(selected_ids),
        recommended_approval_count=sum(row.is_approval_recommended for row in rows),
        mismatch_count=sum(row.recommendation.is_mismatch for row in rows),
    )


def _propose_order(study: Study, selected_ids: list[str], *, action: str, note: str, bonus: int | None) -> Order:
    match action:
        case "approve_recommended":
            return submission_review.propose_approval(study)
        case "approve":
            return submission_review.propose_approval(study, selected_ids)
        case "return":
            return submission_review.propose_return(study, selected_ids, note)
        case "reject":
            return submission_review.propose_rejection(study, selected_ids, note)
        case "bonus":
            return submission_review.propose_bonus(study, selected_ids, bonus or 0)
        case _:
            raise ValueError(f"Unknown review action {action!r}.")


def submission_download(request: HttpRequest, study: Study) -> StreamingHttpResponse:
    return build_export_response(request, build_submissions_export(reconcile_submissions(study)))


@render_input_errors
def submission_withdraw(request: HttpRequest, study: Study) -> HttpResponse:
    """Erase a participant who has a submission on Prolific but never started here, and so has no rater page."""
    submission = get_synced_recruitment(study).submissions.filter(pk=parse_id_parameter(request)).first()
    if submission is None or submission.is_withdrawn:
        raise InputError("This study has no such submission, or it has been erased.")
    return handle_withdrawal_form(request, study, submission.participant_id)
