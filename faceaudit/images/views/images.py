"""Pages that list a set's skipped files and duplicates, and the view that serves an image."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from faceaudit.images.models import Image, ImageSet
from faceaudit.images.responses import build_rendition_response
from faceaudit.images.selectors import get_duplicate_group_numbers, get_duplicate_groups
from faceaudit.projects.shortcuts import render_page

SKIPPED_FILES_PER_PAGE = 200
GROUPS_PER_PAGE = 20
MAX_IMAGES_PER_GROUP = 12


def skipped_file_list(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    page = Paginator(image_set.skipped_files.all(), SKIPPED_FILES_PER_PAGE).get_page(request.GET.get("page"))
    return render_page(request, "faceaudit/skipped.html", image_set.project, "Skipped files", page_obj=page)


def duplicate_list(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    page = Paginator(get_duplicate_group_numbers(image_set), GROUPS_PER_PAGE).get_page(request.GET.get("page"))
    return render_page(
        request,
        "faceaudit/duplicates.html",
        image_set.project,
        "Duplicates",
        page_obj=page,
        groups=get_duplicate_groups(image_set, page),
        max_images_per_group=MAX_IMAGES_PER_GROUP,
    )


def image_rendition(request: HttpRequest, image: Image, side: int) -> HttpResponse:
    return build_rendition_response(image, side)
