"""The URLs of reports and image tables."""

from analysis.models import Report
from analysis.views import reports, tables
from faceaudit.images.models import ImageSet
from faceaudit.projects.shortcuts import project_scoped_path

urlpatterns = [
    project_scoped_path("set/<int:pk>/table/", tables.table_upload, ImageSet, "upload_table"),
    project_scoped_path("set/<int:pk>/folders/", tables.table_create_from_directories, ImageSet, "use_folders"),
    project_scoped_path("set/<int:pk>/file-names/", tables.table_create_from_file_names, ImageSet, "use_file_names"),
    project_scoped_path("set/<int:pk>/report/", reports.report_create, ImageSet, "new_report"),
    project_scoped_path("report/<int:pk>/", reports.report_detail, Report, "report"),
    project_scoped_path("report/<int:pk>/document/", reports.report_document, Report, "report_document"),
    project_scoped_path("report/<int:pk>/report.html", reports.report_download_html, Report, "download_report"),
    project_scoped_path("report/<int:pk>/report.zip", reports.report_download_zip, Report, "download_report_files"),
    project_scoped_path("report/<int:pk>/bundle.zip", reports.report_download_bundle, Report, "download_bundle"),
    project_scoped_path("report/<int:pk>/images/", reports.report_image_list, Report, "report_images"),
    project_scoped_path("report/<int:pk>/probes/", reports.report_run_probes, Report, "run_probes"),
    project_scoped_path("report/<int:pk>/plan/", reports.report_plan_study, Report, "plan_study"),
    project_scoped_path("report/<int:pk>/extremes/", reports.report_rate_extremes, Report, "rate_extremes"),
]
