"""URLs of the project overview, audit log, downloads, deletion and API token pages."""

from django.contrib import admin
from django.urls import path

from analysis.models import Report
from annotation.models import RatingSource
from faceaudit.images.models import Image, ImageSet
from faceaudit.projects.models import Project, Role
from faceaudit.projects.shortcuts import project_scoped_path
from faceaudit.tables.models import ImageTable
from scoring.models import Checkpoint, Scoring
from workflow.views import downloads, projects
from workflow.views.api_tokens import api_token_detail
from workflow.views.deletion import build_deletion_path, image_replace, object_delete, project_contents
from workflow.views.overview import project_overview

urlpatterns = [
    path("token/", admin.site.admin_view(api_token_detail), name="api_token"),
    project_scoped_path("project/<int:pk>/", project_overview, Project, "project"),
    project_scoped_path("project/<int:pk>/log/", projects.project_audit_log, Project, "project_log", Role.OWNER),
    project_scoped_path("project/<int:pk>/data/", project_contents, Project, "project_contents", Role.EDITOR),
    build_deletion_path("project/<int:pk>/delete/", projects.project_delete, Project, "delete_project", Role.OWNER),
    build_deletion_path("set/<int:pk>/delete/", object_delete, ImageSet, "delete_set"),
    build_deletion_path("image/<int:pk>/delete/", object_delete, Image, "delete_image"),
    build_deletion_path("image/<int:pk>/replace/", image_replace, Image, "replace_image"),
    build_deletion_path("table/<int:pk>/delete/", object_delete, ImageTable, "delete_table"),
    build_deletion_path("ratings/<int:pk>/delete/", object_delete, RatingSource, "delete_ratings"),
    build_deletion_path("checkpoint/<int:pk>/delete/", object_delete, Checkpoint, "delete_checkpoint"),
    build_deletion_path("scoring/<int:pk>/remove/", object_delete, Scoring, "remove_scoring"),
    build_deletion_path("report/<int:pk>/delete/", object_delete, Report, "delete_report"),
    project_scoped_path("set/<int:pk>/downloads/", downloads.image_set_downloads, ImageSet, "downloads"),
    project_scoped_path("scoring/<int:pk>/scores/", downloads.scoring_download, Scoring, "download_scores"),
    project_scoped_path("report/<int:pk>/table/", downloads.report_table_download, Report, "download_table"),
]
