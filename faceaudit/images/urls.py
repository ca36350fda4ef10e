"""URLs of the image pages."""

from faceaudit.images.models import Image, ImageSet
from faceaudit.images.views import crops, images, imports
from faceaudit.projects.models import Project, Role
from faceaudit.projects.shortcuts import project_scoped_path

urlpatterns = [
    project_scoped_path("project/<int:pk>/upload/", imports.image_upload, Project, "upload_images", Role.EDITOR),
    project_scoped_path("project/<int:pk>/folder/", imports.directory_import, Project, "import_folder"),
    project_scoped_path("set/<int:pk>/skipped/", images.skipped_file_list, ImageSet, "skipped_files"),
    project_scoped_path("set/<int:pk>/duplicates/", images.duplicate_list, ImageSet, "duplicates"),
    project_scoped_path("set/<int:pk>/crops/", crops.crop_list, ImageSet, "crops"),
    project_scoped_path("image/<int:pk>/crop/", crops.crop_edit, Image, "edit_crop"),
    project_scoped_path("image/<int:pk>/framed.jpg", crops.crop_preview, Image, "framed_picture"),
    project_scoped_path("image/<int:pk>/<int:side>.jpg", images.image_rendition, Image, "picture"),
]
