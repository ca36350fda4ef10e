"""URLs of the REST API, its OpenAPI schema and its documentation."""

from django.contrib import admin
from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import DefaultRouter

from workflow.api.views import (
    checkpoints,
    images,
    jobs,
    participants,
    projects,
    prolific,
    ratings,
    reports,
    scorings,
    studies,
    tables,
    users,
)

VIEW_SETS_BY_PREFIX = {
    "projects": projects.ProjectViewSet,
    "imports": images.ImageImportViewSet,
    "sets": images.ImageSetViewSet,
    "images": images.ImageViewSet,
    "tables": tables.ImageTableViewSet,
    "studies": studies.StudyViewSet,
    "ratings": ratings.RatingSourceViewSet,
    "raters": participants.ParticipantViewSet,
    "prolific": prolific.ProlificStudyViewSet,
    "orders": prolific.OrderViewSet,
    "checkpoints": checkpoints.CheckpointViewSet,
    "scorings": scorings.ScoringViewSet,
    "reports": reports.ReportViewSet,
    "jobs": jobs.JobViewSet,
    "users": users.UserViewSet,
}

router = DefaultRouter()
router.include_format_suffixes = False
for prefix, view_set in VIEW_SETS_BY_PREFIX.items():
    router.register(prefix, view_set, basename=f"api-{prefix}")

urlpatterns = [
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs/", admin.site.admin_view(SpectacularSwaggerSplitView.as_view()), name="api_docs"),
    *router.urls,
]
