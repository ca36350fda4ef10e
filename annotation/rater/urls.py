"""Routes of the rater's page and JSON endpoints, under /s/<slug>/."""

from django.urls import path

from annotation.rater import views

app_name = "rater"
urlpatterns = [
    path("trials/<int:trial_id>/", views.trial_answer),
    path("trials/<int:trial_id>/image", views.trial_image),
    path("", views.study_page, name="page"),
    path("start/", views.session_start),
    path("finish/", views.session_finish),
]
