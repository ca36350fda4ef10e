"""Pages for uploading images and for importing a directory on the server."""

from http import HTTPStatus
from pathlib import Path

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404

from faceaudit.exceptions import InputError
from faceaudit.images.forms import DirectoryImportForm
from faceaudit.images.models import ImageImport, ImageSet
from faceaudit.images.services.uploads import add_uploaded_files, create_directory_import, create_upload, start_import
from faceaudit.lib.query_parameters import parse_id
from faceaudit.projects.models import Project
from faceaudit.projects.permissions import require_server_path_access
from faceaudit.projects.shortcuts import handle_form_view, render_page


def image_upload(request: HttpRequest, project: Project) -> HttpResponse:
    """Show the upload page, or answer upload.js, which posts the files in batches and then posts `start`."""
    target_set = _get_target_set(request, project)
    if request.method != "POST":
        title = f"Add images to {target_set}" if target_set else "Upload images"
        return render_page(request, "faceaudit/upload.html", project, title, target_set=target_set)
    upload = _get_or_create_upload(request, project)
    try:
        if "start" in request.POST:
            image_set = start_import(upload, target_set, request.POST.get("name", ""))
            return JsonResponse({"upload": upload.pk, "url": image_set.get_absolute_url()})
        add_uploaded_files(upload, request.FILES.getlist("files"), request.POST.getlist("paths"))
    except InputError as error:
        return JsonResponse({"error": str(error)}, status=HTTPStatus.BAD_REQUEST)
    return JsonResponse({"upload": upload.pk})


def directory_import(request: HttpRequest, project: Project) -> HttpResponse:
    require_server_path_access(request.user)
    target_set = _get_target_set(request, project)

    def start_directory_import(form: DirectoryImportForm) -> str:
        path = Path(form.cleaned_data["folder"])
        image_import = create_directory_import(project, path, in_place=form.cleaned_data["in_place"])
        return start_import(image_import, target_set).get_absolute_url()

    return handle_form_view(
        request,
        project,
        DirectoryImportForm,
        start_directory_import,
        title="Import a directory",
        intro="For a large set that is already on the server. Subdirectories become part of each image's name.",
        button="Import",
    )


def _get_target_set(request: HttpRequest, project: Project) -> ImageSet | None:
    """Return the set that `?set=` names, or None if a new set is to be created."""
    set_id = request.GET.get("set", "")
    return get_object_or_404(project.image_sets, pk=parse_id(set_id)) if set_id.isdecimal() else None


def _get_or_create_upload(request: HttpRequest, project: Project) -> ImageImport:
    upload_id = request.POST.get("upload", "")
    if not upload_id.isdecimal():
        return create_upload(project)
    return get_object_or_404(project.image_imports, pk=parse_id(upload_id))
