"""The URLs of a project's settings and invitations, under /admin/."""

from django.urls import path

from faceaudit.projects import views
from faceaudit.projects.models import Project, Role
from faceaudit.projects.shortcuts import project_scoped_path

urlpatterns = [
    project_scoped_path("project/<int:pk>/settings/", views.project_settings, Project, "project_settings", Role.OWNER),
    project_scoped_path("project/<int:pk>/rename/", views.project_rename, Project, "rename_project", Role.OWNER),
    path("join/<slug:key>/", views.invitation_accept, name="join"),
]
