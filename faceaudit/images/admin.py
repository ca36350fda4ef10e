"""The admin's list of images."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from faceaudit.images.models import Image
from faceaudit.projects.admin_base import ProjectOwnedAdmin, VisibleRelatedFieldFilter
from faceaudit.projects.models import Project, Role

THUMBNAIL_SIZE = 160


@admin.register(Image)
class ImageAdmin(ProjectOwnedAdmin):
    list_display = ["render_thumbnail", "path", "format_size", "image_set", "render_links"]
    list_filter = [("image_set", VisibleRelatedFieldFilter)]
    list_select_related = ["image_set"]
    search_fields = ["path"]
    ordering = ["pk"]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        editable_projects = Project.filter_visible_to(request.user, Role.EDITOR)
        images = super().get_queryset(request).filter(image_set__staging_for=None)
        return images.annotate(is_editable=Q(image_set__project__in=editable_projects))

    @admin.display(description="actions")
    def render_links(self, image: Any) -> str:
        if not image.is_editable:
            return ""
        links = [("replace_image", "Replace")] if image.sha256 else []
        return format_html_join(
            " · ",
            '<a class="fa-link" href="{0}" aria-label="{1} {2}">{1}</a>',
            ((reverse(name, args=[image.pk]), label, image) for name, label in [*links, ("delete_image", "Delete")]),
        )

    @admin.display(description="thumbnail")
    def render_thumbnail(self, image: Image) -> str:
        if not image.sha256:
            return "No file"
        url = reverse("picture", args=[image.pk, THUMBNAIL_SIZE])
        return format_html('<img class="fa-thumb" loading="lazy" alt="" src="{}">', url)

    @admin.display(description="size")
    def format_size(self, image: Image) -> str:
        return f"{image.width} × {image.height}" if image.sha256 else ""
