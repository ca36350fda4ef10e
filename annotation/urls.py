"""Routes of the researcher's pages for studies, participants and ratings."""

from annotation.models import Participant, RatingSource, Study
from annotation.views import exports, participants, pooling, questions, review, studies, study_files, texts, withdrawal
from annotation.views.imports import ratings_import
from faceaudit.images.models import ImageSet
from faceaudit.projects.shortcuts import project_scoped_path

urlpatterns = [
    project_scoped_path("set/<int:pk>/study/", studies.study_create, ImageSet, "new_study"),
    project_scoped_path("set/<int:pk>/study/design/", study_files.design_import, ImageSet, "import_study_design"),
    project_scoped_path("study/<int:pk>/copy/", study_files.study_copy, Study, "copy_study"),
    project_scoped_path("study/<int:pk>/design/", study_files.design_download, Study, "download_study_design"),
    project_scoped_path("study/<int:pk>/", studies.study_detail, Study, "study"),
    project_scoped_path("study/<int:pk>/edit/", studies.study_edit, Study, "edit_study"),
    project_scoped_path("study/<int:pk>/state/", studies.study_set_state, Study, "set_study_state"),
    project_scoped_path("study/<int:pk>/preview/", studies.study_preview, Study, "preview_study"),
    project_scoped_path("study/<int:pk>/simulate/", studies.study_simulate, Study, "simulate_study"),
    project_scoped_path("study/<int:pk>/questions/", questions.question_list_edit, Study, "edit_questions"),
    project_scoped_path("study/<int:pk>/wording/", texts.text_list_edit, Study, "edit_texts"),
    project_scoped_path("rater/<int:pk>/", participants.participant_detail, Participant, "rater"),
    project_scoped_path("rater/<int:pk>/withdraw/", withdrawal.participant_withdraw, Participant, "withdraw_rater"),
    project_scoped_path("set/<int:pk>/ratings/", ratings_import, ImageSet, "upload_ratings"),
    project_scoped_path("set/<int:pk>/pool/", pooling.pooled_source_create, ImageSet, "pool_ratings"),
    project_scoped_path("set/<int:pk>/compare/", pooling.rater_comparison, ImageSet, "compare_raters"),
    project_scoped_path("ratings/<int:pk>/ratings/", exports.ratings_download, RatingSource, "download_ratings"),
    project_scoped_path("ratings/<int:pk>/labels/", exports.labels_download, RatingSource, "download_labels"),
    project_scoped_path("ratings/<int:pk>/raters/", exports.raters_download, RatingSource, "download_raters"),
    project_scoped_path("ratings/<int:pk>/images/", exports.kept_images_download, RatingSource, "download_images"),
    project_scoped_path("ratings/<int:pk>/review/", review.review_gallery, RatingSource, "review"),
    project_scoped_path(
        "ratings/<int:pk>/review/<int:image_id>/", review.image_decision_create, RatingSource, "decide_on_image"
    ),
]
