from faceaudit.images.models import ImageSet
from faceaudit.projects.shortcuts import project_scoped_path
from scoring import views

urlpatterns = [
    project_scoped_path("set/<int:pk>/score/", views.scoring_create, ImageSet, "score_images"),
]
