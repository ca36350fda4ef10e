"""The root URLconf. The settings name the apps' URLconfs, because this package must not import the apps."""

from django.conf import settings
from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from faceaudit import request_errors
from faceaudit.views import health_check

handler400 = request_errors.handle_bad_request
handler404 = request_errors.handle_not_found
handler500 = request_errors.handle_server_error

project_list_redirect = RedirectView.as_view(pattern_name="admin:projects_project_changelist")

urlpatterns = [
    path("s/<slug:slug>/", include(settings.RATER_URLS)),
    path("api/", include(settings.API_URLS)),
    path("prolific/", include(settings.WEBHOOK_URLS)),
    path("health/", health_check, name="health"),
    path("", project_list_redirect),
    path("admin/", project_list_redirect),
    *(path("admin/", include(module)) for module in settings.RESEARCHER_URLS),
    path("admin/", admin.site.urls),
]
