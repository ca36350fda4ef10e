"""Routes of the researcher's Prolific pages. The webhook's route is in `views.webhooks`."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from django.urls import URLPattern

from annotation.models import Study
from annotation.prolific.permissions import require_prolific_access
from annotation.prolific.views import export_comparison, orders, screeners, studies, submissions
from faceaudit.projects.models import Role
from faceaudit.projects.shortcuts import project_scoped_path

ROUTE_PREFIX = "study/<int:pk>/prolific/"


def _build_account_path(route: str, view: Callable[..., Any], name: str, role: Role = Role.EDITOR) -> URLPattern:
    """Return a URL pattern that requires access to the Prolific account, in addition to `role` in the project."""

    def call_view(request: HttpRequest, study: Study) -> Any:
        require_prolific_access(request.user)
        return view(request, study)

    return project_scoped_path(ROUTE_PREFIX + route, call_view, Study, name, role)


urlpatterns = [
    project_scoped_path(ROUTE_PREFIX, studies.recruitment_detail, Study, "prolific", Role.EDITOR),
    project_scoped_path(f"{ROUTE_PREFIX}demographics/", studies.demographics_import, Study, "prolific_demographics"),
    project_scoped_path(
        f"{ROUTE_PREFIX}compare/", export_comparison.export_compare, Study, "prolific_compare", Role.EDITOR
    ),
    project_scoped_path(
        f"{ROUTE_PREFIX}exclusions/",
        export_comparison.export_exclusion_update,
        Study,
        "prolific_exclusions",
        Role.EDITOR,
    ),
    _build_account_path("act/", studies.recruitment_action, "prolific_act"),
    _build_account_path("draft/", studies.draft_create, "prolific_draft"),
    _build_account_path("draft/edit/", studies.draft_edit, "prolific_edit_draft"),
    _build_account_path("test/", studies.test_study_create, "prolific_test"),
    _build_account_path("concurrency/", studies.concurrency_edit, "prolific_concurrency"),
    _build_account_path("screeners/", screeners.screener_list, "prolific_screeners"),
    _build_account_path("screener/", screeners.screener_edit, "prolific_screener"),
    _build_account_path("quotas/", screeners.quota_edit, "prolific_quotas"),
    _build_account_path("attach/", studies.recruitment_attach, "prolific_attach"),
    _build_account_path("places/", studies.recruitment_add_places, "prolific_places"),
    _build_account_path("budget/", studies.budget_edit, "prolific_budget"),
    _build_account_path("order/", orders.order_detail, "prolific_order"),
    _build_account_path("submissions/", submissions.submission_list, "prolific_submissions"),
    _build_account_path("submissions.csv", submissions.submission_download, "prolific_csv", Role.OWNER),
    _build_account_path("withdraw/", submissions.submission_withdraw, "withdraw_submission"),
]
